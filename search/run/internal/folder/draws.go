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
}

// OpenDraws opens the two files.
func (d Dir) OpenDraws() (*Draws, error) {
	vectors, err := openSeries[float32](d.File(DrawsFile))
	if err != nil {
		return nil, err
	}
	losses, err := openSeries[float64](d.File(LossFile))
	if err != nil {
		vectors.close()
		return nil, err
	}
	draws := &Draws{losses.shape[0], losses.draws(), vectors, losses}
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

// Read fills dst with the first values of a draw.
func (d *Draws) Read(dst []float32, chain int, draw int64) error {
	_, err := io.ReadFull(d.vectors.from(chain, draw), memory.Bytes(dst))
	return err
}

// Loss returns the loss of a draw.
func (d *Draws) Loss(chain int, draw int64) (loss float64, err error) {
	err = binary.Read(d.losses.from(chain, draw), binary.LittleEndian, &loss)
	return loss, err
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
	vectors *spool[float32]
	losses  *spool[float64]
	loss    [1]float64
}

func (s *Store) series(sampler *mcmc.Sampler) (series[float32], series[float64]) {
	params, _ := sampler.State(0)
	chains := sampler.Config().Chains
	return series[float32]{s, DrawsFile, chains, []int{len(params)}}, series[float64]{s, LossFile, chains, nil}
}

// VerifyDraws checks a sampler's draws so far against the checksums in its label, and returns those that it finds.
// A label of version 1 has none, so only the number of its draws is checked.
func (s *Store) VerifyDraws(ctx context.Context, sampler *mcmc.Sampler, stated []uint64) (sums [2]uint64, err error) {
	vectors, losses := s.series(sampler)
	for i, series := range []interface {
		checksum(context.Context, int64) (uint64, error)
		changed(int64) error
	}{vectors, losses} {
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
		var params []float32
		params, s.loss[0] = sampler.State(chain)
		if err := cmp.Or(s.vectors.add(params), s.losses.add(s.loss[:])); err != nil {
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

// Close may be called twice.
func (s *Spools) Close() {
	s.vectors.close()
	s.losses.close()
}
