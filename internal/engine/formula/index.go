package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// smallArray is the most elements for which a few operations on each cost less than a step that finds them by an index.
const smallArray = 32

func (v *evaluator) subscript(e *expr) value {
	x := v.evaluate(e.args[0])
	if x.items == nil {
		return value{node: v.take(e, x.array(v, e.args[0].span))}
	}
	if len(e.args) != 2 || e.args[1].kind == slice {
		v.fail(e.span, "a tuple takes a single index")
	}
	i, n := v.whole(e.args[1], "the index of a tuple"), len(x.items)
	if i < -n || i >= n {
		v.fail(e.span, "index %d is outside a tuple of %d values", i, n)
	}
	return x.items[(i+n)%n]
}

// take returns the entries of x that a subscript chooses.
func (v *evaluator) take(e *expr, x *graph.Node) *graph.Node {
	choices := v.choices(e, x.Shape)
	if slices.ContainsFunc(choices, moves) {
		x = v.pick(x, choices)
	}
	var shape, origin []int
	var strides []graph.Stride
	var kept []choice // for each axis of the view
	for _, c := range choices {
		if c.axis != graph.NewAxis {
			origin = append(origin, c.start.Offset)
		}
		if !c.drops {
			kept, shape, strides = append(kept, c), append(shape, c.count), append(strides, graph.Stride{Axis: max(0, c.axis), Step: c.step})
		}
	}
	v.limit(e, shape)
	x = v.View(x, shape, origin, strides)
	if axis := slices.IndexFunc(kept, func(c choice) bool { return c.listed != nil }); axis >= 0 {
		return v.takeListed(e, x, axis, kept[axis].listed)
	}
	if slices.ContainsFunc(kept, isComputed) {
		return v.takeComputed(e, x, kept, adjoin(choices))
	}
	return x
}

// pick returns the window of choices that move, and changes them to count from its start.
// A whole row serves where it is small, or comes straight from the data, so that several subscripts can share it.
func (v *evaluator) pick(x *graph.Node, choices []choice) *graph.Node {
	rows := windowOf(slices.Clone(choices), x.Shape, true)
	w := windowOf(choices, x.Shape, x.Op == graph.Input && v.Steps > 0 || graph.Size(rows.shape) <= smallArray/4)
	return v.Pick(v.scans, x, w.start, w.shape)
}

func (v *evaluator) takeListed(e *expr, x *graph.Node, axis int, entries []int) *graph.Node {
	shape := slices.Clone(x.Shape)
	shape[axis] = len(entries)
	v.limit(e, shape)
	var parts []*graph.Node
	for _, i := range entries {
		parts = append(parts, v.Slice(x, axis, i, 1))
	}
	return v.Concat(axis, parts...)
}

func isComputed(c choice) bool { return c.computed != nil }

// adjoin reports whether no slice or None stands between the other indices. NumPy then leaves their axes in place, and else puts them first.
func adjoin(choices []choice) bool {
	var at []int
	for i, c := range choices {
		if c.drops || isComputed(c) {
			at = append(at, i)
		}
	}
	return at[len(at)-1]-at[0] == len(at)-1
}

// takeComputed makes one axis of those that have computed indices, and one index of those.
func (v *evaluator) takeComputed(e *expr, x *graph.Node, choices []choice, inPlace bool) *graph.Node {
	var indexed, others, rest []int
	var index *graph.Node
	for axis, c := range choices {
		if !isComputed(c) {
			others, rest = append(others, axis), append(rest, c.count)
			continue
		}
		indexed = append(indexed, axis)
		if index == nil {
			index = c.computed
		} else {
			index = v.library(e, "_joined_index", index, c.computed, v.Number(float32(c.count)))
		}
	}
	rows := x.Size() / graph.Size(rest)
	if rows > maxSteps {
		v.fail(e.span, "a computed index chooses among %d entries; the limit is %d", rows, maxSteps)
	}
	v.limit(e, slices.Concat(index.Shape, rest))
	x = v.lookUp(index, v.Reshape(v.Arrange(x, slices.Concat(indexed, others)...), slices.Concat([]int{rows}, rest)))
	for i := 0; inPlace && i < indexed[0]; i++ {
		x = v.MoveAxis(x, len(index.Shape)+i, i)
	}
	return x
}

// lookUp returns the entries of a table's first axis, and NaN for an index that is no entry's.
func (v *evaluator) lookUp(index, table *graph.Node) *graph.Node {
	if table.Size() > smallArray {
		return v.Lookup(index, table)
	}
	for range table.Shape[1:] {
		index = v.Keep(index)
	}
	found := v.Number(constants["nan"])
	for row := range table.Shape[0] {
		chosen := v.Map(scalar.Equal, index, v.Number(float32(row)))
		found = v.Map(scalar.Where, chosen, v.Drop(v.Slice(table, 0, row, 1), 0), found)
	}
	return found
}
