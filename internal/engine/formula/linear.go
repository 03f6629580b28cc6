package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// These check the shapes for the library's linear algebra.

// maxOrder bounds the matrices that are factorised, since each row is written out.
const maxOrder = 64

// square returns the order of a matrix, or of each in a stack of them.
func (v *evaluator) square(e *expr, a *graph.Node) int {
	rank := len(a.Shape)
	if rank < 2 || a.Shape[rank-1] != a.Shape[rank-2] || a.Shape[rank-1] > maxOrder {
		v.fail(e.span, "the matrix has the shape %s; expected a square one of at most %d rows", format(a.Shape), maxOrder)
	}
	return a.Shape[rank-1]
}

// byMatrix calls a function of the library, which takes a stack of matrices as [rows, columns, matrix].
func (v *evaluator) byMatrix(e *expr, name string, args ...*graph.Node) *graph.Node {
	var stack []int
	for _, x := range args {
		var ok bool
		if stack, ok = graph.Broadcast(stack, x.Shape[:len(x.Shape)-2]); !ok {
			v.fail(e.span, "the leading axes of the shapes %s and %s do not broadcast", format(args[0].Shape), format(x.Shape))
		}
	}
	for i, x := range args {
		matrix := x.Shape[len(x.Shape)-2:]
		v.limit(e, slices.Concat(stack, matrix))
		if x = v.Broadcast(x, slices.Concat(stack, matrix)); len(stack) == 0 {
			args[i] = v.Keep(x)
		} else {
			args[i] = v.MoveAxis(v.Reshape(x, slices.Concat([]int{graph.Size(stack)}, matrix)), 0, 2)
		}
	}
	result := v.library(e, name, args...)
	if len(stack) == 0 {
		return v.Drop(result, 2)
	}
	return v.Reshape(v.MoveAxis(result, 2, 0), slices.Concat(stack, result.Shape[:2]))
}

func (v *evaluator) solve(e *expr, args []*expr) *graph.Node {
	a, b := v.value(args[0]), v.value(args[1])
	n := v.square(e, a)
	if len(b.Shape) == 0 || b.Shape[max(0, len(b.Shape)-2)] != n {
		v.fail(e.span, "the right side has the shape %s; expected %d rows, as the matrix has", format(b.Shape), n)
	}
	if len(b.Shape) > 1 {
		return v.byMatrix(e, "_solve", a, b)
	}
	x := v.byMatrix(e, "_solve", a, v.Keep(b))
	return v.Drop(x, len(x.Shape)-1)
}

func (v *evaluator) inverse(e *expr, args []*expr) *graph.Node {
	a := v.value(args[0])
	return v.byMatrix(e, "_solve", a, v.identity(e, v.square(e, a)))
}

func (v *evaluator) cholesky(e *expr, args []*expr) *graph.Node {
	a := v.value(args[0])
	v.square(e, a)
	return v.byMatrix(e, "_cholesky", a)
}

// diag returns the diagonal of a matrix, or the matrix that has a vector as its diagonal.
func (v *evaluator) diag(e *expr, args []*expr) *graph.Node {
	x := v.value(args[0])
	switch len(x.Shape) {
	case 1:
		return v.apply(e, scalar.Where, v.identity(e, x.Size()), x, v.Number(0))
	case 2:
		flat := v.Reshape(x, []int{x.Size()})
		return v.View(flat, []int{slices.Min(x.Shape)}, []int{0}, []graph.Stride{{Axis: 0, Step: x.Shape[1] + 1}})
	}
	v.fail(e.span, "diag takes a vector or a matrix, but the shape is %s", format(x.Shape))
	return nil
}

func (v *evaluator) cross(e *expr, args []*expr) *graph.Node {
	vectors := v.values(args)
	for _, x := range vectors {
		if len(x.Shape) == 0 || x.Shape[len(x.Shape)-1] != 3 {
			v.fail(e.span, "cross takes vectors of 3 numbers, but a shape is %s", format(x.Shape))
		}
	}
	return v.library(e, "_cross", vectors...)
}

func (v *evaluator) interp(e *expr, args []*expr) *graph.Node {
	x := v.values(args)
	if points := x[1].Shape; len(points) != 1 || points[0] < 2 || !slices.Equal(points, x[2].Shape) {
		v.fail(e.span, "xp and fp have the shapes %s and %s; expected vectors of one length, which is 2 or more", format(points), format(x[2].Shape))
	}
	return v.library(e, "_interp", x...)
}
