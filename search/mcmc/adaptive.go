package mcmc

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var adaptiveEntry = entry{
	Method: registry.Method{Name: "adaptive", Options: []string{"Step", "Minibatch"}},
	new:    newAdaptive,
	check:  checkAdaptive,
}

// maxFactors bounds the values in all chains' Cholesky factors.
const maxFactors = 1 << 27

// adaptive is the adaptive Metropolis of Haario, Saksman and Tamminen (2001),
// with a tuned overall size as in Andrieu and Thoms, "A tutorial on adaptive
// MCMC" (2008). Each chain learns its own covariance. As in Stan, the warm-up is
// cut into windows that double, so that the way to the mode is forgotten.
type adaptive struct {
	moves
	means   []float64 // by chain
	factors []float64 // by chain; upper triangles, by rows, of U with covariance UᵀU
	pauses  []int64   // by chain: steps until it learns again
	scratch []float64
	before  []float64 // each chain's loss at the start of the step
}

func checkAdaptive(c *Config, dim int) (float64, error) {
	values := float64(c.Chains) * float64(dim) * float64(dim+1) / 2
	if values > maxFactors {
		return 0, fmt.Errorf("adaptive keeps a matrix for each chain, and %d of side %d are over its limit of %d values; use demc or pcn", c.Chains, dim, maxFactors)
	}
	return 8 * values, nil
}

func newAdaptive(w *walkers) algorithm {
	s := &adaptive{newMoves(w, w.Chains), make([]float64, len(w.data)), make([]float64, w.Chains*w.dim*(w.dim+1)/2), make([]int64, w.Chains), make([]float64, w.dim), make([]float64, w.Chains)}
	for i, v := range w.data {
		s.means[i] = float64(v)
	}
	// The first proposals are those of plain Metropolis.
	for chain := range w.Chains {
		s.sizes[chain] = s.bestSize()
		for k := range w.dim {
			s.factorRow(chain, k)[0] = w.firstStep() / s.sizes[chain]
		}
	}
	return s
}

// bestSize is that for a covariance that is the target's own.
func (s *adaptive) bestSize() float64 { return 2.38 / math.Sqrt(float64(s.dim)) }

func (s *adaptive) fields() []any { return []any{s.sizes, s.means, s.factors, s.pauses} }

// factorRow returns row k from its diagonal on.
func (s *adaptive) factorRow(chain, k int) []float64 {
	return s.factors[chain*(len(s.factors)/s.Chains)+k*s.dim-k*(k-1)/2:][:s.dim-k]
}

// window returns the step at which the window of a step of the warm-up begins.
func (s *adaptive) window(step int64) int64 {
	shortest := 25 + int64(s.dim)*int64(s.dim) // about what it takes to explore every direction
	for first := s.Warmup / 2; first >= shortest; first /= 2 {
		if first <= step {
			return first
		}
	}
	return 0
}

func (s *adaptive) step(ctx context.Context) error {
	first := s.window(s.tally.Steps)
	age := s.tally.Steps - first
	s.gain = gainAt(age)
	copy(s.before, s.loss)
	s.shake()
	for chain, size := range s.sizes {
		x, _, noise := s.open(chain)
		clear(s.scratch)
		for k, z := range noise {
			sum := s.scratch[k:]
			for j, u := range s.factorRow(chain, k) {
				sum[j] += float64(z) * u
			}
			x[k] += float32(size * sum[0])
		}
	}
	if err := s.settle(ctx, true); err != nil || !s.adapting {
		return err
	}
	for chain := range s.Chains {
		if s.betaNow*(s.energy(s.before[chain])-s.energy(s.loss[chain])) > steepFall {
			s.pauses[chain] = 20 + 2*int64(s.dim)
		}
		if s.pauses[chain] > 0 {
			s.pauses[chain]--
			s.recentre(chain)
		} else {
			s.learn(chain, 2/float64(age+10*int64(s.dim)+10))
		}
		if s.window(s.tally.Steps+1) != first {
			s.forget(chain)
		}
	}
	return nil
}

// steepFall is a gain in log density that one step all but never makes once a chain has
// arrived. Until then, how its states are spread says nothing of the target's shape.
const steepFall = 8

func (s *adaptive) recentre(chain int) {
	for k, x := range s.row(chain) {
		s.means[chain*s.dim+k] = float64(x)
	}
}

// forget starts a window from where the chain is, and from its proposal as tuned. However
// far the chain has come, that is no wider than the target in any direction.
func (s *adaptive) forget(chain int) {
	s.recentre(chain)
	for k := range s.dim {
		floats.Scale(s.sizes[chain]/s.bestSize(), s.factorRow(chain, k))
	}
	s.sizes[chain] = s.bestSize()
}

// learn gives a chain's state that weight in its mean and covariance, by a rank-one update of the factor.
func (s *adaptive) learn(chain int, weight float64) {
	mean, v, keep := s.means[chain*s.dim:], s.scratch, math.Sqrt(1-weight)
	for k, x := range s.row(chain) {
		gap := float64(x) - mean[k]
		mean[k], v[k] = mean[k]+weight*gap, math.Sqrt(weight)*keep*gap
	}
	for k := range v {
		row := s.factorRow(chain, k)
		length := math.Hypot(keep*row[0], v[k])
		cos, sin := keep*row[0]/length, v[k]/length
		for j, u := range row {
			row[j], v[k+j] = cos*keep*u+sin*v[k+j], cos*v[k+j]-sin*keep*u
		}
	}
}
