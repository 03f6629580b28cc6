package mcmc

import (
	"math"
	"sync/atomic"
)

// orderOf returns the indices of finite values from the least to the greatest. It is a radix sort that skips the bits in which
// all values agree, as the last 29 of float32 draws do. A sort by comparisons would take longer than a small model's sampling.
func orderOf(values []float64) []int32 {
	const bits, digits = 12, 1 << 12
	keys, order, next := make([]uint64, len(values)), make([]int32, len(values)), make([]int32, len(values))
	var varying uint64
	for i, v := range values {
		keys[i], order[i] = math.Float64bits(math.Abs(v)), int32(i)
		if v >= 0 {
			keys[i] += 1 << 63
		} else {
			keys[i] = 1<<63 - keys[i]
		}
		varying |= keys[i] ^ keys[0]
	}
	for shift := 0; varying>>shift != 0; shift += bits {
		for varying>>shift&1 == 0 {
			shift++
		}
		var starts [digits]int32
		for _, key := range keys {
			starts[key>>shift%digits]++
		}
		total := int32(0)
		for digit, count := range starts {
			starts[digit], total = total, total+count
		}
		for _, i := range order {
			digit := keys[i] >> shift % digits
			next[starts[digit]] = i
			starts[digit]++
		}
		order, next = next, order
	}
	return order
}

func gather(values []float64, order []int32) []float64 {
	sorted := make([]float64, len(order))
	for rank, i := range order {
		sorted[rank] = values[i]
	}
	return sorted
}

// fold takes an even number of sorted values with their indices, and returns the same for their distances from the median.
func fold(sorted []float64, order []int32) (distances []float64, indices []int32) {
	below, above := len(sorted)/2-1, len(sorted)/2
	median := (sorted[below] + sorted[above]) / 2
	distances, indices = make([]float64, len(sorted)), make([]int32, len(sorted))
	for rank := range distances {
		if above == len(sorted) || below >= 0 && median-sorted[below] <= sorted[above]-median {
			distances[rank], indices[rank] = median-sorted[below], order[below]
			below--
		} else {
			distances[rank], indices[rank] = sorted[above]-median, order[above]
			above++
		}
	}
	return distances, indices
}

// normalScores gives each value the normal quantile of its rank, in its own place. Equal values share the mean of their ranks.
func normalScores(sorted []float64, order []int32) []float64 {
	scores, byRank := make([]float64, len(sorted)), scoresOfRanks(len(sorted))
	for first, end := 0, 1; first < len(sorted); first, end = end, end+1 {
		for end < len(sorted) && sorted[end] == sorted[first] {
			end++
		}
		for _, i := range order[first:end] {
			scores[i] = byRank[first+end-1]
		}
	}
	return scores
}

// latestScores saves making the same table for each parameter of a run.
var latestScores atomic.Pointer[[]float64]

// scoresOfRanks returns those of the ranks 1, 1.5, 2 and so on up to n, with Blom's offset of 3/8.
func scoresOfRanks(n int) []float64 {
	const mostKept = 1 << 18
	if latest := latestScores.Load(); latest != nil && len(*latest) == 2*n-1 {
		return *latest
	}
	scores := make([]float64, 2*n-1)
	for i := range n {
		p := (1 + float64(i)/2 - 0.375) / (float64(n) + 0.25)
		scores[i] = math.Sqrt2 * math.Erfinv(2*p-1)
		scores[len(scores)-1-i] = -scores[i]
	}
	if n <= mostKept {
		latestScores.Store(&scores)
	}
	return scores
}
