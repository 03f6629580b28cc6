package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var sepCMAESEntry = entry{
	Method:       registry.Method{Name: "sep-cmaes"},
	new:          askRepeatedly(newSepCMAES),
	defaults:     Config{Sigma: 0.03},
	population:   separablePopulation,
	leastMembers: 4,
	vectors:      14,
}

// sepCMAES is CMA-ES with a diagonal covariance, which it can learn faster:
// Ros and Hansen, "A simple modification in CMA-ES achieving linear time and
// space complexity" (2008). Its update is active: the worse members shrink the
// variances as much as the better ones grow them.
//
// It recommends a running average of its mean. Where a few of many directions are
// steep, σ shrinks slowly, and the mean jumps about in them from step to step.
type sepCMAES struct {
	gaussian
	cma      cma
	variance []float64 // of each free parameter, over σ² and the square of its scale
	average  []float32
	step     []float64 // of the mean
}

func newSepCMAES(s *space) *sepCMAES {
	n := len(s.free)
	a := &sepCMAES{
		gaussian: newGaussian(s, false, true),
		average:  slices.Clone(s.start),
		variance: slices.Repeat([]float64{1}, n), step: make([]float64, n),
	}
	a.repair = true
	// The paper's rates take too long to tell a net's few steep parameters from its many flat ones.
	haste := min(5, max(1, math.Sqrt(float64(n))/4))
	a.cma.reset(n, a.population.Size, s.config.Sigma, haste*float64(n+2)/3)
	utilities, worse := activeRanks(a.population.Size)
	a.spreads, a.spreadUtilities = make([]float64, a.population.Size), utilities
	floats.Scale(-1/floats.Sum(worse), worse)
	return a
}

func (s *sepCMAES) fields() []any {
	return slices.Concat(s.gaussian.fields(), s.cma.fields(), []any{s.variance, s.average})
}

func (s *sepCMAES) best() []float32 { return s.average }

func (s *sepCMAES) tell(losses []float64, _ float64) {
	c := &s.cma
	if !s.moments(losses, c.recombination) {
		return
	}
	mean, sigma := s.population.Mean, s.population.Sigma
	for k, i := range s.free {
		mean[i] += sigma[i] * s.first[i]
		s.step[k] = float64(s.first[i])
	}
	s.clamp(mean)
	rate := float32(max(c.cs, 0.05, 4/float64(s.generation+4)))
	for _, i := range s.free {
		s.average[i] += rate * (mean[i] - s.average[i])
	}
	s.clamp(s.average)
	hurried := c.adaptSigma(s.step)
	for k := range s.step {
		s.step[k] *= math.Sqrt(s.variance[k])
	}
	keep := c.adaptShape(s.step, hurried) // The utilities sum to zero.
	for k, i := range s.free {
		unit := c.step.Sigma * float64(s.scale[i])
		widest := float64(s.widest(i)) / unit
		variance := max(0.5, keep+c.cmu*float64(s.second[i]))*s.variance[k] + c.c1*c.shapePath[k]*c.shapePath[k]
		s.variance[k] = min(widest*widest, max(1e-100, variance))
		sigma[i] = float32(unit * math.Sqrt(s.variance[k]))
	}
}
