package onnx

import (
	"math"
	"slices"
)

// steps computes one direction of a recurrent operator step by step, as ONNX defines it. That serves where no layer does.
type steps struct {
	*converter
	node        *node
	width       int
	matrices    [2]*item // for the input and for the state: [inputs or width, gates × width]
	biases      [2]*item // likewise, or nil
	gates       []int    // ONNX's, in the order of those tensors
	peepholes   *item    // or nil
	activations []string
	clip        float64
}

// unrolledSteps returns the outputs at each step, in the order given, and the last cell of an LSTM. x is [steps, batch, inputs].
func (c *converter) unrolledSteps(n *node, x *item, direction int, suffix string, order []int, first []*item, activations []string) (outputs []*item, cell *item) {
	s := steps{converter: c, node: n, width: n.in[2].dims[2], activations: activations, clip: n.number("clip", float32(math.Inf(1)))}
	s.takeWeights(direction, suffix)
	state := make([]*item, 2)
	for i := range state {
		if state[i] = first[i]; first[i] != nil {
			state[i] = c.pick(first[i], 0, direction)
		} else {
			state[i] = c.tabulate([]int{1, s.width}, false, func([]int) float64 { return 0 })
		}
		if state[i].value == nil { // It is read more than once.
			state[i] = c.asValue(c.oneSample(state[i], place{0, x.within}, 2))
		}
	}
	h, cell := state[0], state[1]
	for _, at := range order {
		if c.unrolled += 16; c.unrolled > maxUnrolled {
			lack("with that state, those weights or those settings over %d steps", len(order))
		}
		now := s.affine(c.pick(x, 0, at), 0)
		switch n.op {
		case "RNN":
			h = s.activate(0, c.do("Add", now, s.affine(h, 1)))
		case "GRU":
			h = s.gru(now, h)
		default:
			h, cell = s.lstm(now, h, cell)
		}
		outputs = append(outputs, h)
	}
	return outputs, cell
}

// takeWeights makes stored ones parameters as PyTorch has them, so that they can go back there.
func (s *steps) takeWeights(direction int, suffix string) {
	n := s.node
	if n.input(7) != nil {
		s.peepholes = s.pick(s.parameter(n.in[7]), 0, direction)
	}
	if n.in[1].value == nil && n.in[2].value == nil && (n.input(3) == nil || n.in[3].value == nil) {
		s.gates = cells[n.op].gates
		for i, t := range s.gatesOf(n, direction, suffix) {
			if t = s.parameter(s.reshaped(t, t.dims[1:])); i < 2 {
				s.matrices[i] = s.transposed(t, 1, 0)
			} else {
				s.biases[i-2] = t
			}
		}
		return
	}
	s.gates = count(0, len(cells[n.op].gates), 1)
	for i := range 2 {
		s.matrices[i] = s.transposed(s.pick(s.parameter(n.in[1+i]), 0, direction), 1, 0)
		if rows := n.in[1].dims[1]; n.input(3) != nil {
			s.biases[i] = s.take(s.pick(s.parameter(n.in[3]), 0, direction), 0, count(i*rows, rows, 1))
		}
	}
}

// affine takes the first matrix and bias, or the second.
func (s *steps) affine(x *item, i int) *item {
	if x = s.product(x, s.matrices[i]); s.biases[i] != nil {
		return s.do("Add", x, s.biases[i])
	}
	return x
}

// gate returns a part of the last axis, by ONNX's number for it.
func (s *steps) gate(x *item, i int) *item {
	return s.take(x, len(x.dims)-1, count(slices.Index(s.gates, i)*s.width, s.width, 1))
}

func (s *steps) activate(i int, x *item) *item {
	if !math.IsInf(s.clip, 1) && i < 2 {
		x = s.do("Min", s.do("Max", x, scalar(-s.clip)), scalar(s.clip))
	}
	return s.each(gateFunctions[s.activations[i]], x)
}

// gateFunctions are the activations that have no settings, by their names in lower case.
var gateFunctions = map[string]function{
	"sigmoid": functions["Sigmoid"], "tanh": functions["Tanh"], "relu": functions["Relu"], "softsign": functions["Softsign"], "softplus": functions["Softplus"],
}

func (s *steps) gru(x, h *item) *item {
	from := s.affine(h, 1)
	z, r := s.activate(0, s.do("Add", s.gate(x, 0), s.gate(from, 0))), s.activate(0, s.do("Add", s.gate(x, 1), s.gate(from, 1)))
	var reset *item
	if s.node.integer("linear_before_reset", 0) != 0 {
		reset = s.do("Mul", r, s.gate(from, 2))
	} else if reset = s.product(s.do("Mul", r, h), s.gate(s.matrices[1], 2)); s.biases[1] != nil {
		reset = s.do("Add", reset, s.gate(s.biases[1], 2))
	}
	return s.each(function{code: "(1 - $0) * $1 + $0 * $2"}, z, s.activate(1, s.do("Add", s.gate(x, 2), reset)), h)
}

func (s *steps) lstm(x, h, cell *item) (_, _ *item) {
	sums := s.do("Add", x, s.affine(h, 1))
	opening := func(i int) *item { // of the input, output or forget gate
		if s.peepholes == nil {
			return s.activate(0, s.gate(sums, i))
		}
		return s.activate(0, s.do("Add", s.gate(sums, i), s.do("Mul", s.take(s.peepholes, 0, count(i*s.width, s.width, 1)), cell)))
	}
	cell = s.each(function{code: "$0 * $1 + $2 * $3"}, opening(2), cell, opening(0), s.activate(1, s.gate(sums, 3)))
	return s.do("Mul", opening(1), s.activate(2, cell)), cell
}
