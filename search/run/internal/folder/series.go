package folder

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A series is a .npy file in a run's folder, of chains × draws × each.
type series[T float32 | float64] struct {
	store  *Store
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
	file   *os.File
	values *io.SectionReader
	shape  []int
}

func openSeries[T float32 | float64](path string) (*seriesFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &seriesFile{file: file}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil {
		f.shape, f.values, err = array.Locate[T](io.NewSectionReader(file, 0, size))
	}
	if err != nil || len(f.shape) < 2 || f.shape[0] == 0 {
		f.close()
		return nil, fmt.Errorf("%s: has changed; expected the file as nograd wrote it", path)
	}
	return f, nil
}

// open refuses a file that has fewer draws than that, or draws of another shape.
func (s series[T]) open(least int64) (*seriesFile, error) {
	f, err := openSeries[T](s.store.File(s.name))
	if err != nil {
		return nil, err
	}
	if f.shape[0] != s.chains || f.draws() < least || !slices.Equal(f.shape[2:], s.each) {
		f.close()
		return nil, s.changed(least)
	}
	return f, nil
}

func (s series[T]) changed(draws int64) error {
	name := s.store.File(s.name)
	if s.store.Holds(spoolName(s.name)) {
		name += " or " + spoolName(s.name)
	}
	return fmt.Errorf("%s: has changed; expected the run's first %s draws, as nograd wrote them", name, spelling.Count(draws))
}

func (f *seriesFile) close() { _ = f.file.Close() } // Nothing was written.

func (f *seriesFile) draws() int64 { return int64(f.shape[1]) }

// from returns a chain's bytes from a draw on.
func (f *seriesFile) from(chain int, draw int64) *io.SectionReader {
	chainBytes := f.values.Size() / int64(f.shape[0])
	skipped := draw * (chainBytes / max(1, f.draws()))
	return io.NewSectionReader(f.values, int64(chain)*chainBytes+skipped, chainBytes-skipped)
}
