package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Split is two graphs that together give the bits of one. The front computes features: what all members have in
// common for a sample. They lie end to end in its output, which is the back's input. The back has the loss.
type Split struct{ Front, Back graph.Graph }

// Divide moves what [Freeze] has marked into a front. It reports false if that would save nothing, because no
// feature depends on a parameter, or if it would leave the back no output of its own.
func Divide(g graph.Graph) (Split, bool) {
	if g.Episode != nil {
		return Split{}, false
	}
	c := newCut(func(n *graph.Node) bool { return n.Varies&graph.Member != 0 || needsBatch(n) }, g.Loss)
	fromParameters := func(n *graph.Node) bool { return n.Varies&graph.Frozen != 0 }
	if !c.moving[g.Output] || !slices.ContainsFunc(c.kept, fromParameters) {
		return Split{}, false
	}
	return Split{Front: frontOf(g, c.kept), Back: backOf(g, c.kept)}, true
}

// needsBatch reports whether a node is one that no front can compute, since a front sees one sample's inputs alone.
func needsBatch(n *graph.Node) bool {
	return n.Op == graph.Average || n.Op == graph.Input && n.Table == graph.Labels
}

func frontOf(g graph.Graph, features []*graph.Node) graph.Graph {
	b := graph.After(g.Loss)
	var parts []*graph.Node
	for _, n := range features {
		parts = append(parts, b.Reshape(n, []int{n.Size()}))
	}
	return graph.Graph{Params: g.Params, Output: b.Concat(0, parts...)}
}

func backOf(g graph.Graph, features []*graph.Node) graph.Graph {
	offsets, width := map[*graph.Node]int{}, 0
	for _, n := range features {
		offsets[n] = width
		width += n.Size()
	}
	var b graph.Builder
	return rebuild(&b, g, func(old *graph.Node, _ []*graph.Node) *graph.Node {
		if offset, ok := offsets[old]; ok {
			return b.Feature(graph.Inputs, old.Shape, offset)
		}
		if old.Op == graph.Share {
			return b.Feature(graph.Picked, old.Shape, offsets[old.Args[0]])
		}
		return nil
	})
}
