package graph

// StateSize returns the number of values in all of the graph's memories.
func (g Graph) StateSize() (size int) {
	for _, m := range g.Memories {
		size += m.Now.Size()
	}
	return size
}

// Unroll builds one step of the layers for another input, and with the memories in that state. It returns their output, and the memories' next values.
func (b *Builder) Unroll(g Graph, input *Node, state []*Node) (output *Node, next []*Node) {
	roots, now := []*Node{g.Output}, map[*Node]*Node{}
	for i, m := range g.Memories {
		roots, now[m.Now] = append(roots, m.Next), state[i]
	}
	roots = b.Rewrite(roots, func(old *Node, _ []*Node) *Node {
		if old.Op == Input {
			return input
		}
		return now[old]
	})
	return roots[0], roots[1:]
}

// Stateful returns a graph with no memories. Its input is a sample of that shape and then the state, and
// its output is that of the layers and then the next state. Both are vectors.
func Stateful(g Graph, sample []int) Graph {
	var b Builder
	joined, start := b.Input([]int{Size(sample) + g.StateSize()}), 0
	take := func(shape []int) *Node {
		part := b.Slice(joined, 0, start, Size(shape))
		start += Size(shape)
		return b.Own(b.Reshape(part, shape))
	}
	input, state := take(sample), []*Node(nil)
	for _, m := range g.Memories {
		state = append(state, take(m.Now.Shape))
	}
	output, next := b.Unroll(g, input, state)
	parts := append([]*Node{output}, next...)
	for i, part := range parts {
		parts[i] = b.Reshape(part, []int{part.Size()})
	}
	return Graph{Params: g.Params, Output: b.ForEachSample(b.Concat(0, parts...))}
}
