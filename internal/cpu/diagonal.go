package cpu

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/kernel"
	"github.com/nograd-go/nograd/internal/plan"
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
	in, out    []float32 // one row of one vector of samples
	sweep      kernel.Sweep
}

const band = kernel.BandWidth

type shift struct {
	by, diagonal int32
	weight       float32
}

// selectionSizes are for the worst case, in which all scores tie. Pages that are never touched cost nothing.
func (g *Program) selectionSizes(s *plan.Step) (count, blocks, weights, in, out int) {
	count, inputs := s.Tensors[1].Shape[0], g.plan.Input(s).Size()/(s.Dims.Size()/s.Width())
	blocks = ceilDiv(s.Width(), band)
	return count, blocks, blocks * band * (inputs + band), (inputs + 2*band) * g.set.Lanes, blocks * band * g.set.Lanes
}

func (g *Program) newSelection(s *plan.Step) selection {
	count, blocks, weights, in, out := g.selectionSizes(s)
	return selection{
		scores: make([]float64, count), shifts: make([]shift, 0, 2*count), taps: make([]int32, 2*count), runs: make([]int32, 3*blocks),
		weights: make([]float32, weights), in: kernel.Aligned[float32](in), out: kernel.Aligned[float32](out),
	}
}

func (g *Program) selectionBytes(s *plan.Step) int {
	count, blocks, weights, in, out := g.selectionSizes(s)
	return 40*count + 4*(3*blocks+weights+in+out)
}

// threshold returns the t for which Σ clamp(score − t, 0, 1) is kept. The scores must be in ascending order.
//
// As t falls, that sum rises piecewise linearly: a score's term starts to grow at
// the score, and stops one below it. This walks down those corners.
func threshold(scores []float64, kept float64) float64 {
	n := len(scores)
	if ends := scores[0] + scores[n-1]; ends-ends != 0 { // A NaN sorts first.
		return math.NaN()
	}
	t, sum := scores[n-1], 0.0
	for waiting, growing := n, n; growing > 0; { // scores[waiting:growing] have growing terms
		corner, slope := scores[growing-1]-1, float64(growing-waiting)
		if waiting > 0 && scores[waiting-1] >= corner {
			waiting--
			corner = scores[waiting]
		} else {
			growing--
		}
		next := sum + float64(slope*(t-corner))
		if next >= kept {
			return t - (kept-sum)/slope
		}
		t, sum = corner, next
	}
	return t
}

func (sel *selection) prepare(s *plan.Step, params []float32, inputs, stride int) {
	count, length := s.Tensors[0].Shape[0], s.Tensors[0].Shape[1]
	alpha, tall := params[s.Bias:][:count], s.Width() > inputs
	for d, a := range alpha {
		sel.scores[d] = float64(a) / s.Softness
	}
	slices.Sort(sel.scores)
	t := threshold(sel.scores, float64(s.Kept))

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
		sel.taps[i] = sel.shifts[i].by * int32(stride)
	}

	v, used, first, end := params[s.Weight:], 0, len(sel.shifts), len(sel.shifts)
	for o := 0; o < s.Width(); o += band {
		for first > 0 && o+band-1+int(sel.shifts[first-1].by) >= 0 {
			first--
		}
		for end > first && o+int(sel.shifts[end-1].by) >= inputs {
			end--
		}
		copy(sel.runs[o/band*3:], []int32{int32(first), int32(end - first), int32(used)})
		for _, shift := range sel.shifts[first:end] {
			input, weights := o+int(shift.by), sel.weights[used:][:band]
			short := o
			if used += band; tall {
				short = input
			}
			clear(weights)
			for i := max(0, -input); i < min(band, inputs-input, s.Width()-o); i++ {
				weights[i] = shift.weight * v[int(shift.diagonal)*length+short+i]
			}
		}
	}
	sel.valid = true
}

func (g *Program) diagonal(s *plan.Step, in, out *layout) {
	rows, inputs, index := g.lastAxis(s, in, out), in.Size()/(out.Size()/s.Width()), g.diagonals
	g.diagonals++
	perVector, lanes, origin := len(rows.In)/g.vectors, g.set.Lanes, []int32{0}
	most := max(1, callWork/(band*(inputs+band))) // blocks in a call
	g.add(func(a *Arena) {
		sel := &a.selections[index]
		if !sel.valid {
			sel.prepare(s, a.params, inputs, lanes)
		}
		for row := range a.vectors * perVector {
			sel.sweep = kernel.Sweep{In: rows.In[row:], Out: origin, Width: inputs, InStride: rows.InStride, OutStride: lanes, Rows: 1, Columns: 1}
			g.set.Max(&sel.sweep, sel.in[band*lanes:], a.value(in), nil, 1)
			for block := 0; 3*block < len(sel.runs); block += most {
				runs := sel.runs[3*block : min(len(sel.runs), 3*(block+most))]
				g.set.Band(sel.out[block*band*lanes:], sel.in, sel.weights, sel.taps, runs, (1+block)*band*lanes)
			}
			sel.sweep = kernel.Sweep{In: origin, Out: rows.Out[row:], Width: rows.Width, InStride: lanes, OutStride: rows.OutStride, Rows: 1, Columns: 1}
			g.set.Max(&sel.sweep, a.value(out), sel.out, nil, 1)
		}
	})
}
