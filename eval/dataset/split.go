package dataset

import (
	"fmt"
	"math"
)

// Split holds out a share of the samples, rounded to the nearest number, and
// returns copies of both parts in their original order. The choice depends only
// on the number of samples, the share and the seed.
func (s *Set) Split(share float64, seed uint64) (train, test *Set, err error) {
	held, n := HeldOut(s.Len(), share, seed)
	if n == 0 || n == s.Len() {
		return nil, nil, fmt.Errorf("%s: holding out %g of %d samples leaves a part empty; expected at least one sample in each", s.inputs.Name, share, s.Len())
	}
	part := func(want bool, samples int) *Set {
		return &Set{pick(s.inputs, held, want, samples), pick(s.labels, held, want, samples), s.gaps}
	}
	return part(false, s.Len()-n), part(true, n), nil
}

// HeldOut marks the samples that [Set.Split] holds out of so many, and counts them.
func HeldOut(samples int, share float64, seed uint64) (held []bool, n int) {
	if held = make([]bool, samples); !(share > 0) {
		return held, 0
	}
	drawn := make([]int, int(math.Round(min(1, share)*float64(samples))))
	NewSampler(samples).Draw(drawn, seed)
	for _, i := range drawn {
		held[i] = true
	}
	return held, len(drawn)
}

// pick copies the n samples whose mark is want.
func pick(a Array, marks []bool, want bool, n int) Array {
	if a.Len() == 0 {
		return a
	}
	a = reshape(a, n, a.Shape[1:])
	a.Bytes, a.Floats = pickValues(a.Bytes, marks, want, n), pickValues(a.Floats, marks, want, n)
	a.Unrounded = pickValues(a.Unrounded, marks, want, n)
	return a
}

func pickValues[T uint8 | float32 | float64](values []T, marks []bool, want bool, n int) []T {
	if values == nil {
		return nil
	}
	width := len(values) / len(marks)
	picked := make([]T, 0, n*width)
	for i, mark := range marks {
		if mark == want {
			picked = append(picked, values[i*width:][:width]...)
		}
	}
	return picked
}
