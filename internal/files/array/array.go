// Package array reads numeric arrays from NumPy (.npy, .npz), IDX and CIFAR-10
// files, and writes .npy files.
//
// A file is recognised by its content, may be gzipped, and may be a pipe.
// Whatever its element type, byte order and axis order, it is decoded straight
// into the slice that is returned, unless [Map] can spare even that. Every
// error is one line that starts with the file's name.
package array

import "github.com/nograd-go/nograd/internal/memory"

// An Array is a dense array in C order: the last axis varies fastest.
// Exactly one of Floats and Bytes is set, except in the zero Array.
//
// It is public as dataset.Array, so what it exports is kept in every release.
type Array struct {
	Name   string // what messages call the array, usually its file
	Shape  []int
	Floats []float32
	Bytes  []uint8

	// Unrounded is nil, or else the values of Floats before they were rounded. It is kept only for numbers
	// that lie far from zero for their range, such as Unix times, so that they can be centred first.
	Unrounded []float64
}

// Len returns the length of the first axis, or 0 for the zero Array.
func (a Array) Len() int {
	if len(a.Shape) == 0 {
		return 0
	}
	return a.Shape[0]
}

// Width returns the number of values in each entry of the first axis, or 0 for
// the zero Array.
func (a Array) Width() int {
	if len(a.Shape) == 0 {
		return 0
	}
	return Size(a.Shape[1:])
}

// At returns value i, counting through all axes in C order.
func (a Array) At(i int) float32 {
	if a.Bytes != nil {
		return float32(a.Bytes[i])
	}
	return a.Floats[i]
}

// Float32s returns all values: Floats itself, or a widened copy of Bytes.
func (a Array) Float32s() []float32 {
	if a.Bytes == nil {
		return a.Floats
	}
	floats := make([]float32, len(a.Bytes))
	for i, b := range a.Bytes {
		floats[i] = float32(b)
	}
	return floats
}

// Memory returns an array's values as they lie in memory.
func Memory(a Array) []byte {
	if a.Bytes != nil {
		return a.Bytes
	}
	return memory.Bytes(a.Floats)
}
