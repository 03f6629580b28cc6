package search

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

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
}

func newDE(s *space) (algorithm, error) {
	c := &s.config
	c.Population = cmp.Or(c.Population, 64)
	f, err := newFamily(s, c.Population)
	if err != nil {
		return nil, err
	}
	a := &de{family: f, count: c.Population, losses: make([]float64, c.Population), next: make([]float64, c.Population)}
	a.breed = a.member
	for i := 1; i < a.count; i++ {
		a.mutate(a.parent(i), s.start, a.count+i, c.Sigma)
	}
	return a, nil
}

func (s *de) fields() []any        { return append(s.family.fields(), s.losses) }
func (s *de) spread(k int) float64 { return s.deviation(int(s.free[k])) }

func (s *de) ask() eval.Population {
	if s.size = 2 * s.count; s.config.Noiseless && s.generation > 0 {
		s.size = s.count
	}
	return &s.family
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
	wins := func(i int32) bool { return losses[i]-losses[i] == 0 && compareLosses(losses[i], s.losses[i]) <= 0 }
	for i := range s.next {
		if s.next[i] = s.losses[i]; wins(int32(i)) {
			s.next[i] = losses[i]
		}
	}
	s.ranking.sort(s.next)
	for rank, i := range s.ranking.order {
		if s.survivors[rank] = i; !wins(i) {
			s.survivors[rank] += int32(s.count)
		}
	}
	for rank, i := range s.ranking.order {
		s.losses[rank] = s.next[i]
	}
	s.succeed(int(s.survivors[0]))
}
