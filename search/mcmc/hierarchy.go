package mcmc

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"
)

// floor is added to a group's sum of squares. That fades the deviation's prior out below a tenth of
// its scale, where it would make a funnel whose neck no sampler can enter.
const floor = 0.01

// A scaleMixture is a distribution of n values that are normal around zero with one
// deviation. That has a half-t prior with the scale 1 and nu degrees of freedom, and is integrated out.
type scaleMixture struct{ n, nu float64 }

// logDensity takes the values' sum of squares, and leaves out a constant. It integrates over the deviation's
// logarithm by the trapezoid rule, whose error falls exponentially with its step for so smooth a peak.
func (m scaleMixture) logDensity(squares float64) float64 {
	const negligible = -20
	if !(squares < 1e290) {
		return math.Inf(-1)
	}
	squares = max(squares, 1e-60)
	term := func(t float64) float64 {
		variance := math.Exp(2 * t)
		return (1-m.n)*t - squares/(2*variance) - (m.nu+1)/2*math.Log1p(variance/m.nu)
	}
	centre, step := math.Log(squares/max(1, m.n))/2, 0.5/math.Sqrt(m.n+m.nu+1)
	first, sum := term(centre), 1.0
	for _, direction := range [...]float64{-step, step} {
		for t := centre + direction; ; t += direction {
			share := term(t) - first
			if !(share > negligible) {
				break
			}
			sum += math.Exp(share)
		}
	}
	return first + math.Log(sum*step)
}

// logNormaliser returns the constant that logDensity leaves out, for sums that have the floor added.
func (m scaleMixture) logNormaliser() float64 {
	return -m.n*distuv.UnitNormal.LogProb(0) + scaleMixture{0, m.nu}.logDensity(floor)
}

// precision is near the mean of the inverse variance, given the values. Minus a value times that is the slope of their log density.
func (m scaleMixture) precision(squares float64) float64 {
	// The most likely variance v has v·(n − 1 + (ν + 1)·v / (ν + v)) = squares.
	a, b, c := m.n+m.nu, (m.n-1)*m.nu-squares, squares*m.nu
	return (b + math.Sqrt(b*b+4*a*c)) / (2 * c)
}
