package mcmc

import (
	"context"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var pcnEntry = entry{
	Method:     registry.Method{Name: "pcn", Options: []string{"Step", "Coords", "Minibatch"}},
	new:        newPCN,
	needsPrior: true,
	check:      checkPCN,
}

// pcn is the preconditioned Crank–Nicolson method of Cotter, Roberts, Stuart and
// White, "MCMC methods for functions" (2013). Its proposals leave the prior
// unchanged, so only the loss decides on them. A step of 1 draws from the prior.
type pcn struct{ moves }

func checkPCN(c *Config, _ int) (float64, error) {
	if c.Step > 1 {
		return 0, fmt.Errorf("step is %g; pcn expects at most 1", c.Step)
	}
	return 0, nil
}

func newPCN(w *walkers) algorithm { return &pcn{newMoves(w, w.Chains)} }

func (s *pcn) step(ctx context.Context) error {
	s.shake()
	for i, size := range s.sizes {
		keep, fresh := math.Sqrt(1-size*size), size*s.gaussianStd()
		x, coords, noise := s.open(i)
		for k, c := range coords {
			x[c] = float32(keep*float64(x[c]) + fresh*float64(noise[k]))
		}
	}
	err := s.settle(ctx, false)
	for i, size := range s.sizes {
		s.sizes[i] = min(1, size)
	}
	return err
}
