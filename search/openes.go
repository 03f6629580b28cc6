package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/kernel"
)

// openES follows Salimans et al., "Evolution strategies as a scalable
// alternative to reinforcement learning" (2017): mirrored noise of a fixed
// size, centred ranks, and Adam. The learning rate falls linearly to zero.
type openES struct {
	config     Config
	population eval.Gaussian
	ranking    ranking
	utilities  []float64
	generation uint64

	noise, gradient []float32
	first, second   []float32 // Adam's moments
	decay1, decay2  float64   // β₁ and β₂ to the power of the generation
}

func newOpenES(start []float32, c Config) (Strategy, error) {
	c.Population = (cmp.Or(c.Population, 128) + 1) &^ 1
	c.Sigma, c.LearningRate = cmp.Or(c.Sigma, 0.02), cmp.Or(c.LearningRate, 0.01)
	n := len(start)
	return &openES{
		config:     c,
		population: eval.Gaussian{Mean: start, Sigma: slices.Repeat([]float32{float32(c.Sigma)}, n), Size: c.Population, Mirrored: true},
		ranking:    newRanking(c.Population), utilities: centredRanks(c.Population),
		noise: make([]float32, n), gradient: make([]float32, n), first: make([]float32, n), second: make([]float32, n),
		decay1: 1, decay2: 1,
	}, nil
}

func (s *openES) Config() Config  { return s.config }
func (s *openES) Best() []float32 { return s.population.Mean }
func (s *openES) Sigma() float64  { return s.config.Sigma }

func (s *openES) Ask() eval.Population {
	s.population.Seed = kernel.Derive(s.config.Seed, s.generation)
	return &s.population
}

func (s *openES) Tell(losses []float64, spent float64) {
	check.Length("losses", len(losses), s.population.Size)
	s.ranking.rank(losses, s.utilities)
	set, w := kernel.Must(), s.ranking.weights
	clear(s.gradient)
	for pair := range len(w) / 2 {
		set.Normal(s.noise, s.population.Seed, uint32(pair), 0)
		set.AddScaled(s.gradient, s.noise, float32(w[2*pair]-w[2*pair+1]))
	}
	const beta1, beta2 = 0.9, 0.999
	s.decay1, s.decay2 = s.decay1*beta1, s.decay2*beta2
	rate := float32(s.config.LearningRate * (1 - spent) * math.Sqrt(1-s.decay2) / (1 - s.decay1))
	for i, g := range s.gradient {
		s.first[i] += float32((1 - beta1) * (g - s.first[i]))
		s.second[i] += float32((1 - beta2) * (float32(g*g) - s.second[i]))
		s.population.Mean[i] += rate * s.first[i] / (float32(math.Sqrt(float64(s.second[i]))) + 1e-8)
	}
	s.generation++
}
