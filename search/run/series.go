package run

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A series is a .npy file in a run's folder, of chains × draws × each.
type series[T float32 | float64] struct {
	store  *store
	name   string
	chains int
	each   []int // the shape of one draw
}

func (s series[T]) drawBytes() int64 { return int64(array.Size(s.each) * binary.Size(T(0))) }

// stepBytes returns the size of one draw of every chain.
func (s series[T]) stepBytes() int64 { return int64(s.chains) * s.drawBytes() }

func (s series[T]) header(draws int64) ([]byte, error) {
	var b bytes.Buffer
	err := array.WriteHeader[T](&b, append([]int{s.chains, int(draws)}, s.each...))
	return b.Bytes(), err
}

// A seriesFile is a series that is open for reading.
type seriesFile struct {
	*os.File
	start, draws, drawBytes int64
}

// open refuses a file that has fewer draws than that, or any header but the one that assemble writes.
func (s series[T]) open(least int64) (*seriesFile, error) {
	file, err := s.store.open(s.name, os.O_RDONLY)
	if err != nil {
		return nil, fmt.Errorf("%w; expected the run's first %s draws there", err, spelling.Count(least))
	}
	f := &seriesFile{File: file, drawBytes: s.drawBytes()}
	var head [256]byte // holds any header of three axes
	n, _ := file.ReadAt(head[:], 0)
	size, _ := file.Seek(0, io.SeekEnd)                        // A failure of either fails the comparison.
	f.start = 10 + int64(binary.LittleEndian.Uint16(head[8:])) // Bytes 8 and 9 give the length of the rest.
	f.draws = (size - f.start) / s.stepBytes()
	if want, err := s.header(f.draws); err != nil || !bytes.HasPrefix(head[:n], want) || f.draws < least {
		f.close()
		return nil, s.changed(least)
	}
	return f, nil
}

func (s series[T]) changed(draws int64) error {
	name := s.store.File(s.name)
	if s.store.holds(spoolName(s.name)) {
		name += " or " + spoolName(s.name)
	}
	return fmt.Errorf("%s: has changed; expected the run's first %s draws, as nograd wrote them", name, spelling.Count(draws))
}

func (f *seriesFile) close() { _ = f.Close() } // Nothing was written.

// from returns a chain's bytes from a draw on.
func (f *seriesFile) from(chain int, draw int64) *io.SectionReader {
	return io.NewSectionReader(f, f.start+(int64(chain)*f.draws+draw)*f.drawBytes, (f.draws-draw)*f.drawBytes)
}
