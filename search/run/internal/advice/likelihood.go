package advice

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// LogNormaliser returns what makes exp(−β·loss) the likelihood of all the data. The noise is the deviation that a regression was given.
func LogNormaliser(t *source.Task, beta, noise float64) float64 {
	n, loss := observations(t), t.Model.Loss()
	rate := beta * loss.Scale / n // of one residual's square, or of its size
	switch loss.Kind {
	case flat.MSE:
		return n / 2 * math.Log(rate/math.Pi)
	case flat.MAE:
		return n * math.Log(rate/2)
	case flat.Huber:
		knee := loss.Delta / noise
		return -n * math.Log(noise*(math.Sqrt(2*math.Pi)*math.Erf(knee/math.Sqrt2)+2*math.Exp(-knee*knee/2)/knee))
	}
	return 0
}

// Pointwise returns each sample's log-likelihood for each of a posterior's draws. If the noise
// was integrated out, each draw gets one from its distribution given that draw.
func Pointwise(ctx context.Context, t *source.Task, c mcmc.Config, noise float64, draws *eval.Rows) ([]float32, error) {
	pool, err := eval.NewPool(t.Train, 0)
	if err != nil {
		return nil, err
	}
	defer pool.Close() //nolint:errcheck // The results are complete by then.
	n, normaliser := t.Samples(), LogNormaliser(t, c.Beta, noise)
	out, losses := make([]float32, 0, draws.Len()*n), make([]float64, n)
	gamma := distuv.Gamma{Alpha: c.Beta, Beta: 1, Src: rand.NewPCG(c.Seed, 0)}
	for i := range draws.Len() {
		if err := pool.SampleLosses(ctx, eval.NewRows(1, draws.Dim(), draws.Row(i)), eval.Batch{}, losses); err != nil {
			return nil, err
		}
		beta := c.Beta
		if c.LogLoss {
			beta = gamma.Rand() / (floats.Sum(losses) / float64(n))
			normaliser = LogNormaliser(t, beta, 0)
		}
		for _, loss := range losses {
			out = append(out, float32((normaliser-beta*loss)/float64(n)))
		}
	}
	return out, nil
}
