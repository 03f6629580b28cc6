package mcmc

import (
	"context"
	"fmt"
	"math"
)

// maxFactors bounds the values in all chains' Cholesky factors.
const maxFactors = 1 << 27

// adaptive is the adaptive Metropolis of Haario, Saksman and Tamminen (2001),
// with a tuned overall size as in Andrieu and Thoms, "A tutorial on adaptive
// MCMC" (2008). Each chain learns its own covariance, in which a state's weight
// grows with its step, so that the start is forgotten.
type adaptive struct {
	moves
	means   []float64 // by chain
	factors []float64 // by chain; upper triangles, by rows, of U with covariance UᵀU
	scratch []float64
}

func newAdaptive(w *walkers) (algorithm, error) {
	triangle := int64(w.dim) * int64(w.dim+1) / 2
	if triangle > maxFactors/int64(w.Chains) {
		return nil, fmt.Errorf("adaptive keeps a matrix for each chain, and %d of side %d are over its limit of %d values; use demc or pcn", w.Chains, w.dim, maxFactors)
	}
	s := &adaptive{newMoves(w, w.Chains), make([]float64, len(w.data)), make([]float64, int64(w.Chains)*triangle), make([]float64, w.dim)}
	for i, v := range w.data {
		s.means[i] = float64(v)
	}
	// The first proposals are those of plain Metropolis, and the size is the best one for a learnt covariance.
	for chain := range w.Chains {
		s.sizes[chain] = 2.38 / math.Sqrt(float64(w.dim))
		for k := range w.dim {
			s.factorRow(chain, k)[0] = w.firstStep() / s.sizes[chain]
		}
	}
	return s, nil
}

func (s *adaptive) fields() []any { return []any{s.sizes, s.means, s.factors} }

// factorRow returns row k from its diagonal on.
func (s *adaptive) factorRow(chain, k int) []float64 {
	return s.factors[chain*(len(s.factors)/s.Chains)+k*s.dim-k*(k-1)/2:][:s.dim-k]
}

func (s *adaptive) step(ctx context.Context) error {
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
	if err := s.settle(ctx, 1); err != nil || !s.adapting {
		return err
	}
	for chain := range s.Chains {
		s.learn(chain, 2/float64(s.tally.Steps+10*int64(s.dim)+10))
	}
	return nil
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
