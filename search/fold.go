package search

import "math"

// A fold maps the whole line onto an interval, whose ends may be infinite. It reflects at the ends, and is a
// parabola within a margin of each, so that a minimum on a bound is smooth: this is the linear-quadratic
// transformation of Hansen's pycma. Members therefore never pile up on a bound.
type fold struct{ lower, upper, margin float64 }

// newFold takes the deviation with which a search starts.
func newFold(lower, upper, deviation float64) fold {
	return fold{lower, upper, min((upper-lower)/20, deviation/6)}
}

func (f fold) apply(x float64) float64 {
	low, high := f.lower-f.margin, f.upper+f.margin
	if width := high - low; x < low-width || x > high+width {
		x = low + math.Remainder(x-low, 2*width)
	}
	if x < low {
		x = 2*low - x
	} else if x > high {
		x = 2*high - x
	}
	switch {
	case x < f.lower+f.margin:
		return f.lower + (x-low)*(x-low)/(4*f.margin)
	case x > f.upper-f.margin:
		return f.upper - (high-x)*(high-x)/(4*f.margin)
	}
	return x
}

// invert returns what apply maps onto y, or onto the nearest bound if y lies outside.
func (f fold) invert(y float64) float64 {
	switch {
	case y < f.lower+f.margin:
		return f.lower - f.margin + 2*math.Sqrt(f.margin*max(0, y-f.lower))
	case y > f.upper-f.margin:
		return f.upper + f.margin - 2*math.Sqrt(f.margin*max(0, f.upper-y))
	}
	return y
}

// deviation returns the one on the line that gives about that deviation around y.
func (f fold) deviation(y, deviation float64) float64 {
	if nearest := min(y-f.lower, f.upper-y); nearest < f.margin && deviation < f.margin {
		return 2 * math.Sqrt(f.margin) * (math.Sqrt(max(0, nearest)+deviation) - math.Sqrt(max(0, nearest)))
	}
	return deviation
}
