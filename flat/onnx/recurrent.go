package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// A cell describes a kind of recurrent operator.
type cell struct {
	layer       func(out int) flat.Layer
	gates       []int // ONNX's, in PyTorch's order
	activations []string
}

var cells = map[string]cell{
	"RNN":  {func(out int) flat.Layer { return flat.RNN{Out: out} }, []int{0}, []string{"tanh"}},
	"GRU":  {func(out int) flat.Layer { return flat.GRU{Out: out} }, []int{1, 0, 2}, []string{"sigmoid", "tanh"}},
	"LSTM": {func(out int) flat.Layer { return flat.LSTM{Out: out} }, []int{0, 2, 3, 1}, []string{"sigmoid", "tanh", "tanh"}},
}

// recurrent returns all the states, the last, and an LSTM's last cell if that is needed.
func (c *converter) recurrent(n *node) []*item {
	x, batchFirst := n.ranked(0, 3, 3), n.integer("layout", 0) != 0
	first := []*item{n.input(5), n.input(6)}
	if batchFirst {
		x = c.transposed(x, 1, 0, 2)
	}
	for i := range first {
		if batchFirst && first[i] != nil {
			first[i] = c.transposed(first[i], 1, 0, 2)
		}
	}
	backwards := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.text("direction", "forward")]
	c.checkRecurrent(n, x, first, len(backwards))
	activations := n.activations(len(backwards))
	steps, width, module, isLayer := x.dims[0], n.in[2].dims[2], n.module(), c.isRecurrentLayer(n, activations)
	var all, last, lastCells []*item
	for d, back := range backwards {
		order := count(0, steps, 1)
		if back {
			slices.Reverse(order)
		}
		var states *item
		suffix := fmt.Sprint("_l", c.stacked[module], map[bool]string{true: "_reverse"}[back])
		if isLayer {
			v := c.apply(c.as(c.take(x, 0, order).value, flat.Shape{steps, x.dims[2]}), cells[n.op].layer(width), c.gatesOf(n, d, suffix)...)
			states = c.holding(item{dims: []int{steps, x.dims[1], width}, place: x.place}, v)
			last = append(last, c.take(states, 0, []int{steps - 1}))
		} else {
			outputs, cell := c.unrolledSteps(n, x, d, suffix, order, first, activations[d])
			states, last = c.stack(0, outputs), append(last, c.stack(0, outputs[steps-1:]))
			lastCells = append(lastCells, c.stack(0, []*item{cell}))
		}
		all = append(all, c.reshaped(c.take(states, 0, order), []int{steps, 1, x.dims[1], width}))
	}
	c.stacked[module]++
	results := []*item{c.joined(1, all...), c.joined(0, last...)}
	if n.op == "LSTM" && !isLayer {
		results = append(results, c.joined(0, lastCells...))
	}
	for i := 0; batchFirst && i < len(results); i++ {
		results[i] = c.transposed(results[i], [][]int{{2, 0, 1, 3}, {1, 0, 2}, {1, 0, 2}}[i]...)
	}
	return results
}

// checkRecurrent takes the input and the first states with the batch as their second axis.
func (c *converter) checkRecurrent(n *node, x *item, first []*item, directions int) {
	n.require("input_forget", 0)
	n.attribute("output_sequence")
	switch lengths := n.input(4); {
	case directions == 0:
		lack("with that direction")
	case lengths != nil && !lengths.all(float64(x.dims[0])):
		lack("with sequences of several lengths")
	case x.exists() && x.axis == 0:
		lack("whose steps lie along the batch's axis (in PyTorch, set batch_first=True)")
	case x.value == nil || c.own(x)[1] != 1:
		lack("over several sequences for each sample")
	}
	width := n.ranked(2, 3, 3).dims[2]
	n.require("hidden_size", width)
	rows, state := len(cells[n.op].gates)*width, []int{directions, x.dims[1], width}
	shapes := [][]int{{directions, rows, x.dims[2]}, {directions, rows, width}, {directions, 2 * rows}, state, state, {directions, 3 * width}}
	for i, t := range []*item{n.in[1], n.in[2], n.input(3), first[0], first[1], n.input(7)} {
		if t != nil && !slices.Equal(t.dims, shapes[i]) {
			fail("has a tensor of the shape %v; expected %v", t.dims, shapes[i])
		}
	}
}

// activations returns those of each direction, in lower case.
func (n *node) activations(directions int) [][]string {
	usual := cells[n.op].activations
	var names []string
	for _, name := range n.attribute("activations").GetStrings() {
		names = append(names, strings.ToLower(string(name)))
	}
	if names == nil {
		names = slices.Repeat(usual, directions)
	}
	if len(names) != directions*len(usual) || slices.ContainsFunc(names, func(name string) bool { return gateFunctions[name].code == "" }) {
		lack("with the activations %s", clip(strings.Join(names, " ")))
	}
	return slices.Collect(slices.Chunk(names, len(usual)))
}

// isRecurrentLayer reports whether one of package flat does what the node does.
func (c *converter) isRecurrentLayer(n *node, activations [][]string) bool {
	isValue := func(x *item) bool { return x != nil && x.value != nil }
	isNotZeros := func(x *item) bool { return x != nil && !x.all(0) }
	isUnusual := func(names []string) bool { return !slices.Equal(names, cells[n.op].activations) }
	switch {
	case slices.ContainsFunc(n.in[1:], isValue), slices.ContainsFunc(n.in[min(5, len(n.in)):], isNotZeros), slices.ContainsFunc(activations, isUnusual):
		return false
	case n.attribute("clip") != nil, n.op == "GRU" && n.integer("linear_before_reset", 0) == 0:
		return false
	}
	return len(n.Output) < 3 || n.Output[2] == "" || !c.wanted[n.Output[2]]
}

// gatesOf returns the four tensors of a direction, under PyTorch's names.
func (c *converter) gatesOf(n *node, direction int, suffix string) (tensors []*item) {
	rows, biases := n.constant(2).dims[1], n.constant(3)
	if biases == nil {
		biases = c.tabulate([]int{direction + 1, 2 * rows}, false, func([]int) float64 { return 0 })
	}
	gates := cells[n.op].gates
	for i, t := range []*item{n.constant(1), n.constant(2), biases, biases} {
		var order []int
		for _, gate := range gates {
			order = append(order, count(i/3*rows+gate*rows/len(gates), rows/len(gates), 1)...)
		}
		t = c.take(c.take(t, 0, []int{direction}), 1, order)
		t.origin = origin{}
		tensors = append(tensors, calling(t, n.module(), []string{".weight_ih", ".weight_hh", ".bias_ih", ".bias_hh"}[i]+suffix))
	}
	return tensors
}
