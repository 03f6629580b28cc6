package graph

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// AddLowRank returns a layer's sums with Σᵣ left[r]·right[r]ᵀ added to its weights, without forming that. The layer is a Contract with one
// group, whose arguments are given anew. Row r of the factors, which start at that offset, is left[r] and then right[r].
func (b *Builder) AddLowRank(layer *Node, args []*Node, offset, rank int) *Node {
	like := func(w *Node) *Node {
		if layer.Windows == nil {
			return b.Contract(args[0], w, nil)
		}
		return b.Convolve(args[0], w, nil, layer.Windows, 1)
	}
	sums, rows, columns := like(args[1]), args[1].Shape[0], Size(layer.Taps())
	byChannel := func(x *Node) *Node {
		if layer.Windows == nil || x.PerSample() {
			return x
		}
		return b.AlongFirst(x, sums)
	}
	for r := range rank {
		at := offset + r*(rows+columns)
		right := b.Parameter(slices.Concat([]int{1}, layer.Taps()), at+rows)
		sums = b.Map(scalar.MulAdd, byChannel(b.Parameter([]int{rows}, at)), like(right), sums)
	}
	if len(args) > 2 {
		sums = b.Add(sums, byChannel(args[2]))
	}
	return sums
}
