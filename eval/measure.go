package eval

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
)

// A Measurer is an [Evaluator] that can give other numbers beside each loss: the metrics.
type Measurer interface {
	Evaluator

	// Metrics returns their names, which must not be changed. There may be none.
	Metrics() []string

	// Measure is Evaluate with a row of values for each member: its loss, and then its metrics.
	Measure(ctx context.Context, population Population, batch Batch, values []float64) error
}

// Metrics returns the names of any evaluator's metrics.
func Metrics(e Evaluator) []string {
	if m, ok := e.(Measurer); ok {
		return m.Metrics()
	}
	return nil
}

// Measure is [Measurer.Measure] for any evaluator. If it has no metrics, a row is the loss alone.
func Measure(ctx context.Context, e Evaluator, population Population, batch Batch, values []float64) error {
	if len(Metrics(e)) == 0 {
		return e.Evaluate(ctx, population, batch, values)
	}
	return e.(Measurer).Measure(ctx, population, batch, values)
}

// Metrics returns the names of the model's metrics, if the problem has a loss. They must not be changed.
func (p *Problem) Metrics() []string { return p.metrics }

// Metrics implements [Measurer].
func (p *Pool) Metrics() []string { return p.problem.metrics }

// Measure implements [Measurer].
func (p *Pool) Measure(ctx context.Context, population Population, batch Batch, values []float64) error {
	check.Length("a member", population.Dim(), p.Dim())
	check.Length("values", len(values), population.Len()*(1+len(p.Metrics())))
	if err := p.problem.checkBatch(batch.Samples); err != nil {
		return err
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return err
	}
	defer p.crew.Release()
	return p.measurer.evaluate(ctx, population, batch, values)
}

// A MetricObjective is an [Objective64] that also stores each of its metrics. One that it leaves alone is NaN.
type MetricObjective func(ctx context.Context, params []float64, trial Trial, metrics []float64) (loss float64, err error)

// MetricFunc is [Func64] for a function that has metrics of those names. The evaluator is a [Measurer].
func MetricFunc(dim, workers int, names []string, newObjective func() (MetricObjective, error)) (Evaluator, error) {
	if err := check.MetricNames(names); err != nil {
		return nil, err
	}
	return newFunction(dim, 0, workers, slices.Clone(names), func() (memberLoss, error) {
		objective, err := newObjective()
		params := make([]float64, dim)
		return func(ctx context.Context, p Population, trial Trial, metrics []float64) (float64, error) {
			Member64(p, trial.Member, params)
			for i := range metrics {
				metrics[i] = math.NaN()
			}
			return objective(ctx, params, trial, metrics)
		}, err
	})
}
