package eval

import (
	"errors"
	"fmt"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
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
}

// NewNetwork compiles a model and reserves its memory.
func NewNetwork(model *flat.Model) (*Network, error) {
	if model.Policy() == nil {
		return nil, errors.New("the model has no layers")
	}
	set, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	program, err := cpu.Compile(plan.New(model), set)
	if err != nil {
		return nil, err
	}
	return &Network{arena: program.NewArena(), solo: program.NewSolo(), dim: model.Len(), sample: model.Input().Size()}, nil
}

// Forward stores in dst the outputs for one or more inputs, which lie one after another. It allocates
// nothing. For one input, a stack of dense layers takes a faster path, whose
// outputs differ by rounding from those of the same input among others.
func (n *Network) Forward(dst, params, inputs []float32) {
	count := len(inputs) / n.sample
	if count*n.sample != len(inputs) {
		panic(fmt.Sprintf("nograd: inputs has length %d, want a multiple of %d", len(inputs), n.sample))
	}
	check.Length("params", len(params), n.dim)
	check.Length("dst", len(dst), count*n.arena.OutputSize())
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
