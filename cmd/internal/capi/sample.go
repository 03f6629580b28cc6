package capi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

type sampleOptions struct {
	seedOption
	runOptions
	Posterior    bool    `json:"posterior"`
	Noise        float64 `json:"noise"`
	Beta         float64 `json:"beta"`
	PriorStd     float64 `json:"prior_std"`
	AnnealFrom   float64 `json:"anneal_from"`
	Chains       uint32  `json:"chains"`
	Steps        uint64  `json:"steps"`
	Warmup       *uint64 `json:"warmup"`
	Thin         uint64  `json:"thin"`
	Algo         string  `json:"algo"`
	Step         float64 `json:"step"`
	Coords       uint32  `json:"coords"`
	Temperatures uint32  `json:"temperatures"`
	Length       uint32  `json:"length"`
	Sigma        float64 `json:"sigma"`
	Minibatch    bool    `json:"minibatch"`
}

func (o sampleOptions) config() run.ChainConfig {
	c := run.ChainConfig{Posterior: o.Posterior, Noise: o.Noise, Config: mcmc.Config{
		Algorithm: o.Algo, Chains: int(o.Chains), Thin: int64(o.Thin), Seed: o.seed(), Beta: o.Beta, PriorStd: o.PriorStd, AnnealFrom: o.AnnealFrom,
		Step: o.Step, Coords: int(o.Coords), Temperatures: int(o.Temperatures), Length: int(o.Length), Sigma: o.Sigma, Minibatch: o.Minibatch,
	}}
	if o.Warmup != nil {
		c.Warmup = cmp.Or(int64(*o.Warmup), run.NoWarmup)
	}
	return c
}

// Sample starts chains on a problem, or on the host's function.
func Sample(r *Request) (object, error) {
	var o sampleOptions
	if err := r.read(&o, "start", "frozen"); err != nil {
		return nil, err
	}
	if r.Parent == 0 {
		return sampleFunction(r, o)
	}
	p, err := find[*problem](r.Parent, "a problem")
	if err != nil {
		return nil, err
	}
	theirs, starts, err := p.starts(r, o.seed())
	if err != nil {
		return nil, err
	}
	c := o.config()
	if c.Frozen, err = p.frozen(r); err == nil {
		c.Frozen, err = p.freeze(c.Frozen, o.Freeze)
	}
	if err != nil {
		return nil, err
	}
	return o.inFolder(func(j *job, path string) (object, error) {
		chains, err := run.NewChains(path, p.task, starts, c, run.ChainOptions{Options: o.options(run.Options{Compute: p.compute}), Steps: int64(o.Steps)})
		if err != nil {
			return nil, err
		}
		if !o.Posterior && o.Beta == 0 {
			j.note(spell(run.Aimless.Err()))
		}
		return j.sample(chains, p.model, path, theirs), nil
	})
}

// sample runs chains, new or resumed.
func (j *job) sample(chains *run.Chains, m *model, path string, start []float32) *job {
	hooks := run.Hooks{Note: j.note, Progress: j.report}
	if j.temporary == "" {
		hooks.Trace = func(w io.Writer, t run.Trace) error { return chart.Trace(chains.Config().Config, t).WritePNG(w) }
	}
	return j.start(func(ctx context.Context) error {
		summary, err := chains.Run(ctx, hooks)
		if err == nil {
			j.doubt(summary)
		}
		return cmp.Or(err, j.offer(path, m.layout, start))
	})
}

func (j *job) doubt(s run.ChainSummary) {
	j.warn(s.Doubts...)
	if s.Warning != "" {
		j.note(fmt.Sprintf("warning: %s; %s", s.Warning, spell(cmp.Or(s.Advice, run.MoreSteps).Err())))
	}
}

// sampleFunction keeps the draws in memory.
func sampleFunction(r *Request, o sampleOptions) (object, error) {
	if o.Posterior || o.Noise != 0 || o.Minibatch || !o.isZero() {
		return nil, errNoProblem
	}
	l, starts, err := functionStarts(r)
	if err != nil {
		return nil, err
	}
	frozen, err := l.frozen(r)
	if err != nil {
		return nil, err
	}
	c, steps := o.config().Config, cmp.Or(int64(o.Steps), run.DefaultSteps)
	c.Warmup = max(0, cmp.Or(c.Warmup, run.DefaultWarmup))
	sampler, err := mcmc.Space{Frozen: frozen}.New(starts, c)
	if err != nil {
		return nil, err
	}
	c = sampler.Config()
	each, width := int(steps/c.Thin), l.length*max(1, c.Length)
	if each < 1 {
		return nil, fmt.Errorf("`steps` is %d and `thin` is %d, which would keep no draw", steps, c.Thin)
	}
	if err := memory.Check("the draws", float64(c.Chains)*float64(each)*(4*float64(width)+8)); err != nil {
		return nil, err
	}
	j, draws, losses := newJob(nil), make([]float32, c.Chains*each*width), make([]float64, c.Chains*each)
	options := mcmc.Options{Steps: steps}
	options.OnDraw = func(s *mcmc.Sampler) error {
		for chain := range c.Chains {
			at := chain*each + int(s.Draws()) - 1
			params, loss := s.State(chain)
			copy(draws[at*width:], params)
			losses[at] = loss
		}
		return nil
	}
	options.OnStep = func(s *mcmc.Sampler) error {
		_, loss := s.State(0)
		j.report(run.Progress{Share: float64(s.Steps()) / float64(c.Warmup+steps), Evals: s.Evals(), Elapsed: s.Elapsed(), Loss: loss})
		return nil
	}
	return j.start(func(ctx context.Context) error {
		if err := mcmc.Run(ctx, host{j, l.length}, sampler, options); err != nil {
			return err
		}
		summary := run.SummarizeChains(sampler, slices.Collect(slices.Chunk(losses, each)))
		j.doubt(summary)
		j.set("kind", run.Sampling)
		j.set("summary", summary)
		j.set("draws", floatArray(draws, c.Chains, each, width))
		j.set("losses", doubleArray(losses, c.Chains, each))
		return nil
	}), nil
}
