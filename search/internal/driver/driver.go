// Package driver is the one loop under every strategy and sampler. It keeps the clock, ends a run whose time
// is up, and decides when a checkpoint is due. It knows a method only by its steps.
package driver

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// DefaultInterval is the time between checkpoints, unless another is given.
const DefaultInterval = 10 * time.Second

// A Method is a strategy or a sampler that has an evaluator.
type Method interface {
	// Done reports whether the method has a reason to stop.
	Done() bool

	// Step advances the method. After an error its state is that before the step.
	Step(ctx context.Context) error

	// Report tells the caller of the step that has just been taken.
	Report() error

	// Save writes a checkpoint. Ended says that the run has come to its end without an error.
	Save(ended bool) error
}

// A Loop says how to run a method.
type Loop struct {
	// Elapsed is the method's own clock, which counts earlier runs too. Run advances it after each step.
	Elapsed *time.Duration

	Limit    time.Duration // on Elapsed, if not zero
	Interval time.Duration // between checkpoints; zero means DefaultInterval
}

// Run takes steps until the method is done or the time is up. It saves the method at the start, at
// each interval, and at the end whatever the cause, unless that is a failure to save.
func (l Loop) Run(ctx context.Context, m Method) error {
	start, limited := time.Now().Add(-*l.Elapsed), ctx
	if l.Limit > 0 {
		var cancel func()
		limited, cancel = context.WithDeadline(ctx, start.Add(l.Limit))
		defer cancel()
	}
	var due time.Duration
	var err error
	for err == nil && !m.Done() && (l.Limit == 0 || *l.Elapsed < l.Limit) {
		if *l.Elapsed >= due {
			if err := m.Save(false); err != nil {
				return err
			}
			due = time.Since(start) + cmp.Or(l.Interval, DefaultInterval)
		}
		err = m.Step(limited)
		*l.Elapsed = time.Since(start)
		if err == nil {
			err = m.Report()
		}
	}
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil && ctx.Err() == nil {
		err = nil // The time is up, and the step in progress is dropped.
	}
	return cmp.Or(m.Save(err == nil), err)
}
