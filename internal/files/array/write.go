package array

import (
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// Write writes data as a .npy file of the given shape, little-endian and in C
// order. It panics if data does not have that shape's size.
func Write[T float32 | float64](w io.Writer, shape []int, data []T) error {
	if len(data) != Size(shape) {
		panic(fmt.Sprintf("array: %d values for shape %s, which has %d", len(data), Format(shape), Size(shape)))
	}
	if err := WriteHeader[T](w, shape); err != nil {
		return err
	}
	return WriteData(w, data)
}

// WriteHeader starts a .npy file. The caller then writes all the values in C
// order, with any number of calls to [WriteData].
func WriteHeader[T float32 | float64](w io.Writer, shape []int) error {
	if !ValidShape(shape) || len(shape) > maxAxes {
		return fmt.Errorf("a .npy file cannot have shape %s", Format(shape))
	}
	axes := strings.Trim(Format(shape), "[]")
	if len(shape) == 1 {
		axes += ","
	}
	text := fmt.Sprintf("{'descr': '<f%d', 'fortran_order': False, 'shape': (%s), }", nativeDtype[T]().size, axes)

	// The format pads the header so that the data starts at a multiple of 64.
	const start, alignment = npyMagic + "\x01\x00", 64
	unpadded := len(start) + 2 + len(text) + len("\n")
	text += strings.Repeat(" ", -unpadded&(alignment-1)) + "\n"

	head := binary.LittleEndian.AppendUint16([]byte(start), uint16(len(text)))
	_, err := w.Write(append(head, text...))
	return err
}

// WriteData writes the next values of a file that [WriteHeader] started. On a
// little-endian machine it allocates nothing.
func WriteData[T float32 | float64](w io.Writer, data []T) error {
	raw := bytesOf(data)
	if hostIsBigEndian {
		raw = append([]byte(nil), raw...)
		swapBytes(raw, nativeDtype[T]().size)
	}
	_, err := w.Write(raw)
	return err
}
