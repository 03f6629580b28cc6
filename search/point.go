package search

import (
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A point is a vector in the search's coordinates. In a frame it may also have, or only have, the exact values that those round.
type point struct {
	x     []float32
	exact []float64
}

func (s *space) newPoint() point {
	p := point{x: slices.Clone(s.start)}
	if s.frame != nil {
		p.exact = make([]float64, len(p.x))
	}
	return p
}

func (p point) at(i int) float64 {
	if p.exact != nil {
		return p.exact[i]
	}
	return float64(p.x[i])
}

// put sets an entry of whichever parts the point has.
func (p point) put(i int, x float64) {
	if p.x != nil {
		p.x[i] = float32(x)
	}
	if p.exact != nil {
		p.exact[i] = x
	}
}

func (p point) set(other point) {
	copy(p.x, other.x)
	for i := 0; other.x == nil && i < len(p.x); i++ {
		p.x[i] = float32(other.exact[i])
	}
	for i := range p.exact {
		p.exact[i] = other.at(i)
	}
}

// take makes the point a member of a population.
func (p point) take(population eval.Population, member int) {
	if p.x != nil {
		population.Member(member, p.x)
	}
	if p.exact != nil {
		eval.Member64(population, member, p.exact)
	}
}

// asPopulation returns one that shares the point's memory.
func (p point) asPopulation() eval.Population {
	if p.exact != nil {
		return &eval.Rows64{Values: p.exact, Width: len(p.exact)}
	}
	return eval.NewRows(1, len(p.x), p.x)
}
