package plan

import (
	"math"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Loss is a loss for one model's output and one kind of label.
type Loss struct {
	flat.Loss
	Soft  bool // the labels are class probabilities
	Terms int  // that each sample adds to the mean
}

// NewLoss takes a resolved loss, and labels that are known to suit it. A
// classifier has its classes along C, and one term for each position.
func (p *Plan) NewLoss(loss flat.Loss, labels array.Array) Loss {
	l, out := Loss{Loss: loss, Terms: p.Output().Size()}, p.Output()
	if Classifies(loss.Kind) {
		l.Terms = out.H * out.W
		l.Soft = labels.Width() > l.Terms
	}
	return l
}

// Classifies reports whether a kind of loss compares outputs with classes.
func Classifies(kind flat.LossKind) bool { return kind == flat.CrossEntropy || kind == flat.ErrorRate }

// Classes reports whether each label is the number of a class.
func (l Loss) Classes() bool { return Classifies(l.Kind) && !l.Soft }

// Name returns the name of the loss's kernel.
func (l Loss) Name() string {
	if l.Soft {
		return "soft-" + l.Kind.String()
	}
	return l.Kind.String()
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
