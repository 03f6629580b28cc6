package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A fold reduces the last so many axes, of which there is at least one.
type fold func(b *graph.Builder, x *graph.Node, axes int) *graph.Node

func reduction(f fold) function {
	return function{[]string{"x", "axis", "keepdims"}, 1, func(v *evaluator, e *expr, args []*expr) *graph.Node {
		x := v.value(args[0])
		keep := args[2] != nil && v.truth(args[2], "True or False") == 1
		if isNone(args[1]) {
			if len(x.Shape) == 0 {
				x = v.Expand(x, 0)
			}
			return f(v.Builder, x, len(x.Shape))
		}
		if k := args[1].kind; (e.text == "max" || e.text == "min") && (k == name || k == call || k == binary || k == subscript || len(x.Shape) == 0) {
			v.fail(e.span, "%s reduces one array along an axis; write %simum(a, b) to compare two", e.text, e.text)
		}
		if (e.text == "max" || e.text == "min") && len(x.Shape) == 1 && args[1] == e.args[1] && args[1].kind == number {
			v.fail(e.span, "the second argument of %s is an axis; write %[1]simum(a, b) to compare with a number, or else axis=", e.text)
		}
		var folded, others, restored []int
		for _, axis := range v.wholes(args[1], "the axis") {
			folded = append(folded, v.axis(e, axis, x.Shape))
		}
		for axis := range x.Shape {
			if slices.Contains(folded, axis) {
				restored = append(restored, graph.NewAxis)
			} else {
				restored, others = append(restored, len(others)), append(others, axis)
			}
		}
		if len(folded) == 0 || len(others)+len(folded) != len(x.Shape) {
			v.fail(e.span, "expected one or more axes, and none twice")
		}
		slices.Sort(folded)
		if x = f(v.Builder, v.Arrange(x, append(others, folded...)...), len(folded)); keep {
			x = v.Arrange(x, restored...)
		}
		return x
	}}
}

func terms(x *graph.Node, axes int) int { return graph.Size(x.Shape[len(x.Shape)-axes:]) }

// summation returns the fold for a sum of n terms. A long one would lose digits in float32.
func summation(n int) graph.Fold {
	if n > 32 {
		return graph.WideSum
	}
	return graph.Sum
}

// Sum is the function sum, over the last so many axes.
func Sum(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Reduce(summation(terms(x, axes)), axes, x)
}

func mean(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Div(Sum(b, x, axes), b.Number(float32(terms(x, axes))))
}

func largest(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Reduce(graph.Max, axes, x)
}

func smallest(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Reduce(graph.Min, axes, x)
}

// joined makes one axis of the last so many.
func joined(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Reshape(x, append(slices.Clone(x.Shape[:len(x.Shape)-axes]), terms(x, axes)))
}

func argmax(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Argmax(joined(b, x, axes))
}

func logSumExp(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Add(b.LogSumExp(joined(b, x, axes), summation(terms(x, axes))))
}

func (v *evaluator) softmax(e *expr, args []*expr) *graph.Node {
	x, axis := v.value(args[0]), -1
	if args[1] != nil {
		axis = v.whole(args[1], "the axis")
	}
	axis, last := v.axis(e, axis, x.Shape), len(x.Shape)-1
	return v.MoveAxis(v.Softmax(v.MoveAxis(x, axis, last), summation(x.Shape[axis])), last, axis)
}
