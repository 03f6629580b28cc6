package search

import "math"

// An uncertainty holds what repeated readings tell of the noise in each column. A generation's members share their
// random numbers, so a part of that noise is common to them all.
type uncertainty struct {
	variance []float64 // a running mean
	common   []float64 // of the latest generation
}

func newUncertainty(columns int) uncertainty {
	return uncertainty{make([]float64, columns), make([]float64, columns)}
}

// learn takes new readings of some vectors, beside their means so far. Those that are not finite do not count.
// The variance includes the common part only if the caller will not take that off.
func (u *uncertainty) learn(again, means readings, withCommon bool) {
	const memory = 8
	for column := range u.common {
		var count, mean, squares float64
		for i := range again.count() {
			if gap := again.reading(i)[column] - means.reading(i)[column]; gap-gap == 0 {
				count++
				squares += (gap - mean) * (gap - mean) * (count - 1) / count
				mean += (gap - mean) / count
			}
		}
		if withCommon {
			squares += (count - 1) * mean * mean
		}
		if u.common[column] = mean; count > 1 {
			u.variance[column] += (squares/(count-1) - u.variance[column]) / memory
		}
	}
}

// doubt makes some columns of a mean of so many trials worse, by two standard errors.
func (u *uncertainty) doubt(reading []float64, columns []int, trials int64) {
	const mostTrials = 16
	for _, column := range columns {
		reading[column] += 2 * math.Sqrt(u.variance[column]/float64(min(trials, mostTrials)))
	}
}
