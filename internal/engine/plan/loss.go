package plan

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// Loss is Scale·mean(terms) + L1·Σ|θ| + L2·Σθ². It is zero in a plan of the output alone.
type Loss struct {
	Scale, L1, L2 float64
	Terms         int // that each sample adds to the mean
	Value         int // which holds their sum, as a float64

	Averages   bool // it needs a pass over the batch first
	OfAverages bool // it is then the same for every sample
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
