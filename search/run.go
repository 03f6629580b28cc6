package search

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/kernel"
)

// AllSamples, as [Options.Batch], judges each generation on all the data.
const AllSamples = -1

// By default, data of up to smallData samples is used whole, and larger data in batches of defaultBatch.
const smallData, defaultBatch = 1024, 64

// Options say how long a search runs, and on what.
type Options struct {
	// Evals is the budget of evaluations, which is never exceeded.
	Evals int64

	// Batch is the number of samples drawn afresh for each generation, or
	// AllSamples. Zero means all of up to 1,024 samples, and 64 of more.
	Batch int

	// OnGeneration, if set, is called after each generation. Its error ends the search.
	OnGeneration func(Progress) error
}

// Progress describes the generation that has just ended.
type Progress struct {
	Generation, Evals int64
	Loss, BestLoss    float64 // the mean and the least of its finite losses, on its batch
	Sigma             float64
	Mean              []float32 // the strategy's Best, valid during the call
	Elapsed           time.Duration
}

// A Reason says why a search stopped.
type Reason string

// OutOfEvals means that another generation would exceed the budget.
const OutOfEvals Reason = "evals"

// Result is the outcome of a search.
type Result struct {
	Best               []float32 // the strategy's recommendation
	Loss               float64   // of Best, on all the data
	Evals, Generations int64
	Reason             Reason
}

// Run searches until the budget is spent. If it fails in mid-run, as when ctx
// is cancelled, it still returns the recommendation so far, with a NaN loss.
func Run(ctx context.Context, evaluator eval.Evaluator, strategy Strategy, options Options) (Result, error) {
	r, err := newRunner(evaluator, strategy, options)
	if err != nil {
		return Result{}, err
	}
	for err == nil && r.progress.Evals+int64(len(r.losses)) <= options.Evals {
		err = r.generation(ctx)
	}
	result := Result{Best: slices.Clone(strategy.Best()), Loss: math.NaN(), Evals: r.progress.Evals, Generations: r.progress.Generation}
	if err == nil {
		err = evaluator.Evaluate(ctx, eval.NewRows(1, len(result.Best), result.Best), eval.Batch{Seed: r.seed}, r.losses[:1])
	}
	if err == nil {
		result.Loss, result.Reason = r.losses[0], OutOfEvals
	}
	return result, err
}

type runner struct {
	Options
	evaluator eval.Evaluator
	strategy  Strategy
	seed      uint64
	sampler   *dataset.Sampler
	batch     eval.Batch
	losses    []float64
	progress  Progress
	start     time.Time
}

func newRunner(evaluator eval.Evaluator, strategy Strategy, options Options) (*runner, error) {
	config, samples := strategy.Config(), evaluator.Samples()
	switch {
	case len(strategy.Best()) != evaluator.Dim():
		return nil, fmt.Errorf("the strategy has %d parameters, but the evaluator has %d", len(strategy.Best()), evaluator.Dim())
	case options.Evals < int64(config.Population):
		return nil, fmt.Errorf("a budget of %d evaluations is less than one generation of %d", options.Evals, config.Population)
	case options.Batch < AllSamples:
		return nil, fmt.Errorf("the batch is %d samples; expected a positive number", options.Batch)
	case options.Batch == 0 && samples > smallData:
		options.Batch = defaultBatch
	}
	r := &runner{
		Options: options, evaluator: evaluator, strategy: strategy,
		seed: kernel.Derive(config.Seed, math.MaxUint64), losses: make([]float64, config.Population), start: time.Now(),
	}
	if options.Batch > 0 && options.Batch < samples {
		r.sampler, r.batch.Samples = dataset.NewSampler(samples), make([]int, options.Batch)
	}
	return r, nil
}

func (r *runner) generation(ctx context.Context) error {
	p := &r.progress
	r.batch.Seed = kernel.Derive(r.seed, uint64(p.Generation))
	if r.sampler != nil {
		r.sampler.Draw(r.batch.Samples, r.batch.Seed)
	}
	if err := r.evaluator.Evaluate(ctx, r.strategy.Ask(), r.batch, r.losses); err != nil {
		return err
	}
	r.strategy.Tell(r.losses, float64(p.Evals)/float64(r.Evals))
	p.Generation++
	p.Evals += int64(len(r.losses))
	if r.OnGeneration == nil {
		return nil
	}
	p.Loss, p.BestLoss = summarize(r.losses)
	p.Sigma, p.Mean, p.Elapsed = r.strategy.Sigma(), r.strategy.Best(), time.Since(r.start)
	return r.OnGeneration(*p)
}

// summarize returns the mean and the least of the finite losses, or NaN if there are none.
func summarize(losses []float64) (mean, least float64) {
	count := 0.0
	least = math.NaN()
	for _, v := range losses {
		if v-v == 0 {
			mean, count = mean+v, count+1
			if !(least <= v) {
				least = v
			}
		}
	}
	return mean / count, least
}
