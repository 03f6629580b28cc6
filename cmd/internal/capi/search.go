package capi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

type strategyOptions struct {
	seedOption
	Algo       string  `json:"algo"`
	Population uint32  `json:"population"`
	Sigma      float64 `json:"sigma"`
	LR         float64 `json:"lr"`
	Rank       uint32  `json:"rank"`
	Evals      uint64  `json:"evals"`
}

func (o strategyOptions) config(r *Request, l layout) (c search.Config, err error) {
	c = search.Config{Algorithm: o.Algo, Population: int(o.Population), Sigma: o.Sigma, LearningRate: o.LR, Rank: int(o.Rank), Seed: o.seed()}
	for name, bound := range map[string]*[]float32{"lower": &c.Lower, "upper": &c.Upper} {
		theirs, err := r.array(name).vector(l.length)
		if err != nil {
			return c, err
		}
		*bound = l.in(nil, theirs)
	}
	c.Frozen, err = l.frozen(r)
	return c, err
}

type limitOptions struct {
	Time     duration `json:"time"`
	StopLoss *float64 `json:"stop_loss"`
	Patience uint64   `json:"patience"`
}

// limits returns those with what the options set.
func (o limitOptions) limits(l run.Limits, evals uint64) run.Limits {
	return run.Limits{
		Evals: cmp.Or(int64(evals), l.Evals), Time: cmp.Or(time.Duration(o.Time), l.Time),
		Patience: cmp.Or(int64(o.Patience), l.Patience), StopLoss: cmp.Or(o.StopLoss, l.StopLoss),
	}
}

type searchOptions struct {
	strategyOptions
	limitOptions
	runOptions
	Batch batchSize `json:"batch"`
}

// Search starts a search of a problem, or of the host's function.
func Search(r *Request) (object, error) {
	var o searchOptions
	if err := r.read(&o, "start", "lower", "upper", "frozen"); err != nil {
		return nil, err
	}
	if r.Parent == 0 {
		return searchFunction(r, o)
	}
	p, err := find[*problem](r.Parent, "a problem")
	if err != nil {
		return nil, err
	}
	theirs, starts, err := p.starts(r, o.seed())
	if err != nil || len(starts) > 1 {
		return nil, cmp.Or(err, errOneStart)
	}
	c, err := o.config(r, p.layout)
	if err != nil {
		return nil, err
	}
	if c.Frozen, err = p.freeze(c.Frozen, o.Freeze); err != nil {
		return nil, err
	}
	options := run.SearchOptions{Options: o.options(run.Options{Compute: p.compute}), Limits: o.limits(run.Limits{}, o.Evals), Batch: int(o.Batch)}
	return o.inFolder(func(j *job, path string) (object, error) {
		s, err := run.NewSearch(path, p.task, append(starts, nil)[0], c, options)
		if err != nil {
			return nil, err
		}
		return j.search(s, p.model, path, theirs), nil
	})
}

// search runs a search, new or resumed.
func (j *job) search(s *run.Search, m *model, path string, start []float32) *job {
	hooks := run.Hooks{Note: j.note, Progress: j.report}
	if j.temporary == "" {
		hooks.Curve = func(w io.Writer, h run.History) error {
			return chart.LearningCurve(s.Config().Algorithm, h, m.Rewards()).WritePNG(w)
		}
	}
	return j.start(func(ctx context.Context) error {
		summary, err := s.Run(ctx, hooks)
		j.warn(summary.Warnings...)
		return cmp.Or(err, j.offer(path, m.layout, start))
	})
}

func (j *job) warn(advice ...run.Advice) {
	for _, a := range advice {
		j.note("warning: " + spell(a.Err()))
	}
}

// functionBudget is the evaluations of a search that has no other limit.
const functionBudget = 100_000

func searchFunction(r *Request, o searchOptions) (object, error) {
	if o.Batch != 0 || !o.isZero() {
		return nil, errNoProblem
	}
	start, c, err := o.forFunction(r)
	if err != nil {
		return nil, err
	}
	limits := o.limits(run.Limits{}, o.Evals)
	if limits.Evals == 0 && limits.Time == 0 {
		limits.Evals = functionBudget
	}
	strategy, err := search.New(start, c)
	if err != nil {
		return nil, err
	}
	j := newJob(nil)
	options := search.Options{Evals: limits.Evals, Time: limits.Time, StopLoss: limits.StopLoss, Patience: limits.Patience, OnGeneration: func(p search.Progress) error {
		j.report(run.Progress{Share: limits.Share(p.Evals, p.Elapsed), Evals: p.Evals, Elapsed: p.Elapsed, Loss: p.Loss})
		return nil
	}}
	if err := options.Check(strategy.Config()); err != nil {
		return nil, err
	}
	return j.start(func(ctx context.Context) error {
		result, err := search.Run(ctx, host{j, len(start)}, strategy, options)
		summary := run.SummarizeSearch(result)
		j.set("kind", run.Searching)
		j.set("summary", summary)
		j.set("best", floatArray(result.Best, len(result.Best)))
		if err == nil && (result.Reason == search.Diverged || result.Reason == search.OnlyNaN) {
			return errors.New(limits.Explain(result.Reason))
		} else if err == nil {
			j.warn(summary.Warnings...)
		}
		return err
	}), nil
}
