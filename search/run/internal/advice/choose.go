package advice

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

const (
	fewParameters  = 100    // are best served by a full covariance matrix
	manyParameters = 10_000 // repay noise of low rank, if they are in dense layers

	// usualBudget is the evaluations of a search that has no other limit.
	usualBudget = 100_000
)

// Strategy returns the strategy and the settings that suit the kind and size of a task. The task may have no data yet.
// Of the user's settings, it reads the metrics, and which parameters are frozen or integers. The budget is zero if it has not been given.
func Strategy(t *source.Task, given search.Config, budget int64) search.Config {
	free, model := countFree(t, given.Frozen), t.Model
	switch {
	case len(given.Descriptors) > 0:
		return search.Config{Algorithm: "cma-mae"}
	case len(given.Objectives) > 0:
		return search.Config{Algorithm: "nsga2"}
	case len(given.Constraints) > 0 && t.Func == nil && model.Rewards():
		return search.Config{Algorithm: "al-cmaes", Population: 64}
	case len(given.Constraints) > 0:
		return search.Config{Algorithm: "al-cmaes"}
	case t.Func != nil && free <= fewParameters:
		return search.Config{Algorithm: "cmaes"}
	case t.Func != nil:
		return search.Config{Algorithm: "sep-cmaes", Sigma: 0.3}
	}
	switch simulates := model.IsSimulator(); {
	case simulates && model.Policy() == nil && free <= fewParameters && model.Rewards():
		return search.Config{Algorithm: "cmaes", Population: 32}
	case simulates && model.Policy() == nil && free <= fewParameters:
		return search.Config{Algorithm: "cmaes"}
	case model.Rewards() && spelling.Fold(given.Algorithm) == "pgpe": // These are the settings of the portfolio's first attempt.
		return search.Config{Algorithm: "pgpe", Sigma: 0.3, LearningRate: 0.03}
	case model.Rewards():
		return search.Config{Algorithm: "portfolio"}
	case simulates: // A fit needs noise that shrinks.
		return search.Config{Algorithm: "sep-cmaes", Population: 64, Sigma: 0.3}
	case slices.Contains(given.Integer, true) && free <= fewParameters:
		return search.Config{Algorithm: "cmaes"}
	case slices.Contains(given.Integer, true):
		return search.Config{Algorithm: "sep-cmaes", Sigma: 0.3}
	case !slices.Contains([]string{"", "nodes", "lowrank"}, spelling.Fold(given.Algorithm)):
		return search.Config{} // The rest would not apply, and planning a large model takes time.
	}
	p := nodesPlan(t, given.Frozen, free)
	switch {
	case free <= fewParameters && (p == nil || p.Layers() < 2):
		return search.Config{Algorithm: "cmaes"}
	case p != nil:
		return search.Config{Algorithm: "nodes", Population: nodesPasses(p, budget), LearningRate: nodesRate(model, p, free, budget)}
	case len(eval.Matrices(model.Model)) == 0 && len(model.Params()) == len(model.Tensors()) && plan.New(model.Model).MultiplyAdds() == 0:
		return search.Config{Algorithm: "sep-cmaes", Sigma: 0.3} // Its parameters are no weights, so its steps must adapt.
	}
	if free >= manyParameters && !reusesWeights(model, free) && eval.Matrices(model.Model) != nil {
		// These are the settings of openes, so that a budget gives as many generations.
		return search.Config{Algorithm: "lowrank", Population: 64, Sigma: 0.02, LearningRate: 0.007}
	}
	return search.Config{Algorithm: "openes"}
}

// reusesWeights reports whether a sample meets the typical one of so many weights several times, as in a convolution.
func reusesWeights(model source.Model, weights int) bool {
	return plan.New(model.Model).MultiplyAdds() >= 4*int64(weights)
}

// UsesMetrics reports whether a search has constraints, objectives or descriptors.
func UsesMetrics(c search.Config) bool {
	return len(c.Constraints)+len(c.Objectives)+len(c.Descriptors) > 0
}

// nodesPlan returns nil unless nodes suits a model, as it does if layers own most of the parameters.
func nodesPlan(t *source.Task, frozen []bool, free int) *probe.Plan {
	const mostSampleBytes = 2 << 20
	model := t.Model.Model
	if t.Train != nil { // That model knows the size of the targets.
		model = t.Train.Model()
	}
	if model.Loss().Kind == 0 {
		return nil
	}
	p, err := probe.New(model, 0, frozen, 0)
	if err != nil || 2*p.Loose() > free || p.SampleBytes() > mostSampleBytes {
		return nil
	}
	return p
}

// nodesPasses takes fewer passes if the budget would otherwise give too few generations. Zero leaves them to the estimator.
// It cuts no further than that, since a generation's first pass costs the same, so that each evaluation then takes longer.
func nodesPasses(p *probe.Plan, budget int64) int {
	const generations, leastPasses = 100, 64
	if most := max(leastPasses, 2*int64(p.Sites()), budget/generations); budget != 0 && int64(p.Passes()) > most {
		return int(most)
	}
	return 0
}

// nodesRate returns the learning rate, or zero for the usual one. A small net gets a larger
// one if the user's budget gives few generations, since its weights could otherwise not travel far enough.
func nodesRate(model source.Model, p *probe.Plan, free int, budget int64) float64 {
	generations := budget / int64(cmp.Or(nodesPasses(p, budget), p.Passes()))
	switch {
	case reusesWeights(model, model.Len()): // Each slope is then a sum over positions, which is less noisy.
		return 0.01
	case free >= manyParameters || budget == 0 || budget >= nodesBudget(p) || generations >= 1500:
		return 0
	case generations >= 500:
		return 0.01
	}
	return 0.02
}

// Budget returns the evaluations for a search with those settings that has no other limit.
func Budget(t *source.Task, c search.Config) int64 {
	if c.Algorithm == "nodes" && t.Model.Loss().Kind != 0 {
		if p, err := probe.New(t.Model.Model, 0, c.Frozen, c.Population); err == nil {
			return nodesBudget(p)
		}
	}
	return usualBudget
}

// nodesBudget is larger than the usual one if there are many passes, since those are short.
func nodesBudget(p *probe.Plan) int64 {
	const generations = 10_000
	return min(10*usualBudget, max(usualBudget, generations*int64(p.Passes())))
}

func countFree(t *source.Task, frozen []bool) int {
	free := t.Dim()
	for _, still := range frozen {
		if still {
			free--
		}
	}
	return free
}
