package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// The spaces of the interpreter. Those of the values follow.
const (
	slotSpace = iota
	hoistedSpace
	constantSpace
	paramSpace
	valueSpaces
)

func spaceOf(s plan.Space) int { return valueSpaces + int(s) }

// splitRows is the number of rows from which a loop takes its first index as taps, to keep its tables small.
const splitRows = 1 << 10

// routine is a loop as code for the interpreter.
type routine struct {
	code kernel.Code
	rows int // for each vector of samples
	most int // groups in a call
}

// interpreted compiles a step of loops. Straight code is a single call, which a loop in time makes often enough to skip the counting.
func (g *Program) interpreted(routines []routine) {
	if len(routines) > 1 || routines[0].rows > 1 {
		g.add(func(a *Arena) { a.interpret(routines, a.vectors) })
		return
	}
	code := routines[0].code
	g.add(func(a *Arena) {
		interpret := g.set.Interpret
		if a.vectors <= kernel.FewWays {
			interpret = g.set.InterpretFew
		}
		interpret(code, g.tables.entries, a.spaces, 0, ceilDiv(a.vectors, kernel.Ways))
	})
}

func (a *Arena) interpret(routines []routine, vectors int) {
	for i := range routines {
		r := &routines[i]
		groups, few := groupsOf(r.rows * vectors)
		for first := 0; first < groups; first += r.most {
			a.set.Interpret(r.code, a.tables.entries, a.spaces, first*kernel.Ways, min(r.most, groups-first))
		}
		if few > 0 {
			a.set.InterpretFew(r.code, a.tables.entries, a.spaces, groups*kernel.Ways, 1)
		}
	}
}

// groupsOf returns the full groups that so many rows take, and 1 if a small group takes the rest.
func groupsOf(rows int) (groups, few int) {
	groups = (rows + kernel.Ways - 1 - kernel.FewWays) / kernel.Ways
	return groups, min(1, max(0, rows-groups*kernel.Ways))
}

// An axis takes count values of one of a loop's indices: 0, step, 2·step and so on, but none past last.
type axis struct{ index, count, step, last int }

// ofVectors is the index of a tile's vectors of samples.
const ofVectors = -1

func wholeAxis(index, length int) axis { return axis{index, length, 1, length - 1} }

// walk is the order in which a loop takes its rows.
type walk struct {
	rows    []axis
	outer   []axis // taps, around code that has no fold
	indices int    // of the loop's rows
	inLanes int    // the index of a hoisted loop that runs along the lanes, or nothing
}

// routines codes loops for a tile, or for hoisted numbers.
func (g *Program) routines(loops []plan.Loop, hoisted bool) (routines []routine) {
	for _, l := range loops {
		w := walk{indices: len(l.Rows), inLanes: nothing}
		if hoisted {
			w.alongNumbers(&l, g.set.Lanes)
		} else {
			w.alongChannels(&l)
		}
		r := routine{rows: count(w.rows), most: int(max(1, callWork/(kernel.Ways*int64(count(w.outer))*l.RowWork())))}
		if !hoisted {
			w.rows = slices.Insert(w.rows, 0, wholeAxis(ofVectors, g.vectors))
		}
		c := coder{terms: l.Terms, operands: operands{g, w}}
		c.allotRegisters()
		if w.outer == nil {
			c.write()
		} else {
			body := c.Begin(count(w.outer))
			c.write()
			c.Next(body)
		}
		c.End()
		r.code, g.slots = c.Code, max(g.slots, c.used)
		routines = append(routines, r)
	}
	return routines
}

// alongChannels puts the first index last, since channels adjoin in memory.
func (w *walk) alongChannels(l *plan.Loop) {
	for i := range l.Rows {
		index := (i + 1) % len(l.Rows)
		w.rows = append(w.rows, wholeAxis(index, l.Rows[index]))
	}
	if count(w.rows) < splitRows || slices.ContainsFunc(l.Terms, func(t plan.Term) bool { return t.Kind == plan.Fold }) {
		return
	}
	channels := l.Rows[0]
	if inner := min(kernel.Ways, channels&-channels); count(w.rows)/channels*inner >= kernel.Ways {
		w.rows[len(w.rows)-1], w.outer = wholeAxis(0, inner), []axis{{0, channels / inner, inner, channels}}
	}
}

// alongNumbers fills the lanes with neighbours if it can. The last vector then overlaps the one before.
func (w *walk) alongNumbers(l *plan.Loop, lanes int) {
	all := func(fits func(strides []int) bool) bool {
		return !slices.ContainsFunc(l.Terms, func(t plan.Term) bool { return !t.At.Fixed() && !fits(t.At.Strides) })
	}
	for index, length := range l.Rows {
		switch n := len(w.rows) - 1; {
		case length == 1:
		case n >= 0 && all(func(s []int) bool { return s[w.rows[n].index] == length*s[index] }):
			w.rows[n] = wholeAxis(index, length*w.rows[n].count)
		default:
			w.rows = append(w.rows, wholeAxis(index, length))
		}
	}
	if len(w.rows) == 0 {
		return
	}
	if last := &w.rows[len(w.rows)-1]; last.count >= lanes && all(func(s []int) bool { return s[last.index] == 0 || s[last.index] == 1 }) {
		*last, w.inLanes = axis{last.index, ceilDiv(last.count, lanes), lanes, last.count - lanes}, last.index
	}
}

func count(axes []axis) int {
	n := 1
	for _, a := range axes {
		n *= a.count
	}
	return n
}
