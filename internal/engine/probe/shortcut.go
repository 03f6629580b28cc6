package probe

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// maxWindow is the most outputs that may meet in one input of the next layer.
const maxWindow = 64

// A shortcut leads from a layer to a dense one that is all that reads it, through activations, pools and the like. Each output reaches at most
// one input of that. So a pass need only add one column of its weights to its sums, and all inputs' changes can be computed at once.
type shortcut struct {
	next, input, weight *graph.Node
	reach
}

// A reach says, for each output of a layer, which element of a later node it bears on.
type reach struct {
	element []int32 // or −1
	tap     []int32 // which tells apart the outputs that share an element
	window  int     // the number of taps
}

// findShortcut returns nil if there is none. The nodes are all that the loss needs.
func findShortcut(layer *graph.Node, nodes []*graph.Node) (s *shortcut) {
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
		case s != nil:
			return nil
		case (n.Op == graph.Map || n.Op == graph.Reshape) && !slices.ContainsFunc(n.Args, differs):
			reaches[n] = r
		case n.Op == graph.Reduce && len(n.Args) == 1 && r.window*graph.Size(n.Taps()) <= maxWindow:
			if reaches[n] = r.pooled(arg, graph.Size(n.Taps())); reaches[n] == nil {
				return nil
			}
		case n.Op == graph.Contract && n.Windows == nil && len(n.Shape) == 1 && tensorOf(n.Args[1]) != nil && i == 0 && reaches[n.Args[len(n.Args)-1]] == nil:
			s = &shortcut{n, arg, tensorOf(n.Args[1]), *r}
		default:
			return nil
		}
	}
	return s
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
			next.element[i], next.tap[i] = places[e]/int32(taps), r.tap[i]*int32(taps)+places[e]%int32(taps)
		}
	}
	return next
}

// changes returns how the next layer's inputs change when all outputs move by step. For each tap it also returns its share
// of that change, over the step. Taps move one after another, so the shares add up even where a pool's window has a tie.
func (s *shortcut) changes(b *graph.Builder, layer, step *graph.Node) (change *graph.Node, shares []*graph.Node) {
	inputs := []*graph.Node{s.input}
	for tap := range s.window {
		moved := b.Add(layer, step)
		if tap < s.window-1 {
			mask := make([]float32, layer.Size())
			for i := range mask {
				if int(s.tap[i]) <= tap {
					mask[i] = 1
				}
			}
			moved = b.Map(scalar.MulAdd, b.Reshape(b.Constant(mask), layer.Shape), step, layer)
		}
		inputs = append(inputs, b.Substitute(s.input, map[*graph.Node]*graph.Node{layer: moved}))
	}
	change = orZero(b, b.Sub(inputs[s.window], s.input))
	for tap := 0; s.window > 1 && tap < s.window; tap++ {
		shares = append(shares, orZero(b, b.Div(b.Sub(inputs[tap+1], inputs[tap]), b.Mul(change, step))))
	}
	return change, shares
}

// orZero returns x where it is finite, and else zero.
func orZero(b *graph.Builder, x *graph.Node) *graph.Node {
	return b.Map(scalar.Where, b.Map(scalar.Equal, b.Sub(x, x), b.Number(0)), x, b.Number(0))
}

// outputs lists, for each input of the next layer, the outputs that reach it.
func (s *shortcut) outputs() [][]int32 {
	lists := make([][]int32, s.input.Size())
	for i, e := range s.element {
		if e >= 0 {
			lists[e] = append(lists[e], int32(i))
		}
	}
	return lists
}
