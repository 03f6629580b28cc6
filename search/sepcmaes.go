package search

import (
	"math"
	"slices"
)

// sepCMAES is CMA-ES with a diagonal covariance, which it can learn faster:
// Ros and Hansen, "A simple modification in CMA-ES achieving linear time and
// space complexity" (2008).
type sepCMAES struct {
	gaussian
	cma      cma
	variance []float64 // of each free parameter, over σ² and the square of its scale
	y, z     []float64
}

func newSepCMAES(s *space) (algorithm, error) {
	n := len(s.free)
	a := &sepCMAES{
		gaussian: newGaussian(s, max(usualPopulation(n), min(128, n/8)), false, true),
		variance: slices.Repeat([]float64{1}, n), y: make([]float64, n), z: make([]float64, n),
	}
	a.repair = true
	a.cma.reset(n, a.population.Size, s.config.Sigma, float64(n+2)/3)
	return a, nil
}

func (s *sepCMAES) fields() []any {
	return slices.Concat(s.gaussian.fields(), s.cma.fields(), []any{s.variance})
}

func (s *sepCMAES) tell(losses []float64, _ float64) {
	c := &s.cma
	if !s.moments(losses, c.recombination) {
		return
	}
	mean, sigma := s.population.Mean, s.population.Sigma
	for k, i := range s.free {
		mean[i] += sigma[i] * s.first[i]
		s.z[k] = float64(s.first[i])
		s.y[k] = math.Sqrt(s.variance[k]) * s.z[k]
	}
	s.clamp(mean)
	keep := c.adapt(s.y, s.z) - c.cmu
	for k, i := range s.free {
		unit := c.step.Sigma * float64(s.scale[i])
		widest := float64(s.widest(i)) / unit
		variance := (keep+c.cmu*float64(s.second[i]))*s.variance[k] + c.c1*c.shapePath[k]*c.shapePath[k]
		s.variance[k] = min(widest*widest, max(1e-100, variance))
		sigma[i] = float32(unit * math.Sqrt(s.variance[k]))
	}
}
