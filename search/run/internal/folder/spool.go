package folder

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/spelling"
)

const (
	spoolHeaderBytes = 8 // the number of its first draw

	// blockBytes is how much of a spool is reordered at a time.
	blockBytes = 4 << 20
)

// A spool extends a series. It takes draws in the order of their steps, which
// needs no total, and assemble puts them in the order of their chains.
//
// At every moment, the draws before the spool's first are in the series' file,
// and the rest of those that the checkpoint counts are in the spool. Either may
// hold more, which are ignored. With no spool, all are in the series' file.
type spool struct {
	series
	first  int64
	file   *os.File
	buffer *bufio.Writer
	added  int64  // draws, counting those of each chain
	sum    uint64 // of their marks
}

func spoolName(series string) string { return strings.TrimSuffix(series, ".npy") + ".spool" }

// firstSpooled returns how many of a checkpoint's draws are not in the spool, and checks that none is lost.
func (s series) firstSpooled(draws int64) (int64, error) {
	first := draws
	file, err := s.store.open(spoolName(s.name), os.O_RDONLY)
	if err == nil {
		defer file.Close() //nolint:errcheck // Nothing was written.
		var stated uint64
		err = binary.Read(file, binary.LittleEndian, &stated)
		first = int64(min(stated, uint64(draws)))
		if size, _ := file.Seek(0, io.SeekEnd); err != nil || (size-spoolHeaderBytes)/s.stepBytes() < draws-first {
			return 0, fmt.Errorf("%s: is cut short; expected the %s draws that the checkpoint counts", file.Name(), spelling.Count(draws))
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	if first > 0 {
		earlier, err := s.open(first)
		if err != nil {
			return 0, err
		}
		earlier.close()
	}
	return first, nil
}

// spool returns a spool that goes on after so many draws with that checksum, and drops any later ones.
func (s series) spool(draws int64, sum uint64) (*spool, error) {
	first, err := s.firstSpooled(draws)
	if err == nil && first == draws {
		err = s.store.saveBytes(spoolName(s.name), binary.LittleEndian.AppendUint64(nil, uint64(first)))
	}
	if err != nil {
		return nil, err
	}
	file, err := s.store.open(spoolName(s.name), os.O_RDWR)
	if err != nil {
		return nil, err
	}
	end := spoolHeaderBytes + (draws-first)*s.stepBytes()
	if err := file.Truncate(end); err != nil {
		_ = file.Close() // The first error is the cause.
		return nil, err
	}
	return &spool{s, first, file, bufio.NewWriterSize(io.NewOffsetWriter(file, end), 256<<10), draws * int64(s.chains), sum}, nil
}

// add takes the next chain's draw. It allocates nothing.
func add[T float32 | float64](s *spool, values []T) error {
	s.sum += mark(s.added, memory.Bytes(values))
	s.added++
	return array.WriteData(s.buffer, values)
}

// mark hashes a draw with its place among all. Marks are added up, so they may come in any order.
func mark(place int64, draw []byte) uint64 { return xxhash.Sum64(draw) * uint64(2*place+1) }

// checksum adds up the marks of so many draws, wherever they lie.
func (s series) checksum(ctx context.Context, draws int64) (sum uint64, err error) {
	first, err := s.firstSpooled(draws)
	if err != nil {
		return 0, err
	}
	chains, in, draw := int64(s.chains), bufio.NewReaderSize(nil, 256<<10), make([]byte, s.drawBytes())
	scan := func(r io.Reader, from, to, stride int64) {
		in.Reset(r)
		for place := from; place < to && err == nil; place += stride {
			if _, err = io.ReadFull(in, draw); err == nil {
				sum, err = sum+mark(place, draw), ctx.Err()
			}
		}
	}
	if first > 0 {
		file, err := s.open(first)
		if err != nil {
			return 0, err
		}
		defer file.close()
		for chain := range s.chains {
			scan(file.from(chain, 0), int64(chain), first*chains, chains)
		}
	}
	if first < draws {
		file, err := s.store.open(spoolName(s.name), os.O_RDONLY)
		if err != nil {
			return 0, err
		}
		defer file.Close() //nolint:errcheck // Nothing was written.
		scan(io.NewSectionReader(file, spoolHeaderBytes, (draws-first)*s.stepBytes()), first*chains, draws*chains, 1)
	}
	return sum, err
}

func (s *spool) sync() error { return cmp.Or(s.buffer.Flush(), s.file.Sync()) }

// close may be called twice. What a checkpoint counts has been synced, so it cannot lose that.
func (s *spool) close() { _ = s.file.Close() }

// assemble replaces the series' file with one of so many draws, which a
// checkpoint must count. Only then does it remove the spool.
func (s *spool) assemble(draws int64) error {
	header, err := s.header(draws)
	if err != nil {
		return err
	}
	place := func(chain int, draw int64) int64 { return int64(len(header)) + (int64(chain)*draws+draw)*s.drawBytes() }
	err = atomicfile.ScatterIn(s.store.root, s.name, func(w io.WriterAt) error {
		if _, err := w.WriteAt(header, 0); err != nil {
			return err
		}
		if err := s.copyEarlier(w, place); err != nil {
			return err
		}
		return s.copySpooled(w, place, draws)
	})
	if err != nil {
		return err
	}
	s.close()
	return s.store.Remove(spoolName(s.name))
}

func (s *spool) copyEarlier(w io.WriterAt, place func(chain int, draw int64) int64) error {
	if s.first == 0 {
		return nil
	}
	earlier, err := s.open(s.first)
	if err != nil {
		return err
	}
	defer earlier.close()
	block := make([]byte, min(blockBytes, s.first*s.drawBytes()))
	for chain := range s.chains {
		kept := io.LimitReader(earlier.from(chain, 0), s.first*s.drawBytes())
		if _, err := io.CopyBuffer(io.NewOffsetWriter(w, place(chain, 0)), kept, block); err != nil {
			return err
		}
	}
	return nil
}

// copySpooled reads the spool once, a block of steps at a time, and writes each chain's share of a block as one piece.
func (s *spool) copySpooled(w io.WriterAt, place func(chain int, draw int64) int64, draws int64) error {
	size, stepBytes := s.drawBytes(), s.stepBytes()
	steps := min(max(1, blockBytes/stepBytes), draws-s.first)
	block, piece := make([]byte, steps*stepBytes), make([]byte, 0, steps*size)
	for draw := s.first; draw < draws; draw += steps {
		block = block[:min(steps, draws-draw)*stepBytes]
		if _, err := s.file.ReadAt(block, spoolHeaderBytes+(draw-s.first)*stepBytes); err != nil {
			return err
		}
		for chain := range s.chains {
			piece = piece[:0]
			for at := int64(chain) * size; at < int64(len(block)); at += stepBytes {
				piece = append(piece, block[at:at+size]...)
			}
			if _, err := w.WriteAt(piece, place(chain, draw)); err != nil {
				return err
			}
		}
	}
	return nil
}
