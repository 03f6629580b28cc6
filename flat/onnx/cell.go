package onnx

import (
	"math"
)

// steps computes one direction of a recurrent operator step by step, as ONNX defines it. That serves where no layer does.
type steps struct {
	*converter
	node        *node
	width       int
	w, r        *item // [inputs or width, gates × width]
	bias        *item // of both, end to end, or nil
	peepholes   *item // or nil
	activations []string
	clip        float64
}

// unrolledSteps returns the outputs at each step, in the order given, and the last cell of an LSTM. x is [steps, batch, inputs].
func (c *converter) unrolledSteps(n *node, x *item, direction int, order []int, first []*item, activations []string) (outputs []*item, cell *item) {
	s := steps{converter: c, node: n, width: n.in[2].dims[2], activations: activations, clip: n.number("clip", float32(math.Inf(1)))}
	tensor := func(i int, leaf string) *item {
		t := n.input(i)
		if t == nil {
			return nil
		} else if t.value == nil && c.parameters[t] == nil {
			c.parameters[t] = c.parameter(calling(t, n.module(), leaf))
		}
		return c.pick(c.parameter(t), 0, direction)
	}
	s.w, s.r = c.transposed(tensor(1, ".W"), 1, 0), c.transposed(tensor(2, ".R"), 1, 0)
	s.bias, s.peepholes = tensor(3, ".B"), tensor(7, ".P")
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
		now := s.affine(c.pick(x, 0, at), s.w, 0)
		switch n.op {
		case "RNN":
			h = s.activate(0, c.do("Add", now, s.affine(h, s.r, 1)))
		case "GRU":
			h = s.gru(now, h)
		default:
			h, cell = s.lstm(now, h, cell)
		}
		outputs = append(outputs, h)
	}
	return outputs, cell
}

// affine multiplies by a matrix, and adds the first or the second half of the biases.
func (s *steps) affine(x, matrix *item, half int) *item {
	x = s.product(x, matrix)
	if rows := matrix.dims[1]; s.bias != nil {
		return s.do("Add", x, s.take(s.bias, 0, count(half*rows, rows, 1)))
	}
	return x
}

// gate returns one gate's part of the last axis.
func (s *steps) gate(x *item, i int) *item {
	return s.take(x, len(x.dims)-1, count(i*s.width, s.width, 1))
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
	from := s.affine(h, s.r, 1)
	z, r := s.activate(0, s.do("Add", s.gate(x, 0), s.gate(from, 0))), s.activate(0, s.do("Add", s.gate(x, 1), s.gate(from, 1)))
	var reset *item
	if s.node.integer("linear_before_reset", 0) != 0 {
		reset = s.do("Mul", r, s.gate(from, 2))
	} else if reset = s.product(s.do("Mul", r, h), s.gate(s.r, 2)); s.bias != nil {
		reset = s.do("Add", reset, s.gate(s.bias, 5))
	}
	return s.each(function{code: "(1 - $0) * $1 + $0 * $2"}, z, s.activate(1, s.do("Add", s.gate(x, 2), reset)), h)
}

func (s *steps) lstm(x, h, cell *item) (_, _ *item) {
	sums := s.do("Add", x, s.affine(h, s.r, 1))
	opening := func(i int) *item { // of the input, output or forget gate
		if s.peepholes == nil {
			return s.activate(0, s.gate(sums, i))
		}
		return s.activate(0, s.do("Add", s.gate(sums, i), s.do("Mul", s.gate(s.peepholes, i), cell)))
	}
	cell = s.each(function{code: "$0 * $1 + $2 * $3"}, opening(2), cell, opening(0), s.activate(1, s.gate(sums, 3)))
	return s.do("Mul", opening(1), s.activate(2, cell)), cell
}
