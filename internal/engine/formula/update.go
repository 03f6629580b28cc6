package formula

import (
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// update returns the array that a subscript is of, with a new value for the entries that it chooses.
func (v *evaluator) update(target *expr, part *graph.Node) *graph.Node {
	x := v.value(target.args[0])
	choices := v.choices(target, x.Shape)
	if i := slices.IndexFunc(choices, isComputed); i >= 0 {
		v.fail(v.lineAround(target.span), "only an index that follows from written numbers and the counters of loops, and is in range, can be assigned to; "+
			"for another write where(arange(%d) == index, new, old)", choices[i].count)
	}
	part = v.fitted(target, part, choices)
	choices = slices.DeleteFunc(choices, func(c choice) bool { return c.axis == graph.NewAxis })

	within := slices.Clone(choices)
	w := windowOf(within, x.Shape, false)
	// Within a loop, a small part of a large array is changed in place.
	inPlace := (x.Repeats() || part.Repeats()) && x.Size() > max(smallArray, 4*graph.Size(w.shape))
	if !w.moves && !inPlace {
		return v.splice(target, x, part, choices)
	}
	var old *graph.Node
	if w.moves {
		old = v.Pick(v.scans, x, w.start, w.shape)
	} else {
		old = x
		for axis, start := range w.start {
			old = v.Slice(old, axis, start.Offset, w.shape[axis])
		}
	}
	return v.Place(v.scans, x, v.splice(target, old, part, within), w.start)
}

// fitted broadcasts a new value to the chosen entries, and gives it an axis for each of the array's.
func (v *evaluator) fitted(target *expr, part *graph.Node, choices []choice) *graph.Node {
	var shape, axes []int
	for _, c := range choices {
		switch {
		case c.drops:
			axes = append(axes, graph.NewAxis)
			continue
		case c.axis != graph.NewAxis:
			axes = append(axes, len(shape))
		}
		if c.listed != nil {
			c.count = len(c.listed)
		}
		shape = append(shape, c.count)
	}
	v.limit(target, shape)
	given := part.Shape
	for len(part.Shape) > len(shape) && part.Shape[0] == 1 {
		part = v.Drop(part, 0)
	}
	if full, ok := graph.Broadcast(part.Shape, shape); !ok || !slices.Equal(full, shape) {
		v.fail(v.lineAround(target.span), "%s has the shape %s, which a value of the shape %s does not fit", v.text(target.span), format(shape), format(given))
	}
	return v.Arrange(v.Broadcast(part, shape), axes...)
}

// splice returns x with the part in place of the entries that the choices take, of which there is one for each of its last axes.
// The result joins the pieces, so that a later index finds its piece, and nothing is copied unless the whole is read.
func (v *evaluator) splice(e *expr, x, part *graph.Node, choices []choice) *graph.Node {
	if len(choices) == 0 {
		return part
	}
	c := choices[0]
	var pieces []*graph.Node
	done := 0
	for _, r := range c.runs() {
		pieces = append(pieces, v.pieces(x, c.axis, done, r.at)...)
		pieces = append(pieces, v.splice(e, v.Slice(x, c.axis, r.at, r.length), v.Slice(part, c.axis, r.from, r.length), choices[1:]))
		done = r.at + r.length
		v.spend(e.span, 1)
	}
	pieces = append(pieces, v.pieces(x, c.axis, done, x.Shape[c.axis])...)
	v.spend(e.span, len(pieces)/8)
	return v.Concat(c.axis, pieces...)
}

// A run is neighbouring entries of an axis, which take the part's entries from one on.
type run struct{ at, from, length int }

// runs returns those of a choice, in order. Of a list that names an entry twice, the last counts.
func (c choice) runs() (runs []run) {
	if c.listed == nil && c.step == 1 {
		return []run{{c.start.Offset, 0, c.count}}
	}
	from := map[int]int{}
	for i, at := range c.listed {
		from[at] = i
	}
	for i := 0; c.listed == nil && i < min(c.count, maxNodes); i++ { // More would pass the limit on operations.
		from[c.start.Offset+i*c.step] = i
	}
	for _, at := range slices.Sorted(maps.Keys(from)) {
		runs = append(runs, run{at, from[at], 1})
	}
	return runs
}

// pieces returns the entries of an axis from start to end. If x joins pieces along that axis, they stay apart.
func (v *evaluator) pieces(x *graph.Node, axis, start, end int) (pieces []*graph.Node) {
	for start < end {
		piece, first := x, 0
		if x.Op == graph.Concat && x.Axis == axis {
			piece, first = x.Part(start)
		}
		length := min(end, first+piece.Shape[axis]) - start
		if length < piece.Shape[axis] {
			piece = v.Slice(piece, axis, start-first, length)
		}
		pieces = append(pieces, piece)
		start += length
	}
	return pieces
}
