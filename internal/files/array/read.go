package array

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Read reads a .npy or IDX file, or the array that FILE.npz:KEY names; an archive
// of one array needs no key. Arrays of uint8 and bool are returned as
// Bytes, and all others as Floats, rounded to nearest. A finite value too large
// for float32 is an error; NaN and Inf are passed on. A scalar has shape [1].
func Read(path string) (Array, error) { return readFile(path, decode) }

func readFile(path string, decode func(io.Reader) (Array, error)) (Array, error) {
	var a Array
	err := withArray(path, func(r io.Reader) (err error) {
		a, err = decode(r)
		return err
	})
	if err != nil {
		return Array{}, err
	}
	a.Name = path
	return a, nil
}

// ReadFloat64 is like [Read], but does not round to float32.
func ReadFloat64(path string) (values []float64, shape []int, err error) {
	err = withArray(path, func(r io.Reader) error {
		src, h, err := open(r)
		if err != nil {
			return err
		}
		shape = h.shape
		values, err = readValues[float64](src, h)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return values, shape, nil
}

// Locate returns the shape of the values in a file as [Write] makes it, and where in the file they lie.
func Locate[T float32 | float64](file *io.SectionReader) (shape []int, values *io.SectionReader, err error) {
	src, h, err := open(file)
	if err != nil {
		return nil, nil, err
	}
	if src.gzipped || h.fortran || h.dtype != nativeDtype[T]() || file.Size() != src.offset+h.dataBytes() {
		return nil, nil, fmt.Errorf("holds %s; expected plain %s values, and all of them", h, nativeDtype[T]())
	}
	return h.shape, io.NewSectionReader(file, src.offset, h.dataBytes()), nil
}

// withArray is withFile, but passes on a member in place of a .npz file.
func withArray(path string, read func(io.Reader) error) error {
	file, key := splitKey(path)
	return withNamedFile(file, path, func(r io.Reader) error { return withMember(r, key, read) })
}

// withFile calls read on the file's content, and puts the path before any
// error. A regular file is passed as an [io.SectionReader].
func withFile(path string, read func(io.Reader) error) error { return withNamedFile(path, path, read) }

func withNamedFile(path, name string, read func(io.Reader) error) (err error) {
	if path == "" {
		return fmt.Errorf("the file name is empty; %s", expected)
	}
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("is a folder; expected a file")
	case info.Mode().IsRegular():
		return read(io.NewSectionReader(file, 0, info.Size()))
	}
	return read(file)
}

func decode(r io.Reader) (Array, error) {
	src, h, err := open(r)
	if err != nil {
		return Array{}, err
	}
	return readArray(src, h)
}

func readArray(src *source, h header) (a Array, err error) {
	a.Shape = h.shape
	if h.dtype.isByte() {
		a.Bytes, err = readValues[uint8](src, h)
	} else {
		a.Floats, err = readValues[float32](src, h)
	}
	return a, err
}

// A header says how the values that follow it are stored.
type header struct {
	dtype   dtype
	shape   []int
	fortran bool // the first axis varies fastest
}

// dataBytes returns the size of the values as they are stored.
func (h header) dataBytes() int64 {
	return int64(Size(h.shape)) * int64(h.dtype.size)
}

func (h header) String() string {
	return fmt.Sprintf("%s of shape %s", h.dtype, Format(h.shape))
}

// open reads the header, and returns a source that is at the first value.
func open(r io.Reader) (*source, header, error) {
	src, err := newSource(r)
	if err != nil {
		return nil, header{}, err
	}
	var h header
	switch {
	case bytes.HasPrefix(src.start, []byte(npyMagic)):
		h, err = readNPYHeader(src)
	case isIDX(src.start):
		h, err = readIDXHeader(src)
	default:
		err = foreignError(src.start, src.gzipped)
	}
	if err != nil {
		return nil, header{}, err
	}
	if !ValidShape(h.shape) {
		return nil, header{}, fmt.Errorf("the header promises %s, which is more than any file holds", h)
	}
	if len(h.shape) == 0 {
		h.shape = []int{1}
	}
	return src, h, nil
}
