package search

import (
	"math"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var pgpeEntry = entry{
	Method:   registry.Method{Name: "pgpe", Options: []string{"LearningRate"}},
	new:      askAndTell(newPGPE),
	defaults: Config{Population: 64, Sigma: 0.02, LearningRate: 0.003},
	mirrored: true,
	vectors:  6,
}

// pgpe follows Sehnke et al., "Parameter-exploring policy gradients" (2010),
// with centred ranks and the optimiser of Toklu, Liskowski and Srivastava,
// "ClipUp: a simple and powerful optimizer for distribution-based policy
// evolution" (2020). The learning rate is ClipUp's top speed, as a root mean
// square over the parameters; it falls linearly to zero.
type pgpe struct {
	gaussian
	utilities []float64
	velocity  []float32 // in units of each parameter's scale
}

func newPGPE(s *space) *pgpe {
	g := newGaussian(s, true, true)
	return &pgpe{g, centredRanks(g.population.Size), make([]float32, len(s.start))}
}

func (s *pgpe) fields() []any { return append(s.gaussian.fields(), s.velocity) }

func (s *pgpe) tell(losses []float64, spent float64) {
	if !s.moments(losses, s.utilities) {
		return
	}
	const momentum, sigmaRate, sigmaChange = 0.9, 0.1, 0.2
	mean, sigma := s.population.Mean, s.population.Sigma
	for _, i := range s.free {
		s.first[i] *= sigma[i] / s.scale[i]
		// The utilities sum to zero, so Σ u·z² is Σ u·(z² − 1).
		change := sigmaRate * s.second[i] / float32(len(losses))
		sigma[i] = min(s.widest(i), sigma[i]*(1+min(sigmaChange, max(-sigmaChange, change))))
	}
	top := s.config.LearningRate * (1 - spent)
	step := s.toLength(s.first, top/2)
	for _, i := range s.free {
		s.velocity[i] = momentum*s.velocity[i] + step*s.first[i]
	}
	clip := min(1, s.toLength(s.velocity, top))
	for _, i := range s.free {
		s.velocity[i] *= clip
		mean[i] += s.stride[i] * s.velocity[i]
	}
	s.clamp(mean)
}

// travelled returns how far the mean has gone, in the units of the learning rate.
func (s *pgpe) travelled() float64 {
	squares := 0.0
	for _, i := range s.free {
		gap := float64((s.population.Mean[i] - s.start[i]) / s.stride[i])
		squares += gap * gap
	}
	return math.Sqrt(squares / float64(len(s.free)))
}

// toLength returns the factor that gives x that root mean square over the free parameters.
func (s *pgpe) toLength(x []float32, length float64) float32 {
	squares := 0.0
	for _, i := range s.free {
		squares += float64(x[i]) * float64(x[i])
	}
	return float32(length / max(1e-30, math.Sqrt(squares/float64(len(s.free)))))
}
