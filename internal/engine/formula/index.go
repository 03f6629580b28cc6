package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// subscript follows NumPy's rules for whole numbers, slices, None and "...", and for one list among slices.
func (v *evaluator) subscript(e *expr) *graph.Node {
	x := v.value(e.args[0])
	var (
		shape, origin []int
		strides       []graph.Stride
		picks         []int // of the list
		picked, fixed int   // its axis in the result, and the number of lists and whole numbers
	)
	for _, index := range v.spelledOut(e, x.Shape) {
		axis := len(origin)
		switch {
		case isNone(index):
			shape, strides = append(shape, 1), append(strides, graph.Stride{})
		case index.kind == name && index.text == "t" && v.Steps > 0 && v.assigned["t"] == nil:
			if x.Shape[axis] < v.Steps {
				v.fail(e.span, "t runs to %d, which is past the end of axis %d of the shape %s; expected an entry for each of the %d steps", v.Steps-1, axis, format(x.Shape), v.Steps)
			}
			x, origin, fixed = v.Pick(x, axis), append(origin, 0), fixed+1
		case index.kind == slice:
			start, count, step := v.slice(e, index, x.Shape[axis])
			shape, strides, origin = append(shape, count), append(strides, graph.Stride{Axis: axis, Step: step}), append(origin, start)
		case index.kind == list && len(index.args) > 0:
			for _, item := range index.args {
				picks = append(picks, v.position(e, item, x.Shape, axis))
			}
			picked, fixed = len(shape), fixed+1
			shape, strides, origin = append(shape, x.Shape[axis]), append(strides, graph.Stride{Axis: axis, Step: 1}), append(origin, 0)
		default:
			origin, fixed = append(origin, v.position(e, index, x.Shape, axis)), fixed+1
		}
	}
	v.limit(e, shape)
	if x = v.View(x, shape, origin, strides); picks == nil {
		return x
	}
	if fixed > 1 {
		v.fail(e.span, "a list of indices can stand only beside slices; index in two steps")
	}
	shape[picked] = len(picks)
	v.limit(e, shape)
	var parts []*graph.Node
	for _, i := range picks {
		parts = append(parts, v.Slice(x, picked, i, 1))
	}
	return v.Concat(picked, parts...)
}

// spelledOut returns the indices, with whole slices in place of "..." or at the end.
func (v *evaluator) spelledOut(e *expr, shape []int) []*expr {
	indices, rest, spare := slices.Clone(e.args[1:]), len(e.args)-1, len(shape)
	if len(indices) == 0 {
		v.fail(e.span, "the index is missing")
	}
	if i := slices.IndexFunc(indices, func(e *expr) bool { return e.kind == word && e.text == "..." }); i >= 0 {
		indices, rest = slices.Delete(indices, i, i+1), i
	}
	for _, index := range indices {
		if !isNone(index) {
			spare--
		}
	}
	if spare < 0 {
		v.fail(e.span, "too many indices for the shape %s; a formula sees one sample, with no batch axis", format(shape))
	}
	return slices.Insert(indices, rest, slices.Repeat([]*expr{{kind: slice, args: make([]*expr, 3)}}, spare)...)
}

func (v *evaluator) position(e, index *expr, shape []int, axis int) int {
	i, n := v.whole(index, "an index"), shape[axis]
	if i < -n || i >= n {
		v.fail(e.span, "index %d is outside axis %d of the shape %s; expected %d to %d", i, axis, format(shape), -n, n-1)
	}
	return (i + n) % n
}

// slice clips its bounds to the axis, as Python does.
func (v *evaluator) slice(e, s *expr, length int) (start, count, step int) {
	if step = 1; !isNone(s.args[2]) {
		step = v.whole(s.args[2], "a step")
	}
	if step == 0 {
		v.fail(e.span, "a step cannot be 0")
	}
	bounds, least, sign := []int{0, length}, 0, 1
	if step < 0 {
		bounds, least, sign = []int{length - 1, -1}, -1, -1
	}
	for i, bound := range s.args[:2] {
		if !isNone(bound) {
			at := v.whole(bound, "a bound")
			if at < 0 {
				at += length
			}
			bounds[i] = min(max(at, least), length+least)
		}
	}
	if count = (bounds[1] - bounds[0] + step - sign) / step; count < 1 {
		v.fail(e.span, "%s selects nothing from an axis of length %d", v.text(s.span), length)
	}
	if count == 1 {
		step = 1
	}
	return bounds[0], count, step
}
