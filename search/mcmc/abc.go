package mcmc

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
)

// DefaultEvals is the budget of ABC, unless it is given. ABCSteps is how many steps of its chains use up the budget.
const DefaultEvals, ABCSteps = 2_000_000, 800

var errEvals = option.Errorf("{Evals} is the budget of {ABC}; for other chains, give {Steps}")

// lowerThreshold ends a round of ABC, in which the loss is a distance, and the target is the prior where that is within the threshold:
// Del Moral, Doucet and Jasra, "An adaptive sequential Monte Carlo method for approximate Bayesian computation" (2012).
// The threshold falls to the particles' median, until the rest of the budget would give too few moves, or it can fall no further.
func (s *smc) lowerThreshold() {
	const leastAccepted = 25_000
	state, left := &s.state, s.Evals-s.tally.Evals
	if state.Phase == settling {
		state.Sweep = max(1, left/int64(ABCSteps*s.Chains))
		s.beginChains()
		return
	}
	next := s.nextThreshold()
	acceptance := state.RoundsAccepted / float64(state.Turn)
	if state.Round > 0 && (!(next < state.Threshold) || 2*left < s.Evals || float64(left)*acceptance/2 < leastAccepted) {
		state.Phase = settling
		s.beginRound(s.size)
		return
	}
	state.Threshold = next
	for i, k := range s.known[:s.size] {
		s.weights[i] = 0
		if finite(k.Energy) && k.Loss <= next {
			s.weights[i] = 1
		}
	}
	s.beginRound(s.resample(s.weights, s.size))
}

// nextThreshold returns the median distance or, if that is the present threshold, the next lower distance that enough particles reach.
func (s *smc) nextThreshold() float64 {
	distances := s.weights[:0]
	for _, k := range s.known[:s.size] {
		if finite(k.Energy) {
			distances = append(distances, k.Loss)
		}
	}
	slices.Sort(distances)
	below, _ := slices.BinarySearch(distances, s.state.Threshold)
	if below < min(len(distances), s.size/50) {
		return s.state.Threshold
	}
	return distances[min(below-1, len(distances)/2)]
}

// Threshold returns the distance within which ABC accepts a simulation, or NaN for any other sampler.
func (s *Sampler) Threshold() float64 {
	if a, ok := s.algorithm.(*smc); ok && a.ABC {
		return a.state.Threshold
	}
	return math.NaN()
}
