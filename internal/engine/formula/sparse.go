package formula

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// sparseProduct returns x @ y + bias if the result is small and one side is a matrix of written numbers, a third or more
// of which are zero. Such a matrix often says what is joined to what: springs to masses, or reactions to species. Its zeros
// take no part, as in a sparse matrix, and its other terms go in the usual order. Otherwise it returns nil. The bias may be nil.
func (v *evaluator) sparseProduct(x, y, bias *graph.Node, shape []int) *graph.Node {
	if graph.Size(shape) > smallArray {
		return nil
	}
	if rows := sparseRows(x); rows != nil && y.Varies != 0 {
		return v.combineEntries(rows, y, max(0, len(y.Shape)-2), bias)
	}
	if len(y.Shape) == 2 && x.Varies != 0 {
		if columns := sparseRows(v.Transpose(y)); columns != nil {
			return v.combineEntries(columns, x, len(x.Shape)-1, bias)
		}
	}
	return nil
}

// sparseRows returns nil for a node that is no such matrix.
func sparseRows(m *graph.Node) [][]float32 {
	if len(m.Shape) != 2 || m.Varies != 0 || m.Shape[1] > smallArray {
		return nil
	}
	entries, zeros := make([]float32, m.Size()), 0
	for i := range entries {
		var written bool
		if entries[i], written = writtenElement(m, i); !written {
			return nil
		}
		if entries[i] == 0 {
			zeros++
		}
	}
	if 3*zeros < len(entries) {
		return nil
	}
	return slices.Collect(slices.Chunk(entries, m.Shape[1]))
}

// writtenElement returns the i'th element of a node, if that only arranges constants.
func writtenElement(n *graph.Node, i int) (x float32, ok bool) {
	for {
		switch n.Op {
		case graph.Constant:
			return n.Values[i], true
		case graph.View, graph.Reshape:
			n, i = n.Args[0], n.Source(i)
		case graph.Concat:
			inner, length := graph.Size(n.Shape[n.Axis+1:]), n.Shape[n.Axis]
			part, start := n.Part(i / inner % length)
			i = (i/inner/length*part.Shape[n.Axis]+i/inner%length-start)*inner + i%inner
			n = part
		default:
			return 0, false
		}
	}
}

// combineEntries replaces an axis of x by one with an entry for each row of weights: the sum of x's entries times those.
func (v *evaluator) combineEntries(rows [][]float32, x *graph.Node, axis int, bias *graph.Node) *graph.Node {
	var sums []*graph.Node
	for i, weights := range rows {
		var sum *graph.Node
		if bias != nil {
			sum = v.Slice(bias, 0, i, 1)
		}
		for k, weight := range weights {
			sum = v.addTerm(sum, weight, v.Slice(x, axis, k, 1))
		}
		sums = append(sums, v.Broadcast(cmp.Or(sum, v.Number(0)), v.Slice(x, axis, 0, 1).Shape))
	}
	return v.Concat(axis, sums...)
}

// addTerm returns sum + weight·x, rounded once. A nil sum is an empty one.
func (v *evaluator) addTerm(sum *graph.Node, weight float32, x *graph.Node) *graph.Node {
	switch {
	case weight == 0:
		return sum
	case sum == nil && weight == 1:
		return x
	case sum == nil:
		return v.Mul(x, v.Number(weight))
	case weight == 1:
		return v.Add(sum, x)
	case weight == -1:
		return v.Sub(sum, x)
	}
	return v.Map(scalar.MulAdd, x, v.Number(weight), sum)
}
