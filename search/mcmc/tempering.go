package mcmc

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var temperingEntry = entry{
	Method:   registry.Method{Name: "tempering", Options: []string{"Step", "Coords", "Temperatures"}},
	new:      newTempering,
	defaults: Config{Temperatures: 8},
}

// widestGap keeps a rung's β within a factor of 4 of its neighbour's.
var widestGap = math.Log(4)

// tempering is parallel tempering (Geyer, 1991): each chain is a ladder of
// Metropolis walkers at falling β, under the same prior. Even and odd neighbours
// take turns to offer swaps (Okabe et al., 2001). In warm-up the gaps adapt as
// in Miasojedow, Moulines and Vihola, "An adaptive parallel tempering algorithm" (2013).
//
// Proposal i belongs to a rung. A swap exchanges the walkers that own two rungs, and moves no vector.
type tempering struct {
	moves
	gaps  []float64 // log β of each rung, less that of the next
	saved []int64   // owners, for a checkpoint
}

func newTempering(w *walkers) algorithm {
	gap := min(widestGap, 2.38/math.Sqrt(float64(w.dim)))
	return &tempering{newMoves(w, w.count), slices.Repeat([]float64{gap}, w.count), make([]int64, w.count)}
}

func (s *tempering) drawn(chain int) (int, int) { return s.owners[chain*s.Temperatures], 1 }

func (s *tempering) fields() []any {
	for i, owner := range s.owners {
		s.saved[i] = int64(owner)
	}
	return []any{s.sizes, s.gaps, s.saved}
}

func (s *tempering) restore() bool {
	seen := make([]bool, s.count)
	for i, owner := range s.saved {
		if owner < 0 || owner/int64(s.Temperatures) != int64(i/s.Temperatures) || seen[owner] {
			return false
		}
		s.owners[i], seen[owner] = int(owner), true
	}
	return true
}

func (s *tempering) step(ctx context.Context) error {
	s.walk()
	if err := s.evaluate(ctx); err != nil {
		return err
	}
	for cold := 0; cold < s.count; cold += s.Temperatures {
		beta, colder := s.betaNow, 0.0
		for rung := range s.Temperatures {
			i := cold + rung
			accepted := s.decide(i, beta, true)
			if s.tune(&s.sizes[i], accepted); rung == 0 {
				s.record(accepted)
			} else if int64(rung%2) != s.tally.Steps%2 {
				s.offerSwap(i, colder-beta)
			}
			beta, colder = beta*math.Exp(-s.gaps[i]), beta
		}
	}
	return nil
}

// offerSwap may exchange rung i with the one before it, whose β is larger by that much.
func (s *tempering) offerSwap(i int, difference float64) {
	gap := -0.3 // the share of swaps to aim for
	if s.passes(difference*(s.energy(s.loss[s.owners[i-1]])-s.energy(s.loss[s.owners[i]])), i, drawSwap) {
		s.owners[i-1], s.owners[i] = s.owners[i], s.owners[i-1]
		gap++
	}
	if s.adapting {
		s.gaps[i-1] = min(widestGap, max(1e-6, s.gaps[i-1]*math.Exp(s.gain*gap)))
	}
}
