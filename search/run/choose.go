package run

import "github.com/nograd-go/nograd/search"

// fewParameters is how many are best served by a full covariance matrix.
const fewParameters = 100

// Choose returns the settings with a strategy that suits the kind and size of a model, if they name no algorithm, population,
// sigma or learning rate, and reports whether it has chosen one. It leaves a model with no simulator to the default strategy.
func Choose(model Model, c search.Config) (_ search.Config, chosen bool) {
	if _, simulates := model.Simulator(); !simulates || c.Algorithm != "" || c.Population != 0 || c.Sigma != 0 || c.LearningRate != 0 {
		return c, false
	}
	switch {
	case model.Policy() == nil && countFree(model, c.Frozen) <= fewParameters:
		c.Algorithm, c.Population, c.Sigma = "cmaes", 32, 0.3
	case model.Rewards(): // Noise this wide finds rewards that lie far off, and smooths over falls.
		c.Algorithm, c.Population, c.Sigma, c.LearningRate = "pgpe", 64, 0.3, 0.03
	default: // A fit needs noise that shrinks.
		c.Algorithm, c.Population, c.Sigma = "sep-cmaes", 64, 0.3
	}
	return c, true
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
