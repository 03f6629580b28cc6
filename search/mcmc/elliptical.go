package mcmc

import (
	"context"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var ellipticalEntry = entry{
	Method:     registry.Method{Name: "elliptical"},
	new:        newElliptical,
	needsPrior: true,
}

// maxShrinks ends the search for a point on the slice, by when the bracket is about as narrow as rounding.
const maxShrinks = 64

// elliptical is the sampler of Murray, Adams and MacKay, "Elliptical slice
// sampling" (2010). It has nothing to tune. Each round evaluates the chains that
// are still shrinking their brackets.
type elliptical struct {
	*walkers
	noise   []float32
	slices  []slice
	waiting []int
	rounds  []*eval.Rows // views of the first 1, 2, … rows of one matrix
	losses  []float64
}

type slice struct {
	ceiling          float64 // on the energy
	low, angle, high float64
	loss, prior      float64
	found            bool
}

func newElliptical(w *walkers) algorithm {
	s := &elliptical{
		walkers: w, noise: make([]float32, len(w.data)), slices: make([]slice, w.Chains),
		waiting: make([]int, w.Chains), losses: make([]float64, w.Chains),
	}
	matrix := make([]float32, len(w.data))
	for n := 1; n <= w.Chains; n++ {
		s.rounds = append(s.rounds, eval.NewRows(n, w.dim, matrix[:n*w.dim]))
	}
	return s
}

func (s *elliptical) fields() []any              { return nil }
func (s *elliptical) drawn(chain int) (int, int) { return chain, 1 }

// point stores the point of a chain's ellipse at its current angle.
func (s *elliptical) point(dst []float32, chain int) {
	sin, cos := math.Sincos(s.slices[chain].angle)
	noise := s.noise[chain*s.dim:]
	for k, x := range s.row(chain) {
		dst[k] = float32(cos*float64(x) + sin*s.gaussianStd()*float64(noise[k]))
	}
}

func (s *elliptical) step(ctx context.Context) error {
	s.set.Normal(s.noise, s.seed, 0, 0)
	waiting, evals := s.waiting, 0
	for chain := range waiting {
		angle := 2 * math.Pi * s.uniform(chain, drawFirst)
		s.slices[chain] = slice{ceiling: s.energy(s.loss[chain]) - math.Log(s.uniform(chain, drawAccept))/s.betaNow, low: angle - 2*math.Pi, angle: angle, high: angle}
		waiting[chain] = chain
	}
	for round := 0; len(waiting) > 0 && round < maxShrinks; round++ {
		rows := s.rounds[len(waiting)-1]
		for i, chain := range waiting {
			s.point(rows.Row(i), chain)
		}
		if err := s.evaluate(ctx, rows, s.losses[:len(waiting)]); err != nil {
			return err
		}
		evals += len(waiting)
		waiting = s.shrink(waiting, round)
	}
	s.tally.Evals += int64(evals)
	for chain, slice := range s.slices {
		if s.record(slice.found); slice.found {
			s.point(s.row(chain), chain)
			s.loss[chain], s.squares[chain] = slice.loss, slice.prior
		}
	}
	return nil
}

// shrink returns the chains whose point was not on the slice, each with a new angle.
func (s *elliptical) shrink(waiting []int, round int) []int {
	still := waiting[:0]
	for i, chain := range waiting {
		c := &s.slices[chain]
		x := s.rounds[len(waiting)-1].Row(i)
		c.loss, c.prior = s.losses[i], s.priorAt(x)
		c.found = finite(c.loss) && s.energy(c.loss)-s.logPriorRatio(chain, x, c.prior, false)/s.betaNow <= c.ceiling
		if c.found {
			continue
		}
		if c.angle < 0 {
			c.low = c.angle
		} else {
			c.high = c.angle
		}
		c.angle, still = c.low+(c.high-c.low)*s.uniform(chain, drawMany+round), append(still, chain)
	}
	return still
}
