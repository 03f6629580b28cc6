package mcmc

import "math"

// floor is added to a group's sum of squares. That fades the deviation's prior out below a tenth of
// its scale, where it would make a funnel whose neck no sampler can enter.
const floor = 0.01

// logFloorMass is that of the share of the half-Cauchy prior that is left.
var logFloorMass = floor/2 + math.Log(math.Erfc(math.Sqrt(floor/2)))

// logScaleMixture returns the logarithm of the density of n values with that sum of squares, if they are normal around
// zero with one deviation, which is half-Cauchy with a scale of 1. It integrates over the deviation's logarithm.
// The trapezoid rule's error falls exponentially with its step for so smooth a peak.
func logScaleMixture(n, squares float64) float64 {
	const negligible = -20
	if !(squares < 1e290) {
		return math.Inf(-1)
	}
	squares = max(squares, 1e-60)
	term := func(t float64) float64 {
		variance := math.Exp(2 * t)
		return (1-n)*t - squares/(2*variance) - math.Log1p(variance)
	}
	centre, step := math.Log(squares/n)/2, 0.5/math.Sqrt(n+2)
	peak, sum := term(centre), 1.0
	for _, direction := range [...]float64{-step, step} {
		for t := centre + direction; ; t += direction {
			share := term(t) - peak
			if !(share > negligible) {
				break
			}
			sum += math.Exp(share)
		}
	}
	return peak + math.Log(sum*step*2/math.Pi) - n/2*math.Log(2*math.Pi)
}

// mixturePrecision is near the mean of the inverse variance, given such values. Minus a value times that is the slope of their log density.
func mixturePrecision(n, squares float64) float64 {
	variance := squares / n
	return (n - 1 + 2*variance/(1+variance)) / max(squares, 1e-30)
}
