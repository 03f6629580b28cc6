package search

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// openES follows Salimans et al., "Evolution strategies as a scalable
// alternative to reinforcement learning" (2017): mirrored noise, centred ranks,
// and Adam. The learning rate falls linearly to zero.
type openES struct {
	gaussian
	adam
	utilities []float64
}

func newOpenES(s *space) algorithm {
	g := newGaussian(s, true, false)
	return &openES{g, newAdam(len(s.start)), centredRanks(g.population.Size)}
}

func (s *openES) fields() []any { return append(s.gaussian.fields(), s.state()...) }

// tell rounds otherwise than [adam.follow], which would change the bits of stored runs.
func (s *openES) tell(losses []float64, spent float64) {
	if !s.moments(losses, s.utilities) {
		return
	}
	const beta1, beta2 = kernel.MomentumDecay, kernel.EnergyDecay
	rate := s.nextRate(s.space, spent)
	for _, r := range s.runs {
		mean := s.population.Mean[r.from:r.to]
		slope, stride, momentum, energy := s.first[r.from:r.to], s.stride[r.from:r.to], s.momentum[r.from:r.to], s.energy[r.from:r.to]
		for i, g := range slope {
			m, e := momentum[i]+(1-beta1)*(g-momentum[i]), energy[i]+(1-beta2)*(g*g-energy[i])
			momentum[i], energy[i] = m, e
			mean[i] += rate * stride[i] * m / (float32(math.Sqrt(float64(e))) + 1e-8)
		}
	}
	s.keepInBounds(spent)
}

func (s *openES) keepInBounds(spent float64) {
	s.clamp(s.population.Mean)
	if s.lower != nil {
		s.keepOffBounds(float32(max(0.001, (1-spent)*(1-spent))))
	}
}

// travelled returns how far the farthest parameter has gone, in the units of the learning rate.
func (s *openES) travelled() float64 { return s.farthest(s.population.Mean, s.stride) }

// keepOffBounds narrows the noise near a bound, down to that share of its first
// size. Pairs that a bound cuts on one side would pull the mean towards it.
func (s *openES) keepOffBounds(least float32) {
	for _, i := range s.free {
		full, mean := float32(s.config.Sigma)*s.scale[i], s.population.Mean[i]
		s.population.Sigma[i] = min(full, max(least*full, min(mean-s.lower[i], s.upper[i]-mean)/3))
	}
}
