package search

import (
	"cmp"
	"math"
	"slices"
)

// A selector picks the members that serve several objectives best.
type selector struct {
	*goals
	levels     []int32   // by member: 0 for the front, 1 for the front of the rest, and so on
	costs      []float64 // by member, then objective
	violations []float64 // by member
	latest     []int32   // by level: its latest member, or −1
	earlier    []int32   // by member: the one before it on its level, or −1
	shares     []float64 // by member
	limiters   []int32   // by member, then objective: the member that limits its share there
	corner     []float64 // by objective
}

func (s *selector) cost(member int) []float64 {
	return s.costs[member*len(s.objectives):][:len(s.objectives)]
}

// sort puts some members in the order of their levels, as in Deb and others, "A fast and elitist multiobjective genetic
// algorithm: NSGA-II" (2002). Infeasible ones come last, the least violation first. Of equal members, only one is on each level.
func (s *selector) sort(found readings, members []int) {
	n, m := found.count(), len(s.objectives)
	s.levels, s.earlier, s.violations, s.costs = resized(s.levels, n), resized(s.earlier, n), resized(s.violations, n), resized(s.costs, n*m)
	for _, i := range members {
		s.violations[i] = s.violation(found.reading(i))
		for j, column := range s.objectives {
			s.cost(i)[j] = found.reading(i)[column]
		}
	}
	// In this order no member dominates an earlier one.
	slices.SortFunc(members, func(a, b int) int {
		if s.violations[a] != s.violations[b] {
			return cmp.Compare(s.violations[a], s.violations[b])
		}
		return cmp.Or(slices.Compare(s.cost(a), s.cost(b)), b-a)
	})
	s.latest = s.latest[:0]
	for _, i := range members {
		level := 0
		if s.violations[i] > 0 {
			level = len(s.latest)
		}
		for level < len(s.latest) && s.isDominated(i, level) {
			level++
		}
		if level == len(s.latest) {
			s.latest = append(s.latest, -1)
		}
		s.levels[i], s.earlier[i], s.latest[level] = int32(level), s.latest[level], int32(i)
	}
	slices.SortStableFunc(members, func(a, b int) int { return int(s.levels[a] - s.levels[b]) })
}

// isDominated reports whether a member of a level is no worse in any objective. With two, only its latest can be.
func (s *selector) isDominated(member, level int) bool {
	own := s.cost(member)
	for other := s.latest[level]; other >= 0; other = s.earlier[other] {
		theirs, j := s.cost(int(other)), 1
		for j < len(own) && theirs[j] <= own[j] {
			j++
		}
		if j == len(own) || len(own) == 2 {
			return j == len(own)
		}
	}
	return false
}

// keep takes sorted members, and reorders them so that the first n are the best. Of the level that does not fit whole, it drops
// one by one the member with the least share of the hypervolume: Beume, Naujoks and Emmerich, "SMS-EMOA" (2007).
func (s *selector) keep(members []int, n int) {
	if n >= len(members) || s.levels[members[n-1]] != s.levels[members[n]] {
		return
	}
	from, to := n, n
	for from > 0 && s.levels[members[from-1]] == s.levels[members[n]] {
		from--
	}
	for to < len(members) && s.levels[members[to]] == s.levels[members[n]] {
		to++
	}
	rivals, m := members[from:to], len(s.objectives)
	s.shares, s.limiters, s.corner = resized(s.shares, len(s.levels)), resized(s.limiters, len(s.costs)), resized(s.corner, m)
	s.normalize(rivals)
	for _, i := range rivals {
		s.measure(i, rivals)
	}
	for len(rivals) > n-from {
		least, last := 0, len(rivals)-1
		for k, i := range rivals {
			if s.shares[i] < s.shares[rivals[least]] {
				least = k
			}
		}
		dropped := rivals[least]
		rivals[least], rivals[last] = rivals[last], dropped
		rivals = rivals[:last]
		for _, i := range rivals {
			if slices.Contains(s.limiters[i*m:][:m], int32(dropped)) {
				s.measure(i, rivals)
			}
		}
	}
}

// normalize makes each objective range from 0 to 1 among some members.
func (s *selector) normalize(members []int) {
	for j := range s.objectives {
		low, high := math.Inf(1), math.Inf(-1)
		for _, i := range members {
			low, high = min(low, s.cost(i)[j]), max(high, s.cost(i)[j])
		}
		for _, i := range members {
			s.cost(i)[j] = (s.cost(i)[j] - low) / cmp.Or(high-low, 1)
		}
	}
}

// measure sets a member's share: the volume of a box that it dominates, and that none of its rivals does. Each rival limits the box
// in the objective in which it is worst beside the member. With two objectives that is the exact share, and with more it is cheaper by far.
func (s *selector) measure(member int, rivals []int) {
	const reference = 2 // so far beyond the front that its ends are kept
	own, corner := s.cost(member), s.corner
	limiters := s.limiters[member*len(own):][:len(own)]
	for j := range own {
		corner[j], limiters[j] = reference-own[j], -1
	}
	for _, i := range rivals {
		theirs := s.cost(i)[:len(own)]
		worst, gap := 0, theirs[0]-own[0]
		for j := 1; j < len(own); j++ {
			if theirs[j]-own[j] > gap {
				worst, gap = j, theirs[j]-own[j]
			}
		}
		if gap < corner[worst] && i != member {
			corner[worst], limiters[worst] = gap, int32(i)
		}
	}
	s.shares[member] = 1
	for _, side := range corner {
		s.shares[member] *= side
	}
}
