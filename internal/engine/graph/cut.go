package graph

import "slices"

// A Cut divides a graph into the nodes that must be computed again when something moves, and those that need not.
type Cut struct {
	Moving map[*Node]bool
	Kept   []*Node // what the moving nodes read of each sample from the others, in order; no View
}

// NewCut cuts what a root needs. A node moves if moves says so, or if an argument does.
func NewCut(root *Node, moves func(*Node) bool) Cut {
	c, nodes, read := Cut{Moving: map[*Node]bool{}}, Needed(root), map[*Node]bool{}
	for _, n := range nodes {
		c.Moving[n] = moves(n) || slices.ContainsFunc(n.Args, func(arg *Node) bool { return c.Moving[arg] })
		for _, arg := range n.Args {
			read[arg.Base()] = read[arg.Base()] || c.Moving[n]
		}
	}
	c.Kept = slices.DeleteFunc(nodes, func(n *Node) bool { return !read[n] || c.Moving[n] || !n.PerSample() })
	return c
}

// Split returns two graphs that together give the bits of one with that loss. The front's output is what a [Cut] keeps,
// end to end, and that is the back's input. Split reports false if the front would compute nothing from parameters.
func Split(g Graph, total *Node, moves func(*Node) bool) (front, back Graph, ok bool) {
	cut := NewCut(total, func(n *Node) bool {
		return n.Op == Input && n.Table == Labels || n.Op == Average || n.Op == Pick || moves(n)
	})
	if !cut.Moving[g.Output] || !slices.ContainsFunc(cut.Kept, func(n *Node) bool { return n.Varies&Member != 0 }) {
		return front, back, false
	}
	b, offsets, parts, width := After(total), map[*Node]int{}, []*Node(nil), 0
	for _, n := range cut.Kept {
		offsets[n], parts, width = width, append(parts, b.Reshape(n, []int{n.Size()})), width+n.Size()
	}
	front, b = Graph{Params: g.Params, Output: b.Concat(0, parts...)}, new(Builder)
	roots := b.Rewrite([]*Node{g.Output, total}, func(old *Node, _ []*Node) *Node {
		if offset, kept := offsets[old]; kept {
			return b.add(Node{Op: Input, Shape: old.Shape, Varies: Sample, Offset: offset})
		}
		if old.Op == Pick {
			return b.add(Node{Op: Input, Shape: old.Shape, Varies: Sample, Offset: offsets[old.Args[0]], Table: Picked})
		}
		return nil
	})
	g.Output, g.Loss, g.SoftLoss = roots[0], roots[1], nil
	return front, g, true
}

// Substitute returns the root with some nodes replaced. It builds again only what depends on those, so b must come [After] the root.
func (b *Builder) Substitute(root *Node, with map[*Node]*Node) *Node {
	return b.Rewrite([]*Node{root}, func(old *Node, args []*Node) *Node {
		if with[old] == nil && slices.Equal(args, old.Args) {
			return old
		}
		return with[old]
	})[0]
}

// Base returns the argument of a View, and any other node itself.
func (n *Node) Base() *Node {
	if n.Op == View {
		return n.Args[0]
	}
	return n
}

// Source returns which element of its [Node.Base] a node's i'th is. Both are counted in row-major order.
func (n *Node) Source(i int) (at int) {
	if n.Op != View {
		return i
	}
	shape := n.Args[0].Shape
	for axis, length := range shape {
		at = at*length + n.Origin[axis]
	}
	for axis, s := range slices.Backward(n.Strides) {
		if s.Step != 0 {
			at += i % n.Shape[axis] * s.Step * Size(shape[s.Axis+1:])
		}
		i /= n.Shape[axis]
	}
	return at
}
