package search

import (
	"math"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var snesEntry = entry{
	Method:       registry.Method{Name: "snes", Options: []string{"LearningRate"}},
	new:          askRepeatedly(newSNES),
	defaults:     Config{Sigma: 0.03, LearningRate: 1},
	population:   separablePopulation,
	leastMembers: 2,
	vectors:      5,
}

// snes is the separable natural evolution strategy of Schaul, Glasmachers and
// Schmidhuber, "High dimensions and heavy tails for natural evolution
// strategies" (2011). The learning rate is that of the mean.
type snes struct {
	gaussian
	utilities []float64
	sigmaRate float64
}

func newSNES(s *space) *snes {
	n := float64(len(s.free))
	g := newGaussian(s, false, true)
	utilities, _ := logRanks(g.population.Size)
	for i := range utilities {
		utilities[i] -= 1 / float64(len(utilities))
	}
	return &snes{g, utilities, (3 + math.Log(n)) / (5 * math.Sqrt(n))}
}

func (s *snes) tell(losses []float64, _ float64) {
	if !s.moments(losses, s.utilities) {
		return
	}
	mean, sigma := s.population.Mean, s.population.Sigma
	for _, i := range s.free {
		mean[i] += float32(s.config.LearningRate) * sigma[i] * s.first[i]
		// The utilities sum to zero, so Σ u·z² is Σ u·(z² − 1).
		sigma[i] = min(s.widest(i), sigma[i]*float32(math.Exp(s.sigmaRate/2*float64(s.second[i]))))
	}
	s.clamp(mean)
}
