package cpu

import (
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/kernel"
	"github.com/nograd-go/nograd/internal/plan"
)

// soloPiece is how many weights of each row are in the lanes at a time.
const soloPiece = 128

// Solo runs a stack of dense layers on one sample, which would leave all lanes
// but one idle. The roles are swapped: a vector holds one weight of several
// outputs, and the input is broadcast. Each sum takes the same products in the
// same order as in a tile, so it has the same bits.
type Solo struct {
	plan    *plan.Plan
	set     *kernel.Set
	acts    []kernel.MapFunc // by step; nil for none
	runs    [channelPositions + 1]kernel.MACFunc
	values  [2][]float32
	weights []float32
	mac     kernel.MAC
	taps    []int32
}

// NewSolo returns nil if the program is not a stack of dense layers.
func (g *Program) NewSolo() *Solo {
	lanes, widest := g.set.Lanes, 0
	s := &Solo{plan: g.plan, set: g.set}
	for i := range g.plan.Steps {
		step := &g.plan.Steps[i]
		if i > 0 && (!g.plan.Flat(step) || step.Normed || step.In[0] != i-1) {
			return nil
		}
		s.acts, widest = append(s.acts, g.set.Activate[step.Act.String()]), max(widest, step.Dims.Size())
	}
	for i := range s.values {
		s.values[i] = kernel.Aligned[float32](widest + channelPositions*lanes)
	}
	s.weights, s.mac = kernel.Aligned[float32](channelPositions*soloPiece*lanes), kernel.MAC{Blocks: 1, Flags: kernel.Resume}
	for p := range channelPositions {
		s.mac.In, s.mac.Out = append(s.mac.In, int32(p*soloPiece*lanes)), append(s.mac.Out, int32(p*lanes))
		s.runs[p+1] = g.set.Block(1, []int{1, 2, 4, 4}[p], false)
	}
	for k := range soloPiece {
		s.taps = append(s.taps, int32(k*lanes))
	}
	return s
}

// Forward stores the outputs for one sample.
func (s *Solo) Forward(dst, params, input []float32) {
	x, y, load := s.values[0], s.values[1], &s.plan.Steps[0]
	for i, v := range input {
		x[i] = (v - load.Mean[0]) * load.Scale[0]
	}
	for i := range s.plan.Steps {
		step := &s.plan.Steps[i]
		if i > 0 {
			s.dense(y, x, params, step)
			x, y = y, x
		}
		if step.Act != flat.Identity {
			s.acts[i](x[:ceilDiv(step.Dims.Size(), s.set.Lanes)*s.set.Lanes], x)
		}
	}
	copy(dst, x)
}

func (s *Solo) dense(y, x, params []float32, step *plan.Step) {
	outputs, taps, lanes := step.Dims.C, s.plan.Input(step).Size(), s.set.Lanes
	if step.Bias == plan.None {
		clear(y[:outputs])
	} else {
		copy(y, params[step.Bias:][:outputs])
	}
	clear(y[outputs:][:channelPositions*lanes]) // Spare lanes would otherwise grow from call to call.
	source, weights := kernel.Bytes(params[step.Weight:]), kernel.Words(s.weights)
	for output := 0; output < outputs; output += channelPositions * lanes {
		vectors := min(channelPositions, ceilDiv(outputs-output, lanes))
		for first := 0; first < taps; first += soloPiece {
			n := min(soloPiece, taps-first)
			for p := range vectors {
				var rows [kernel.MaxLanes]int
				for lane := range lanes {
					rows[lane] = 4 * (min(output+p*lanes+lane, outputs-1)*taps + first)
				}
				s.set.Transpose(weights[s.mac.In[p]:], source, &rows, 4*n)
			}
			s.mac.Taps, s.mac.Weights = s.taps[:n], first
			s.runs[vectors](&s.mac, y[output:], s.weights, x, 1)
		}
	}
}
