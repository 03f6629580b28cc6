package array

import (
	"fmt"
	"iter"
	"math"
	"slices"
)

// Round returns an array of the values as float32. It keeps a copy as Unrounded if it has to.
func Round[T Number](name string, shape []int, values []T) (Array, error) {
	a := Array{Name: name, Shape: shape, Floats: make([]float32, len(values))}
	for i, v := range values {
		if a.Floats[i] = float32(v); Overflows(float64(v)) {
			return Array{}, fmt.Errorf("%s has %v, which is too large for float32; expected at most 3.4e+38 in magnitude", Place(a, i), v)
		}
	}
	a.Unrounded = Unrounded(a, func(yield func(float64) bool) {
		for _, v := range values {
			if !yield(float64(v)) {
				return
			}
		}
	})
	return a, nil
}

// Unrounded returns what an array should keep as that. The values are those from which its Floats were rounded.
func Unrounded(a Array, values iter.Seq[float64]) []float64 {
	narrow, i := mayBlur(a), 0
	if !slices.Contains(narrow, true) {
		return nil
	}
	for v := range values {
		if narrow[i%len(narrow)] && math.Abs(v-float64(a.Floats[i])) > 0 {
			return slices.AppendSeq(make([]float64, 0, len(a.Floats)), values)
		}
		i++
	}
	return nil
}

// A Number is of any integer or floating-point type.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64
}

// mayBlur marks the places in a sample whose digits are worth a second copy. In a small array those are all.
// In a large one they are the places whose values often lie close together, for their distance from zero.
// For the others, rounding before they are centred costs only a few bits more than rounding afterwards.
func mayBlur(a Array) []bool {
	const small, near = 1 << 20, 1.0 / 32
	width := a.Width()
	if len(a.Floats) == 0 || width == 0 {
		return nil
	}
	if len(a.Floats) <= small || len(a.Floats) == width {
		return slices.Repeat([]bool{true}, width)
	}
	// Each value is compared with the one before it, so that a few far rows decide nothing. Zeros and gaps do not count.
	last, votes := make([]float32, width), make([]int, width)
	for sample := range slices.Chunk(a.Floats, width) {
		for i, v := range sample {
			size := max(v, -v)
			if !(size > 0) {
				continue
			}
			if gap := v - last[i]; max(gap, -gap) < near*size {
				votes[i]++
			} else if last[i] != 0 {
				votes[i]--
			}
			last[i] = v
		}
	}
	marks := make([]bool, width)
	for i, n := range votes {
		marks[i] = n > 0
	}
	return marks
}

// Constant reports whether a deviation is no more than the noise of arithmetic in float64, for values of that mean.
func Constant(mean, deviation float64) bool { return deviation <= 1e-14*math.Abs(mean) }

// Exact returns value i of an array with all the digits that it has kept.
func Exact(a Array, i int) float64 {
	if a.Unrounded != nil {
		return a.Unrounded[i]
	}
	return float64(a.At(i))
}

// Place starts a message about value i of an array of samples.
func Place(a Array, i int) string {
	if len(a.Shape) == 0 {
		return a.Name
	}
	position := Position(a.Shape, i)
	if a.Width() == 1 {
		return fmt.Sprintf("%s: sample %d", a.Name, position[0])
	}
	return fmt.Sprintf("%s: sample %d at %s", a.Name, position[0], Format(position[1:]))
}
