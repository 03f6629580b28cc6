package gpu

import (
	"context"
	"fmt"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// Metrics implements [eval.Measurer].
func (e *Evaluator) Metrics() []string { return e.problem.Metrics() }

// Measure implements [eval.Measurer].
func (e *Evaluator) Measure(ctx context.Context, population eval.Population, batch eval.Batch, values []float64) error {
	check.Length("values", len(values), population.Len()*(1+len(e.Metrics())))
	return frozen{e, e.measuring}.submit(work{ctx: ctx, population: population, losses: values}, batch)
}

// measuringStage returns one that computes the problem's metrics beside its loss.
func (e *engine) measuringStage(problem *eval.Problem) (*stage, error) {
	if len(problem.Metrics()) == 0 {
		return e.main, nil
	}
	s := e.furtherStage(problem, plan.Of(graph.WithMetrics(problem.Model()).ForLabels(problem.Data().Labels().Width())))
	if !e.holds(s) {
		return nil, fmt.Errorf("the memory budget is %d bytes, but the model's metrics need %d", e.bytes, s.demand.size(e.leastCapacity()))
	}
	return s, e.admit(s)
}
