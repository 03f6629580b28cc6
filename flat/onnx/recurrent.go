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
	activations string
}

var cells = map[string]cell{
	"RNN":  {func(out int) flat.Layer { return flat.RNN{Out: out} }, []int{0}, "tanh "},
	"GRU":  {func(out int) flat.Layer { return flat.GRU{Out: out} }, []int{1, 0, 2}, "sigmoid tanh "},
	"LSTM": {func(out int) flat.Layer { return flat.LSTM{Out: out} }, []int{0, 2, 3, 1}, "sigmoid tanh tanh "},
}

// recurrent returns all the states, and the last. An LSTM's last cell is not offered.
func (c *converter) recurrent(n *node) []*item {
	x, batchFirst := n.in[0], n.integer("layout", 0) != 0
	if batchFirst {
		x = c.transposed(x, 1, 0, 2)
	}
	backwards := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}[n.text("direction", "forward")]
	c.checkRecurrent(n, x.dims[0], len(backwards))
	if x.exists() && x.axis == 0 {
		lack("whose steps lie along the batch's axis (in PyTorch, set batch_first=True)")
	} else if x.value == nil || c.own(x)[1] != 1 {
		lack("over several sequences for each sample")
	}
	steps, width, module := x.dims[0], n.constant(2).dims[2], n.module()
	n.require("hidden_size", width)
	var all, last []*item
	for d, back := range backwards {
		order := count(0, steps, 1)
		if back {
			slices.Reverse(order)
		}
		suffix := fmt.Sprint("_l", c.stacked[module], map[bool]string{true: "_reverse"}[back])
		v := c.apply(c.as(c.take(x, 0, order).value, flat.Shape{steps, x.dims[2]}), cells[n.op].layer(width), c.gatesOf(n, d, suffix)...)
		states := c.holding(item{dims: []int{steps, x.dims[1], width}, place: x.place}, v)
		all, last = append(all, c.reshaped(c.take(states, 0, order), []int{steps, 1, x.dims[1], width})), append(last, c.take(states, 0, []int{steps - 1}))
	}
	if c.stacked[module]++; batchFirst {
		return []*item{c.transposed(c.joined(1, all...), 2, 0, 1, 3), c.transposed(c.joined(0, last...), 1, 0, 2)}
	}
	return []*item{c.joined(1, all...), c.joined(0, last...)}
}

func (c *converter) checkRecurrent(n *node, steps, directions int) {
	n.require("input_forget", 0)
	n.attribute("output_sequence")
	activations := ""
	for _, name := range n.attribute("activations").GetStrings() {
		activations += strings.ToLower(string(name)) + " "
	}
	switch lengths := n.input(4); {
	case directions == 0:
		lack("with that direction")
	case n.op == "GRU" && n.integer("linear_before_reset", 0) == 0:
		lack("with linear_before_reset=0")
	case activations != "" && activations != strings.Repeat(cells[n.op].activations, directions):
		lack("with the activations %s", clip(strings.TrimSpace(activations)))
	case lengths != nil && !lengths.all(float64(steps)):
		lack("with sequences of several lengths")
	case slices.ContainsFunc(n.in[min(5, len(n.in)):], func(x *item) bool { return x != nil && !x.all(0) }):
		lack("with a first state that is not zeros, or with peepholes")
	}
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
