package eval

import (
	"errors"
	"fmt"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A Network runs a model on inputs as they come, such as a policy's
// observations. It serves one goroutine.
type Network struct {
	arena       *cpu.Arena
	solo        *cpu.Solo // nil unless the model is a stack of dense layers
	inputs      cpu.Table
	dim, sample int
	door        check.Door

	// These are nil unless the model has a state. The rows are the inputs and outputs of a [graph.Stateful].
	stateful        *Network
	inRows, outRows []float32
}

// stepRows is how many inputs take a step together.
const stepRows = 64

// NewNetwork compiles a model and reserves its memory.
func NewNetwork(model *flat.Model) (*Network, error) {
	if model.Policy() == nil {
		return nil, errors.New("the model has no layers")
	}
	n, err := newNetwork(plan.New(model), model.Input().Size())
	state := model.StateSize()
	if err != nil || state == 0 {
		return n, err
	}
	stateful := graph.Stateful(graph.Of(model.Policy()), model.Input())
	stateful.Params = model.Len()
	n.inRows, n.outRows = make([]float32, stepRows*(n.sample+state)), make([]float32, stepRows*stateful.Output.Size())
	n.stateful, err = newNetwork(plan.Of(stateful), n.sample+state)
	return n, err
}

func newNetwork(p *plan.Plan, sample int) (*Network, error) {
	set, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	program, err := cpu.Compile(p, set)
	if err != nil {
		return nil, err
	}
	return &Network{arena: program.NewArena(), solo: program.NewSolo(), dim: p.Params, sample: sample}, nil
}

// count returns the number of inputs, after checking the lengths.
func (n *Network) count(dst, params, inputs []float32) int {
	count := len(inputs) / n.sample
	if count*n.sample != len(inputs) {
		panic(fmt.Sprintf("nograd: inputs has length %d, want a multiple of %d", len(inputs), n.sample))
	}
	check.Length("params", len(params), n.dim)
	check.Length("dst", len(dst), count*n.arena.OutputSize())
	return count
}

// Step is [Network.Forward] for a recurrent policy. The state has [flat.Model.StateSize] values
// for each input, which are zeros at an episode's start. Step replaces them with the next ones.
func (n *Network) Step(dst, state, params, inputs []float32) {
	if n.stateful == nil {
		check.Length("state", len(state), 0)
		n.Forward(dst, params, inputs)
		return
	}
	count, output, size := n.count(dst, params, inputs), n.arena.OutputSize(), n.stateful.sample-n.sample
	check.Length("state", len(state), count*size)
	n.door.Enter("Network")
	defer n.door.Leave()
	for first := 0; first < count; first += stepRows {
		rows := min(stepRows, count-first)
		in, out := n.inRows[:0], n.outRows[:rows*(output+size)]
		for i := first; i < first+rows; i++ {
			in = append(in, inputs[i*n.sample:][:n.sample]...)
			in = append(in, state[i*size:][:size]...)
		}
		n.stateful.Forward(out, params, in)
		for i := first; i < first+rows; i++ {
			copy(dst[i*output:][:output], out)
			copy(state[i*size:][:size], out[output:])
			out = out[output+size:]
		}
	}
}

// Forward stores in dst the outputs for one or more inputs, which lie one after another. It allocates
// nothing. For one input, a stack of dense layers takes a faster path, whose
// outputs differ by rounding from those of the same input among others.
func (n *Network) Forward(dst, params, inputs []float32) {
	count := n.count(dst, params, inputs)
	n.door.Enter("Network")
	defer n.door.Leave()
	if count == 1 && n.solo != nil {
		n.solo.Forward(dst, params, inputs)
		return
	}
	n.inputs = n.arena.FloatTable(inputs, count)
	n.arena.NewVector()
	outputs(n.arena, dst, params, &n.inputs, 0, count, never)
}
