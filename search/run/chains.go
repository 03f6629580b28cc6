package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// tempered is what chains on a model get if they are given a β.
var tempered = Request{Chains: ChainConfig{Config: mcmc.Config{Warmup: 2000}}, Steps: 10_000}

func (r *Request) resolveChains(t *Task) (err error) {
	c := &r.Chains
	if c.Frozen, err = freeze(t, r.Freeze, c.Frozen); err != nil {
		return err
	}
	if err := refuseIntegers(t, c.Frozen); err != nil {
		return err
	}
	if r.starts() > 1 {
		c.Chains = cmp.Or(c.Chains, r.starts())
	}
	if err := r.resolveTarget(t); err != nil || t.Func == nil && t.Train == nil && (c.Posterior || c.ABC) {
		return err
	}
	chosen := ""
	if c.Posterior || c.ABC || t.Func != nil {
		chosen = advice.Sampler(t, c.Config, c.Warmup != 0 || c.AnnealFrom != 0 || slices.Contains(r.Zeros, "Warmup"))
	}
	if _, err := r.selectMethod(t, mcmc.Algorithms(), &c.Algorithm, chosen); err != nil {
		return err
	}
	if chosen == "" && c.Algorithm != "smc" && c.Algorithm != "hmc" {
		r.options().Fill(option.Of(&tempered).For(string(r.Kind)))
	} else {
		var settings mcmc.Config
		settings, c.firstSteps = advice.ChainSettings(t, c.Config, r.Steps)
		r.options().Fill(option.Of(&settings))
	}
	r.options().Fill(option.Of(&usual).For(string(r.Kind)))

	trial := c.Config
	if c.defaultPrior { // The layers' priors come later, and some samplers need one.
		trial.Priors = []mcmc.Prior{{}}
	}
	if trial, err = trial.Resolve(t.Dim()); err != nil {
		return err
	}
	trial.Space = c.Space
	c.Config, c.firstSteps = trial, c.firstSteps*(1+(4*trial.Thin-1)/max(1, c.firstSteps))
	return r.checkThin()
}

// refuseIntegers names the first of a model's that is not frozen.
func refuseIntegers(t *Task, frozen []bool) error {
	if t.Func != nil {
		return nil
	}
	for i, whole := range t.Model.Integers() {
		if whole && (frozen == nil || !frozen[i]) {
			return option.Errorf("%s: %s is an integer, and samplers draw only real numbers; sum it out in the loss, or fix it with {Freeze}", t.Model.Name, t.Model.Names()[i])
		}
	}
	return nil
}

// resolveTarget settles what is sampled. With no β, that is a model's posterior.
func (r *Request) resolveTarget(t *Task) error {
	c := &r.Chains
	if c.Beta != 0 && c.Beta == c.chosenBeta {
		c.Beta, c.LogLoss = 0, false
	}
	if lower, upper := r.bounds(t); lower != nil && c.Lower == nil && c.Upper == nil {
		c.Lower, c.Upper = lower, upper
	}
	if t.Func == nil {
		c.LogPrior = t.Model.LogPrior() != ""
		c.Posterior = c.Posterior || c.Beta == 0 && !c.LogLoss && !c.ABC
		if c.Priors == nil {
			c.Priors = advice.StatedPriors(t.Model)
		}
	}
	switch {
	case c.ABC && c.Posterior:
		return option.Errorf("{ABC} is for a loss that is a distance, and {Posterior} for one that is a likelihood; expected one of the two")
	case !c.Posterior && c.Noise != 0:
		return option.Errorf("{Noise} is that of a model's posterior; expected no {Beta} or {ABC} beside it")
	case c.Posterior:
		if err := advice.CheckPosterior(t, c.Config, c.Noise); err != nil || t.Train == nil {
			return err
		}
		c.Beta, c.LogLoss = advice.Temper(t, c.Noise)
		c.chosenBeta = c.Beta
		if c.Centre != nil || c.Scale != nil {
			c.PriorStd = cmp.Or(c.PriorStd, 1)
		}
	}
	c.defaultPrior = (c.Posterior || c.ABC && t.Func == nil) && c.PriorStd == 0 && c.Centre == nil && c.Scale == nil
	return nil
}

// suit returns the task as the request needs it. The distance of ABC is to one simulation, and not a mean over several.
func (r *Request) suit(t *Task) (*Task, error) {
	if t == nil || !r.Chains.ABC {
		return t, nil
	}
	return source.WithOneEpisode(t)
}

func (r *Request) checkThin() error {
	if r.Steps != 0 && r.Steps < r.Chains.Thin {
		return option.Errorf("{Steps} is %d and {Thin} is %d, which would keep no draw; expected at least as many steps as that", r.Steps, r.Chains.Thin)
	}
	return nil
}

// newSampler takes a resolved request, and fills in what depends on the data: a posterior's priors, and the starts.
func (r *Request) newSampler(t *Task) (*mcmc.Sampler, error) {
	c, starts := &r.Chains, r.Starts
	if r.Starts64 != nil {
		return mcmc.New64(r.Starts64, c.Config)
	}
	if c.defaultPrior {
		space := advice.DefaultSpace(t, c.Frozen, r.firstStart())
		c.Centre, c.Scale, c.Priors = space.Centre, space.Scale, slices.Concat(space.Priors, c.Priors)
		if c.Priors == nil {
			c.Priors = []mcmc.Prior{{Law: mcmc.Hierarchical}} // This one is of no parameter, and says that they are all flat.
		}
	}
	if c.LogLoss && c.Posterior && (advice.IsNet(t) || c.defaultPrior && t.Dim() >= t.Samples()) { // It may fit its data exactly.
		constant, err := advice.BestConstant(context.Background(), t)
		if c.NoisePrior = 1; err != nil {
			return nil, err
		} else if constant.Loss > 0 {
			c.NoisePrior = constant.Loss
		}
	}
	if starts == nil && c.Posterior {
		starts = advice.Starts(t, c.Config)
	} else if starts == nil {
		starts = [][]float32{t.Model.Init(c.Seed)}
	}
	return mcmc.New(starts, c.Config)
}
