package mcmc

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
)

// DefaultChains is the number of chains, unless it is given or there are several starts.
const DefaultChains = 4

// Limits on the vectors that a sampler keeps, and on the values in them.
const maxWalkers, maxValues = 1 << 20, 1 << 30

// Config is a sampler's settings. A zero field stands for its default; docs/mcmc.md explains them.
// With no Algorithm, it is the first of [Algorithms] that takes the other settings.
type Config struct {
	Algorithm string `json:"algorithm" help:"The sampler (default: one that suits the problem)."`
	Chains    int    `json:"chains" help:"Chains to run (default: 4, or one for each of several starting vectors, or more for smc)."`
	Thin      int64  `json:"thin" help:"Keep every Nth step as a draw (default: 1, or what suits a posterior)."`

	// In a Config on its own, zero means no warm-up, and is a seed like any other.
	Warmup int64  `json:"warmup" or:"0" within:"1 1e12" help:"Steps in which proposals adapt, and nothing is drawn (default: what suits the sampler)."`
	Seed   uint64 `json:"seed" group:"Compute" help:"The seed of all random numbers (default 1)."`

	Beta       float64 `json:"beta" group:"Target" within:"1e-30 1e30" help:"The inverse temperature, which multiplies the loss (default: that of a model's posterior, or 1 for a function)."`
	PriorStd   float64 `json:"prior_std" group:"Target" within:"1e-30 1e30" help:"The deviation of a Gaussian prior on each parameter that has no other (default: none, or what suits a posterior)."`
	AnnealFrom float64 `json:"anneal_from" group:"Target" within:"1e-30 1e30" help:"Start at this beta, and move geometrically to the target's over three quarters of the warm-up."`

	// LogLoss puts log L in the place of a positive loss L. That is what is left of a likelihood when its scale, with the prior 1/σ, is integrated out.
	LogLoss bool `json:"log_loss,omitzero"`

	// NoisePrior, if not zero, makes that prior half-Cauchy instead. It is the loss that residuals of the prior's scale would have.
	NoisePrior float64 `json:"noise_prior,omitzero"`

	// LogPrior says that [Run] will be given [Options.LogPrior].
	LogPrior bool `json:"log_prior,omitzero"`

	ABC   bool  `json:"abc,omitzero" group:"Target" help:"Take the loss for a distance between the data and a simulation, and sample the prior where that is small."`
	Evals int64 `json:"evals,omitzero" within:"20000 1e15" help:"For ABC: the budget of simulations (default 2000000)."`

	// Set Step or Warmup. For adaptive and demc, Step is the size of the first proposals, since they still learn the target's shape.
	Step   float64 `json:"step" within:"1e-30 1e30" help:"The size of proposals (default: adapted in warm-up)."`
	Coords int     `json:"coords" help:"Random coordinates that a move changes (default: all)."`

	// Minibatch needs an [eval.Itemizer]. A state's loss is then that on a fixed 1,024 samples.
	Minibatch bool `json:"minibatch,omitzero" help:"Decide each move on as few samples as it takes. This is approximate."`

	Leaps        int     `json:"leaps,omitzero" within:"1 1e6" help:"For hmc: the most leapfrog steps in a typical path (default: 128 to 1024, by their cost)."`
	Temperatures int     `json:"temperatures" help:"For tempering: the rungs of each chain's ladder (default 8)."`
	Length       int     `json:"length" help:"For trajectory: the models in a draw (default 4)."`
	Sigma        float64 `json:"sigma" within:"1e-30 1e30" help:"For trajectory: the deviation between neighbouring models (default 0.05)."`

	Space `json:"-"`
}

// Resolve returns the settings for so many parameters with their defaults filled in, or
// why [New] would refuse them. It takes no memory, so it can come before costly work.
func (c Config) Resolve(dim int) (Config, error) {
	if err := c.checkSpace(dim); err != nil {
		return c, err
	}
	_, err := c.resolve(c.countFree(dim))
	return c, err
}

// resolve takes the number of parameters that move.
func (c *Config) resolve(dim int) (entry, error) {
	options := option.Of(c)
	i, err := Algorithms().Select(c.Algorithm, "", options.Given().Names())
	if err := cmp.Or(err, options.Check()); err != nil {
		return entry{}, err
	}
	e := samplers[i]
	c.Algorithm = e.Name
	options.Fill(option.Of(&e.defaults))
	options.Fill(option.Of(&Config{Chains: DefaultChains, Thin: 1, Beta: 1}))
	if c.Coords >= dim {
		c.Coords = 0
	}
	vectors := float64(c.Chains) * float64(c.replicas())
	switch {
	case dim < 1:
		return e, errors.New("there are no parameters to sample")
	case c.Minibatch && c.LogLoss:
		return e, errors.New("minibatches cannot decide on the logarithm of the loss, which an unknown noise needs; state the noise")
	case e.needsPrior && c.PriorStd == 0 && len(c.Priors) == 0:
		return e, fmt.Errorf("%s needs a prior; set its standard deviation", e.Name)
	case e.ownsWarmup && (c.Warmup != 0 || c.AnnealFrom != 0):
		return e, option.Errorf("%s anneals and warms up for as long as it needs; expected no {Warmup} or {AnnealFrom}, or another {Algorithm}", e.Name)
	case c.AnnealFrom != 0 && c.Warmup == 0:
		return e, errors.New("annealing happens in warm-up, but there is none")
	case vectors > maxWalkers || vectors*float64(dim) > maxValues:
		return e, fmt.Errorf("the chains would hold %.0f vectors of %d parameters; the limits are %d vectors and %d values", vectors, dim, maxWalkers, maxValues)
	}
	var bytes float64
	if e.check != nil {
		if bytes, err = e.check(c, dim); err != nil {
			return e, err
		}
	}
	const copies = 3 // a vector, its proposal, and the noise
	return e, memory.Check(fmt.Sprintf("%d chains of %s", c.Chains, e.Name), bytes+4*copies*vectors*float64(dim))
}

// replicas returns the number of vectors in a chain.
func (c *Config) replicas() int { return max(1, c.Temperatures, c.Length) }

// beta returns β at a step.
func (c *Config) beta(step int64) float64 {
	if left := 1 - float64(step)/(0.75*float64(c.Warmup)); c.AnnealFrom != 0 && left > 0 {
		return c.Beta * math.Pow(c.AnnealFrom/c.Beta, left)
	}
	return c.Beta
}
