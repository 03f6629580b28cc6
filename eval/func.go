package eval

import (
	"context"
	"fmt"
	"reflect"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/memory"
)

// An Objective returns the loss of one vector, which it may change but not
// keep. An error or a panic ends the evaluation of the population, and
// cancels the context of the objectives that are still running.
type Objective func(ctx context.Context, params []float32, trial Trial) (float64, error)

// A Trial tells an [Objective] which evaluation this is. A noisy one that draws
// its random numbers from Seed alone gives all members common random numbers; one that
// uses Member too gives each its own. Either is reproducible.
type Trial struct {
	Member int
	Seed   uint64

	// Samples lists those that an objective of [BatchFunc] is to use, or is nil
	// for all. The objective must neither change the list nor keep it.
	Samples []int
}

// Func returns an Evaluator of any function of dim parameters. It calls
// newObjective once for each worker, and no objective is ever called twice at
// once, so each can own a simulator or buffers. Zero workers means one for each core.
//
// It has no samples, so a search draws no minibatches for it; see [BatchFunc].
func Func(dim, workers int, newObjective func() (Objective, error)) (Evaluator, error) {
	return BatchFunc(dim, 0, workers, newObjective)
}

// BatchFunc is [Func] for a function of so many samples. A search can then draw
// minibatches, which an objective gets from [Trial.Samples], and can pass to [Workspace.BatchOutputs].
func BatchFunc(dim, samples, workers int, newObjective func() (Objective, error)) (Evaluator, error) {
	return newFunction(dim, samples, workers, nil, func() (memberLoss, error) {
		objective, err := newObjective()
		params := memory.Aligned[float32](dim)
		return func(ctx context.Context, p Population, trial Trial, _ []float64) (float64, error) {
			p.Member(trial.Member, params)
			return objective(ctx, params, trial)
		}, err
	})
}

// A memberLoss is a worker's objective with its buffer. It gives the loss of the trial's member, and stores its metrics.
type memberLoss func(ctx context.Context, p Population, trial Trial, metrics []float64) (float64, error)

func newFunction(dim, samples, workers int, metrics []string, newObjective func() (memberLoss, error)) (Evaluator, error) {
	if dim < 0 {
		return nil, fmt.Errorf("a vector cannot have %d parameters", dim)
	}
	if samples < 0 {
		return nil, fmt.Errorf("a function cannot have %d samples", samples)
	}
	if _, err := kernel.Chosen(); err != nil {
		return nil, err
	}
	size, err := crew.Size(workers)
	if err != nil {
		return nil, err
	}
	f := &function{dim: dim, samples: samples, metrics: metrics, objectives: make([]memberLoss, size), unwanted: make([]float64, size*len(metrics))}
	for i := range size {
		if f.objectives[i], err = newObjective(); err != nil {
			return nil, err
		}
	}
	f.crew, f.cancel = crew.New(size), func() {}
	f.crew.OnFailure = func() { f.cancel() }
	return f, nil
}

type function struct {
	dim, samples int
	crew         *crew.Crew
	objectives   []memberLoss
	metrics      []string
	unwanted     []float64 // by worker: room for the metrics, where only losses are asked for

	// The objectives' context is kept from call to call, since making one allocates.
	parent, ctx context.Context
	cancel      context.CancelFunc

	// The call in progress.
	population Population
	batch      Batch
	values     []float64
	columns    int
}

func (f *function) Dim() int     { return f.dim }
func (f *function) Samples() int { return f.samples }

func (f *function) Metrics() []string { return f.metrics }

func (f *function) Close() error {
	err := f.crew.Close()
	f.cancel()
	return err
}

func (f *function) Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	check.Length("losses", len(losses), population.Len())
	return f.run(ctx, population, batch, losses, 1)
}

func (f *function) Measure(ctx context.Context, population Population, batch Batch, values []float64) error {
	check.Length("values", len(values), population.Len()*(1+len(f.metrics)))
	return f.run(ctx, population, batch, values, 1+len(f.metrics))
}

func (f *function) run(ctx context.Context, population Population, batch Batch, values []float64, columns int) error {
	check.Length("a member", population.Dim(), f.dim)
	if err := check.Batch(batch.Samples, f.samples); err != nil {
		return err
	}
	if err := f.crew.Reserve(ctx); err != nil {
		return err
	}
	defer f.crew.Release()
	// Comparing contexts of other kinds could panic.
	if safe := reflect.TypeOf(ctx).Kind() == reflect.Pointer || ctx == context.Background(); !safe || ctx != f.parent || f.ctx.Err() != nil {
		f.cancel()
		f.parent = ctx
		f.ctx, f.cancel = context.WithCancel(ctx)
	}
	f.population, f.batch, f.values, f.columns = population, batch, values, columns
	return f.crew.Run(ctx, f, population.Len(), len(f.objectives))
}

func (f *function) Do(worker, i int) (err error) {
	trial := Trial{Member: i, Seed: f.batch.Seed, Samples: f.batch.Samples}
	row := f.values[i*f.columns:][:f.columns:f.columns]
	metrics := row[1:]
	if n := len(f.metrics); len(metrics) < n {
		metrics = f.unwanted[worker*n:][:n:n]
	}
	if row[0], err = f.objectives[worker](f.ctx, f.population, trial, metrics); err != nil {
		return fmt.Errorf("member %d: %w", i, err)
	}
	return f.parent.Err() // An objective may have cut its work short.
}
