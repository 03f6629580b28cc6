package mcmc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/eval"
)

// maxSteps is far beyond any run, and keeps products with the number of chains from overflowing.
const maxSteps = 1 << 42

// Options say how long a sampler runs, and what becomes of its draws.
type Options struct {
	// Steps is the steps of each chain after warm-up, counted from the sampler's
	// creation, so a resumed run takes the same number, or a larger one.
	Steps int64

	// OnDraw, if set, is called after every Thin'th step past warm-up, to read each
	// chain's [Sampler.State]. OnStep is called after every step. An error from either ends the run.
	OnDraw, OnStep func(*Sampler) error

	// Checkpoint, if not empty, is a file for [Sampler.Save]. It is written at the
	// start, at the end, and after a step whenever CheckpointEvery has passed; zero
	// means 10 seconds. BeforeCheckpoint, if set, is the moment to flush draws to
	// disk. No checkpoint follows an error from it or from OnDraw, so the last one
	// never counts a draw that was lost.
	Checkpoint       string
	CheckpointEvery  time.Duration
	BeforeCheckpoint func() error

	// Save, if set, is called at those times instead of writing Checkpoint, to store the sampler in its own way.
	Save func(*Sampler) error
}

// Elapsed returns the time that the sampler has spent in [Run], up to its latest step.
func (s *Sampler) Elapsed() time.Duration { return time.Duration(s.walkers.tally.Nanoseconds) }

// Run advances the sampler until it has taken its steps. Moves of a few
// coordinates use an [eval.Cacher]'s caches where those help. After an error, as
// when ctx is cancelled, the sampler is at the end of a step, and can go on.
func Run(ctx context.Context, evaluator eval.Evaluator, s *Sampler, o Options) error {
	w := s.walkers
	if o.Steps < 0 || o.Steps > maxSteps || w.Warmup > maxSteps-o.Steps {
		return fmt.Errorf("%d steps after %d of warm-up: expected 0 to %d in all", o.Steps, w.Warmup, int64(maxSteps))
	}
	defer w.detach()
	if err := w.attach(ctx, evaluator); err != nil {
		return err
	}
	start, due := time.Now().Add(-s.Elapsed()), time.Duration(0)
	var err error
	for err == nil && s.Steps() < w.Warmup+o.Steps {
		if s.Elapsed() >= due {
			if err := o.save(s); err != nil {
				return err
			}
			due = time.Since(start) + cmp.Or(o.CheckpointEvery, 10*time.Second)
		}
		if err = s.step(ctx); err != nil {
			break
		}
		w.tally.Nanoseconds = int64(time.Since(start))
		if past := s.Steps() - w.Warmup; o.OnDraw != nil && past > 0 && past%w.Thin == 0 {
			if err := o.OnDraw(s); err != nil {
				return err
			}
		}
		if o.OnStep != nil {
			err = o.OnStep(s)
		}
	}
	return cmp.Or(o.save(s), err)
}

func (o *Options) save(s *Sampler) error {
	if o.Checkpoint == "" && o.Save == nil {
		return nil
	}
	if o.BeforeCheckpoint != nil {
		if err := o.BeforeCheckpoint(); err != nil {
			return err
		}
	}
	if o.Save != nil {
		return o.Save(s)
	}
	return s.Save(o.Checkpoint)
}
