package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
)

// repeat compiles the step that runs a scan. It takes over the ops of the scan's own steps.
func (g *Program) repeat(at int) {
	scan := g.plan.Steps[at].Scan
	start, body := slices.Concat(g.ops[scan.Start:scan.Body]...), slices.Concat(g.ops[scan.Body:at]...)
	clear(g.ops[scan.Start:at])
	g.add(func(a *Arena) {
		a.do(start)
		for step := range scan.Steps {
			a.advance(scan, body, step)
		}
		if scan.Steps%2 == 1 {
			a.bringHome(scan)
		}
	})
}

// advance takes one step of a scan or of an episode.
func (a *Arena) advance(scan *plan.Scan, body []op, step int) {
	a.counters[scan.Depth] = step
	a.do(body)
	a.swap(scan)
}

func (a *Arena) swap(scan *plan.Scan) {
	values := a.spaces[valueSpaces:]
	for _, c := range scan.Carried {
		values[c.Now], values[c.Next] = values[c.Next], values[c.Now]
	}
}

// bringHome follows an odd number of steps, which leaves each state in the room of its next value. Later steps reuse that room.
func (a *Arena) bringHome(scan *plan.Scan) {
	a.swap(scan)
	for _, c := range scan.Carried {
		if now := &a.values[c.Now]; c.Now != c.Next {
			copy(a.value(now)[:a.vectors*now.size], a.value(&a.values[c.Next]))
		}
	}
}
