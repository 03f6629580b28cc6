package advice

import (
	"cmp"
	"math"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// CheckPosterior returns why a model has no posterior with those settings, as far as its task can tell. Noise is zero if it is unknown.
func CheckPosterior(t *source.Task, c mcmc.Config, noise float64) error {
	model, loss := t.Model, t.Model.Loss()
	regresses := loss.Kind == flat.MSE || loss.Kind == flat.MAE || loss.Kind == flat.Huber
	switch {
	case c.Beta != 0 || c.LogLoss:
		return option.Errorf("{Posterior} sets {Beta} itself; expected one of the two")
	case noise != 0 && !regresses:
		return option.Errorf("%s: {Noise} is for the losses mse, mae and huber; any other has its noise in it", model.Name)
	case loss.Kind == flat.Huber && noise == 0:
		return option.Errorf("%s: huber's delta fixes a scale, so a posterior needs the {Noise} too; mse and mae can leave it unknown", model.Name)
	case loss.Kind == flat.ErrorRate, model.Rewards():
		return option.Errorf("%s: an error rate or a reward is no likelihood, so there is no posterior; set {Beta}, or use a loss such as cross-entropy", model.Name)
	case t.Train != nil && t.Train.Noisy():
		return option.Errorf("%s: the simulator draws random numbers, so its loss is no likelihood; if it is a distance from the data, add {ABC}", model.Name)
	case loss.L1 != 0 || loss.L2 != 0:
		return option.Errorf("%s: the loss has a penalty, which is no part of a likelihood; for a posterior leave it out and state a prior, or else set {Beta}", model.Name)
	case c.Length == 0 && c.Sigma != 0:
		return option.Errorf("{Sigma} is for a trajectory, whose models are tied together, so they are no posterior; set {Beta}")
	case c.Length > 1, c.Length == 0 && spelling.Fold(c.Algorithm) == "trajectory":
		return option.Errorf("a trajectory's models are tied together, so they are no posterior; set {Beta}")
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
