package array

import (
	"fmt"
	"io"
	"slices"
	"unsafe"
)

// chunkBytes is how much is read at a time when values need converting. It is
// a multiple of every element's size, and stays in cache.
const chunkBytes = 64 << 10

// readValues reads the rest of src, which must be exactly the data that h
// promises, and returns it in C order.
func readValues[T element](src *source, h header) ([]T, error) {
	count, start := Size(h.shape), src.offset
	if err := src.vouch(h, int64(count)*int64(unsafe.Sizeof(T(0)))); err != nil {
		return nil, err
	}
	values := make([]T, count)
	var err error
	if h.dtype == nativeDtype[T]() && !h.fortran {
		_, err = io.ReadFull(src, bytesOf(values))
	} else {
		err = readConverted(values, src, h)
	}
	if err == nil {
		// Reading to the end also makes gzip verify its checksum.
		_, err = io.CopyN(io.Discard, src, 1)
	}
	if err != nil && !endedEarly(err) {
		return nil, err
	}
	if err := checkLength(h, src.offset-start); err != nil {
		return nil, err
	}
	return values, nil
}

// readConverted fills values a chunk at a time, so that the data is never in
// memory twice.
func readConverted[T element](values []T, r io.Reader, h header) error {
	step := min(len(values), chunkBytes/h.dtype.size)
	buffer := make([]byte, step*h.dtype.size)
	var staged []T
	if h.fortran {
		staged = make([]T, step)
	}
	for done := 0; done < len(values); done += step {
		n := min(step, len(values)-done)
		raw, dst := buffer[:n*h.dtype.size], values[done:done+n]
		if h.fortran {
			dst = staged[:n]
		}
		if _, err := io.ReadFull(r, raw); err != nil {
			return err
		}
		if i, v := convert(dst, raw, h.dtype); i >= 0 {
			return fmt.Errorf("the value %g at %s is too large for float32; expected at most 3.4e+38 in magnitude",
				v, Format(h.position(done+i)))
		}
		if h.fortran {
			scatter(values, dst, h.shape, done)
		}
	}
	return nil
}

// position returns the coordinates of the i'th value in the file.
func (h header) position(i int) []int {
	if !h.fortran {
		return Position(h.shape, i)
	}
	reversed := slices.Clone(h.shape)
	slices.Reverse(reversed)
	position := Position(reversed, i)
	slices.Reverse(position)
	return position
}

// scatter stores chunk, which is a Fortran-order array from its value number
// first onwards, at its places in the C-order array dst.
func scatter[T element](dst, chunk []T, shape []int, first int) {
	rows, width := shape[0], Size(shape[1:])
	for len(chunk) > 0 {
		row, rest, column := first%rows, first/rows, 0
		for _, n := range shape[1:] {
			column = column*n + rest%n
			rest /= n
		}
		run := min(rows-row, len(chunk))
		for i, v := range chunk[:run] {
			dst[(row+i)*width+column] = v
		}
		chunk, first = chunk[run:], first+run
	}
}

// bytesOf returns the memory of values.
func bytesOf[T element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}
