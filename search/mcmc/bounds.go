package mcmc

import "math"

// An interval maps the whole line onto the values between its bounds, which may be infinite: by an
// exponential if there is one bound, and by the logistic function if there are two.
type interval struct{ lower, upper float64 }

func (b interval) isBounded() bool { return finite(b.lower) || finite(b.upper) }

// open returns the interval without its finite ends.
func (b interval) open() interval {
	if finite(b.lower) {
		b.lower = math.Nextafter(b.lower, b.upper)
	}
	if finite(b.upper) {
		b.upper = math.Nextafter(b.upper, b.lower)
	}
	return b
}

// resolvedPart returns that of the line on which float64 tells a value's distance from the bounds.
func (b interval) resolvedPart() interval {
	edge := func(bound, width float64) float64 {
		return min(-20, math.Log(max(1e-300, 1e-12*math.Abs(bound)/width)))
	}
	switch hasLower, hasUpper := finite(b.lower), finite(b.upper); {
	case hasLower && hasUpper:
		return interval{edge(b.lower, b.upper-b.lower), -edge(b.upper, b.upper-b.lower)}
	case hasLower:
		return interval{edge(b.lower, 1), math.Inf(1)}
	case hasUpper:
		return interval{edge(b.upper, 1), math.Inf(1)}
	}
	return b
}

// apply returns the value at x, and the derivative there.
func (b interval) apply(x float64) (value, slope float64) {
	switch hasLower, hasUpper := finite(b.lower), finite(b.upper); {
	case hasLower && hasUpper:
		odds := math.Exp(-math.Abs(x))
		gap := (b.upper - b.lower) * odds / (1 + odds) // to the nearer bound, so that it keeps its digits
		if x < 0 {
			return b.lower + gap, gap / (1 + odds)
		}
		return b.upper - gap, gap / (1 + odds)
	case hasLower:
		gap := math.Exp(x)
		return b.lower + gap, gap
	case hasUpper:
		gap := math.Exp(x)
		return b.upper - gap, gap
	}
	return x, 1
}

// invert returns where a value comes from. One on a bound, or beyond it, counts as one a little inside.
func (b interval) invert(value float64) float64 {
	const nearBound = 7
	above, below := value-b.lower, b.upper-value
	switch hasLower, hasUpper := finite(b.lower), finite(b.upper); {
	case hasLower && hasUpper && above <= 0:
		return -nearBound
	case hasLower && hasUpper && below <= 0:
		return nearBound
	case hasLower && hasUpper:
		return math.Log(above / below)
	case above <= 0:
		return math.Log(max(1, math.Abs(b.lower))) - nearBound
	case below <= 0:
		return math.Log(max(1, math.Abs(b.upper))) - nearBound
	case hasLower || hasUpper:
		return math.Log(min(above, below))
	}
	return value
}
