package search

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// A Vector64 describes parameters in float64. Each field but Start is nil, or has a value for
// each parameter, and means what it does in a [Config].
type Vector64 struct{ Start, Lower, Upper, Scale []float64 }

// New64 is [New] for a function of float64, such as one from [eval.Func64]. The Config must have no bounds or scale of its own.
//
// The members of cmaes have all the digits of float64. Other strategies keep each parameter's
// distance from its start in float32.
func New64(v Vector64, c Config) (*Strategy, error) {
	if len(c.Lower)+len(c.Upper)+len(c.Scale) > 0 {
		return nil, errors.New("the Config has bounds or a scale in float32; expected them in the Vector64")
	}
	f, err := newFrame(v, c)
	if err != nil {
		return nil, err
	}
	if len(v.Lower)+len(v.Upper) > 0 {
		c.Lower, c.Upper = f.bounds()
	}
	return newStrategy(make([]float32, len(v.Start)), c, f)
}

// A frame gives a search the coordinates u, of which a parameter is origin + unit·u, moved into its bounds.
type frame struct{ origin, unit, lower, upper []float64 }

func emptyFrame(dim int) *frame {
	return &frame{make([]float64, dim), make([]float64, dim), make([]float64, dim), make([]float64, dim)}
}

func newFrame(v Vector64, c Config) (*frame, error) {
	dim := len(v.Start)
	if err := checkLengths(dim, len(v.Lower), len(v.Upper), len(c.Frozen), len(v.Scale)); err != nil {
		return nil, err
	}
	f := emptyFrame(dim)
	for i, x := range v.Start {
		lower, upper, unit := at(v.Lower, i, math.Inf(-1)), at(v.Upper, i, math.Inf(1)), at(v.Scale, i, 1)
		if at(c.Frozen, i, false) {
			lower, upper = x, x
		}
		switch {
		case x-x != 0:
			return nil, errStart(i, x)
		case !(unit > 0) || unit-unit != 0:
			return nil, errScale(i, unit)
		case !(lower <= upper) || math.IsInf(lower, 1) || math.IsInf(upper, -1):
			return nil, errBounds(i, lower, upper)
		}
		f.origin[i], f.unit[i], f.lower[i], f.upper[i] = min(upper, max(lower, x)), unit, lower, upper
	}
	return f, nil
}

func errStart(i int, x float64) error {
	return fmt.Errorf("parameter %d of the starting vector is %g; expected a finite number", i, x)
}

func errScale(i int, scale float64) error {
	return fmt.Errorf("parameter %d has the scale %g; expected a positive number", i, scale)
}

func errBounds[T float32 | float64](i int, lower, upper T) error {
	return fmt.Errorf("parameter %d has the bounds [%g, %g], with no number between them", i, lower, upper)
}

// bounds returns those of the coordinates. They are rounded outwards, so that a parameter can reach its own exactly.
func (f *frame) bounds() (lower, upper []float32) {
	for i, origin := range f.origin {
		lower = append(lower, floats.Below((f.lower[i]-origin)/f.unit[i]))
		upper = append(upper, floats.Above((f.upper[i]-origin)/f.unit[i]))
	}
	return lower, upper
}

func (f *frame) fields() []any {
	if f == nil {
		return nil
	}
	return []any{f.origin, f.unit, f.lower, f.upper}
}

func (f *frame) parameter(i int, u float64) float64 {
	return min(f.upper[i], max(f.lower[i], f.origin[i]+float64(f.unit[i]*u)))
}

// A framed is a population of coordinates as one of parameters.
type framed struct {
	eval.Population
	frame *frame
}

func (p *framed) Member(i int, dst []float32) {
	p.Population.Member(i, dst)
	for k, u := range dst {
		dst[k] = float32(p.frame.parameter(k, float64(u)))
	}
}

func (p *framed) Member64(i int, dst []float64) {
	eval.Member64(p.Population, i, dst)
	for k, u := range dst {
		dst[k] = p.frame.parameter(k, u)
	}
}

// A framedEvaluator takes populations of coordinates. It serves one goroutine.
type framedEvaluator struct {
	eval.Evaluator
	asked framed
}

// around returns an evaluator of the frame's coordinates. A nil frame changes nothing.
func (f *frame) around(e eval.Evaluator) eval.Evaluator {
	if f == nil || e == nil {
		return e
	}
	return &framedEvaluator{e, framed{frame: f}}
}

func (e *framedEvaluator) Noisy() bool { return isNoisy(e.Evaluator) }

func (e *framedEvaluator) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	e.asked.Population = population
	return e.Evaluator.Evaluate(ctx, &e.asked, batch, losses)
}

// A point is a vector in the search's coordinates. In a frame it may also have the exact values that those round.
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

func (p point) set(other point) {
	copy(p.x, other.x)
	for i := range p.exact {
		p.exact[i] = other.at(i)
	}
}

// take makes the point a member of a population.
func (p point) take(population eval.Population, member int) {
	population.Member(member, p.x)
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

// parameter returns entry i of a point in the user's units.
func (s *space) parameter(p point, i int) float64 {
	if s.frame == nil {
		return p.at(i)
	}
	return s.frame.parameter(i, p.at(i))
}

// zero returns the coordinate at which a parameter is zero.
func (s *space) zero(i int32) float64 {
	if s.frame == nil {
		return 0
	}
	return -s.frame.origin[i] / s.frame.unit[i]
}
