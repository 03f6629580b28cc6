package run

import "github.com/nograd-go/nograd/search"

// Choose returns the settings with a strategy that suits the kind and size of a model, if they name no algorithm, population,
// sigma or learning rate, and reports whether it has chosen one. It leaves a model with no simulator to the default strategy.
func Choose(model Model, c search.Config) (_ search.Config, chosen bool) {
	if _, simulates := model.Simulator(); !simulates || c.Algorithm != "" || c.Population != 0 || c.Sigma != 0 || c.LearningRate != 0 {
		return c, false
	}
	c.Algorithm = "cmaes"
	return c, true
}
