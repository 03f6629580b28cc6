package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Mask is true for each parameter that is frozen. An empty one freezes none.
type Mask []bool

// frees reports whether any of so many parameters, from offset on, is not frozen.
func (m Mask) frees(offset, size int) bool {
	return len(m) == 0 || slices.Contains(m[offset:][:size], false)
}

// Freeze returns a graph with the same bits, in which a node that only frozen parameters reach varies with
// [graph.Frozen] and not with the member. A back end may compute such a node once for a whole population.
// A tensor counts as frozen only if all of it is. A simulator's graph is returned as it is.
func Freeze(g graph.Graph, frozen Mask) graph.Graph {
	return freezeExcept(g, func(tensor *graph.Node) bool { return frozen.frees(tensor.Offset, tensor.Size()) })
}

// freezeExcept is [Freeze] for all Parameters but those that are free.
func freezeExcept(g graph.Graph, free func(tensor *graph.Node) bool) graph.Graph {
	if g.Episode != nil {
		return g
	}
	c := newCut(func(n *graph.Node) bool {
		// Each member has a loss of its own, even if all have the same.
		return n.Op == graph.Total || n.Op == graph.Share || n.Op == graph.Parameter && free(n)
	}, g.Output, g.Loss)
	var b graph.Builder
	return rebuild(&b, g, func(old *graph.Node, args []*graph.Node) *graph.Node {
		switch {
		case !c.moving[old]:
			return b.Freeze(old, args)
		case old.Op == graph.Parameter: // It may be frozen in g.
			return b.Parameter(old.Shape, old.Offset)
		}
		return nil
	})
}

// rebuild is [graph.Builder.Rewrite] for a graph's output and loss.
func rebuild(b *graph.Builder, g graph.Graph, replace func(*graph.Node, []*graph.Node) *graph.Node) graph.Graph {
	roots := b.Rewrite([]*graph.Node{g.Output, g.Loss}, replace)
	g.Output, g.Loss = roots[0], roots[1]
	return g
}
