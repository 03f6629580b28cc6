package search

import (
	"errors"
	"fmt"
	"math"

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
	if err := checkLengths(dim, len(v.Lower), len(v.Upper), len(c.Frozen), len(v.Scale), len(c.Integer)); err != nil {
		return nil, err
	}
	f, integer := emptyFrame(dim), c.freeIntegers()
	for i, x := range v.Start {
		lower, upper, unit := at(v.Lower, i, math.Inf(-1)), at(v.Upper, i, math.Inf(1)), at(v.Scale, i, 1)
		if at(integer, i, false) && lower <= upper {
			if lower, upper = aroundWholes(lower, upper); lower > upper {
				return nil, errNoWhole(i)
			}
			x = min(math.Floor(upper), max(math.Ceil(lower), math.Round(x)))
		}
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

// zero returns the coordinate at which a parameter is zero.
func (s *space) zero(i int32) float64 {
	if s.frame == nil {
		return 0
	}
	return -s.frame.origin[i] / s.frame.unit[i]
}
