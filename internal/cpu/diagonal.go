package cpu

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/kernel"
	"github.com/nograd-go/nograd/internal/plan"
)

// selection is the diagonals that one vector selects, in the form of sparse rows.
//
// Output o reads input o + shift for some shifts. A diagonal has two, a whole
// turn apart, of which at most one lands inside the input. So with all shifts in
// order, each output takes a run of them, and all outputs share one table of taps.
type selection struct {
	valid   bool
	scores  []float64
	shifts  []shift
	taps    []int32
	runs    [][2]int32 // of each output
	weights []float32  // output by output
	mac     kernel.MAC
	in      [channelPositions]int32
}

type shift struct {
	by, diagonal int32
	weight       float32
}

func newSelection(s *plan.Step) selection {
	count := s.Tensors[1].Shape[0]
	return selection{
		scores: make([]float64, count), shifts: make([]shift, 0, 2*count), taps: make([]int32, 2*count),
		runs: make([][2]int32, s.Width()), weights: make([]float32, s.Tensors[0].Shape.Size()),
	}
}

// selectionBytes is for the worst case, in which all scores tie. Pages that are never touched cost nothing.
func selectionBytes(s *plan.Step) int {
	return 40*s.Tensors[1].Shape[0] + 8*s.Width() + 4*s.Tensors[0].Shape.Size()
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

	v, weights, first, end := params[s.Weight:], sel.weights[:0], len(sel.shifts), len(sel.shifts)
	for o := range sel.runs {
		for first > 0 && o+int(sel.shifts[first-1].by) >= 0 {
			first--
		}
		for end > first && o+int(sel.shifts[end-1].by) >= inputs {
			end--
		}
		sel.runs[o] = [2]int32{int32(first), int32(end)}
		for _, shift := range sel.shifts[first:end] {
			short := o
			if tall {
				short += int(shift.by)
			}
			weights = append(weights, shift.weight*v[int(shift.diagonal)*length+short])
		}
	}
	sel.valid = true
}

func (g *Program) diagonal(s *plan.Step, in, out *layout) {
	rows, inputs, index := g.lastAxis(s, in, out), in.Size()/(out.Size()/s.Width()), g.diagonals
	g.diagonals++
	perVector, run := len(rows.In)/g.vectors, g.set.Block(1, channelPositions, false)
	from, to := fillGroup(rows.In, channelPositions), fillGroup(rows.Out, channelPositions)
	g.add(func(a *Arena) {
		sel := &a.selections[index]
		if !sel.valid {
			sel.prepare(s, a.params, inputs, rows.InStride)
		}
		src, dst, m := a.value(in), a.value(out), &sel.mac
		for group := 0; group < a.vectors*perVector; group += channelPositions {
			*m = kernel.MAC{In: sel.in[:], Out: to[group:], Blocks: 1}
			for o, taps := range sel.runs {
				dst := dst[o*rows.OutStride:]
				if m.Taps = sel.taps[taps[0]:taps[1]]; len(m.Taps) == 0 {
					for _, at := range m.Out[:channelPositions] {
						clear(dst[at:][:out.lanes])
					}
					continue
				}
				for p := range sel.in {
					sel.in[p] = from[group+p] + int32(o*rows.InStride)
				}
				run(m, dst, src, sel.weights, 1)
				m.Weights += len(m.Taps)
			}
		}
	})
}
