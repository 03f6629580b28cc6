package run

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/option"
)

// Noise returns that of new observations, under the draws of a regression's posterior.
func (f *Folder) Noise() (ensemble.Noise, error) {
	var s chainSettings
	model, err := f.Model()
	if err == nil && f.Kind() == Sampling {
		err = f.loadJSON(settingsFile, &s)
	}
	switch {
	case err != nil:
		return nil, err
	case !s.Posterior:
		return nil, option.Errorf("%s: was not sampled with {Posterior}, so it does not know the noise of observations", f.path)
	case s.Noise == 0 && !s.LogLoss:
		return nil, fmt.Errorf("%s: has the loss %s; only mse, mae and huber say what the noise of observations is", f.path, model.Loss().Kind)
	}
	return func(vectors []int) ([]float32, error) {
		noise := spread(len(vectors), s.noiseQuantile(model.Loss()))
		if !s.LogLoss {
			return noise, nil
		}
		return noise, f.scaleByLosses(noise, vectors, model.Loss())
	}, nil
}

// noiseQuantile returns the lower half of the noise's quantile function. Where the noise is
// unknown, its size given a draw is integrated out, and it is in units of that draw's residuals.
func (c ChainConfig) noiseQuantile(loss flat.Loss) func(p float64) float64 {
	switch {
	case c.LogLoss && loss.Kind == flat.MSE:
		return distuv.StudentsT{Sigma: 1, Nu: 2 * c.Beta}.Quantile
	case c.LogLoss:
		return func(p float64) float64 { return -c.Beta * math.Expm1(-math.Log(2*p)/c.Beta) }
	case loss.Kind == flat.MSE:
		return distuv.Normal{Sigma: c.Noise}.Quantile
	case loss.Kind == flat.MAE:
		return distuv.Laplace{Scale: c.Noise / math.Sqrt2}.Quantile
	}
	knee := loss.Delta / c.Noise // Huber's is normal up to there, and exponential beyond.
	tail, core := math.Exp(-knee*knee/2)/knee, math.Sqrt(math.Pi/2)*math.Erf(knee/math.Sqrt2)
	return func(p float64) float64 {
		mass := 2 * p * (tail + core)
		if mass < tail {
			return c.Noise * (math.Log(mass/tail)/knee - knee)
		}
		return -c.Noise * math.Sqrt2 * math.Erfinv((tail+core-mass)/math.Sqrt(math.Pi/2))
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

// scaleByLosses multiplies each value by the typical residual of its vector.
func (f *Folder) scaleByLosses(values []float32, vectors []int, loss flat.Loss) error {
	draw := 0
	err := f.eachLoss(func(size float64) bool {
		if size /= loss.Scale; loss.Kind == flat.MSE {
			size = math.Sqrt(size)
		}
		for ; len(vectors) > 0 && vectors[0] == draw; values, vectors = values[1:], vectors[1:] {
			values[0] *= float32(size)
		}
		draw++
		return len(vectors) > 0
	})
	if err == nil && len(vectors) > 0 {
		err = fmt.Errorf("%s: has %d losses; expected one for each draw", f.File(LossFile), draw)
	}
	return err
}
