package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A fold reduces the last so many axes, of which there is at least one.
type fold func(b *graph.Builder, x *graph.Node, axes int) *graph.Node

func reduction(f fold) function {
	return signature(func(v *evaluator, e *expr, args []*expr) *graph.Node { return v.reduce(e, args, f) }, 1, "x", "axis", "keepdims")
}

// reduce takes the arguments x, axis and keepdims.
func (v *evaluator) reduce(e *expr, args []*expr, f fold) *graph.Node {
	x := v.value(args[0])
	keep := args[2] != nil && v.truth(args[2], "True or False") == 1
	if isNone(args[1]) {
		if len(x.Shape) == 0 {
			x = v.Expand(x, 0)
		}
		return f(v.Builder, x, len(x.Shape))
	}
	if (e.text == "max" || e.text == "min") && args[1] == e.args[1] {
		v.refuseComparison(e, x, args[1])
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
}

// refuseComparison refuses a max or a min whose second argument, which has no keyword, seems meant as a value.
func (v *evaluator) refuseComparison(e *expr, x *graph.Node, second *expr) {
	if k := second.kind; k == name || k == call || k == binary || k == subscript || len(x.Shape) == 0 {
		v.fail(e.span, "%s reduces one array along an axis; write %[1]simum(a, b) to compare two", e.text)
	}
	if len(x.Shape) == 1 && second.kind == number {
		v.fail(e.span, "the second argument of %s is an axis; write %[1]simum(a, b) to compare with a number, or else axis=", e.text)
	}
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

func argmin(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return argmax(b, b.Map(scalar.Neg, x), axes)
}

func product(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Reduce(graph.Product, axes, x)
}

func norm(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return b.Map(scalar.Sqrt, Sum(b, b.Mul(x, x), axes))
}

func anyTrue(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return largest(b, b.Map(scalar.NotEqual, x, b.Number(0)), axes)
}

func allTrue(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	return smallest(b, b.Map(scalar.NotEqual, x, b.Number(0)), axes)
}

// variance takes two passes, so that a large mean does not cancel.
func (v *evaluator) variance(e *expr, args []*expr) *graph.Node {
	lost := 0
	if args[3] != nil {
		lost = v.whole(args[3], "ddof")
	}
	return v.reduce(e, args, func(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
		centre := mean(b, x, axes)
		for range axes {
			centre = b.Keep(centre)
		}
		gap := b.Sub(x, centre)
		return b.Div(Sum(b, b.Mul(gap, gap), axes), b.Number(float32(max(0, terms(x, axes)-lost))))
	})
}

func (v *evaluator) deviation(e *expr, args []*expr) *graph.Node {
	return v.Map(scalar.Sqrt, v.variance(e, args))
}

func (v *evaluator) average(e *expr, args []*expr) *graph.Node {
	if !v.Averages {
		v.fail(e.span, "average is over the samples of a batch, so only a loss can use it; mean is over one sample's values")
	}
	x := v.value(args[0])
	if x.Varies&graph.Batch != 0 {
		v.fail(e.span, "an average cannot depend on another; for a variance, write average(v**2) - average(v)**2")
	}
	if x.Within != nil {
		v.fail(e.span, "an average cannot be taken at each step of a long loop")
	}
	return v.Average(x)
}

// alongAxis makes a function of one that works along the last axis, and keeps the shape.
func alongAxis(f func(*graph.Builder, *graph.Node) *graph.Node) function {
	return signature(func(v *evaluator, e *expr, args []*expr) *graph.Node {
		x := v.value(args[0])
		axis, last := v.axisOr(e, args[1], -1, x.Shape), len(x.Shape)-1
		return v.MoveAxis(f(v.Builder, v.MoveAxis(x, axis, last)), last, axis)
	}, 1, "x", "axis")
}

func softmax(b *graph.Builder, x *graph.Node) *graph.Node {
	return b.Softmax(x, summation(terms(x, 1)))
}

func logSoftmax(b *graph.Builder, x *graph.Node) *graph.Node {
	most, rest := b.LogSumExp(x, summation(terms(x, 1)))
	return b.Sub(b.Sub(x, b.Keep(most)), b.Keep(rest))
}

func cumulative(f scalar.Func) func(*graph.Builder, *graph.Node) *graph.Node {
	return func(b *graph.Builder, x *graph.Node) *graph.Node { return b.Cumulate(f, x) }
}
