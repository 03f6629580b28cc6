package eval

import (
	"context"
	"fmt"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/crew"
	"github.com/nograd-go/nograd/internal/kernel"
)

// An Objective returns the loss of one vector, which it may change but not
// keep. An error or a panic ends the evaluation of the population.
type Objective func(ctx context.Context, params []float32, trial Trial) (float64, error)

// A Trial tells an [Objective] which evaluation this is. A noisy one that draws
// its random numbers from Seed alone gives all members the same luck; one that
// uses Member too gives each its own. Either is reproducible.
type Trial struct {
	Member int
	Seed   uint64
}

// Func returns an Evaluator of any function of dim parameters. It calls
// newObjective once for each worker, and no objective is ever called twice at
// once, so each can own a simulator or buffers. Zero workers means one for each core.
func Func(dim, workers int, newObjective func() (Objective, error)) (Evaluator, error) {
	if dim < 0 {
		return nil, fmt.Errorf("a vector cannot have %d parameters", dim)
	}
	if _, err := kernel.Chosen(); err != nil {
		return nil, err
	}
	size, err := crew.Size(workers)
	if err != nil {
		return nil, err
	}
	f := &function{dim: dim, objectives: make([]Objective, size), buffers: make([][]float32, size)}
	for i := range size {
		if f.objectives[i], err = newObjective(); err != nil {
			return nil, err
		}
		f.buffers[i] = kernel.Aligned[float32](dim)
	}
	f.crew = crew.New(size)
	return f, nil
}

type function struct {
	dim        int
	crew       *crew.Crew
	objectives []Objective
	buffers    [][]float32

	// The call in progress.
	ctx        context.Context
	population Population
	seed       uint64
	losses     []float64
}

func (f *function) Dim() int     { return f.dim }
func (f *function) Samples() int { return 0 }
func (f *function) Close() error { return f.crew.Close() }

func (f *function) Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	check.Length("a member", population.Dim(), f.dim)
	check.Length("losses", len(losses), population.Len())
	if err := check.Batch(batch.Samples, 0); err != nil {
		return err
	}
	if err := f.crew.Reserve(ctx); err != nil {
		return err
	}
	defer f.crew.Release()
	f.ctx, f.population, f.seed, f.losses = ctx, population, batch.Seed, losses
	return f.crew.Run(ctx, f, len(losses), len(f.objectives))
}

func (f *function) Do(worker, i int) (err error) {
	f.population.Member(i, f.buffers[worker])
	if f.losses[i], err = f.objectives[worker](f.ctx, f.buffers[worker], Trial{i, f.seed}); err != nil {
		return fmt.Errorf("member %d: %w", i, err)
	}
	return nil
}
