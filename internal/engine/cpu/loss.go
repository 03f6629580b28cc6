package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// Losses returns the summed terms of the loss for each sample of the tile. They
// last until the next tile. If the loss has averages, [Arena.Settle] must have come first.
func (a *Arena) Losses(labels *Table) []float64 {
	a.labels = labels
	a.steps(a.plan.Forward, len(a.ops))
	a.labels = nil
	return a.losses()[:a.samples]
}

func (a *Arena) losses() []float64 {
	return memory.As[float64](a.value(&a.values[a.plan.Loss.Value]))
}

// Column returns the tile's losses again, or from column 1 on a metric of each sample. The columns must be taken in
// order, since each lasts only until the next.
func (a *Arena) Column(column int) []float64 {
	values := a.value(&a.values[a.plan.Column(column)])
	if a.plan.Episode == nil {
		return memory.As[float64](values)[:a.samples]
	}
	totals := a.totals[:a.samples]
	if column > 0 {
		clear(totals)
		addWidened(totals, values)
	}
	return totals
}

// Observe adds the tile to the averages, which start afresh with [Arena.NewVector].
func (a *Arena) Observe(labels *Table) {
	a.labels, a.observing = labels, true
	a.steps(a.plan.Forward, a.plan.Final)
	a.labels, a.observing = nil, false
}

// average compiles a step that collects one.
func (g *Program) average(s *plan.Step) {
	in := &g.values[s.In[0]]
	elements, first := in.elements(), g.averaged
	g.averaged += len(elements)
	g.add(func(a *Arena) {
		for v := 0; a.observing && v < a.vectors; v++ {
			samples := min(in.lanes, a.samples-v*in.lanes)
			for i, at := range elements {
				sum := &a.sums[first+i]
				for lane, x := range a.value(in)[v*in.size+int(at):][:samples] {
					sum[lane%len(sum)] += float64(x)
				}
			}
		}
	})
}

// Settle takes the averages, once all of that many samples have been observed.
func (a *Arena) Settle(samples int) {
	sums := a.sums
	for i := a.plan.Forward; i < a.plan.Final; i++ {
		if s := &a.plan.Steps[i]; s.Op == plan.Average {
			for k := range s.Dims.Size() {
				a.spaces[hoistedSpace][s.Offset+k] = float32(sums[k].Total() / float64(samples))
			}
			sums = sums[s.Dims.Size():]
		}
	}
	a.interpret(a.perBatch, 1)
}

// CommonLoss follows [Arena.Settle], for a loss of averages alone. It returns the summed terms that every sample has.
func (a *Arena) CommonLoss() float64 {
	a.vectors = 1
	a.steps(a.plan.Final, len(a.ops))
	return a.losses()[0]
}

// Sum adds numbers of samples in an order that no tile size or division of work
// changes: sample i goes to partial sum i mod 8.
type Sum [8]float64

// Add takes the next numbers. Only the last call may bring a count that is not a multiple of 8.
func (s *Sum) Add(x []float64) {
	a, b, c, d, e, f, g, h := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
	for ; len(x) >= 8; x = x[8:] {
		a, b, c, d = a+x[0], b+x[1], c+x[2], d+x[3]
		e, f, g, h = e+x[4], f+x[5], g+x[6], h+x[7]
	}
	*s = Sum{a, b, c, d, e, f, g, h}
	for i, v := range x {
		s[i] += v
	}
}

// Total joins the partial sums.
func (s *Sum) Total() float64 {
	return (s[0] + s[1] + (s[2] + s[3])) + (s[4] + s[5] + (s[6] + s[7]))
}

// SumOf returns the total of a [Sum] of the numbers.
func SumOf(x []float64) float64 {
	if len(x) == 1 {
		return 0 + x[0] // which is never −0, as no Sum is
	}
	var s Sum
	s.Add(x)
	return s.Total()
}
