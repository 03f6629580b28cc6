package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// isDeadEnd reports whether a run has come to its end with nothing worth having.
func isDeadEnd(reason search.Reason) bool {
	return reason == search.OnlyNaN || reason == search.Diverged || reason == search.Unbounded || reason == search.Infeasible || reason == Unmixed
}

// explainDeadEnd returns the error of such a run.
func (r *Run) explainDeadEnd(ctx context.Context, s Summary) error {
	stopped := fmt.Sprintf("%s: stopped after %s evaluations", r.dir, spelling.Count(s.Evals))
	if s.Reason == Unmixed && r.request.Chains.ABC {
		return option.Errorf("%s, with draws that cannot be trusted: %s; start again with more {Evals}, or %w", stopped, s.Warning, advice.MoreSteps.Err())
	}
	if s.Reason == Unmixed {
		return fmt.Errorf("%s, with draws that cannot be trusted: %s; the posterior may be improper, or have separate modes or a funnel; give priors or bounds, or %w",
			stopped, s.Warning, advice.MoreSteps.Err())
	}
	if s.Reason == search.Infeasible {
		return explainInfeasible(stopped, s)
	}
	if s.Reason == search.Unbounded {
		return fmt.Errorf("%s: %s; keep the search from those with bounds, or return NaN there", stopped, r.request.Explain(s.Reason))
	}
	if bad := r.samplesWithNoLoss(ctx); s.Reason == search.OnlyNaN && len(bad) > 0 {
		others := ""
		if len(bad) > 1 {
			others = fmt.Sprintf(" and of %s more", spelling.Count(int64(len(bad)-1)))
		}
		return fmt.Errorf("%s: the loss of %s%s is NaN or infinite; correct or remove that, or make the model defined there",
			stopped, source.Describe(r.task, bad[0]), others)
	}
	steps := "{Sigma}"
	if r.request.Search.LearningRate != 0 {
		steps += ", {LearningRate}"
	}
	return option.Errorf("%s: %s; try a smaller "+steps+" or starting vector, or scale the data", stopped, r.request.Explain(s.Reason))
}

func explainInfeasible(stopped string, s Summary) error {
	var values []string
	remedy := "a constraint must be at most 0, so check that all can be met, or give more {Evals}"
	if s.Episodes > 0 {
		remedy = "a constraint must be at most 0 on average, so check that all can be met, or average more draws in each evaluation"
	}
	for _, name := range s.Violated {
		value := float64(cmp.Or(s.Metrics[name], s.Loss))
		values = append(values, fmt.Sprintf("%s is %.6g", name, value))
		if value-value != 0 {
			remedy = "every constraint, objective and descriptor must be a finite number, so check its formula and the start"
		}
	}
	return option.Errorf("%s with no feasible vector; at the nearest, %s; "+remedy, stopped, strings.Join(values, " and "))
}

// samplesWithNoLoss returns those whose loss is not finite for the run's result, unless that is so for all.
// It returns none if it cannot tell.
func (r *Run) samplesWithNoLoss(ctx context.Context) (bad []int) {
	if r.task.Func != nil {
		return nil
	}
	best, err := array.Read(r.dir.File(folder.BestFile))
	if err != nil {
		return nil
	}
	pool, err := eval.NewPool(r.task.Train, 1)
	if err != nil {
		return nil
	}
	defer pool.Close() //nolint:errcheck // The results are complete by then.
	losses := make([]float64, pool.Samples())
	if pool.SampleLosses(ctx, eval.NewRows(1, pool.Dim(), best.Floats), eval.Batch{}, losses) != nil {
		return nil
	}
	for i, loss := range losses {
		if math.IsNaN(loss - loss) {
			bad = append(bad, i)
		}
	}
	if len(bad) == len(losses) {
		return nil
	}
	return bad
}
