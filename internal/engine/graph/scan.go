package graph

import "slices"

// A scan is a loop whose body is in the graph once. It has these nodes:
//
//	Begin                  one for the loop; it has no value
//	State(first, Begin)    an array that is handed from step to step
//	Next(value, State)     what the state becomes after a step
//	Scan(Begin, Next...)   the whole loop; it has no value
//	Result(Scan)           one of the states after the last step
//
// A node lies within the scan if it depends on Begin other than through Scan. So what the body computes from
// outer nodes alone is computed once, ahead of the loop. An episode is a loop with the same State and Next,
// but in place of a Begin its nodes vary with Time.

// Loops lists the Begin of each scan that is being built, from the outermost inwards.
type Loops []*Node

// Begin starts a scan of so many steps within the loops.
func (b *Builder) Begin(within Loops, steps int) *Node {
	outer := within[max(0, len(within)-1):]
	return b.add(Node{Op: Begin, Args: slices.Clone(outer), Steps: steps, Depth: len(within) + 1, serial: b.count + 1})
}

// State returns an array that starts as first, and that each step replaces. begin is nil for an episode's state.
func (b *Builder) State(begin, first *Node) *Node {
	n := Node{Op: State, Shape: first.Shape, Args: []*Node{first, begin}, Varies: Sample, serial: b.count + 1}
	if begin == nil {
		n.Args, n.Varies = n.Args[:1], Sample|Time
	}
	return b.add(n)
}

// Next says what a state becomes after each step.
func (b *Builder) Next(state, value *Node) *Node {
	return b.add(Node{Op: Next, Shape: state.Shape, Args: []*Node{value, state}})
}

// End finishes a scan, and returns the last value of each Next's state.
func (b *Builder) End(begin *Node, nexts []*Node) (results []*Node) {
	scan := b.add(Node{Op: Scan, Args: append([]*Node{begin}, nexts...)})
	for i, next := range nexts {
		results = append(results, b.add(Node{Op: Result, Shape: next.Shape, Args: []*Node{scan}, Offset: i}))
	}
	return results
}

// Carried returns the State of a Next or of a Result.
func (n *Node) Carried() *Node {
	if n.Op == Result {
		n = n.Args[0].Args[1+n.Offset]
	}
	return n.Args[1]
}

// innermost returns the Begin of the innermost scan that a node lies within, or nil.
func (n *Node) innermost() (begin *Node) {
	switch n.Op {
	case Begin:
		return n
	case Scan:
		return n.Args[0].Outer()
	}
	for _, arg := range n.Args {
		if arg.Within != nil && (begin == nil || arg.Within.Depth > begin.Depth) {
			begin = arg.Within
		}
	}
	return begin
}

// Outer returns the Begin of the scan around a Begin's own, or nil.
func (n *Node) Outer() *Node {
	if len(n.Args) == 0 {
		return nil
	}
	return n.Args[0]
}

// Repeats reports whether the node is computed at each step of a scan or of an episode.
func (n *Node) Repeats() bool { return n.Within != nil || n.Varies&Time != 0 }

// Pick returns the part of x that has that shape, and starts at an index along each axis.
func (b *Builder) Pick(within Loops, x *Node, start []Index, shape []int) *Node {
	return b.indexed(within, Node{Op: Pick, Shape: shape, Args: []*Node{b.ForEachSample(x)}, Start: start})
}

// Place returns x with another part, which starts at an index along each axis. It takes time for the part
// alone if nothing reads x afterwards. The result must repeat; see [Node.Repeats].
func (b *Builder) Place(within Loops, x, part *Node, start []Index) *Node {
	return b.indexed(within, Node{Op: Place, Shape: x.Shape, Args: []*Node{b.ForEachSample(x), b.ForEachSample(part)}, Start: start})
}

// indexed adds a node to the loops whose counters it reads.
func (b *Builder) indexed(within Loops, n Node) *Node {
	deepest := 0
	for _, index := range n.Start {
		for _, depth := range index.Depths() {
			if depth == 0 {
				n.Varies |= Time
			}
			deepest = max(deepest, depth)
		}
	}
	if deepest > 0 {
		n.Args = append(n.Args, within[deepest-1])
	}
	return b.add(n)
}

// Operands returns the arguments whose values a node reads, and not those that only tie it to a loop.
func (n *Node) Operands() []*Node {
	switch last := len(n.Args) - 1; {
	case n.Op == Next:
		return n.Args[:1]
	case last >= 0 && n.Args[last].Op == Begin:
		return n.Args[:last]
	}
	return n.Args
}
