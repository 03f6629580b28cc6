package search

import (
	"slices"

	"github.com/nograd-go/nograd/search/internal/registry"
)

var deEntry = entry{
	Method:       registry.Method{Name: "de"},
	new:          askAndTell(newDE),
	defaults:     Config{Population: 64, Sigma: 0.1},
	leastMembers: 4,
	vectors:      2,
	perMember:    2,
}

// crossover is the 90th percentile of a standard normal value: a trial takes nine parameters in ten from its donor.
const crossover = 1.2815516

// de is differential evolution (Storn and Price, 1997), with the mutation
// "current to p-best" of Zhang and Sanderson, "JADE" (2009), and a random
// weight for each trial. Member i is parent i's trial. Unless the loss is
// noiseless the parents follow, so that each pair is compared on one batch.
// Parents are kept best first.
type de struct {
	family
	count  int
	losses []float64 // of the parents
	next   []float64
	won    []bool    // by trial
	trial  []float32 // one that is bred to be measured
}

func newDE(s *space) *de {
	c := &s.config
	a := &de{
		family: newFamily(s, c.Population), count: c.Population, losses: make([]float64, c.Population), next: make([]float64, c.Population),
		won: make([]bool, c.Population), trial: make([]float32, len(s.start)),
	}
	a.size, a.breed = a.generationSize, a.member
	for i := 1; i < a.count; i++ {
		a.mutate(a.parent(i), s.start, a.count+i, c.Sigma)
	}
	return a
}

func (s *de) fields() []any        { return append(s.family.fields(), s.losses) }
func (s *de) spread(k int) float64 { return s.deviation(int(s.free[k])) }

func (s *de) generationSize() int {
	if s.config.Noiseless && s.generation > 0 {
		return s.count
	}
	return 2 * s.count
}

func (s *de) member(i int, dst []float32) {
	parent := s.parent(i % s.count)
	if i >= s.count {
		copy(dst, parent)
		return
	}
	first := s.random(i, 0, s.count)
	a, b := s.parent(first), s.parent((first+1+s.random(i, 1, s.count-1))%s.count)
	leader, weight := s.parent(s.random(i, 2, max(2, s.count/5))), 0.5+float32(s.random(i, 3, 1<<16))/(1<<17)
	s.set.Normal(dst, s.seed(), uint32(i), 0)
	dst[s.free[s.random(i, 4, len(s.free))]] = 0 // at least one parameter crosses over
	for k, x := range parent {
		if dst[k] < crossover {
			x += weight * (leader[k] - x + a[k] - b[k])
		}
		dst[k] = x
	}
	// Halfway to a bound, and not onto it, where the parents would lose their differences for good.
	for k, lower := range s.lower {
		if x := min(s.upper[k], max(lower, dst[k])); x != dst[k] {
			dst[k] = parent[k] + (x-parent[k])/2
		}
	}
}

func (s *de) tell(losses []float64, _ float64) {
	if len(losses) > s.count {
		copy(s.losses, losses[s.count:])
	}
	if !s.ranking.sort(losses) && !slices.ContainsFunc(s.losses, func(v float64) bool { return compareLosses(v, losses[0]) != 0 }) {
		return
	}
	s.judge(losses[:s.count])
	s.ranking.sort(s.next)
	for rank, i := range s.ranking.order {
		if s.survivors[rank] = i; !s.won[i] {
			s.survivors[rank] += int32(s.count)
		}
	}
	if s.succeed(int(s.survivors[0])) {
		for rank, i := range s.ranking.order {
			s.losses[rank] = s.next[i]
		}
	}
}

// judge sets won and next. A trial wins a tie, which lets the population cross a
// plateau, but only if it is no larger than the largest parent: else the parents
// would spread over the plateau without end.
func (s *de) judge(losses []float64) {
	largest := -1.0
	for i, loss := range losses {
		order := compareLosses(loss, s.losses[i])
		if s.won[i] = loss-loss == 0 && order <= 0; s.won[i] && order == 0 {
			if largest < 0 {
				for p := range s.count {
					largest = max(largest, s.extent(s.parent(p)))
				}
			}
			s.member(i, s.trial)
			s.won[i] = s.extent(s.trial) <= largest
		}
		if s.next[i] = s.losses[i]; s.won[i] {
			s.next[i] = loss
		}
	}
}
