package graph

import (
	"errors"
	"fmt"
	"slices"
)

// Verify returns the first fault of a malformed graph, or nil. It checks what a plan takes for granted: the order of
// the nodes, their shapes, what they vary with, and the results. It is for tests, and no evaluation calls it.
func (g Graph) Verify() error {
	nodes := Needed(g.roots()...)
	for i, n := range nodes {
		if i > 0 && n.ID == nodes[i-1].ID {
			return fmt.Errorf("two nodes have the ID %d", n.ID)
		}
		if err := n.verify(g.Params); err != nil {
			return fmt.Errorf("node %d, a %v of shape %v: %w", n.ID, n.Op, n.Shape, err)
		}
	}
	if g.Episode != nil {
		return g.verifyEpisode(nodes)
	}
	for _, n := range nodes {
		if n.Varies&Time != 0 || n.Op == Draw || n.Op == Share {
			return fmt.Errorf("node %d, a %v, belongs in an episode, but the graph has none", n.ID, n.Op)
		}
	}
	return g.verifyResults()
}

func (g Graph) verifyResults() error {
	for _, n := range append([]*Node{g.Output}, g.Ports...) {
		if n != nil && (!n.isOwnArray() || n.Within != nil) {
			return fmt.Errorf("node %d is an output or a port, but is a view, lies within a scan or does not vary with the sample", n.ID)
		}
	}
	for _, n := range []*Node{g.Loss, g.SoftLoss} {
		if n != nil && n.Op != Total {
			return fmt.Errorf("the loss is a %v, and not a total", n.Op)
		}
	}
	for _, m := range g.Metrics {
		if m.Total == nil || m.Total.Op != Total {
			return fmt.Errorf("the metric %q is no total", m.Name)
		}
	}
	if g.Ports != nil && (g.Output != nil || g.Loss != nil) {
		return errors.New("a graph with ports has an output or a loss")
	}
	return nil
}

func (g Graph) verifyEpisode(nodes []*Node) error {
	e := g.Episode
	if e.Steps < 1 || e.Loss.Now == nil || g.Loss != nil {
		return errors.New("an episode needs a step and a running loss, and its graph no other loss")
	}
	carried := map[*Node]bool{}
	for _, c := range g.Carries() {
		if c.Now == nil || c.Now.Op != State && c.Next == nil {
			continue
		}
		if c.Next == nil || c.Next.Op != Next || c.Next.Carried() != c.Now || c.Next.Within != nil {
			return fmt.Errorf("the state %q has no next value", c.Name)
		}
		carried[c.Now] = true
	}
	for _, n := range nodes {
		if n.Op == State && n.Within == nil && !carried[n] {
			return fmt.Errorf("node %d is a state that the episode does not carry", n.ID)
		}
	}
	return nil
}

// isOwnArray reports whether each sample has the node in memory of its own.
func (n *Node) isOwnArray() bool { return n.PerSample() && n.Op != View }

// verify takes it that the node's arguments have passed, if they come before it.
func (n *Node) verify(params int) error {
	if slices.ContainsFunc(n.Shape, func(length int) bool { return length < 1 }) {
		return errors.New("it has an empty axis")
	}
	var inherited Varies
	for _, arg := range n.Args {
		if arg == nil || arg.ID >= n.ID {
			return errors.New("an argument is missing, or does not come before it")
		}
		inherited |= arg.Varies
	}
	if least, most := n.arity(); len(n.Args) < least || len(n.Args) > most {
		return fmt.Errorf("it has %d arguments", len(n.Args))
	}
	if n.Op == Average {
		inherited = inherited&^Sample | Batch
	}
	if missing := (inherited | n.ownVaries()) &^ n.Varies; missing != 0 {
		return fmt.Errorf("it does not say that it varies with: %v", missing)
	}
	if err := n.verifyLoops(); err != nil {
		return err
	}
	shape, err := n.inferShape(params)
	if err == nil && !slices.Equal(shape, n.Shape) {
		return fmt.Errorf("its arguments give the shape %v", shape)
	}
	return err
}

// ownVaries returns what the node must vary with, whatever its arguments.
func (n *Node) ownVaries() Varies {
	switch {
	case n.Op == Input, n.Op == Draw:
		return Sample
	case n.Op == Parameter && n.Varies != Frozen:
		return Member
	case n.Op == State && n.Within == nil:
		return Sample | Time
	case n.Op == Total:
		return Member | Sample
	}
	return 0
}

// verifyLoops checks that the node reads only from the scans that are under way when it is computed.
func (n *Node) verifyLoops() error {
	open := map[*Node]bool{nil: true}
	innermost := n.Within
	if n.Op == Scan {
		innermost = n.Args[0]
	}
	for begin := innermost; begin != nil; begin = begin.Outer() {
		open[begin] = true
	}
	if slices.ContainsFunc(n.Args, func(arg *Node) bool { return !open[arg.Within] }) {
		return errors.New("it reads from within a scan that it lies outside of")
	}
	return nil
}
