package search

import (
	"math"
	"slices"
)

// luck is what repeated readings tell of the noise in each column. A generation's members share their
// random numbers, so a part of it is common to them all.
type luck struct {
	variance []float64 // a running mean
	common   []float64 // of the latest generation
}

func newLuck(columns int) luck { return luck{make([]float64, columns), make([]float64, columns)} }

// learn takes new readings of some vectors, beside their means so far. Those that are not finite do not count.
// The variance includes the common part only if the caller will not take that off.
func (l *luck) learn(again, means readings, withCommon bool) {
	const memory = 8
	for column := range l.common {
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
		if l.common[column] = mean; count > 1 {
			l.variance[column] += (squares/(count-1) - l.variance[column]) / memory
		}
	}
}

// doubt makes some columns of a mean of so many trials worse, by two standard errors.
func (l *luck) doubt(reading []float64, columns []int, trials int64) {
	const mostTrials = 16
	for _, column := range columns {
		reading[column] += 2 * math.Sqrt(l.variance[column]/float64(min(trials, mostTrials)))
	}
}

// A probation holds the members that would enter an archive under noise, until fresh seeds have borne them out.
type probation struct {
	collection
	trials []int64 // by place: the fresh ones so far, or −1 if it is vacant
}

func (s *space) newProbation(room int) probation {
	return probation{s.newCollection(room), slices.Repeat([]int64{-1}, room)}
}

// admit ignores the member if there is no room.
func (p *probation) admit(vector point) {
	if place := slices.Index(p.trials, -1); place >= 0 {
		p.point(place).set(vector)
		p.trials[place] = 0
	}
}

func (p *probation) release(place int) {
	p.trials[place] = -1
	for column := range p.columns {
		p.reading(place)[column] = math.NaN()
	}
}
