package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A crossing is a loop that multiplies two matrices of each sample, as attention does. The
// interpreter would load both factors of every product, where a register block shares them.
type crossing struct {
	loop             *plan.Loop
	left, right, out plan.Access
	rows, columns    int // the loop's indices along which only left, and only right, moves
}

// crossingOf reports false for any other step.
func crossingOf(s *plan.Step) (c crossing, ok bool) {
	if len(s.Loops) != 1 {
		return c, false
	}
	l := &s.Loops[0]
	t := l.Terms
	if len(t) != 5 || t[0].Fold != graph.Dot || len(t[0].Taps) != 1 || t[1].Kind != plan.Read || t[2].Kind != plan.Read || min(t[1].At.Space, t[2].At.Space) < 0 {
		return c, false
	}
	alone := func(moves, stays plan.Access, least int) int {
		for i, n := range slices.Backward(l.Rows) {
			if n >= least && moves.Strides[i] != 0 && stays.Strides[i] == 0 {
				return i
			}
		}
		return nothing
	}
	for _, sides := range [][2]int{{1, 2}, {2, 1}} {
		c = crossing{loop: l, left: t[sides[0]].At, right: t[sides[1]].At, out: t[4].At}
		if c.rows, c.columns = alone(c.left, c.right, kernel.CrossLefts), alone(c.right, c.left, kernel.CrossRights); c.rows != nothing && c.columns != nothing {
			return c, true
		}
	}
	return c, false
}

// cross compiles one. The last block along an index overlaps the one before.
func (g *Program) cross(c crossing) {
	sides := []plan.Access{c.left, c.right, c.out}
	distance := func(side, index int) int {
		l, at := &g.values[sides[side].Space], sides[side]
		return l.element(at.Offset+at.Strides[index]) - l.element(at.Offset)
	}
	var blocks []int32
	for _, at := range sides {
		blocks = append(blocks, int32(g.values[at.Space].element(at.Offset)))
	}
	order := []int{c.columns, c.rows}
	for index := range c.loop.Rows {
		if !slices.Contains(order, index) {
			order = append(order, index)
		}
	}
	for _, index := range order {
		n, step := c.loop.Rows[index], max(1, map[int]int{c.rows: kernel.CrossLefts, c.columns: kernel.CrossRights}[index])
		for i, inner := step, len(blocks); i < n; i += step {
			for k, at := range blocks[:inner] {
				blocks = append(blocks, at+int32(min(i, n-step)*distance(k%3, index)))
			}
		}
	}
	tap, taps := len(c.loop.Rows), c.loop.Terms[0].Taps[0]
	cross := &kernel.Cross{
		LeftTap: distance(0, tap), RightTap: distance(1, tap), Left: distance(0, c.rows), Right: distance(1, c.columns),
		OutLeft: distance(2, c.rows), OutRight: distance(2, c.columns),
	}
	left, right, out := &g.values[c.left.Space], &g.values[c.right.Space], &g.values[c.out.Space]
	for part := range slices.Chunk(blocks, 3*max(1, callWork/(taps*kernel.CrossLefts*kernel.CrossRights))) {
		g.add(func(a *Arena) {
			for v := range a.vectors {
				g.set.Cross(cross, a.value(out)[v*out.size:], a.value(left)[v*left.size:], a.value(right)[v*right.size:], part, taps)
			}
		})
	}
}
