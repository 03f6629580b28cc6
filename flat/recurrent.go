package flat

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A recurrent layer of up to this many steps is written out in the graph. A longer one is a scan.
const maxWrittenSteps = 4

// RNN is one layer of torch.nn.RNN, with tanh. Its tensors are weight_ih_l0 [Out, n], weight_hh_l0 [Out, Out], bias_ih_l0 and bias_hh_l0 [Out].
//
// An input [steps, n] gives [steps, Out], from a state of zeros. An input [n] is one step, and gives [Out].
// In a [Simulator] its state then lasts for the episode, and in eval.Network.Step the caller holds it. Elsewhere it is zeros.
type RNN struct {
	Out  int
	Act  Activation // after the layer, and no part of its state
	Name string
	From string
}

// GRU is like [RNN] for torch.nn.GRU. Its tensors have three times the rows: those of the gates r, z and n.
type GRU RNN

// LSTM is like [RNN] for torch.nn.LSTM. Its tensors have four times the rows: those of the gates i, f, g and o.
type LSTM RNN

func (l RNN) form() form  { return (&l).formOf("rnn", &l) }
func (l GRU) form() form  { return (*RNN)(&l).formOf("gru", &l) }
func (l LSTM) form() form { return (*RNN)(&l).formOf("lstm", &l) }

func (l *RNN) formOf(kind string, layer Layer) form {
	return form{kind: kind, layer: layer, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{{key: "out", value: countValue{&l.Out, 0}, required: true}}}
}

func (l RNN) resolve(in Shape) (Node, error)  { return resolveRecurrent(l, in, l.Out, 1) }
func (l GRU) resolve(in Shape) (Node, error)  { return resolveRecurrent(l, in, l.Out, 3) }
func (l LSTM) resolve(in Shape) (Node, error) { return resolveRecurrent(l, in, l.Out, 4) }

func resolveRecurrent(l Layer, in Shape, out, gates int) (Node, error) {
	if len(in) > 2 {
		return Node{}, fmt.Errorf("its input is %v; expected [steps, width], or [width] for one step", in)
	}
	rows, last := gates*out, len(in)-1
	return Node{Layer: l, Out: append(slices.Clone(in[:last]), out), Tensors: []Tensor{
		{Name: "weight_ih_l0", Shape: Shape{rows, in[last]}}, {Name: "weight_hh_l0", Shape: Shape{rows, out}},
		{Name: "bias_ih_l0", Shape: Shape{rows}}, {Name: "bias_hh_l0", Shape: Shape{rows}},
	}}, checkRange("out", out, 1)
}

func (RNN) build(s site) (*graph.Node, error) {
	gate := s.gates(1)
	return s.recur(1, func(x *graph.Node, state []*graph.Node) { state[0] = gate(x, state[0])[0] }), nil
}

func (l GRU) build(s site) (*graph.Node, error) {
	gates, w := s.gates(0.5, 0.5), make([]*graph.Node, 4)
	for i := range w {
		w[i] = s.Slice(s.tensors[i], 0, 2*l.Out, l.Out)
	}
	return s.recur(1, func(x *graph.Node, state []*graph.Node) {
		h := state[0]
		rz := gates(x, h)
		n := s.Map(scalar.Tanh, s.Map(scalar.MulAdd, rz[0], s.Contract(h, w[1], w[3]), s.Contract(x, w[0], w[2])))
		state[0] = s.Map(scalar.MulAdd, s.Sub(h, n), rz[1], n)
	}), nil
}

func (LSTM) build(s site) (*graph.Node, error) {
	gates := s.gates(0.5, 0.5, 1, 0.5)
	return s.recur(2, func(x *graph.Node, state []*graph.Node) {
		ifgo := gates(x, state[0])
		state[1] = s.Map(scalar.MulAdd, ifgo[0], ifgo[2], s.Mul(ifgo[1], state[1]))
		state[0] = s.Mul(s.Map(scalar.Tanh, state[1]), ifgo[3])
	}), nil
}

