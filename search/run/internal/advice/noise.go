package advice

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/mcmc"
)

// Noise returns n values of the noise of new observations, under a posterior with those settings.
// If its deviation is unknown, they are in units of a draw's typical residual, which [Residual] gives.
func Noise(n int, loss flat.Loss, c mcmc.Config, deviation float64) []float32 {
	return spread(n, noiseQuantile(loss, c, deviation))
}

// Residual returns the typical residual of a vector with that value of the loss.
func Residual(loss flat.Loss, value float64) float64 {
	if loss.Kind == flat.MSE {
		return math.Sqrt(value / loss.Scale)
	}
	return value / loss.Scale
}

// noiseQuantile returns the lower half of the noise's quantile function. Where the noise is
// unknown, its size given a draw is integrated out, and it is in units of that draw's residuals.
func noiseQuantile(loss flat.Loss, c mcmc.Config, deviation float64) func(p float64) float64 {
	switch {
	case c.LogLoss && loss.Kind == flat.MSE:
		return distuv.StudentsT{Sigma: 1, Nu: 2 * c.Beta}.Quantile
	case c.LogLoss:
		return func(p float64) float64 { return -c.Beta * math.Expm1(-math.Log(2*p)/c.Beta) }
	case loss.Kind == flat.MSE:
		return distuv.Normal{Sigma: deviation}.Quantile
	case loss.Kind == flat.MAE:
		return distuv.Laplace{Scale: deviation / math.Sqrt2}.Quantile
	}
	knee := loss.Delta / deviation // Huber's is normal up to there, and exponential beyond.
	tail, core := math.Exp(-knee*knee/2)/knee, math.Sqrt(math.Pi/2)*math.Erf(knee/math.Sqrt2)
	return func(p float64) float64 {
		mass := 2 * p * (tail + core)
		if mass < tail {
			return deviation * (math.Log(mass/tail)/knee - knee)
		}
		return -deviation * math.Sqrt2 * math.Erfinv((tail+core-mass)/math.Sqrt(math.Pi/2))
	}
}

// spread returns n values of a symmetric distribution. Steps of the golden ratio cover it more evenly than random draws would.
func spread(n int, quantile func(p float64) float64) []float32 {
	const levels = 1 << 14
	table, values := make([]float32, levels), make([]float32, n)
	for i := range levels / 2 {
		table[i] = float32(quantile((float64(i) + 0.5) / levels))
		table[levels-1-i] = -table[i]
	}
	for i := range values {
		values[i] = table[uint64(i+1)*0x9e3779b97f4a7c15/(1<<64/levels)]
	}
	return values
}
