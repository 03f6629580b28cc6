package rewrite

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// maxWindow is the most outputs that may meet in one input of the next layer.
const maxWindow = 64

// A Shortcut leads from a layer to a dense one that is all that reads it, through activations, pools and the like.
// Each output reaches at most one input of that. So a pass need only add one column of its weights to its sums,
// and the trunk can compute all inputs' changes at once.
type Shortcut struct {
	Next, Weight *graph.Node // the dense layer, and its Parameter or a View of one

	// Ports of the trunk. Change is how the next layer's inputs change when all outputs move by Step.
	// If several outputs meet in an input, Shares has each tap's share of that change, over the step.
	Step, Change *graph.Node
	Shares       []*graph.Node

	input *graph.Node // of the next layer
	reach reach
}

// A reach says, for each output of a layer, which element of a later node it bears on.
type reach struct {
	element []int32 // or −1
	tap     []int32 // which tells apart the outputs that share an element
	window  int     // the number of taps
}

// findShortcut returns nil if there is none. The nodes are all that the loss needs.
func findShortcut(layer *graph.Node, nodes []*graph.Node) (s *Shortcut) {
	first := &reach{make([]int32, layer.Size()), make([]int32, layer.Size()), 1}
	for i := range first.element {
		first.element[i] = int32(i)
	}
	reaches := map[*graph.Node]*reach{layer: first}
	for _, n := range nodes[slices.Index(nodes, layer)+1:] {
		i := slices.IndexFunc(n.Args, func(arg *graph.Node) bool { return reaches[arg.Base()] != nil })
		if i < 0 || n.Op == graph.View {
			continue
		}
		arg := n.Args[i]
		r := reaches[arg.Base()]
		differs := func(other *graph.Node) bool { return reaches[other.Base()] != nil && reaches[other] != r }
		switch {
		case s != nil, n.Within != nil:
			return nil
		case (n.Op == graph.Map || n.Op == graph.Reshape) && !slices.ContainsFunc(n.Args, differs):
			reaches[n] = r
		case n.Op == graph.Reduce && len(n.Args) == 1 && r.window*graph.Size(n.Taps()) <= maxWindow:
			reaches[n] = r.pooled(arg, graph.Size(n.Taps()))
			if reaches[n] == nil {
				return nil
			}
		case isDense(n) && i == 0 && reaches[n.Args[len(n.Args)-1]] == nil:
			s = &Shortcut{Next: n, Weight: tensorOf(n.Args[1]), input: arg, reach: *r}
		default:
			return nil
		}
	}
	return s
}

// isDense reports whether a node multiplies one vector by a matrix of parameters.
func isDense(n *graph.Node) bool {
	return n.Op == graph.Contract && n.Windows == nil && len(n.Shape) == 1 && tensorOf(n.Args[1]) != nil
}

// pooled returns the reach after a fold over so many taps of a view, or nil if its windows overlap.
func (r *reach) pooled(view *graph.Node, taps int) *reach {
	places := slices.Repeat([]int32{-1}, view.Base().Size())
	for i := range view.Size() {
		if places[view.Source(i)] >= 0 {
			return nil
		}
		places[view.Source(i)] = int32(i)
	}
	next := &reach{slices.Repeat([]int32{-1}, len(r.element)), make([]int32, len(r.element)), r.window * taps}
	for i, e := range r.element {
		if e >= 0 && places[e] >= 0 {
			next.element[i] = places[e] / int32(taps)
			next.tap[i] = r.tap[i]*int32(taps) + places[e]%int32(taps)
		}
	}
	return next
}

// build makes the shortcut's ports. Taps move one after another, so that
// the shares add up even where a pool's window has a tie.
func (s *Shortcut) build(b *graph.Builder, layer *graph.Node) {
	s.Step = b.Given(nil)
	window := s.reach.window
	inputs := []*graph.Node{s.input}
	for tap := range window {
		moved := b.Add(layer, s.Step)
		if tap < window-1 {
			mask := b.Reshape(b.Constant(s.reach.upTo(tap)), layer.Shape)
			moved = b.Map(scalar.MulAdd, mask, s.Step, layer)
		}
		inputs = append(inputs, b.Substitute(s.input, map[*graph.Node]*graph.Node{layer: moved}))
	}
	s.Change = orZero(b, b.Sub(inputs[window], s.input))
	if window == 1 {
		return
	}
	for tap := range window {
		share := b.Div(b.Sub(inputs[tap+1], inputs[tap]), b.Mul(s.Change, s.Step))
		s.Shares = append(s.Shares, orZero(b, share))
	}
}

// upTo returns 1 for each output whose tap is at most last, and 0 for the others.
func (r *reach) upTo(last int) []float32 {
	mask := make([]float32, len(r.tap))
	for i, tap := range r.tap {
		if int(tap) <= last {
			mask[i] = 1
		}
	}
	return mask
}

// Tap returns the index in Shares of one of the layer's outputs.
func (s *Shortcut) Tap(output int32) int32 { return s.reach.tap[output] }

// Outputs lists, for each input of the next layer, the outputs that reach it.
func (s *Shortcut) Outputs() [][]int32 {
	lists := make([][]int32, s.input.Size())
	for i, e := range s.reach.element {
		if e >= 0 {
			lists[e] = append(lists[e], int32(i))
		}
	}
	return lists
}
