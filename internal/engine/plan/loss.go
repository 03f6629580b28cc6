package plan

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// Loss is Scale·mean(terms) + L1·Σ|θ| + L2·Σθ². It is zero in a plan of the output alone.
type Loss struct {
	Scale, L1, L2 float64
	Terms         int // that each sample adds to the mean
	Value         int // which holds their sum, as a float64

	Averages   bool // it, or a metric, needs a pass over the batch first
	OfAverages bool // it is then the same for every sample, and there is no metric
}

// finishLoss follows lower.
func (s *scheduler) finishLoss(g graph.Graph) {
	total := g.Loss
	s.Loss = Loss{Scale: g.Scale, L1: g.L1, L2: g.L2, Terms: total.Terms, Value: int(s.nodes[total].space)}
	s.Loss.Averages, s.Loss.OfAverages = total.Varies&graph.Batch != 0, !total.Args[0].PerSample() && len(g.Metrics) == 0
	for _, m := range g.Metrics {
		s.Metrics = append(s.Metrics, int(s.nodes[m.Total].space))
		s.Loss.Averages = s.Loss.Averages || m.Total.Varies&graph.Batch != 0
	}
}

// Columns returns how many numbers an evaluation gives: the loss, and then the metrics.
func (p *Plan) Columns() int { return 1 + len(p.Metrics) }

// Column returns the value that holds one of those for each sample.
func (p *Plan) Column(column int) int {
	if column == 0 {
		return p.Loss.Value
	}
	return p.Metrics[column-1]
}

// Penalty returns the part of the loss that depends on params alone. It is NaN if they hold a NaN.
func (l Loss) Penalty(set *kernel.Set, params []float32) float64 {
	if l.L1 != 0 || l.L2 != 0 {
		return l.PenaltyOf(set.Norms(params))
	}
	if set.HasNaN(params) {
		return math.NaN()
	}
	return 0
}

// PenaltyOf is Penalty for parameters with that Σ|θ| and Σθ².
func (l Loss) PenaltyOf(l1, l2 float64) float64 {
	switch {
	case !math.IsInf(l1, 1):
		return float64(l.L1*l1) + float64(l.L2*l2)
	case l.L1 != 0 || l.L2 != 0:
		return l1
	}
	return 0
}

// Total returns the loss, given the sum of all terms of that many samples.
func (l Loss) Total(sum float64, samples int, penalty float64) float64 {
	return float64(l.Scale*(sum/float64(samples*l.Terms))) + penalty
}

// ColumnTotal is Total for any column. A metric is a plain mean, but is NaN if the penalty is.
func (l Loss) ColumnTotal(column int, sum float64, samples int, penalty float64) float64 {
	if column == 0 || math.IsNaN(penalty) {
		return l.Total(sum, samples, penalty)
	}
	return sum / float64(samples)
}
