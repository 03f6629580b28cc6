package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A choice is what one index of a subscript takes from an axis, by NumPy's rules.
type choice struct {
	axis        int         // of the array, or graph.NewAxis for None
	start       graph.Index // of the first entry
	count, step int
	drops       bool // it is a single number, and so leaves no axis

	// These take from the whole axis, which the fields above then describe.
	listed   []int       // the entries of a list that is written out
	computed *graph.Node // entries whose numbers are known only when the formula runs
}

// choices reads the indices of a subscript, and returns one for each axis and for each None.
func (v *evaluator) choices(e *expr, shape []int) (all []choice) {
	axis, advanced, lists := 0, 0, 0
	for _, index := range v.spelledOut(e, shape) {
		if isNone(index) {
			all = append(all, choice{axis: graph.NewAxis, count: 1})
			continue
		}
		c := choice{axis: axis, count: shape[axis], step: 1}
		switch {
		case index.kind == slice:
			c.start, c.count, c.step = v.slice(e, index, shape[axis])
		case index.kind == list && len(index.args) > 0 && v.isFixed(index):
			for _, item := range index.args {
				c.listed = append(c.listed, v.position(e, item, graph.Index{Offset: v.whole(item, "an index")}, shape, axis).Offset)
			}
			lists++
		default:
			v.choose(&c, e, index, shape)
		}
		if index.kind != slice {
			advanced++
		}
		all = append(all, c)
		axis++
	}
	if lists > 0 && advanced > 1 {
		v.fail(e.span, "a list of indices can stand only beside slices; index in two steps")
	}
	return all
}

// choose fills in the choice of an index that is no slice.
func (v *evaluator) choose(c *choice, e, index *expr, shape []int) {
	if v.isFixed(index) {
		c.start, c.count, c.drops = v.position(e, index, v.index(index, "an index"), shape, c.axis), 1, true
		return
	}
	x := v.evaluate(index)
	if x.whole != nil {
		if low, high := x.whole.Range(); low >= 0 && high < shape[c.axis] {
			c.start, c.count, c.drops = *x.whole, 1, true
			return
		}
	}
	c.computed = x.array(v, index.span)
	if isMask(c.computed, shape[c.axis:]) {
		v.fail(e.span, "a mask would choose another number of entries for each sample; write where(%s, ..., 0)", v.text(index.span))
	}
}

// isMask reports whether NumPy would take an index as a mask over the first of those axes.
func isMask(index *graph.Node, shape []int) bool {
	comparisons := []scalar.Func{scalar.Less, scalar.LessEqual, scalar.Equal, scalar.NotEqual}
	axes := len(index.Shape)
	return index.Op == graph.Map && slices.Contains(comparisons, index.Func) &&
		axes > 0 && axes <= len(shape) && slices.Equal(index.Shape, shape[:axes])
}

// isFixed reports whether an index is made of written numbers and counters alone. Such a one counts from the end if it
// is negative, and is an error if it is out of range. Any other is computed, and gives NaN in both cases.
func (v *evaluator) isFixed(index *expr) bool {
	fixed := true
	reads([]*statement{{form: bare, value: index}}, func(e *expr) {
		if e.kind == name {
			x, _ := v.find(e.text)
			fixed = fixed && x.counts
		}
		fixed = fixed && e.kind != call
	})
	return fixed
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

// position checks an index at every step, and counts a negative one from the end.
func (v *evaluator) position(e, index *expr, i graph.Index, shape []int, axis int) graph.Index {
	n := shape[axis]
	low, high := i.Range()
	if low < -n || high >= n {
		low, high = i.Extremes()
	}
	switch {
	case i.Fixed() && (low < -n || high >= n):
		v.fail(e.span, "index %d is outside axis %d of the shape %s; expected %d to %d", low, axis, format(shape), -n, n-1)
	case high >= n:
		v.fail(e.span, "%s runs to %d, which is past the end of axis %d of the shape %s; expected an entry for each step", v.text(index.span), high, axis, format(shape))
	case low < -n:
		v.fail(e.span, "%s runs to %d, which is before the start of axis %d of the shape %s; expected an entry for each step", v.text(index.span), low, axis, format(shape))
	}
	return i.Modulo(n)
}

// slice clips its bounds to the axis, as Python does. They may move from step to step if its length does not change.
func (v *evaluator) slice(e, s *expr, length int) (start graph.Index, count, step int) {
	if step = 1; !isNone(s.args[2]) {
		step = v.whole(s.args[2], "a step")
	}
	if step == 0 {
		v.fail(e.span, "a step cannot be 0")
	}
	bounds, least, sign := []graph.Index{{}, {Offset: length}}, 0, 1
	if step < 0 {
		bounds, least, sign = []graph.Index{{Offset: length - 1}, {Offset: -1}}, -1, -1
	}
	uneven := false
	for i, bound := range s.args[:2] {
		if isNone(bound) {
			continue
		}
		at := v.index(bound, "a bound")
		if _, high := at.Range(); high < 0 {
			at.Offset += length
		}
		if at.Fixed() {
			at.Offset = min(max(at.Offset, least), length+least)
		} else if low, high := at.Range(); low < 0 || high > length+least {
			uneven = true
		}
		bounds[i] = at
	}
	distance := bounds[1].Plus(bounds[0].Times(-1))
	if uneven || !distance.Fixed() {
		v.fail(e.span, "the length of %s changes from step to step, on an axis of length %d", v.text(s.span), length)
	}
	if count = (distance.Offset + step - sign) / step; count < 1 {
		v.fail(e.span, "%s selects nothing from an axis of length %d", v.text(s.span), length)
	}
	if count == 1 {
		step = 1
	}
	return bounds[0], count, step
}

// A window is the box around the entries that some choices take.
type window struct {
	start []graph.Index
	shape []int
	moves bool // from step to step
}

// windowOf returns the window, and changes the choices to count from its start. Axes along which it
// does not move are left whole if it says so.
func windowOf(choices []choice, shape []int, leaveWhole bool) (w window) {
	for i := range choices {
		c := &choices[i]
		if c.axis == graph.NewAxis {
			continue
		}
		if leaveWhole && c.start.Fixed() {
			w.start, w.shape = append(w.start, graph.Index{}), append(w.shape, shape[c.axis])
			continue
		}
		reach := (c.count - 1) * c.step
		w.start = append(w.start, c.start.Plus(graph.Index{Offset: min(0, reach)}))
		w.shape = append(w.shape, 1+max(reach, -reach))
		w.moves = w.moves || !c.start.Fixed()
		c.start = graph.Index{Offset: max(0, -reach)}
	}
	return w
}

func moves(c choice) bool { return !c.start.Fixed() }
