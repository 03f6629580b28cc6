package graph

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Factors say where the vectors of Σᵣ left[r]·right[r]ᵀ lie among the parameters. Left has one member's Rank
// vectors. Right has those of each of so many Members, so that their products with the inputs are one layer.
type Factors struct{ Left, Right, Rank, Members int }

// AddLowRank returns a layer's sums with that matrix added to its weights, without forming it. The layer is a Contract with
// one group, whose arguments are given anew. The result holds a Pick of the member, which only [Split] can resolve.
func (b *Builder) AddLowRank(layer *Node, args []*Node, f Factors) *Node {
	like := func(w *Node) *Node {
		if layer.Windows == nil {
			return b.Contract(args[0], w, nil)
		}
		return b.Convolve(args[0], w, nil, layer.Windows, 1)
	}
	sums, rows, channels := like(args[1]), args[1].Shape[0], 0
	if layer.Windows == nil {
		channels = len(sums.Shape) - 1
	}
	byChannel := func(x *Node) *Node {
		if layer.Windows == nil || x.PerSample() {
			return x
		}
		return b.AlongFirst(x, sums)
	}
	all := b.whole(b.MoveAxis(like(b.Parameter(slices.Concat([]int{f.Members * f.Rank}, layer.Taps()), f.Right)), channels, 0))
	own := b.add(Node{Op: Pick, Shape: slices.Concat([]int{f.Rank}, all.Shape[1:]), Args: []*Node{all}})
	for r := range f.Rank {
		sums = b.Map(scalar.MulAdd, byChannel(b.Parameter([]int{rows}, f.Left+r*rows)), b.MoveAxis(b.Slice(own, 0, r, 1), 0, channels), sums)
	}
	if len(args) > 2 {
		sums = b.Add(sums, byChannel(args[2]))
	}
	return sums
}
