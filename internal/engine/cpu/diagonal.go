package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// selection is the diagonals that one vector selects, packed for the band kernel.
//
// Output o reads input o + shift for some shifts. A diagonal has two, a whole
// turn apart, of which at most one lands inside the input. So with all shifts in
// order, each block of outputs takes a run of them. Where a shift lands just
// outside for part of a block, it meets a zero weight and a border of zeros.
type selection struct {
	valid      bool
	scores     []float64
	shifts     []shift
	taps, runs []int32
	weights    []float32
	in, out    []float32 // the rows in progress, interleaved
	sweep      kernel.Sweep
}

const band = kernel.BandWidth

type shift struct {
	by, diagonal int32
	weight       float32
}

// bands is the shape of a Bands step's work. The inputs are taken in pieces
// that fit the first cache, unless a piece would then hold too few taps.
type bands struct {
	inputs, stride        int // and the distance between them in the kernel's buffers
	blocks, piece, pieces int
	diagonals             int
}

func (g *Program) bands(s *plan.Step) bands {
	const leastTaps = 16
	count, _ := g.plan.Diagonals(s)
	b := bands{diagonals: count, inputs: g.plan.Input(s).Size() / (s.Dims.Size() / s.Width()), stride: kernel.BandRows * g.set.Lanes, blocks: ceilDiv(s.Width(), band)}
	b.pieces = max(1, (b.inputs+band)/max(l1Bytes*2/3/(4*b.stride), leastTaps*count/s.Kept))
	b.piece = ceilDiv(b.inputs+band, b.pieces)
	return b
}

// newSelection allows for the worst case, in which all scores tie. Pages that are never touched cost nothing.
func (g *Program) newSelection(s *plan.Step) selection {
	b := g.bands(s)
	count := b.diagonals
	return selection{
		scores: make([]float64, count), shifts: make([]shift, 0, 2*count), taps: make([]int32, 2*count),
		runs: make([]int32, 3*b.blocks*b.pieces), weights: make([]float32, b.blocks*band*(b.inputs+band)),
		in: memory.Aligned[float32]((b.inputs + 2*band) * b.stride), out: memory.Aligned[float32](b.blocks * band * b.stride),
	}
}

func (g *Program) selectionBytes(s *plan.Step) int {
	b := g.bands(s)
	return 40*b.diagonals + 4*(b.blocks*(3*b.pieces+band*(b.inputs+band+b.stride))+(b.inputs+2*band)*b.stride)
}

// choose finds the shifts of the selected diagonals.
func (sel *selection) choose(s *plan.Step, alpha []float32, b bands) {
	count, tall := len(alpha), s.Width() > b.inputs
	for d, a := range alpha {
		sel.scores[d] = float64(a) / s.Softness
	}
	slices.Sort(sel.scores)
	t := graph.Threshold(sel.scores, float64(s.Kept))

	sel.shifts = sel.shifts[:0]
	for d, a := range alpha {
		if weight := min(1, float64(a)/s.Softness-t); !(weight <= 0) {
			sel.shifts = append(sel.shifts, shift{int32(d - count), int32(d), float32(weight)})
		}
	}
	for _, first := range sel.shifts {
		sel.shifts = append(sel.shifts, shift{first.diagonal, first.diagonal, first.weight})
	}
	if tall {
		slices.Reverse(sel.shifts)
	}
	for i := range sel.shifts {
		if tall {
			sel.shifts[i].by *= -1
		}
		sel.taps[i] = sel.shifts[i].by * int32(b.stride)
	}
}

// pack weighs the selected diagonals, in the order in which the kernel reads them.
func (sel *selection) pack(s *plan.Step, v []float32, b bands) {
	outputs, runs, used := s.Width(), sel.runs[:0], 0
	length := min(outputs, b.inputs)
	for from := 1 - band; len(runs) < len(sel.runs); from += b.piece {
		first, end := len(sel.shifts), len(sel.shifts)
		for o := 0; o < outputs; o += band {
			for first > 0 && o+int(sel.shifts[first-1].by) >= from {
				first--
			}
			for end > first && o+int(sel.shifts[end-1].by) >= min(b.inputs, from+b.piece) {
				end--
			}
			runs = append(runs, int32(first), int32(end-first), int32(used))
			for _, shift := range sel.shifts[first:end] {
				input, weights, short := o+int(shift.by), (*[band]float32)(sel.weights[used:]), o
				if used += band; outputs > b.inputs {
					short = input
				}
				*weights = [band]float32{}
				for i := max(0, -input); i < min(band, b.inputs-input, outputs-o); i++ {
					weights[i] = shift.weight * v[int(shift.diagonal)*length+short+i]
				}
			}
		}
	}
}

func (g *Program) diagonal(s *plan.Step, in, out *layout) {
	from, to, b, index := g.starts(in, s.AlongW), g.starts(out, s.AlongW), g.bands(s), g.diagonals
	g.diagonals++
	perVector, interleaved := len(from)/g.vectors, []int32{0, int32(g.set.Lanes)}
	most := max(1, callWork/(kernel.BandRows*band*b.piece)) // blocks in a call
	g.add(func(a *Arena) {
		sel := &a.selections[index]
		if !sel.valid {
			sel.choose(s, a.params[s.Bias:][:len(sel.scores)], b)
			sel.pack(s, a.params[s.Weight:], b)
			sel.valid = true
		}
		for row := 0; row < a.vectors*perVector; row += kernel.BandRows {
			n := min(kernel.BandRows, a.vectors*perVector-row)
			sel.sweep = kernel.Sweep{In: from[row:], Out: interleaved, Width: b.inputs, InStride: in.stride(s.AlongW), OutStride: b.stride}
			g.set.Copy(&sel.sweep, sel.in[band*b.stride:], a.value(in), n)
			clear(sel.out)
			for piece := range b.pieces {
				runs := sel.runs[3*piece*b.blocks:][:3*b.blocks]
				for block := 0; block < b.blocks; block += most {
					g.set.Band(sel.out[block*band*b.stride:], sel.in, sel.weights, sel.taps, runs[3*block:3*min(b.blocks, block+most)], (1+block)*band*b.stride)
				}
			}
			sel.sweep = kernel.Sweep{In: interleaved, Out: to[row:], Width: s.Width(), InStride: b.stride, OutStride: out.stride(s.AlongW)}
			g.set.Copy(&sel.sweep, a.value(out), sel.out, n)
		}
	})
}
