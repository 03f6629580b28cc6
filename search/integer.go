package search

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// A strategy takes an integer for a real number, which is rounded on its way to the evaluator.

func (s *space) isInteger(i int32) bool { return s.config.Integer != nil && s.config.Integer[i] }

// freeIntegers returns Integer without the frozen parameters, which keep their start whatever it is. It is nil if none is left.
func (c *Config) freeIntegers() []bool {
	free := slices.Clone(c.Integer)
	for i := range min(len(free), len(c.Frozen)) {
		free[i] = free[i] && !c.Frozen[i]
	}
	if !slices.Contains(free, true) {
		return nil
	}
	return free
}

// aroundWholes returns bounds that give each whole number between the given ones about the same room. They cross if there is none.
func aroundWholes(lower, upper float64) (_, _ float64) {
	const room = 0.49
	if lower, upper = math.Ceil(lower), math.Floor(upper); lower < upper {
		return lower - room, upper + room
	}
	return lower, upper
}

func errNoWhole(i int) error {
	return fmt.Errorf("parameter %d is an integer, but has no whole number between its bounds", i)
}

// admitIntegers widens their bounds, and rounds their starts. A frame does so by itself.
func (c *Config) admitIntegers(start []float32) error {
	for i, whole := range c.Integer {
		if !whole {
			continue
		}
		given, givenUpper := c.bounds(i)
		lower, upper := aroundWholes(float64(given), float64(givenUpper))
		if lower > upper {
			return errNoWhole(i)
		}
		if c.Lower != nil {
			c.Lower[i] = float32(lower)
		}
		if c.Upper != nil {
			c.Upper[i] = float32(upper)
		}
		start[i] = float32(min(math.Floor(upper), max(math.Ceil(lower), math.Round(float64(start[i])))))
	}
	return nil
}

// round returns the whole number within a parameter's bounds that is nearest to x. It is never minus zero.
func (s *space) round(i int, x float64) float64 {
	var lower, upper float64
	if s.frame != nil {
		lower, upper = s.frame.lower[i], s.frame.upper[i]
	} else {
		lower, upper = float64(at(s.lower, i, float32(math.Inf(-1)))), float64(at(s.upper, i, float32(math.Inf(1))))
	}
	return min(math.Floor(upper), max(math.Ceil(lower), math.Round(x))) + 0
}

// grain returns the change of coordinate that adds one to a parameter.
func (s *space) grain(i int32) float64 {
	if s.frame == nil {
		return 1
	}
	return 1 / s.frame.unit[i]
}

// nearestWhole returns the coordinate of the whole number that a coordinate stands for.
func (s *space) nearestWhole(i int32, coordinate float64) float64 {
	return s.zero(i) + s.parameterAt(int(i), coordinate)*s.grain(i)
}

// integerMargin returns the deviation at which some integer still changes in about one member of each generation.
// Below it the integers would stop moving: Hamano, Saito, Nomura and Shirakawa, "CMA-ES with margin" (2022).
func (s *space) integerMargin(population int) float64 {
	integers := len(slices.DeleteFunc(slices.Clone(s.free), func(i int32) bool { return !s.isInteger(i) }))
	chance := min(0.25, 1/float64(integers*population))
	return 0.5 / distuv.UnitNormal.Quantile(1-chance/2)
}
