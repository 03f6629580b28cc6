package rewrite

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A graph for each site would grow as the square of the model's depth. So in a model with over
// maxOwnPasses sites, neighbouring layers share one, in about so many groups.
const maxOwnPasses, groups = 32, 16

// groupSites returns the sites that are to share their passes, by group, and takes away their shortcuts.
func groupSites(sites []*Site) [][]*Site {
	if len(sites) <= maxOwnPasses {
		return nil
	}
	layers := slices.DeleteFunc(slices.Clone(sites), func(s *Site) bool {
		return s.Layer == nil || s.Layer.Size() > s.Layer.Args[1].Size()
	})
	for _, s := range layers {
		s.Shortcut, s.Units = nil, s.Layer.Size()
	}
	return slices.Collect(slices.Chunk(layers, 1+len(layers)/groups))
}

// sharePass gives a group of sites one graph, which adds a port to each of their layers. Those ports are zero, but for the unit that moves.
func (b *trunkBuilder) sharePass(group []*Site) {
	isSite := map[*graph.Node]bool{}
	for _, s := range group {
		isSite[s.Layer] = true
	}
	c := newCut(func(n *graph.Node) bool { return isSite[n] }, b.loss)
	p := &Pass{Graph: graph.Graph{Params: b.params}}
	given, nudges := map[*graph.Node]*graph.Node{}, map[*graph.Node]*graph.Node{}
	for _, n := range c.kept {
		given[n] = b.give(p, n.Shape, n)
	}
	for _, s := range group {
		s.Pass, s.Moved = p, len(p.Sources)
		nudges[s.Layer] = b.give(p, s.Layer.Shape, b.zeros(s.Layer.Shape))
	}
	b.finish(p, b.Rewrite([]*graph.Node{b.loss}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		switch {
		case isSite[old]:
			return b.Add(b.Again(old, args), nudges[old])
		case given[old] == nil && slices.Equal(args, old.Args):
			return old
		}
		return given[old]
	})[0])
}

// zeros returns the trunk's port of zeros in that shape.
func (b *trunkBuilder) zeros(shape []int) *graph.Node {
	key := fmt.Sprint(shape)
	if b.zero[key] == nil {
		b.zero[key] = b.Own(b.ForEachSample(b.Broadcast(b.Number(0), shape)))
	}
	return b.zero[key]
}
