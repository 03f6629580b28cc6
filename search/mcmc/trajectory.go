package mcmc

import (
	"context"
	"errors"
	"math"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var trajectoryEntry = entry{
	Method:   registry.Method{Name: "trajectory", Options: []string{"Step", "Coords", "Length", "Sigma", "Minibatch"}},
	new:      newTrajectory,
	defaults: Config{Length: 4, Sigma: 0.05},
	check:    checkTrajectory,
}

// trajectory follows Mair, Rose and Garrahan, "Training neural network ensembles
// via trajectory sampling" (2022). A chain is τ models, with the target
//
//	exp(−β·ΣL(θₜ) − Σ‖θₜ₊₁ − θₜ‖²/2σ²)
//
// times each model's prior, if there is one. A step redraws coordinates of one
// random model from the Gaussian part, given its neighbours, so the rest alone decides on it.
type trajectory struct{ moves }

func checkTrajectory(c *Config, _ int) (float64, error) {
	if c.Length > 1 && c.Step != 0 {
		return 0, errors.New(`a trajectory of several models has no setting "step": sigma is the size of its moves`)
	}
	return 0, nil
}

func newTrajectory(w *walkers) algorithm {
	if w.Length == 1 {
		return newMetropolis(w)
	}
	return &trajectory{newMoves(w, w.Chains)}
}

func (s *trajectory) fields() []any              { return nil }
func (s *trajectory) drawn(chain int) (int, int) { return chain * s.Length, s.Length }

func (s *trajectory) step(ctx context.Context) error {
	s.shake()
	for chain := range s.Chains {
		t := s.below(chain, drawKind, s.Length)
		owner := chain*s.Length + t
		before, after, sigma := owner-1, owner+1, float32(s.Sigma)
		switch t {
		case 0:
			before = after
		case s.Length - 1:
			after = before
		default:
			sigma /= math.Sqrt2
		}
		s.owners[chain] = owner
		a, b := s.row(before), s.row(after)
		x, coords, noise := s.open(chain)
		for k, c := range coords {
			x[c] = (a[c]+b[c])/2 + sigma*noise[k]
		}
	}
	return s.settle(ctx, true)
}
