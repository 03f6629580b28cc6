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

func (v *evaluator) arange(e *expr, args []*expr) *graph.Node {
	const most = 1 << 24 // which float32 counts exactly
	n := v.whole(args[0], "the length")
	if n < 1 || n > most {
		v.fail(e.span, "the length is %d; expected 1 to %d", n, most)
	}
	return v.Count(n)
}
