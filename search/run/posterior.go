package run

import (
	"cmp"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
)

// NoWarmup is a [ChainConfig]'s Warmup of none. There zero stands for 2,000 steps, or for what suits a posterior.
const NoWarmup = -1

// The lengths of chains, unless they are given or are a posterior's.
const DefaultWarmup, DefaultSteps = 2000, 10_000

func (c *ChainConfig) setLengths(warmup, steps int64, given *int64) {
	if c.Warmup = cmp.Or(c.Warmup, warmup); c.Warmup == NoWarmup {
		c.Warmup = 0
	}
	*given = cmp.Or(*given, steps)
}

// A ChainConfig says what chains sample, and how.
// Unlike in a bare [mcmc.Config], a Warmup of zero is the default length; see [NoWarmup].
type ChainConfig struct {
	mcmc.Config
	Frozen []bool `json:"-"` // as in [mcmc.Space]

	// Posterior makes the target the Bayesian posterior, with the loss as its negative log-likelihood; see docs/mcmc.md.
	// It sets Beta, and chooses the prior, the sampler, Warmup, Steps and Thin where those are zero.
	Posterior bool `json:"posterior,omitzero"`

	// Noise is the deviation of a regression's targets about its outputs. By default it is unknown, with the prior 1/σ.
	Noise float64 `json:"noise,omitzero"`
}

// check returns why the settings cannot serve a model, whatever its data.
func (c ChainConfig) check(model Model) error {
	loss := model.Loss()
	regresses := loss.Kind == flat.MSE || loss.Kind == flat.MAE || loss.Kind == flat.Huber
	switch {
	case !c.Posterior && c.Noise != 0:
		return option.Errorf("{Noise} is that of a posterior; expected {Posterior} too")
	case !c.Posterior:
		return nil
	case c.Beta != 0 || c.LogLoss:
		return option.Errorf("{Posterior} sets {Beta} itself; expected one of the two")
	case c.Noise != 0 && !regresses:
		return option.Errorf("%s: {Noise} is for the losses mse, mae and huber; any other has its noise in it", model.Name)
	case c.Noise != 0 && !(c.Noise >= 1e-12 && c.Noise <= 1e15):
		return option.Errorf("{Noise} is %g; expected a number from 1e-12 to 1e15", c.Noise)
	case loss.Kind == flat.Huber && c.Noise == 0:
		return option.Errorf("%s: huber's delta fixes a scale, so {Posterior} needs the {Noise} too; mse and mae can leave it unknown", model.Name)
	case loss.Kind == flat.ErrorRate, model.Rewards():
		return option.Errorf("%s: an error rate or a reward is no likelihood, so there is no {Posterior}; set {Beta}, or use a loss such as cross-entropy", model.Name)
	case loss.L1 != 0 || loss.L2 != 0:
		return option.Errorf("%s: the loss has a penalty, which is no part of a likelihood; for {Posterior} leave it out, and set {PriorStd}", model.Name)
	case c.Length > 1 || c.Length == 0 && spelling.Fold(c.Algorithm) == "trajectory":
		return option.Errorf("a trajectory's models are tied together, so they are no {Posterior}; expected another {Algorithm}")
	}
	return nil
}

// observations returns the number of terms whose mean is the loss.
func observations(t *Task) float64 {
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

// temper sets the Beta of a posterior.
func (c *ChainConfig) temper(t *Task) {
	n, loss := observations(t), t.Model.Loss()
	switch c.Beta = n / cmp.Or(loss.Scale, 1); {
	case c.Noise != 0 && loss.Kind == flat.MSE:
		c.Beta /= 2 * c.Noise * c.Noise
	case c.Noise != 0 && loss.Kind == flat.MAE:
		c.Beta *= math.Sqrt2 / c.Noise
	case c.Noise != 0:
		c.Beta /= c.Noise * c.Noise
	case loss.Kind == flat.MSE:
		c.Beta, c.LogLoss = n/2, true
	case loss.Kind == flat.MAE:
		c.Beta, c.LogLoss = n, true
	}
}

// place returns the space of a posterior's chains, and their starts.
func (c ChainConfig) place(t *Task, starts [][]float32) (mcmc.Space, [][]float32) {
	var first []float32
	if starts != nil {
		first = starts[0]
	}
	model, u, space := t.Model, findUnits(t, nil), mcmc.Space{Frozen: c.Frozen}
	if c.Frozen != nil { // Frozen layers are part of the model, but no other start may change the prior.
		u = findUnits(t, first)
	}
	if c.PriorStd == 0 {
		space.Centre, space.Scale = defaultPrior(model, u)
	}
	for chain := 0; first == nil && chain < cmp.Or(c.Chains, defaultChains); chain++ { // Chains that start apart show whether they have mixed.
		start := u.start(model, seed.Derive(c.Seed, uint64(chain)))
		if chain == 0 {
			start = u.start(model, c.Seed)
		}
		for i, frozen := range c.Frozen {
			if frozen && chain > 0 {
				start[i] = starts[0][i]
			}
		}
		starts = append(starts, start)
	}
	return space, starts
}

const defaultChains = 4

// chooseSampler gives a random walk the steps that it needs, which grow as the square of the parameters, if that takes only seconds.
func (c *ChainConfig) chooseSampler(t *Task, steps *int64) {
	const (
		mostAdaptive = 400
		least, most  = 10_000, 400_000
		budget       = 2e11 // in multiply-adds, for the warm-up of all chains
		draws        = 2500
	)
	free := countFree(t.Model, c.Frozen)
	if c.Algorithm == "" && free <= mostAdaptive && c.Coords == 0 {
		c.Algorithm = "adaptive"
	}
	n, work := float64(free), plan.WithLoss(t.Train.Model(), t.Train.Data().Labels().Width()).SampleWork()
	if s, ok := t.Model.Simulator(); ok {
		work *= int64(s.Steps)
	}
	each := float64(t.Train.Data().Len())*float64(work) + 20*n*min(n, mostAdaptive)
	length := int64(max(least, min(most, 100*n*n, budget/each/defaultChains))) / draws * draws
	if *steps == 0 {
		c.Thin = cmp.Or(c.Thin, length/draws)
	}
	c.setLengths(length, length, steps)
}

// defaultPrior lets each unit's sum have a deviation of a few times that of its inputs.
func defaultPrior(model Model, u units) (centre, scale []float32) {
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
