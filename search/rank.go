package search

import (
	"cmp"
	"math"
	"slices"
)

// ranking orders the members of a generation.
type ranking struct {
	losses []float64
	order  []int32 // members, best first; ties in the order of their numbers
}

// compareLosses puts NaN last.
func compareLosses(a, b float64) int { return cmp.Compare(-b, -a) }

// sort ranks the members, and reports whether any is better than another.
func (r *ranking) sort(losses []float64) bool {
	r.losses, r.order = losses, slices.Grow(r.order[:0], len(losses))
	for i := range losses {
		r.order = append(r.order, int32(i))
	}
	slices.SortFunc(r.order, func(a, b int32) int { return cmp.Or(compareLosses(losses[a], losses[b]), int(a-b)) })
	return !r.tie(0, len(losses)-1)
}

func (r *ranking) tie(a, b int) bool {
	return compareLosses(r.losses[r.order[a]], r.losses[r.order[b]]) == 0
}

// weigh gives each member the utility of its rank. Members that tie share the mean of theirs.
func (r *ranking) weigh(weights, utilities []float64) {
	for first, end := 0, 0; first < len(r.order); first = end {
		sum := 0.0
		for ; end < len(r.order) && r.tie(first, end); end++ {
			sum += utilities[end]
		}
		for _, i := range r.order[first:end] {
			weights[i] = sum / float64(end-first)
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

// logRanks returns positive utilities for the better half, which sum to one,
// and their effective number.
func logRanks(size int) (utilities []float64, effective float64) {
	utilities = make([]float64, size)
	var sum, squares float64
	for i := range size / 2 {
		utilities[i] = logRank(i, size)
		sum, squares = sum+utilities[i], squares+utilities[i]*utilities[i]
	}
	for i := range utilities {
		utilities[i] /= sum
	}
	return utilities, sum * sum / squares
}

// activeRanks is logRanks with negative utilities for the worse half, which it also returns for the caller to scale.
func activeRanks(size int) (utilities, worse []float64) {
	utilities, _ = logRanks(size)
	for i := size / 2; i < size; i++ {
		utilities[i] = logRank(i, size)
	}
	return utilities, utilities[size/2:]
}

func logRank(i, size int) float64 { return math.Log(float64(size+1) / 2 / float64(i+1)) }
