package search

import "github.com/nograd-go/nograd/search/internal/registry"

var openESEntry = entry{
	Method:   registry.Method{Name: "openes", Options: []string{"LearningRate"}},
	new:      askAndTell(newOpenES),
	defaults: Config{Population: 64, Sigma: 0.02, LearningRate: 0.007},
	mirrored: true,
	vectors:  6,
}

// openES follows Salimans et al., "Evolution strategies as a scalable
// alternative to reinforcement learning" (2017): mirrored noise, centred ranks,
// and Adam. The learning rate falls linearly to zero.
type openES struct {
	gaussian
	adam
	utilities []float64
}

func newOpenES(s *space) *openES {
	g := newGaussian(s, true, false)
	return &openES{g, newAdam(len(s.start)), centredRanks(g.population.Size)}
}

func (s *openES) fields() []any { return append(s.gaussian.fields(), s.state()...) }

func (s *openES) tell(losses []float64, spent float64) {
	if !s.moments(losses, s.utilities) {
		return
	}
	s.follow(s.space, s.population.Mean, s.first, s.nextRate(s.space, spent))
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
