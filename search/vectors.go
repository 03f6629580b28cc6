package search

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// vectors are some points that lie end to end: in float64 if the space has a frame, and else in float32.
type vectors struct {
	width   int
	precise bool
	single  []float32
	double  []float64

	// What population returns.
	rows   eval.Rows
	rows64 eval.Rows64
}

func (s *space) newVectors(n int) vectors {
	v := vectors{width: len(s.start), precise: s.frame != nil}
	v.resize(n)
	return v
}

// resize need not keep the values.
func (v *vectors) resize(n int) {
	if v.precise {
		v.double = resized(v.double, n*v.width)
	} else {
		v.single = resized(v.single, n*v.width)
	}
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

// span returns so many vectors from the first on, as one long point that shares their memory.
func (v *vectors) span(first, n int) point {
	from, to := first*v.width, (first+n)*v.width
	if v.precise {
		return point{exact: v.double[from:to]}
	}
	return point{x: v.single[from:to]}
}

func (v *vectors) point(i int) point { return v.span(i, 1) }

// population returns so many vectors from the first on. It is valid until the next call.
func (v *vectors) population(first, n int) eval.Population {
	if v.precise {
		v.rows64 = eval.Rows64{Values: v.span(first, n).exact, Width: v.width}
		return &v.rows64
	}
	v.rows = *eval.NewRows(n, v.width, v.span(first, n).x)
	return &v.rows
}

// deviation returns that of an entry among the first n vectors, or among some of them if they are many.
func (v *vectors) deviation(entry, n int) float64 {
	const most = 16
	var count, mean, squares float64
	for i := 0; i < n; i += 1 + n/most {
		step := v.point(i).at(entry) - mean
		count++
		mean += step / count
		squares += step * step * (count - 1) / count
	}
	return math.Sqrt(squares / count)
}
