package search

import (
	"math"

	"github.com/nograd-go/nograd/internal/engine/kernel"
)

// adam is the optimiser of Kingma and Ba (2015), with a learning rate that falls linearly to zero.
type adam struct {
	momentum, energy []float32
	decay            [2]float64 // β₁ and β₂ to the power of the number of steps
}

func newAdam(n int) adam { return adam{make([]float32, n), make([]float32, n), [2]float64{1, 1}} }

func (a *adam) state() []any { return []any{a.momentum, a.energy, &a.decay} }

// nextRate counts a step, and returns its rate, corrected for the moments' start at zero.
func (a *adam) nextRate(s *space, spent float64) float32 {
	a.decay = [2]float64{a.decay[0] * kernel.MomentumDecay, a.decay[1] * kernel.EnergyDecay}
	return float32(s.config.LearningRate * (1 - spent) * math.Sqrt(1-a.decay[1]) / (1 - a.decay[0]))
}

// follow moves the free parameters along a slope, or against it if the rate is negative.
func (a *adam) follow(s *space, x, slope []float32, rate float32) {
	for _, r := range s.runs {
		s.set.Adam(x[r.from:r.to], a.momentum[r.from:], a.energy[r.from:], slope[r.from:], s.stride[r.from:], rate)
	}
}
