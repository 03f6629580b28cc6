package search

import "math"

// cma is what both kinds of CMA-ES share: their learning rates, and the step
// size with its evolution path. Names follow Hansen, "The CMA evolution
// strategy: a tutorial" (2016).
type cma struct {
	n, effective         float64 // free parameters, and μ_eff
	cc, cs, c1, cmu, ds  float64
	recombination        []float64 // by rank
	sigmaPath, shapePath []float64
	step                 struct {
		Sigma float64
		Decay float64 // (1 − cs) to twice the number of updates
	}
}

// reset starts afresh.
func (c *cma) reset(dim, population int, sigma, boost float64) {
	c.setRates(dim, population, boost)
	c.sigmaPath, c.shapePath = resized(c.sigmaPath, dim), resized(c.shapePath, dim)
	clear(c.sigmaPath)
	clear(c.shapePath)
	c.step.Sigma, c.step.Decay = sigma, 1
}

// setRates sets those for a population. boost multiplies the rates of the covariance.
func (c *cma) setRates(dim, population int, boost float64) {
	c.recombination, c.effective = logRanks(population)
	n, mu := float64(dim), c.effective
	c.n, c.cc, c.cs = n, (4+mu/n)/(n+4+2*mu/n), (mu+2)/(n+mu+3)
	c.c1 = min(0.5, boost*2/((n+1.3)*(n+1.3)+mu))
	c.cmu = min(1-c.c1, boost*2*(mu-1.75+1/mu)/((n+2)*(n+2)+mu))
	c.ds = 1 + c.cs + 2*max(0, math.Sqrt((mu-1)/(n+1))-1)
}

func (c *cma) fields() []any { return []any{c.sigmaPath, c.shapePath, &c.step} }

// copyTo makes dst the same, in paths of its own.
func (c *cma) copyTo(dst *cma) {
	sigmaPath, shapePath := append(dst.sigmaPath[:0], c.sigmaPath...), append(dst.shapePath[:0], c.shapePath...)
	*dst = *c
	dst.sigmaPath, dst.shapePath = sigmaPath, shapePath
}

// adaptSigma updates the step size and its path, from the mean's whitened step.
// It reports whether σ is far too small, and must catch up before the shape learns.
func (c *cma) adaptSigma(z []float64) (hurried bool) {
	squares, gain := 0.0, math.Sqrt(c.cs*(2-c.cs)*c.effective)
	for i, v := range z {
		c.sigmaPath[i] = (1-c.cs)*c.sigmaPath[i] + gain*v
		squares += c.sigmaPath[i] * c.sigmaPath[i]
	}
	c.step.Decay *= (1 - c.cs) * (1 - c.cs)
	expected := math.Sqrt(c.n) * (1 - 1/(4*c.n) + 1/(21*c.n*c.n))
	c.step.Sigma = min(1e40, c.step.Sigma*math.Exp(min(1, c.cs/c.ds*(math.Sqrt(squares)/expected-1))))
	return math.Sqrt(squares/(1-c.step.Decay)) >= (1.4+2/(c.n+1))*expected
}

// adaptShape updates the covariance's path from the mean's step. It returns the
// share of the old covariance to keep, before that of the rank-μ update is taken off.
func (c *cma) adaptShape(y []float64, hurried bool) (keep float64) {
	keep, gain := 1-c.c1, math.Sqrt(c.cc*(2-c.cc)*c.effective)
	if hurried {
		keep, gain = keep+c.c1*c.cc*(2-c.cc), 0
	}
	for i, v := range y {
		c.shapePath[i] = (1-c.cc)*c.shapePath[i] + gain*v
	}
	return keep
}
