package search

import "math"

// openES follows Salimans et al., "Evolution strategies as a scalable
// alternative to reinforcement learning" (2017): mirrored noise, centred ranks,
// and Adam. The learning rate falls linearly to zero.
type openES struct {
	gaussian
	utilities        []float64
	momentum, energy []float32  // Adam's moments
	decay            [2]float64 // β₁ and β₂ to the power of the number of steps
}

func newOpenES(s *space) algorithm {
	g, n := newGaussian(s, true, false), len(s.start)
	return &openES{g, centredRanks(g.population.Size), make([]float32, n), make([]float32, n), [2]float64{1, 1}}
}

func (s *openES) fields() []any { return append(s.gaussian.fields(), s.momentum, s.energy, &s.decay) }

func (s *openES) tell(losses []float64, spent float64) {
	if !s.moments(losses, s.utilities) {
		return
	}
	const beta1, beta2 = 0.9, 0.999
	s.decay = [2]float64{s.decay[0] * beta1, s.decay[1] * beta2}
	rate := float32(s.config.LearningRate * (1 - spent) * math.Sqrt(1-s.decay[1]) / (1 - s.decay[0]))
	for _, i := range s.free {
		g := s.first[i]
		s.momentum[i] += (1 - beta1) * (g - s.momentum[i])
		s.energy[i] += (1 - beta2) * (g*g - s.energy[i])
		s.population.Mean[i] += rate * s.stride[i] * s.momentum[i] / (float32(math.Sqrt(float64(s.energy[i]))) + 1e-8)
	}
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
