package search

import (
	"cmp"
	"slices"
)

// ranking orders the members of a generation.
type ranking struct {
	order   []int32   // members, best first; ties in the order of their numbers
	weights []float64 // by member
}

func newRanking(size int) ranking { return ranking{make([]int32, size), make([]float64, size)} }

// compareLosses puts NaN last.
func compareLosses(a, b float64) int { return cmp.Compare(-b, -a) }

// rank gives each member the utility of its rank. Members that tie share the mean of theirs.
func (r *ranking) rank(losses, utilities []float64) {
	for i := range r.order {
		r.order[i] = int32(i)
	}
	slices.SortFunc(r.order, func(a, b int32) int { return cmp.Or(compareLosses(losses[a], losses[b]), int(a-b)) })
	for first, end := 0, 0; first < len(r.order); first = end {
		sum := 0.0
		for ; end < len(r.order) && compareLosses(losses[r.order[first]], losses[r.order[end]]) == 0; end++ {
			sum += utilities[end]
		}
		for _, i := range r.order[first:end] {
			r.weights[i] = sum / float64(end-first)
		}
	}
}

// centredRanks returns utilities that fall evenly from ½ to −½.
func centredRanks(size int) []float64 {
	u := make([]float64, size)
	for i := range u {
		u[i] = 0.5 - float64(i)/float64(size-1)
	}
	return u
}
