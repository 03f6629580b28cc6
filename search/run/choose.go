package run

import (
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/probe"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
)

const (
	fewParameters  = 100    // are best served by a full covariance matrix
	manyParameters = 10_000 // repay noise of low rank, if they are in dense layers
)

// Choose completes a search's settings as [NewSearch] and the command do, and returns why they would be refused, whatever the data.
// If they name no algorithm, population, sigma or learning rate, it takes a strategy that suits the kind and size of the model; a rank means lowrank.
// If there is no limit of evaluations or of time, it sets a budget.
func Choose(model Model, c search.Config, o SearchOptions) (search.Config, SearchOptions, error) {
	if c.Matrices == nil {
		c.Matrices = eval.Matrices(model.Model)
	}
	if c = chooseStrategy(model, c, o.Evals); o.Evals == 0 && o.Time == 0 {
		o.Evals = defaultBudget(model, c)
	}
	if o.StopLoss != nil && math.IsInf(*o.StopLoss, 0) {
		return c, o, option.Errorf("{StopLoss} is %g; expected a finite number", *o.StopLoss)
	}
	resolved, err := c.Resolve(model.Len())
	if err == nil {
		err = o.options().Check(resolved)
	}
	return c, o, err
}

// chooseStrategy takes the budget in evaluations, or zero if it is a time or is yet to be set.
func chooseStrategy(model Model, c search.Config, budget int64) search.Config {
	if c.Algorithm == "" && c.Rank != 0 {
		c.Algorithm = "lowrank"
	}
	if c.Algorithm != "" || c.Population != 0 || c.Sigma != 0 || c.LearningRate != 0 {
		return c
	}
	_, simulates := model.Simulator()
	switch free := countFree(model, c.Frozen); {
	case simulates && model.Policy() == nil && free <= fewParameters:
		c.Algorithm, c.Population, c.Sigma = "cmaes", 32, 0.3
	case model.Rewards(): // Noise this wide finds rewards that lie far off, and smooths over falls.
		c.Algorithm, c.Population, c.Sigma, c.LearningRate = "pgpe", 64, 0.3, 0.03
	case simulates: // A fit needs noise that shrinks.
		c.Algorithm, c.Population, c.Sigma = "sep-cmaes", 64, 0.3
	case model.Loss().Kind != 0 && chooseNodes(model, &c, free, budget):
	case free >= manyParameters && plan.New(model.Model).MultiplyAdds() < 4*int64(free) && c.Matrices != nil:
		c.Algorithm, c.Population, c.Sigma, c.LearningRate = "lowrank", 64, 0.02, 0.007 // as for openes, so that a budget gives as many generations
	default:
		c.Algorithm = "openes"
	}
	return c
}

// chooseNodes takes nodes if layers own most of the parameters. On a small budget it takes fewer passes, and so more generations.
func chooseNodes(model Model, c *search.Config, free int, budget int64) bool {
	const generations, leastPasses, mostBytes = 1000, 64, 2 << 20 // the last for each sample
	p, err := probe.New(model.Model, 0, c.Frozen, 0)
	if err != nil || 2*p.Loose() > free || p.Sites() >= leastPasses/2 || p.SampleBytes() > mostBytes {
		return false
	}
	if c.Algorithm = "nodes"; budget != 0 && int64(p.Passes()) > max(leastPasses, budget/generations) {
		c.Population = int(max(leastPasses, budget/generations))
	}
	return true
}

// defaultBudget returns the evaluations for a search that has no other limit. Nodes, whose passes are short, gets more if it makes many.
func defaultBudget(model Model, c search.Config) int64 {
	const usual, generations = 100_000, 10_000
	if c.Algorithm == "nodes" && model.Loss().Kind != 0 {
		if p, err := probe.New(model.Model, 0, c.Frozen, c.Population); err == nil {
			return min(10*usual, max(usual, generations*int64(p.Passes())))
		}
	}
	return usual
}

func countFree(model Model, frozen []bool) int {
	free := model.Len()
	for _, still := range frozen {
		if still {
			free--
		}
	}
	return free
}
