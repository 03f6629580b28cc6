package advice

import (
	"cmp"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// CheckPosterior returns why a model has no posterior with those settings, whatever its data. Noise is zero if it is unknown.
func CheckPosterior(model source.Model, c mcmc.Config, noise float64) error {
	loss := model.Loss()
	regresses := loss.Kind == flat.MSE || loss.Kind == flat.MAE || loss.Kind == flat.Huber
	switch {
	case c.Beta != 0 || c.LogLoss:
		return option.Errorf("{Posterior} sets {Beta} itself; expected one of the two")
	case noise != 0 && !regresses:
		return option.Errorf("%s: {Noise} is for the losses mse, mae and huber; any other has its noise in it", model.Name)
	case loss.Kind == flat.Huber && noise == 0:
		return option.Errorf("%s: huber's delta fixes a scale, so {Posterior} needs the {Noise} too; mse and mae can leave it unknown", model.Name)
	case loss.Kind == flat.ErrorRate, model.Rewards():
		return option.Errorf("%s: an error rate or a reward is no likelihood, so there is no {Posterior}; set {Beta}, or use a loss such as cross-entropy", model.Name)
	case loss.L1 != 0 || loss.L2 != 0:
		return option.Errorf("%s: the loss has a penalty, which is no part of a likelihood; for {Posterior} leave it out, and set {PriorStd}", model.Name)
	case c.Length == 0 && c.Sigma != 0:
		return option.Errorf("{Sigma} is for a trajectory, whose models are tied together, so they are no {Posterior}; leave it out")
	case c.Length > 1, c.Length == 0 && spelling.Fold(c.Algorithm) == "trajectory":
		return option.Errorf("a trajectory's models are tied together, so they are no {Posterior}; expected another {Algorithm}")
	}
	return nil
}

// observations returns the number of terms whose mean is the loss.
func observations(t *source.Task) float64 {
	data := t.Train.Data()
	switch total := graph.Of(t.Train.Model()).LossFor(data.Labels().Width()); {
	case data.Inputs().Width() == 0: // Episodes without data only estimate one loss.
		return 1
	case total == nil:
		return float64(data.Len())
	default:
		return float64(data.Len()) * float64(total.Terms)
	}
}

// Temper returns the β that makes a task's loss its negative log-likelihood, or that makes the loss's logarithm that.
func Temper(t *source.Task, noise float64) (beta float64, logLoss bool) {
	n, loss := observations(t), t.Model.Loss()
	beta = n / cmp.Or(loss.Scale, 1)
	switch {
	case noise != 0 && loss.Kind == flat.MSE:
		return beta / (2 * noise * noise), false
	case noise != 0 && loss.Kind == flat.MAE:
		return beta * (math.Sqrt2 / noise), false
	case noise != 0:
		return beta / (noise * noise), false
	case loss.Kind == flat.MSE:
		return n / 2, true
	case loss.Kind == flat.MAE:
		return n, true
	}
	return beta, false
}

// Prior returns the space in which a standard normal prior is a posterior's default one. The starts may be nil.
func Prior(t *source.Task, frozen []bool, starts [][]float32) mcmc.Space {
	var first []float32
	if frozen != nil && starts != nil { // Frozen layers are part of the model, but no other start may change the prior.
		first = starts[0]
	}
	centre, scale := defaultPrior(t.Model, findUnits(t, first))
	return mcmc.Space{Frozen: frozen, Centre: centre, Scale: scale}
}

// Starts returns a start for each of a posterior's chains. Chains that start apart show whether they have mixed.
func Starts(t *source.Task, c mcmc.Config) [][]float32 {
	u := findUnits(t, nil)
	starts := [][]float32{u.start(t.Model, c.Seed)}
	for chain := 1; chain < c.Chains; chain++ {
		start := u.start(t.Model, seed.Derive(c.Seed, uint64(chain)))
		for i, frozen := range c.Frozen {
			if frozen {
				start[i] = starts[0][i]
			}
		}
		starts = append(starts, start)
	}
	return starts
}

// defaultPrior lets each unit's sum have a deviation of a few times that of its inputs.
func defaultPrior(model source.Model, u units) (centre, scale []float32) {
	const wide = 3
	centre, scale, start, other := slices.Clone(u.centre), slices.Clone(u.scale), model.Init(0), model.Init(1)
	for _, node := range model.AllNodes() {
		_, embeds := node.Layer.(flat.Embedding)
		for _, tensor := range node.Tensors {
			values, mean, deviation := start[tensor.Offset:][:tensor.Shape.Size()], float32(0), float32(1)
			if values[0] == other[tensor.Offset] { // It starts as a constant.
				mean, deviation = values[0], wide*max(1, values[0], -values[0])
			} else if !embeds {
				deviation = float32(wide / math.Sqrt(float64(tensor.Shape[min(1, len(tensor.Shape)):].Size())))
			}
			for i := range values {
				centre[tensor.Offset+i] += mean
				scale[tensor.Offset+i] *= deviation
			}
		}
	}
	return centre, scale
}