// gates returns the first gates of a recurrent layer: a tanh for each scale of 1, and a sigmoid for each of ½. As sigmoid(a) is
// (1 + tanh(a/2))/2, they are one dense layer over the input and the state, whose weights are joined once for each vector.
func (s site) gates(scales ...float32) func(x, h *graph.Node) []*graph.Node {
	width, byRow := s.tensors[1].Shape[1], []float32(nil)
	for _, scale := range scales {
		byRow = append(byRow, slices.Repeat([]float32{scale}, width)...)
	}
	rows := func(tensor int) *graph.Node { return s.Slice(s.tensors[tensor], 0, 0, len(byRow)) }
	weight, bias := s.Mul(s.Concat(1, rows(0), rows(1)), s.Keep(s.Constant(byRow))), s.Mul(s.Add(rows(2), rows(3)), s.Constant(byRow))
	return func(x, h *graph.Node) (gates []*graph.Node) {
		all := s.Map(scalar.Tanh, s.Contract(s.Concat(0, x, h), weight, bias))
		for i, scale := range scales {
			if gates = append(gates, s.Slice(all, 0, i*width, width)); scale != 1 {
				gates[i] = s.Map(scalar.MulAdd, gates[i], s.Number(0.5), s.Number(0.5))
			}
		}
		return gates
	}
}

// A cell takes one step's input, and replaces the arrays of a state. The first of those is the output.
type cell func(x *graph.Node, state []*graph.Node)

// recur applies a cell, whose state has so many arrays, to each input.
func (s site) recur(arrays int, step cell) *graph.Node {
	state := make([]*graph.Node, arrays)
	for i := range state {
		state[i] = s.Broadcast(s.Number(0), s.tensors[1].Shape[1:])
	}
	if len(s.x.Shape) == 1 {
		return s.remember(state, step)
	}
	if s.x.Shape[0] > maxWrittenSteps {
		return s.scan(state, step)
	}
	var outputs []*graph.Node
	for t := range s.x.Shape[0] {
		step(s.Drop(s.Slice(s.x, 0, t, 1), 0), state)
		outputs = append(outputs, s.Expand(state[0], 0))
	}
	return s.Concat(0, outputs...)
}

// remember takes one step, and notes the state as a memory.
func (s site) remember(state []*graph.Node, step cell) *graph.Node {
	for i, zeros := range state {
		state[i] = s.Own(zeros)
	}
	first := slices.Clone(state)
	step(s.x, state)
	for i := range state {
		s.chain.memories = append(s.chain.memories, graph.Carry{Now: first[i], Next: state[i]})
	}
	return state[0]
}

// scan takes all steps in a loop, which writes each output into an array of all.
func (s site) scan(first []*graph.Node, step cell) *graph.Node {
	steps := s.x.Shape[0]
	begin := s.Begin(nil, steps)
	loops, row := graph.Loops{begin}, []graph.Index{graph.Counter(begin.Depth, steps), {}}
	outputs := s.State(begin, s.Broadcast(s.Number(0), s.node.Out))
	var now []*graph.Node
	for _, zeros := range first {
		now = append(now, s.State(begin, zeros))
	}
	next := slices.Clone(now)
	step(s.Drop(s.Pick(loops, s.x, row, []int{1, s.x.Shape[1]}), 0), next)

	nexts := []*graph.Node{s.Next(outputs, s.Place(loops, outputs, s.Expand(next[0], 0), row))}
	for i := range now {
		nexts = append(nexts, s.Next(now[i], next[i]))
	}
	results := s.End(begin, nexts)
	// The last output comes from the state, so that a layer which reads only that needs no array of all.
	return s.Concat(0, s.Slice(results[0], 0, 0, steps-1), s.Expand(results[1], 0))
}

func (RNN) initialize(n Node, params []float32, s sampler)  { initializeGates(n, params, s) }
func (GRU) initialize(n Node, params []float32, s sampler)  { initializeGates(n, params, s) }
func (LSTM) initialize(n Node, params []float32, s sampler) { initializeGates(n, params, s) }
func (RNN) multiplyAdds(n Node) int64                       { return recurrentMultiplyAdds(n) }
func (GRU) multiplyAdds(n Node) int64                       { return recurrentMultiplyAdds(n) }
func (LSTM) multiplyAdds(n Node) int64                      { return recurrentMultiplyAdds(n) }

func initializeGates(n Node, params []float32, s sampler) {
	s.with(Glorot).weights(n.Tensors[0], params)
	s.with(Glorot).weights(n.Tensors[1], params)
}

func recurrentMultiplyAdds(n Node) int64 {
	return int64(n.In[:len(n.In)-1].Size()) * int64(n.Tensors[0].Shape.Size()+n.Tensors[1].Shape.Size())
}
