package folder

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/mcmc"
)

// Draws are a sampler's assembled draws and their losses, open for reading.
type Draws struct {
	Chains int
	Len    int64 // of each chain

	vectors, losses *seriesFile
	wide            bool
}

// OpenDraws opens the two files. Wide says that the draws are float64.
func (d Dir) OpenDraws(wide bool) (*Draws, error) {
	vectors, err := openSeries(d.File(DrawsFile), wide)
	if err != nil {
		return nil, err
	}
	losses, err := openSeries(d.File(LossFile), true)
	if err != nil {
		vectors.close()
		return nil, err
	}
	draws := &Draws{losses.shape[0], losses.draws(), vectors, losses, wide}
	if !slices.Equal(losses.shape, vectors.shape[:2]) {
		draws.Close()
		return nil, fmt.Errorf("%s: has the shape %s; expected a loss for each draw", d.File(LossFile), array.Format(losses.shape))
	}
	return draws, nil
}

// Close closes the files.
func (d *Draws) Close() {
	d.vectors.close()
	d.losses.close()
}

// Read fills dst with the first values of a draw of float32.
func (d *Draws) Read(dst []float32, chain int, draw int64) error {
	_, err := io.ReadFull(d.vectors.from(chain, draw), memory.Bytes(dst))
	return err
}

// Columns returns some parameters of every stride'th draw: by parameter, then chain, then draw.
func (d *Draws) Columns(indices []int, stride int64) ([][][]float64, error) {
	columns, kept := make([][][]float64, len(indices)), (d.Len+stride-1)/stride
	for i := range columns {
		columns[i] = slices.Collect(slices.Chunk(make([]float64, int64(d.Chains)*kept), int(max(1, kept))))
	}
	size := int64(array.Size(d.vectors.shape[2:])) * valueBytes(d.wide)
	in, draw := bufio.NewReaderSize(nil, 64<<10), make([]byte, size)
	for chain := range d.Chains {
		for k := range kept {
			if k == 0 || stride > 1 && (stride-1)*size > int64(in.Buffered()) {
				in.Reset(d.vectors.from(chain, k*stride))
			} else if _, err := in.Discard(int((stride - 1) * size)); err != nil {
				return nil, err
			}
			if _, err := io.ReadFull(in, draw); err != nil {
				return nil, err
			}
			for i, at := range indices {
				if d.wide {
					columns[i][chain][k] = memory.As[float64](draw)[at]
				} else {
					columns[i][chain][k] = float64(memory.As[float32](draw)[at])
				}
			}
		}
	}
	return columns, nil
}

// EachLoss calls use for the loss of every draw, one chain after another.
func (d *Draws) EachLoss(use func(chain int, draw int64, loss float64)) error {
	in, word := bufio.NewReaderSize(nil, 64<<10), make([]byte, 8)
	for chain := range d.Chains {
		in.Reset(d.losses.from(chain, 0))
		for draw := range d.Len {
			if _, err := io.ReadFull(in, word); err != nil {
				return err
			}
			use(chain, draw, math.Float64frombits(binary.LittleEndian.Uint64(word)))
		}
	}
	return nil
}

// Spools take a sampler's new draws and their losses.
type Spools struct {
	vectors *spool
	losses  *spool
	loss    [1]float64
}

func (s *Store) series(sampler *mcmc.Sampler) (vectors, losses series) {
	return vectorSeries(s, sampler), series{s, LossFile, sampler.Config().Chains, true, nil}
}

func vectorSeries(s *Store, sampler *mcmc.Sampler) series {
	params, _ := sampler.State(0)
	exact, _ := sampler.State64(0)
	return series{s, DrawsFile, sampler.Config().Chains, exact != nil, []int{len(params)}}
}

// VerifyDraws checks a sampler's draws so far against the checksums in its label, and returns those that it finds.
// A label of version 1 has none, so only the number of its draws is checked.
func (s *Store) VerifyDraws(ctx context.Context, sampler *mcmc.Sampler, stated []uint64) (sums [2]uint64, err error) {
	vectors, losses := s.series(sampler)
	for i, series := range []series{vectors, losses} {
		if sums[i], err = series.checksum(ctx, sampler.Draws()); err != nil {
			return sums, err
		}
		if i < len(stated) && sums[i] != stated[i] {
			return sums, series.changed(sampler.Draws())
		}
	}
	return sums, nil
}

// HoldsSpools reports whether some draws have yet to be assembled.
func (d Dir) HoldsSpools() bool { return d.Holds(spoolName(DrawsFile)) || d.Holds(spoolName(LossFile)) }

// OpenSpools goes on after a sampler's draws so far, which have those checksums.
func (s *Store) OpenSpools(sampler *mcmc.Sampler, sums [2]uint64) (_ *Spools, err error) {
	vectors, losses := s.series(sampler)
	spools := new(Spools)
	if spools.vectors, err = vectors.spool(sampler.Draws(), sums[0]); err != nil {
		return nil, err
	}
	if spools.losses, err = losses.spool(sampler.Draws(), sums[1]); err != nil {
		spools.vectors.close()
		return nil, err
	}
	return spools, nil
}

// Add takes the present state of each chain as a draw. It allocates nothing.
func (s *Spools) Add(sampler *mcmc.Sampler) error {
	for chain := range s.vectors.chains {
		var err error
		if s.vectors.wide {
			params, loss := sampler.State64(chain)
			s.loss[0], err = loss, add(s.vectors, params)
		} else {
			params, loss := sampler.State(chain)
			s.loss[0], err = loss, add(s.vectors, params)
		}
		if err := cmp.Or(err, add(s.losses, s.loss[:])); err != nil {
			return err
		}
	}
	return nil
}

// Sync makes the draws so far safe, and returns their checksums for a checkpoint's label.
func (s *Spools) Sync() ([]uint64, error) {
	return []uint64{s.vectors.sum, s.losses.sum}, cmp.Or(s.vectors.sync(), s.losses.sync())
}

// Assemble writes the files of so many draws, which a checkpoint must count, and removes the spools.
func (s *Spools) Assemble(draws int64) error {
	if err := s.vectors.assemble(draws); err != nil {
		return err
	}
	return s.losses.assemble(draws)
}

// Sums returns the checksums of the draws so far, and of their losses.
func (s *Spools) Sums() [2]uint64 { return [2]uint64{s.vectors.sum, s.losses.sum} }

// Close may be called twice.
func (s *Spools) Close() {
	s.vectors.close()
	s.losses.close()
}
