package mcmc

import (
	"context"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var metropolisEntry = entry{
	Method: registry.Method{Name: "metropolis", Options: []string{"Step", "Coords", "Minibatch"}},
	new:    newMetropolis,
}

// metropolis is the random walk of Metropolis et al., "Equation of state
// calculations by fast computing machines" (1953), with Gaussian steps.
type metropolis struct{ moves }

func newMetropolis(w *walkers) algorithm { return &metropolis{newMoves(w, w.Chains)} }

func (s *metropolis) step(ctx context.Context) error {
	s.walk()
	return s.settle(ctx, true)
}
