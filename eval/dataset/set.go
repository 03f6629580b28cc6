package dataset

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
)

// An Array is a dense array in C order, with samples along the first axis:
//
//	type Array struct {
//		Name   string    // what messages call the array, usually its file
//		Shape  []int
//		Floats []float32 // exactly one of Floats and Bytes is set
//		Bytes  []uint8
//
//		// Unrounded is nil, or Floats before they were rounded. It is kept for numbers that lie far
//		// from zero for their range, such as Unix times, so that Standardize can centre them first.
//		Unrounded []float64
//	}
//
// Its method Len returns the number of samples, Width the number of values in
// each, At one value by its flat index, and Float32s all of them.
type Array = array.Array

// A Set is one or more samples, all of whose values are finite, unless it was made [WithGaps]. It never
// changes, so goroutines may share it. Callers must not modify the slices that
// it was made from or that it returns.
type Set struct {
	inputs, labels Array
	gaps           bool
}

// Load reads a set from .npy or IDX files, plain or gzipped, or from arrays
// named as FILE.npz:KEY. If labelsPath is empty, the set has no labels, unless
// inputsPath is a CIFAR-10 batch (*.bin), which holds its own.
//
// On Unix, a plain file with 16 MiB or more of uint8 or native float32, in C
// order, is mapped and not copied, so it may be larger than memory. It stays
// mapped until the process ends, and must not be overwritten before then.
func Load(inputsPath, labelsPath string) (*Set, error) {
	inputs, labels, err := array.MapLabelled(inputsPath, labelsPath)
	if err != nil {
		return nil, err
	}
	return FromArrays(inputs, labels)
}

// FromArrays returns a set that shares the arrays' values. If labels is the
// zero Array, the set has no labels.
func FromArrays(inputs, labels Array) (*Set, error) {
	inputs, err := adopt(inputs, "inputs", false)
	if err != nil {
		return nil, err
	}
	if labels.Shape == nil && labels.Floats == nil && labels.Bytes == nil {
		return &Set{inputs: inputs}, nil
	}
	if labels, err = adopt(labels, "labels", false); err != nil {
		return nil, err
	}
	if labels.Len() != inputs.Len() {
		return nil, fmt.Errorf("%s: has labels for %d samples (shape %s), but %s has %d samples (shape %s); expected the same number along the first axis",
			labels.Name, labels.Len(), array.Format(labels.Shape), inputs.Name, inputs.Len(), array.Format(inputs.Shape))
	}
	return &Set{inputs: inputs, labels: labels}, nil
}

// WithGaps returns a simulator's episodes, in which NaN stands for a value that was not observed.
// docs/simulators.md says what such a step adds to the loss.
func WithGaps(episodes Array) (*Set, error) {
	episodes, err := adopt(episodes, "inputs", true)
	if err != nil {
		return nil, err
	}
	return &Set{inputs: episodes, gaps: firstNonFinite(episodes.Floats) >= 0}, nil
}

// Episodes returns a set of n samples that hold nothing, and take no memory, for a simulator that reads no data.
func Episodes(n int) (*Set, error) {
	if n < 1 || n > math.MaxInt32 {
		return nil, fmt.Errorf("there are %d episodes; expected 1 to %d", n, math.MaxInt32)
	}
	return &Set{inputs: Array{Name: "episodes", Shape: []int{n, 0}}}, nil
}

// Len returns the number of samples.
func (s *Set) Len() int { return s.inputs.Len() }

// Inputs returns the samples' inputs.
func (s *Set) Inputs() Array { return s.inputs }

// Labels returns the labels as they were given, or the zero Array.
func (s *Set) Labels() Array { return s.labels }

// HasLabels reports whether the set has labels.
func (s *Set) HasLabels() bool { return s.labels.Len() > 0 }

// HasGaps reports whether the inputs may hold NaN.
func (s *Set) HasGaps() bool { return s.gaps }

// Head returns the first n samples, or all if there are fewer, and shares
// their memory. It panics if n is not positive.
func (s *Set) Head(n int) *Set {
	if n < 1 {
		panic(fmt.Sprintf("dataset: Head of %d samples; a set has at least 1", n))
	}
	return &Set{head(s.inputs, n), head(s.labels, n), s.gaps}
}

func head(a Array, n int) Array {
	if n >= a.Len() {
		return a
	}
	a = reshape(a, n, a.Shape[1:])
	if end := n * a.Width(); a.Bytes != nil {
		a.Bytes = a.Bytes[:end:end]
	} else {
		a.Floats, a.Unrounded = a.Floats[:end:end], a.Unrounded[:min(end, len(a.Unrounded))]
	}
	return a
}

// reshape returns a with a new Shape, of n samples of the given shape.
func reshape(a Array, n int, sample []int) Array {
	a.Shape = append([]int{n}, sample...)
	return a
}

// adopt checks that a can be part of a set, and returns it with a name and a
// Shape of its own.
func adopt(a Array, role string, gaps bool) (Array, error) {
	a.Name, a.Shape = cmp.Or(a.Name, role), slices.Clone(a.Shape)
	shape, values := array.Format(a.Shape), len(a.Floats)+len(a.Bytes)
	switch {
	case a.Floats != nil && a.Bytes != nil:
		return a, fmt.Errorf("%s: has both Floats and Bytes; expected one of them", a.Name)
	case len(a.Shape) == 0 || !array.ValidShape(a.Shape):
		return a, fmt.Errorf("%s: has shape %s; expected the number of samples, then the shape of one", a.Name, shape)
	case a.Len() == 0:
		return a, fmt.Errorf("%s: has no samples (shape %s); expected at least one", a.Name, shape)
	case a.Width() == 0:
		return a, fmt.Errorf("%s: has empty samples (shape %s); expected at least one value in each", a.Name, shape)
	case values != array.Size(a.Shape):
		return a, fmt.Errorf("%s: has %d values; expected %d for shape %s", a.Name, values, array.Size(a.Shape), shape)
	case a.Unrounded != nil && len(a.Unrounded) != len(a.Floats):
		return a, fmt.Errorf("%s: has %d Unrounded values; expected one for each of its %d Floats", a.Name, len(a.Unrounded), len(a.Floats))
	}
	i := firstNonFinite(a.Floats)
	if gaps {
		i = slices.IndexFunc(a.Floats, func(v float32) bool { return math.IsInf(float64(v), 0) })
	}
	if i >= 0 {
		return a, fmt.Errorf("%s has %v; expected finite numbers", array.Place(a, i), a.Floats[i])
	}
	return a, nil
}
