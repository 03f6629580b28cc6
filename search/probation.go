package search

import (
	"math"
	"slices"
)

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
