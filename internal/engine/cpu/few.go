package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// A large convolution on so few samples that most lanes would idle puts its
// output channels in the lanes instead. The main kernel serves with its roles
// swapped: it broadcasts each position's inputs, gathered into a row, and loads
// weights that have been transposed. Each sum takes the same products in the
// same order, so it has the same bits.

const (
	fewRows    = 96  // positions of samples in a block
	fewPiece   = 256 // taps in a piece
	fewVectors = 2   // of channels in a register block

	leastFewWork = 1 << 20 // multiply-adds a sample, below which the gathering is not repaid
)

// few is an arena's memory for that.
type few struct {
	inputs  []float32 // by row, then tap
	weights []float32 // by vector of channels, then tap
	sums    []float32 // by row, then channel
	turned  []float32 // by channel, then row
	in, out [fewVectors]int32
	mac     kernel.MAC
}

func (g *Program) suitsFew(s *plan.Step) bool {
	return s.Windowed() && s.Weights == plan.Params && s.Window() == 1 && s.Dims.H*s.Dims.W >= 16 && s.Dims.C/s.Groups >= fewVectors*g.set.Lanes &&
		g.plan.Taps(s) >= 32 && g.plan.StepMultiplyAdds(s) >= leastFewWork
}

// fewSizes returns the lengths of the buffers, which are zero if no step needs them.
func (g *Program) fewSizes() (inputs, weights, sums, turned int) {
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; g.suitsFew(s) {
			channels := s.Dims.C/s.Groups + fewVectors*g.set.Lanes
			inputs, weights = fewRows*fewPiece, fewVectors*fewPiece*g.set.Lanes
			sums, turned = max(sums, fewRows*channels), max(turned, channels*g.set.Lanes)
		}
	}
	return inputs, weights, sums, turned
}

func (g *Program) newFew() few {
	inputs, weights, sums, turned := g.fewSizes()
	lanes, aligned := int32(g.set.Lanes), memory.Aligned[float32]
	return few{
		inputs: aligned(inputs), weights: aligned(weights), sums: aligned(sums), turned: aligned(turned),
		in: [fewVectors]int32{0, fewPiece * lanes}, out: [fewVectors]int32{0, lanes},
	}
}

// fewPass is one step compiled that way. Row r is position r/samples of sample r%samples.
type fewPass struct {
	*Program
	product
	step     *plan.Step
	from, to *layout
	width    int // the channels of a group
	stride   int // between rows of sums
	ordered  []int32
	runs     []kernel.MACFunc // by rows in a block
	finish   kernel.MACFunc
}

func (g *Program) newFewPass(s *plan.Step, p product, in, out *layout) *fewPass {
	f := &fewPass{Program: g, product: p, step: s, from: in, to: out, width: p.channels / p.groups, finish: g.set.Block(1, 1, false)}
	f.stride = ceilDiv(f.width, fewVectors*g.set.Lanes) * fewVectors * g.set.Lanes
	for k := range fewPiece {
		f.ordered = append(f.ordered, int32(k*g.set.Lanes))
	}
	for rows := range g.set.MaxChannels(fewVectors) + 1 {
		f.runs = append(f.runs, g.set.Block(rows, fewVectors, false))
	}
	return f
}

func (f *fewPass) run(a *Arena) {
	total := a.samples * f.to.H * f.to.W
	for group := range f.groups {
		for first := 0; first < total; first += fewRows {
			rows := min(fewRows, total-first)
			sums := a.few.sums[:rows*f.stride]
			clear(sums)
			for r := 0; f.step.Bias != plan.None && r < rows; r++ {
				copy(sums[r*f.stride:], a.params[f.step.Bias+group*f.width:][:f.width])
			}
			for tap := 0; tap < len(f.taps); tap += fewPiece {
				taps := f.taps[tap:min(len(f.taps), tap+fewPiece)]
				f.gather(a, a.value(f.from)[group*f.inGroup:], taps, first, rows)
				f.accumulate(a, a.params[f.step.Weight+group*f.width*len(f.taps)+tap:], len(taps), rows)
			}
			for r := 0; r < rows; r += f.set.Lanes {
				f.store(a, sums[r*f.stride:], group*f.width, first+r, min(f.set.Lanes, rows-r))
			}
		}
	}
}

func (f *fewPass) gather(a *Arena, src []float32, taps []int32, first, rows int) {
	for r := range rows {
		from, row := src[int(f.in[(first+r)/a.samples])+(first+r)%a.samples:], a.few.inputs[r*fewPiece:][:len(taps)]
		for k, tap := range taps {
			row[k] = from[tap]
		}
	}
}

func (f *fewPass) accumulate(a *Arena, weights []float32, taps, rows int) {
	w, lanes := &a.few, f.set.Lanes
	w.mac = kernel.MAC{Taps: f.ordered[:taps], In: w.in[:], Out: w.out[:], RowStride: fewPiece, OutStride: f.stride, Flags: kernel.Resume}
	for channel := 0; channel < f.width; channel += fewVectors * lanes {
		for v, at := range w.in {
			var starts [kernel.MaxLanes]int
			for lane := range lanes {
				starts[lane] = 4 * min(channel+v*lanes+lane, f.width-1) * len(f.taps)
			}
			f.set.Transpose(memory.Words(w.weights[at:]), memory.Bytes(weights), &starts, 4*taps)
		}
		for row, most := 0, len(f.runs)-1; row < rows; {
			size := min(most, rows-row)
			w.mac.Weights, w.mac.Blocks = row*fewPiece, (rows-row)/size
			f.runs[size](&w.mac, w.sums[row*f.stride+channel:], w.weights, w.inputs, 1)
			row += size * w.mac.Blocks
		}
	}
}

// store puts up to a vector of rows in the lanes, for the norm and the activation, and then in their places.
func (f *fewPass) store(a *Arena, sums []float32, channel, first, rows int) {
	w, s, lanes := &a.few, f.step, f.set.Lanes
	var starts [kernel.MaxLanes]int
	for lane := range lanes {
		starts[lane] = 4 * min(lane, rows-1) * f.stride
	}
	turned := w.turned[:f.width*lanes]
	f.set.Transpose(memory.Words(turned), memory.Bytes(sums), &starts, 4*f.width)
	if s.Normed || s.Act == scalar.ReLU { // The main kernel does both, with no taps.
		w.mac = f.product.piece(s, channel, len(f.taps), len(f.taps))
		w.mac.In, w.mac.Out, w.mac.Blocks = f.ordered, f.ordered, f.width
		f.finish(&w.mac, turned, turned, a.params, 1)
	}
	for r := range rows {
		to := a.value(f.to)[int(f.out[(first+r)/a.samples])+(first+r)%a.samples+channel*lanes:]
		for i := 0; i < len(turned); i += lanes {
			to[i] = turned[i+r]
		}
	}
}
