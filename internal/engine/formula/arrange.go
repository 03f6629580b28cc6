package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

func (v *evaluator) transpose(e *expr, args []*expr) *graph.Node {
	x, axes := v.value(args[0]), v.wholes(args[1], "an axis")
	for i := range axes {
		axes[i] = v.axis(e, axes[i], x.Shape)
	}
	if len(axes) != len(x.Shape) || len(slices.Compact(slices.Sorted(slices.Values(axes)))) != len(axes) {
		v.fail(e.span, "expected each axis of the shape %s once", format(x.Shape))
	}
	return v.Arrange(x, axes...)
}

// pad takes a pair of widths for each axis, as numpy.pad does.
func (v *evaluator) pad(e *expr, args []*expr) *graph.Node {
	x, fill := v.value(args[0]), v.Number(0)
	if args[2] != nil {
		fill = v.value(args[2])
	}
	if k := args[1].kind; k != list && k != tuple || len(args[1].args) != len(x.Shape) || len(fill.Shape) > 0 {
		v.fail(e.span, "pad takes (before, after) for each axis of the shape %s, and a single value, as in pad(x, [(0, 0), (1, 2)], 0)", format(x.Shape))
	}
	for axis, pair := range args[1].args {
		widths, shape := v.wholes(pair, "a width"), slices.Clone(x.Shape)
		if len(widths) != 2 || slices.Min(widths) < 0 {
			v.fail(pair.span, "expected two widths that are not negative: before, and after")
		}
		shape[axis] += widths[0] + widths[1]
		v.limit(e, shape)
		parts := []*graph.Node{x}
		for side, width := range widths {
			if shape[axis] = width; width > 0 {
				parts = slices.Insert(parts, side*len(parts), v.Broadcast(fill, shape))
			}
		}
		x = v.Concat(axis, parts...)
	}
	return x
}

// parts reads a list or a tuple of arrays.
func (v *evaluator) parts(e, arg *expr) (parts []*graph.Node) {
	if arg.kind == list && len(arg.args) > 0 {
		return v.values(arg.args)
	}
	if arg.kind != list {
		for _, item := range v.evaluate(arg).items {
			parts = append(parts, item.array(v, arg.span))
		}
	}
	if parts == nil {
		v.fail(e.span, "%s takes a list of arrays, as in %[1]s([a, b])", v.text(span{e.start, e.start + len(e.text)}))
	}
	return parts
}

func (v *evaluator) concat(e *expr, args []*expr) *graph.Node {
	parts := v.parts(e, args[0])
	for i, part := range parts {
		if len(part.Shape) == 0 {
			parts[i] = v.Expand(part, 0)
		}
	}
	shape := slices.Clone(parts[0].Shape)
	axis := v.axisOr(e, args[1], 0, shape)
	for _, part := range parts[1:] {
		if s := part.Shape; len(s) != len(shape) || !slices.Equal(s[:axis], shape[:axis]) || !slices.Equal(s[axis+1:], shape[axis+1:]) {
			v.fail(e.span, "the shapes %s and %s may differ only in the length of axis %d", format(parts[0].Shape), format(s), axis)
		}
		shape[axis] += part.Shape[axis]
		v.limit(e, shape)
	}
	return v.Concat(axis, parts...)
}

func (v *evaluator) stack(e *expr, args []*expr) *graph.Node {
	x := v.list(e, v.parts(e, args[0]))
	return v.MoveAxis(x, 0, v.axisOr(e, args[1], 0, x.Shape))
}

func (v *evaluator) reshape(e *expr, args []*expr) *graph.Node {
	x, asked := v.value(args[0]), v.wholes(args[1], "a length")
	shape, free := slices.Clone(asked), slices.Index(asked, -1)
	if free >= 0 {
		shape[free] = 1
	}
	fits := !slices.ContainsFunc(shape, func(n int) bool { return n < 1 }) && !graph.Exceeds(shape, x.Size())
	if fits && free >= 0 {
		shape[free] = x.Size() / graph.Size(shape)
	}
	if !fits || graph.Size(shape) != x.Size() {
		v.fail(e.span, "the %d values of the shape %s do not fill the shape %.80s", x.Size(), format(x.Shape), format(asked))
	}
	return v.Reshape(x, shape)
}

// flip reverses one axis, or with none all of them.
func (v *evaluator) flip(e *expr, args []*expr) *graph.Node {
	x := v.value(args[0])
	if !isNone(args[1]) {
		return reversed(v.Builder, x, v.axisOr(e, args[1], 0, x.Shape))
	}
	for axis := range x.Shape {
		x = reversed(v.Builder, x, axis)
	}
	return x
}

// roll moves the entries of an axis on, and with none, the elements in row-major order.
func (v *evaluator) roll(e *expr, args []*expr) *graph.Node {
	x := v.value(args[0])
	shape, axis := x.Shape, 0
	if isNone(args[2]) {
		x = v.Reshape(x, []int{x.Size()})
	} else {
		axis = v.axisOr(e, args[2], 0, shape)
	}
	n := x.Shape[axis]
	if shift := (v.whole(args[1], "the shift")%n + n) % n; shift > 0 {
		x = v.Concat(axis, v.Slice(x, axis, n-shift, shift), v.Slice(x, axis, 0, n-shift))
	}
	return v.Reshape(x, shape)
}

func (v *evaluator) diff(e *expr, args []*expr) *graph.Node {
	x, times := v.value(args[0]), 1
	if args[1] != nil {
		times = v.whole(args[1], "the order")
	}
	axis := v.axisOr(e, args[2], -1, x.Shape)
	if times < 0 || times >= x.Shape[axis] {
		v.fail(e.span, "an axis of length %d has no differences of order %d", x.Shape[axis], times)
	}
	for range times {
		n := x.Shape[axis] - 1
		x = v.Sub(v.Slice(x, axis, 1, n), v.Slice(x, axis, 0, n))
		v.spend(e.span, 1)
	}
	return x
}
