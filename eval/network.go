package eval

import (
	"fmt"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/cpu"
	"github.com/nograd-go/nograd/internal/kernel"
	"github.com/nograd-go/nograd/internal/plan"
)

// A Network runs a model on inputs as they come, such as a policy's
// observations. It serves one goroutine.
type Network struct {
	arena       *cpu.Arena
	inputs      cpu.Table
	dim, sample int
}

// NewNetwork compiles a model and reserves its memory.
func NewNetwork(model *flat.Model) (*Network, error) {
	set, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	program, err := cpu.Compile(plan.New(model), set)
	if err != nil {
		return nil, err
	}
	return &Network{arena: program.NewArena(), dim: model.Len(), sample: model.Input().Size()}, nil
}

// Forward stores in dst the outputs for one or more inputs, which lie one after another. It allocates nothing.
func (n *Network) Forward(dst, params, inputs []float32) {
	count := len(inputs) / n.sample
	if count*n.sample != len(inputs) {
		panic(fmt.Sprintf("nograd: inputs has length %d, want a multiple of %d", len(inputs), n.sample))
	}
	check.Length("params", len(params), n.dim)
	check.Length("dst", len(dst), count*n.arena.OutputSize())
	n.inputs = n.arena.FloatTable(inputs, count)
	n.arena.NewVector()
	outputs(n.arena, dst, params, &n.inputs, 0, count, never)
}
