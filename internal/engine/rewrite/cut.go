package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A cut divides a graph into the nodes that must be computed again when something moves, and those that need not.
type cut struct {
	moving map[*graph.Node]bool

	// kept is what the moving nodes read of each sample from the others, in order. It holds no View.
	kept []*graph.Node
}

// newCut cuts what the roots need. A node moves if moves says so, or if one of its arguments does.
// A scan moves as a whole.
func newCut(moves func(*graph.Node) bool, roots ...*graph.Node) cut {
	c := cut{moving: map[*graph.Node]bool{}}
	nodes := graph.Needed(roots...)
	for _, n := range nodes {
		c.moving[n] = moves(n) || slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return c.moving[arg] })
	}
	read := map[*graph.Node]bool{}
	for _, n := range slices.Backward(nodes) {
		if !c.moving[n] {
			continue
		}
		for _, arg := range n.Args {
			read[arg.Base()] = true
			c.moving[arg] = c.moving[arg] || arg.Within != nil
		}
	}
	for _, n := range nodes {
		if read[n] && !c.moving[n] && n.PerSample() {
			c.kept = append(c.kept, n)
		}
	}
	return c
}
