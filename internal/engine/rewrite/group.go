package rewrite

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A graph for each site would grow as the square of the model's depth. So in a model with over
// maxOwnPasses sites, neighbouring layers share one, in about so many groups.
const maxOwnPasses, groups = 32, 16

// groupSites returns the sites whose passes sharePass makes, by group. Those have no shortcuts.
func groupSites(sites []*Site) [][]*Site {
	var alone [][]*Site
	if last := scaleLast(sites); last != nil {
		alone = append(alone, last)
	}
	if len(sites) <= maxOwnPasses {
		return alone
	}
	layers := slices.DeleteFunc(slices.Clone(sites), func(s *Site) bool {
		return s.Layer == nil || s.scaled || s.Layer.Size() > s.Layer.Args[1].Size()
	})
	for _, s := range layers {
		s.Shortcut, s.Units = nil, s.Layer.Size()
	}
	return slices.AppendSeq(alone, slices.Chunk(layers, 1+len(layers)/groups))
}

// sharePass gives a group of sites one graph, which adds a port to each of their layers. Those ports are zero, but for the unit that moves.
func (b *trunkBuilder) sharePass(group []*Site) {
	isSite := map[*graph.Node]bool{}
	for _, s := range group {
		isSite[s.Layer] = true
	}
	c := newCut(func(n *graph.Node) bool {
		return slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return isSite[arg] })
	}, b.loss)
	p := &Pass{Graph: graph.Graph{Params: b.params}}
	given, nudges := map[*graph.Node]*graph.Node{}, map[*graph.Node]*graph.Node{}
	for _, n := range c.kept {
		given[n] = b.give(p, n.Shape, n)
	}
	for _, s := range group {
		s.Pass, s.Moved = p, len(p.Sources)
		nudges[s.Layer] = b.give(p, s.Layer.Shape, b.zeros(s.Layer.Shape))
	}
	// The change of the loss is divided by the size of the moved unit, as if that had moved by the step alone.
	var perSize *graph.Node
	if last := group[len(group)-1]; last.scaled {
		nudge, sizes := nudges[last.Layer], b.unitSizes(last.Layer)
		nudges[last.Layer] = b.Mul(nudge, sizes)
		perSize = b.Reduce(graph.Sum, 1, b.Map(scalar.Div, b.Map(scalar.NotEqual, nudge, b.Number(0)), sizes))
	}
	b.finish(p, perSize, b.Rewrite([]*graph.Node{b.loss}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		switch {
		case isSite[old] && given[old] != nil:
			return b.Add(given[old], nudges[old])
		case isSite[old]:
			return b.Add(b.Again(old, args), nudges[old])
		case given[old] == nil && slices.Equal(args, old.Args):
			return old
		}
		return given[old]
	})[0])
}

// maxScaledUnits is the most outputs of a last layer that each get a step of their own.
const maxScaledUnits = 8

// scaleLast marks a small last layer, whose outputs may differ in size as a mean of 10⁵ and the logarithm of its deviation do.
// It returns that as a group, or nil.
func scaleLast(sites []*Site) []*Site {
	for _, s := range slices.Backward(sites) {
		switch l := s.Layer; {
		case l == nil:
		case l.Op != graph.Contract || l.Windows != nil || len(l.Shape) != 1 || l.Size() < 2 || l.Size() > maxScaledUnits || s.Shortcut != nil:
			return nil
		default:
			s.scaled = true
			return []*Site{s}
		}
	}
	return nil
}

// unitSizes returns the largest weight or bias of each unit of a dense layer, over the largest of all. A unit of zeros gets 1.
func (b *trunkBuilder) unitSizes(layer *graph.Node) *graph.Node {
	sizes := b.Reduce(graph.Max, 1, b.Map(scalar.Abs, layer.Args[1]))
	if len(layer.Args) > 2 && !layer.Args[2].PerSample() {
		sizes = b.Map(scalar.Max, sizes, b.Map(scalar.Abs, layer.Args[2]))
	}
	return b.Map(scalar.Where, sizes, b.Map(scalar.Div, sizes, b.Reduce(graph.Max, 1, sizes)), b.Number(1))
}

// zeros returns the trunk's port of zeros in that shape.
func (b *trunkBuilder) zeros(shape []int) *graph.Node {
	key := fmt.Sprint(shape)
	if b.zero[key] == nil {
		b.zero[key] = b.Own(b.ForEachSample(b.Broadcast(b.Number(0), shape)))
	}
	return b.zero[key]
}
