package graph

import (
	"cmp"
	"maps"
	"slices"
)

// Needed returns the roots that are not nil and all that they need, each after its arguments.
func Needed(roots ...*Node) []*Node {
	seen := map[*Node]bool{}
	for waiting := slices.Clone(roots); len(waiting) > 0; waiting = waiting[1:] {
		if n := waiting[0]; n != nil && !seen[n] {
			seen[n], waiting = true, append(waiting, n.Args...)
		}
	}
	return slices.SortedFunc(maps.Keys(seen), func(a, b *Node) int { return cmp.Compare(a.ID, b.ID) })
}

// roots returns the nodes that a plan of the graph computes, among which some may be nil.
// A simulator's Output is not one: its episode has a copy of those layers, numbered apart.
func (g Graph) roots() []*Node {
	var roots []*Node
	if g.Episode == nil {
		for _, m := range g.Metrics {
			roots = append(roots, m.Total, m.SoftTotal)
		}
		return slices.Concat([]*Node{g.Output, g.Loss, g.SoftLoss}, g.Ports, roots)
	}
	for _, c := range g.Carries() {
		roots = append(roots, c.Now, c.Next)
	}
	return roots
}

// Parameters returns the nodes through which the graph reads the vector, in order.
func (g Graph) Parameters() []*Node {
	return slices.DeleteFunc(Needed(g.roots()...), func(n *Node) bool { return n.Op != Parameter })
}

// Rewrite builds the roots again, and all that they need, in order. For each node it first asks replace,
// which gets the new arguments, and returns nil to keep the operation. A nil root stays nil.
func (b *Builder) Rewrite(roots []*Node, replace func(old *Node, args []*Node) *Node) []*Node {
	made := map[*Node]*Node{}
	lookUp := func(old []*Node) (nodes []*Node) {
		for _, n := range old {
			nodes = append(nodes, made[n])
		}
		return nodes
	}
	for _, old := range Needed(roots...) {
		args := lookUp(old.Args)
		if made[old] = replace(old, args); made[old] == nil {
			made[old] = b.again(*old, args)
		}
	}
	return lookUp(roots)
}

// Substitute returns the root with some nodes replaced. It builds again only what depends on those,
// so b must come [After] the root.
func (b *Builder) Substitute(root *Node, with map[*Node]*Node) *Node {
	return b.Rewrite([]*Node{root}, func(old *Node, args []*Node) *Node {
		if with[old] == nil && slices.Equal(args, old.Args) {
			return old
		}
		return with[old]
	})[0]
}

// Freeze is for [Builder.Rewrite]. It builds a node again, as one whose parameters are all [Frozen].
func (b *Builder) Freeze(old *Node, args []*Node) *Node {
	n := *old
	if n.Varies&Member != 0 {
		n.Varies = n.Varies&^Member | Frozen
	}
	return b.again(n, args)
}

// Again is for [Builder.Rewrite]. It builds a node again, with other arguments.
func (b *Builder) Again(old *Node, args []*Node) *Node { return b.again(*old, args) }

func (b *Builder) again(n Node, args []*Node) *Node {
	switch n.Op {
	case View:
		return b.View(args[0], n.Shape, n.Origin, n.Strides)
	case Reshape:
		return b.Reshape(args[0], n.Shape)
	}
	n.Args = args
	if n.serial != 0 { // It stays apart from this builder's nodes too.
		n.serial = b.count + 1
	}
	return b.add(n)
}

// Pair returns a graph with the same bits in which each sample has a parameter vector of its own, so that several
// members can run side by side. If grouped, a Contract keeps its Parameters, and must be run for one member at a time.
// The graph has no output. Pair reports false for one with averages, or with another operation that needs weights in common.
func Pair(g Graph, grouped bool) (paired Graph, ok bool) {
	var b Builder
	paired = Graph{Params: g.Params, Scale: g.Scale, L1: g.L1, L2: g.L2, Loss: g.Loss, Metrics: slices.Clone(g.Metrics)}
	places := []**Node{&paired.Loss}
	for i := range paired.Metrics {
		places = append(places, &paired.Metrics[i].Total)
	}
	if g.Episode != nil {
		paired.Episode = new(*g.Episode)
		paired.Episode.States = slices.Clone(g.Episode.States)
		for _, c := range paired.Carries() {
			places = append(places, &c.Now, &c.Next)
		}
	}
	var roots []*Node
	for _, place := range places {
		roots = append(roots, *place)
	}
	ok = g.Params > 0
	roots = b.Rewrite(roots, func(old *Node, args []*Node) *Node {
		switch {
		case old.Op == Parameter:
			return b.add(Node{Op: Input, Table: Members, Shape: old.Shape, Offset: old.Offset, Varies: Sample | Member})
		case old.Op == Contract && grouped && old.Args[1].Op == Parameter:
			for i, arg := range old.Args {
				if i > 0 && arg.Op == Parameter {
					args[i] = b.Parameter(arg.Shape, arg.Offset)
				}
			}
			return nil
		case old.Op == Average, old.Op == Diagonals, old.Tokens, old.Op == Contract && (old.Windows != nil || len(args) > 2 && len(args[2].Shape) > 1):
			ok = false
			return b.Broadcast(b.Number(0), old.Shape)
		case old.Op == Contract:
			return b.ownProduct(args[0], args[1], args[2:]...)
		}
		return nil
	})
	for i, place := range places {
		*place = roots[i]
	}
	return paired, ok
}

// ownProduct is [Builder.Contract] for weights that vary with the sample. The
// start goes first into the sum, as a weight that meets a one.
func (b *Builder) ownProduct(x, w *Node, start ...*Node) *Node {
	last := len(x.Shape) - 1
	if len(start) > 0 {
		x = b.Concat(last, b.Broadcast(b.Number(1), append(slices.Clone(x.Shape[:last]), 1)), x)
		w = b.Concat(1, b.Keep(start[0]), w)
	}
	return b.Reduce(Dot, 1, b.Expand(x, last), w)
}
