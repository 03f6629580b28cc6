package search

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var gaEntry = entry{
	Method:       registry.Method{Name: "ga"},
	new:          askAndTell(newGA),
	defaults:     Config{Population: 64, Sigma: 0.02},
	leastMembers: 4,
	vectors:      1,
	perMember:    0.25,
}

// ga is the genetic algorithm of Such et al., "Deep neuroevolution" (2017):
// truncation selection and Gaussian mutation, with no crossover. The first
// members of a generation are its elites, unchanged and evaluated again. The
// noise shrinks as the budget is spent.
type ga struct {
	family
	elites int
	sigma  float64
}

func newGA(s *space) *ga {
	c := &s.config
	a := &ga{family: newFamily(s, max(2, c.Population/8)), elites: max(1, c.Population/16), sigma: c.Sigma}
	a.size, a.breed = func() int { return c.Population }, a.member
	return a
}

func (s *ga) fields() []any        { return append(s.family.fields(), &s.sigma) }
func (s *ga) spread(k int) float64 { return s.sigma * float64(s.scale[s.free[k]]) }

// travelled returns how far the farthest parameter has gone, in the units of sigma.
func (s *ga) travelled() float64 { return s.farthest(s.recommended, s.scale) }

func (s *ga) member(i int, dst []float32) {
	if i < s.elites {
		copy(dst, s.parent(i))
		return
	}
	s.mutate(dst, s.parent(s.random(i, 0, len(s.survivors))), i, s.sigma)
}

func (s *ga) tell(losses []float64, spent float64) {
	if s.ranking.sort(losses) {
		order, best := s.ranking.order, s.ranking.order[0]
		if !s.config.Noiseless { // an elite has done well twice, where a child may only be lucky
			best = order[slices.IndexFunc(order, func(i int32) bool { return int(i) < s.elites })]
		}
		for p := range s.survivors {
			if s.survivors[p] = order[p]; math.IsNaN(losses[order[p]]) {
				s.survivors[p] = order[0]
			}
		}
		if !s.succeed(int(best)) {
			return
		}
	}
	s.sigma = s.config.Sigma * (1 - 0.99*spent)
}
