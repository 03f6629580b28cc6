package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// maxBands bounds the graphs for one convolution.
const maxBands = 8

// A band is some neighbouring output channels of a convolution whose weights are moved themselves. If activations and
// pools are all that lie between it and the next convolution, then a pass need only compute the band again, and add
// the convolution of the band's change to the next layer's sums.
type band struct {
	layer, next  *graph.Node
	first, count int // channels

	reached map[*graph.Node]bool // the layer, and the nodes between it and the next
}

// findBands divides a layer's channels into bands, or returns nil if that would not pay. The nodes are all that the loss needs.
func findBands(layer *graph.Node, nodes []*graph.Node) (bands []*band) {
	if !isPlainConvolution(layer) || !ownsItsTensors(layer, nodes) {
		return nil
	}
	var next *graph.Node
	reached, laterWork := map[*graph.Node]bool{layer: true}, 0
	for _, n := range nodes[slices.Index(nodes, layer)+1:] {
		switch {
		case !slices.ContainsFunc(n.Args, func(arg *graph.Node) bool { return reached[arg] }):
			if next != nil {
				laterWork += workOf(n)
			}
		case next != nil:
			return nil
		case keepsChannelsApart(n):
			reached[n] = true
		case isPlainConvolution(n):
			next = n
		default:
			return nil
		}
	}
	if next == nil {
		return nil
	}
	// Each band takes a pass at least, so more of them pay only while the two convolutions are most of a pass's work.
	channels := layer.Shape[0]
	parts := min(channels, maxBands, (workOf(layer)+workOf(next))/max(1, laterWork))
	for i := 0; parts > 1 && i < parts; i++ {
		first, end := i*channels/parts, (i+1)*channels/parts
		bands = append(bands, &band{layer: layer, next: next, first: first, count: end - first, reached: reached})
	}
	return bands
}

// isPlainConvolution reports whether a node is a convolution with one group, whose weights and bias are whole tensors.
func isPlainConvolution(n *graph.Node) bool {
	isComputed := func(arg *graph.Node) bool { return arg.Op != graph.Parameter }
	return n.Op == graph.Contract && n.Windows != nil && n.Groups == 1 && n.Within == nil && !slices.ContainsFunc(n.Args[1:], isComputed)
}

// ownsItsTensors reports whether no other node reads a layer's weights or bias.
func ownsItsTensors(layer *graph.Node, nodes []*graph.Node) bool {
	isItsTensor := func(n *graph.Node) bool {
		return n.Op == graph.Parameter && slices.ContainsFunc(layer.Args[1:], func(t *graph.Node) bool { return t.Offset == n.Offset })
	}
	return !slices.ContainsFunc(nodes, func(n *graph.Node) bool { return n != layer && slices.ContainsFunc(n.Args, isItsTensor) })
}

// keepsChannelsApart reports whether each entry of a node's first axis depends on that entry of its arguments alone.
func keepsChannelsApart(n *graph.Node) bool {
	if len(n.Shape) == 0 || n.Within != nil {
		return false
	}
	switch n.Op {
	case graph.Map, graph.Reduce:
		return true
	case graph.Concat:
		return n.Axis != 0
	case graph.View:
		crosses := func(s graph.Stride) bool { return s.Axis == 0 && s.Step != 0 }
		return n.Shape[0] == n.Args[0].Shape[0] && n.Strides[0] == graph.Stride{Axis: 0, Step: 1} && !slices.ContainsFunc(n.Strides[1:], crosses)
	}
	return false
}

// workOf estimates a node's operations for each sample.
func workOf(n *graph.Node) int {
	switch {
	case !n.PerSample():
		return 0
	case n.Op == graph.Contract:
		return n.Size() * n.Args[1].Size() / n.Args[1].Shape[0]
	}
	return n.Size()
}

// tensors returns the band's parts of the layer's weights and bias.
func (d *band) tensors(b *graph.Builder) (parts []*graph.Node) {
	for _, t := range d.layer.Args[1:] {
		parts = append(parts, b.Parameter(d.narrow(t.Shape), t.Offset+d.first*t.Size()/t.Shape[0]))
	}
	return parts
}

// narrow returns a shape with the band's channels in place of all.
func (d *band) narrow(shape []int) []int { return append([]int{d.count}, shape[1:]...) }

// nextSums returns the next layer's outputs, as its unmoved ones plus what the band changes.
func (d *band) nextSums(b *graph.Builder) *graph.Node {
	input := d.next.Args[0]
	moved := b.Rewrite([]*graph.Node{input}, func(old *graph.Node, args []*graph.Node) *graph.Node {
		if !d.reached[old] {
			return old
		}
		if old == d.layer {
			tensors := append(d.tensors(b), nil) // The layer may have no bias.
			return b.Convolve(args[0], tensors[0], tensors[1], old.Windows, 1)
		}
		for i, arg := range old.Args {
			if !d.reached[arg] {
				args[i] = b.Slice(arg, 0, d.first, d.count)
			}
		}
		narrowed := *old
		narrowed.Shape = d.narrow(old.Shape)
		return b.Again(&narrowed, args)
	})[0]
	change := b.Sub(moved, b.Own(b.Slice(input, 0, d.first, d.count)))
	return b.Add(d.next, b.Convolve(change, b.Slice(d.next.Args[1], 1, d.first, d.count), nil, d.next.Windows, 1))
}
