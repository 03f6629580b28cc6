package mcmc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/internal/driver"
)

// maxSteps is far beyond any run, and keeps products with the number of chains from overflowing.
const maxSteps = 1 << 42

// Options say how long a sampler runs, and what becomes of its draws.
type Options struct {
	// Steps is the steps of each chain after warm-up, counted from the sampler's
	// creation, so a resumed run takes the same number, or a larger one.
	Steps int64

	// LogPrior's loss is minus a further term of the prior's logarithm, as from [eval.NewLogPrior]. [Config.LogPrior] says whether there is one.
	LogPrior eval.Evaluator

	// OnDraw, if set, is called after every Thin'th step past warm-up, to read each
	// chain's [Sampler.State]. OnStep is called after every step, and for smc after every move. An error from either ends the run.
	OnDraw, OnStep func(*Sampler) error

	// Checkpoint, if not empty, is a file for [Sampler.Save]. It is written at the
	// start, at the end, and after a step whenever CheckpointEvery has passed; zero
	// means 10 seconds. No checkpoint follows an error from OnDraw, so the last
	// one never counts a draw that was lost.
	Checkpoint      string
	CheckpointEvery time.Duration

	// Save, if set, is called at those times instead of writing Checkpoint, to store the sampler in
	// its own way. That is also the moment to flush draws to disk.
	Save func(*Sampler) error
}

// Elapsed returns the time that the sampler has spent in [Run], up to its latest step.
func (s *Sampler) Elapsed() time.Duration { return s.walkers.tally.Elapsed }

// Run advances the sampler until it has taken its steps. Moves of a few
// coordinates use an [eval.Cacher]'s caches where those help. After an error, as
// when ctx is cancelled, the sampler is at the end of a step, and can go on.
func Run(ctx context.Context, evaluator eval.Evaluator, s *Sampler, o Options) error {
	w := s.walkers
	if o.Steps < 0 || o.Steps > maxSteps || w.Warmup > maxSteps-o.Steps {
		return fmt.Errorf("%d steps after %d of warm-up: expected 0 to %d in all", o.Steps, w.Warmup, int64(maxSteps))
	}
	if w.LogPrior != (o.LogPrior != nil) {
		return errors.New("the sampler's settings and the options disagree on whether there is a LogPrior")
	}
	defer w.detach()
	w.logPrior = o.LogPrior
	if err := w.attach(ctx, evaluator); err != nil {
		return err
	}
	return driver.Loop{Elapsed: &w.tally.Elapsed, Interval: o.CheckpointEvery}.Run(ctx, &runner{sampler: s, options: o})
}

// A runner is a sampler with its options, as the driver takes it.
type runner struct {
	sampler *Sampler
	options Options
	lost    error // why OnDraw has lost a draw
}

func (r *runner) Done() bool { return r.sampler.Steps() >= r.sampler.walkers.Warmup+r.options.Steps }

func (r *runner) Step(ctx context.Context) error { return r.sampler.step(ctx) }

func (r *runner) Report() error {
	s, o := r.sampler, &r.options
	if past := s.Steps() - s.walkers.Warmup; o.OnDraw != nil && !s.walkers.unfinished && past > 0 && past%s.walkers.Thin == 0 {
		r.lost = o.OnDraw(s)
	}
	if r.lost != nil || o.OnStep == nil {
		return r.lost
	}
	return o.OnStep(s)
}

func (r *runner) Save(bool) error {
	switch {
	case r.lost != nil:
		return r.lost
	case r.options.Save != nil:
		return r.options.Save(r.sampler)
	case r.options.Checkpoint != "":
		return r.sampler.Save(r.options.Checkpoint)
	}
	return nil
}
