// Posterior fits a line to noisy points by MCMC, and compares the draws with the exact posterior.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/mcmc"
)

const (
	points, chains  = 16, 4
	noise, priorStd = 0.8, 2.0 // deviations
)

func main() {
	x, y := make([]float64, points), make([]float64, points)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range x {
		x[i] = 2*(float64(i)+0.5)/points - 1
		y[i] = 2*x[i] - 1 + noise*random.NormFloat64()
	}
	slopes, err := sampleSlopes(x, y)
	if err != nil {
		log.Fatal(err)
	}
	if warning := mcmc.Diagnose(slopes).Warning; warning != "" {
		log.Fatal(warning)
	}
	mean, deviation := stat.MeanStdDev(slices.Concat(slopes...), nil)
	fmt.Printf("sampled slope %.1f ± %.2f\n", mean, deviation)

	// Since x has mean zero, the slope is independent of the intercept.
	precision := floats.Dot(x, x)/(noise*noise) + 1/(priorStd*priorStd)
	fmt.Printf("exact slope   %.1f ± %.2f\n", floats.Dot(x, y)/(noise*noise)/precision, 1/math.Sqrt(precision))
}

// sampleSlopes returns the slope at each draw of each chain.
func sampleSlopes(x, y []float64) (slopes [][]float64, err error) {
	problem, err := lineProblem(x, y)
	if err != nil {
		return nil, err
	}
	pool, err := eval.NewPool(problem, 0)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	model := problem.Model()
	sampler, err := mcmc.New([][]float32{model.Init(1)}, mcmc.Config{
		Algorithm: "adaptive", Chains: chains, Warmup: 1000, Thin: 5, Seed: 1, PriorStd: priorStd,
		Beta: points / (2 * noise * noise), // makes the mean squared error a Gaussian likelihood
	})
	if err != nil {
		return nil, err
	}
	slopes = make([][]float64, chains)
	keep := func(s *mcmc.Sampler) error {
		for chain := range slopes {
			params, _ := s.State(chain)
			slopes[chain] = append(slopes[chain], float64(model.View(params, "dense1.weight")[0]))
		}
		return nil
	}
	return slopes, mcmc.Run(context.Background(), pool, sampler, mcmc.Options{Steps: 50_000, OnDraw: keep})
}

func lineProblem(x, y []float64) (*eval.Problem, error) {
	data, err := dataset.New(len(x), x, y)
	if err != nil {
		return nil, err
	}
	model, err := flat.New(flat.Shape{1}, flat.Dense{Out: 1})
	if err != nil {
		return nil, err
	}
	return eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE})
}
