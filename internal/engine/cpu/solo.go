package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// Solo runs a stack of dense layers on one sample, which would leave all lanes
// but one idle. Its vectors run along the weights instead, so each sum is taken
// in another order than in a tile, and differs from that by rounding.
type Solo struct {
	set         *kernel.Set
	mean, scale float32
	layers      []soloLayer // the first is the input
	values      [2][]float32
}

type soloLayer struct {
	inputs, outputs int
	weight, bias    int
	rows            []int32 // where each output's weights start, in whole groups
	act             kernel.ApplyFunc
}

// NewSolo returns nil if the program is not a stack of dense layers.
func (g *Program) NewSolo() *Solo {
	load := &g.plan.Steps[0]
	if load.Op != plan.Load || g.plan.Output != g.plan.Forward-1 {
		return nil
	}
	s, widest := &Solo{set: g.set, mean: load.Mean[0], scale: load.Scale[0]}, 0
	for i := range g.plan.Forward {
		step := &g.plan.Steps[i]
		l := soloLayer{inputs: g.plan.Taps(step), outputs: step.Dims.Size(), weight: step.Weight, bias: step.Bias}
		if i > 0 && (!g.plan.Flat(step) || step.Normed || !step.ByChannel || step.In[0] != i-1 || l.inputs > callWork) {
			return nil
		}
		for row := 0; i > 0 && row < l.outputs; row++ {
			l.rows = append(l.rows, int32(row*l.inputs))
		}
		if l.rows = fillGroup(l.rows, kernel.DotWidth); step.Act != scalar.Identity {
			l.act = g.set.Apply[step.Act]
		}
		s.layers, widest = append(s.layers, l), max(widest, l.outputs)
	}
	for i := range s.values {
		s.values[i] = memory.Aligned[float32](widest + kernel.MaxLanes)
	}
	return s
}

// Forward stores the outputs for one sample.
func (s *Solo) Forward(dst, params, input []float32) {
	x, y := s.values[0], s.values[1]
	if copy(x, input); s.mean != 0 || s.scale != 1 {
		for i, v := range input {
			x[i] = (v - s.mean) * s.scale
		}
	}
	for i := range s.layers {
		l := &s.layers[i]
		if i > 0 {
			s.dense(y, x, params, l)
			x, y = y, x
		}
		if l.act != nil {
			l.act(x[:(l.outputs+s.set.Lanes-1)&-s.set.Lanes], x)
		}
	}
	copy(dst, x)
}

func (s *Solo) dense(y, x, params []float32, l *soloLayer) {
	if l.bias == plan.None {
		clear(y[:l.outputs])
	} else {
		copy(y, params[l.bias:][:l.outputs])
	}
	clear(y[l.outputs:len(l.rows)]) // Spare lanes would otherwise grow from call to call.
	weights, whole := params[l.weight:], l.inputs&^(kernel.DotWidth-1)
	for k := whole; k < l.inputs; k++ {
		for i, row := range l.rows {
			y[i] += float32(weights[int(row)+k] * x[k])
		}
	}
	for first, most := 0, callWork/l.inputs*kernel.DotWidth; whole > 0 && first < len(l.rows); first += most {
		s.set.Dot(y[first:], weights, x[:whole], l.rows[first:min(len(l.rows), first+most)])
	}
}
