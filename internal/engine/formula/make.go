package formula

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// These functions make arrays from their shapes.

func filled(number float32) function {
	return signature(func(v *evaluator, e *expr, args []*expr) *graph.Node {
		shape := v.wholes(args[0], "a length")
		if slices.ContainsFunc(shape, func(n int) bool { return n < 1 }) {
			v.fail(e.span, "the shape is %.80s; expected lengths of 1 or more", format(shape))
		}
		v.limit(e, shape)
		return v.Broadcast(v.Number(number), shape)
	}, 1, "shape")
}

func filledLike(number float32) function {
	return signature(func(v *evaluator, _ *expr, args []*expr) *graph.Node {
		return v.Broadcast(v.Number(number), v.value(args[0]).Shape)
	}, 1, "x")
}

// counted returns the vector 0, 1, …, n−1.
func (v *evaluator) counted(e *expr, n int) *graph.Node {
	if n < 1 || n > maxSteps {
		v.fail(e.span, "the length is %d; expected 1 to %d", n, maxSteps)
	}
	return v.Count(n)
}

func (v *evaluator) eye(e *expr, args []*expr) *graph.Node {
	return v.identity(e, v.whole(args[0], "the length"))
}

func (v *evaluator) identity(e *expr, n int) *graph.Node {
	rows := v.counted(e, n)
	return v.apply(e, scalar.Equal, v.Keep(rows), rows)
}

func (v *evaluator) arange(e *expr, args []*expr) *graph.Node {
	if args[1] == nil && args[2] == nil {
		return v.counted(e, v.whole(args[0], "the length"))
	}
	if args[1] == nil {
		v.fail(e.span, "with a step, arange needs both start and stop")
	}
	c := v.count(&expr{span: e.span, args: slices.DeleteFunc(args, isNone)})
	return v.Map(scalar.MulAdd, v.counted(e, c.steps), v.Number(float32(c.step)), v.Number(float32(c.first)))
}

// linspace takes each number from the nearer end, so that both ends are exact.
func (v *evaluator) linspace(e *expr, args []*expr) *graph.Node {
	start, stop, n := v.value(args[0]), v.value(args[1]), v.whole(args[2], "the length")
	if len(start.Shape)+len(stop.Shape) > 0 {
		v.fail(e.span, "linspace takes two single numbers, and a length")
	}
	i, last := v.counted(e, n), v.Number(float32(max(1, n-1)))
	step := v.apply(e, scalar.Div, v.apply(e, scalar.Sub, stop, start), last)
	early := v.Map(scalar.Less, i, v.Number(float32(math.Ceil(float64(n)/2))))
	return v.Map(scalar.Where, early, v.Map(scalar.MulAdd, i, step, start), v.Map(scalar.MulAdd, v.Sub(i, last), step, stop))
}

func (v *evaluator) length(e *expr, args []*expr) *graph.Node {
	x := v.evaluate(args[0])
	if x.items != nil {
		return v.Number(float32(len(x.items)))
	}
	shape := x.array(v, args[0].span).Shape
	if len(shape) == 0 || shape[0] > maxSteps {
		v.fail(e.span, "len takes an array whose first axis has 1 to %d entries, but the shape is %s", maxSteps, format(shape))
	}
	return v.Number(float32(shape[0]))
}
