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
func newCut(moves func(*graph.Node) bool, roots ...*graph.Node) cut {
	c := cut{moving: map[*graph.Node]bool{}}
	nodes := graph.Needed(roots...)
	read := map[*graph.Node]bool{}
	for _, n := range nodes {
		if !moves(n) && !slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return c.moving[arg] }) {
			continue
		}
		c.moving[n] = true
		for _, arg := range n.Args {
			read[arg.Base()] = true
		}
	}
	for _, n := range nodes {
		if read[n] && !c.moving[n] && n.PerSample() {
			c.kept = append(c.kept, n)
		}
	}
	return c
}
