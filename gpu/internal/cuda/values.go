package cuda

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// Value is where a value of the plan lies.
type Value struct {
	Shared bool // it is computed once for all members, ahead of the other steps
	Offset int  // among the values of its kind, in floats of one sample
}

// Shares reports whether a step makes shared values: it depends on no parameter, or on frozen ones alone.
// A step that makes both kinds of value shares none, and so neither do the steps that read them.
func (g *Program) Shares(s *plan.Step) bool {
	s = &g.plan.Steps[s.Owner]
	own := func(v int) bool { return !g.Values[v].Shared }
	return s.Varies&^graph.Frozen == graph.Sample && !slices.ContainsFunc(s.In, own)
}

func (g *Program) placeValues() {
	p := g.plan
	g.Values = make([]Value, len(p.Values))
	own, shared, last := make([]int, len(p.Values)), make([]int, len(p.Values)), p.LastReaders()
	for i := range p.Steps {
		s, sizes := &p.Steps[i], own
		shares := g.Shares(s)
		if shares {
			sizes = shared
		}
		for _, v := range s.Out {
			g.Values[v].Shared, sizes[v] = shares, p.Values[v].Size()
		}
		for _, v := range s.In {
			if g.Values[v].Shared && !shares { // It must outlast all the shared steps.
				last[v] = len(p.Steps)
			}
		}
	}
	own, g.OwnSize = p.Place(own, last)
	shared, g.SharedSize = p.Place(shared, last)
	for i := range g.Values {
		if g.Values[i].Offset = own[i]; g.Values[i].Shared {
			g.Values[i].Offset = shared[i]
		}
	}
}
