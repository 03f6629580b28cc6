package flat

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// skipGaps returns a step's loss with zero for the elements that are NaN because of a gap in the step's row of data.
// Any other NaN stays. Otherwise a vector that makes the simulator diverge would have the best loss of all.
func (b *episodeBuilder) skipGaps(loss *graph.Node) *graph.Node {
	data := b.Input(b.data)
	shadow := b.shadow(loss, data)
	if shadow == nil || len(b.data) == 0 || b.data[0] < b.Steps {
		return loss
	}
	start := make([]graph.Index, len(b.data))
	start[0] = graph.Counter(0, b.Steps)
	row := b.Pick(nil, data, start, slices.Concat([]int{1}, b.data[1:]))
	rowHasGap := b.isNaN(b.sum(b.Map(scalar.Abs, row)))
	skips := b.Mul(rowHasGap, b.Mul(b.isNaN(shadow), b.isNaN(loss)))
	return b.Map(scalar.Where, skips, b.Number(0), loss)
}

func (b *episodeBuilder) isNaN(x *graph.Node) *graph.Node { return b.Map(scalar.NotEqual, x, x) }

// shadow returns an array of x's shape that is NaN wherever x is computed from a gap in the data, or nil if x
// does not read the data. It follows the data's elements through x's operations, but leaves out their arithmetic.
func (b *episodeBuilder) shadow(x, data *graph.Node) *graph.Node {
	reads := map[*graph.Node]bool{data: true}
	shadow := b.Rewrite([]*graph.Node{x}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if !carriedByEpisode(old) && slices.ContainsFunc(old.Args, func(arg *graph.Node) bool { return reads[arg] }) {
			reads[old] = true
		}
		switch {
		case old.Within != nil, old.Op == graph.Scan: // A scan's results stand for their own shadows.
			return old
		case !reads[old]:
			return b.Broadcast(b.Number(0), old.Shape)
		case old.Op == graph.Map:
			return b.sumOfRead(old, args, reads)
		case old.Op == graph.Pick:
			return b.Pick(nil, args[0], old.Start, old.Shape)
		case old.Op == graph.Concat:
			return b.Concat(old.Axis, args...)
		case old.Op == graph.View, old.Op == graph.Reshape, old.Op == graph.Reduce:
			return nil // The same operation serves.
		}
		return old // The data itself, or an operation that has no shadow but its own result.
	})[0]
	if !reads[x] {
		return nil
	}
	return shadow
}

func carriedByEpisode(n *graph.Node) bool { return n.Op == graph.State && n.Within == nil }

// sumOfRead adds up the shadows of those of a node's arguments that read the data.
func (b *episodeBuilder) sumOfRead(n *graph.Node, shadows []*graph.Node, reads map[*graph.Node]bool) (sum *graph.Node) {
	for i, shadow := range shadows {
		if reads[n.Args[i]] && sum == nil {
			sum = shadow
		} else if reads[n.Args[i]] {
			sum = b.Add(sum, shadow)
		}
	}
	return sum
}
