package folder

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A series is a .npy file in a run's folder, of chains × draws × each.
type series struct {
	store  *Store
	name   string
	chains int
	wide   bool  // it holds float64, and else float32
	each   []int // the shape of one draw
}

func (s series) drawBytes() int64 { return int64(array.Size(s.each)) * valueBytes(s.wide) }

func valueBytes(wide bool) int64 {
	if wide {
		return 8
	}
	return 4
}

// stepBytes returns the size of one draw of every chain.
func (s series) stepBytes() int64 { return int64(s.chains) * s.drawBytes() }

func (s series) header(draws int64) ([]byte, error) {
	var b bytes.Buffer
	write := array.WriteHeader[float32]
	if s.wide {
		write = array.WriteHeader[float64]
	}
	err := write(&b, append([]int{s.chains, int(draws)}, s.each...))
	return b.Bytes(), err
}

// A seriesFile is a series that is open for reading.
type seriesFile struct {
	file   *os.File
	values *io.SectionReader
	shape  []int
}

func openSeries(path string, wide bool) (*seriesFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &seriesFile{file: file}
	size, err := file.Seek(0, io.SeekEnd)
	locate := array.Locate[float32]
	if wide {
		locate = array.Locate[float64]
	}
	if err == nil {
		f.shape, f.values, err = locate(io.NewSectionReader(file, 0, size))
	}
	if err != nil || len(f.shape) < 2 || f.shape[0] == 0 {
		f.close()
		return nil, fmt.Errorf("%s: has changed; expected the file as nograd wrote it", path)
	}
	return f, nil
}

// open refuses a file that has fewer draws than that, or draws of another shape.
func (s series) open(least int64) (*seriesFile, error) {
	f, err := openSeries(s.store.File(s.name), s.wide)
	if err != nil {
		return nil, err
	}
	if f.shape[0] != s.chains || f.draws() < least || !slices.Equal(f.shape[2:], s.each) {
		f.close()
		return nil, s.changed(least)
	}
	return f, nil
}

func (s series) changed(draws int64) error {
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
