// Predatorprey samples the posterior of the rates in Lotka and Volterra's equations, from noisy counts.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search/mcmc"
)

const steps, noise = 200, 0.1

var trueRates = [4]float64{1.1, 0.9, 0.8, 1.2}

// The loss is minus the logarithm of the likelihood, so a sampler's β is 1.
var simulator = flat.Simulator{
	Steps:  steps,
	Params: []flat.Param{{Name: "log_rates", Shape: flat.Shape{4}}},
	Start:  "rates = exp(log_rates); prey = 2; hunters = 0.5",
	Step: `prey *= exp(0.05 * (rates[0] - rates[1] * hunters))
hunters *= exp(0.05 * (rates[2] * prey - rates[3]))
loss = sum((log([prey, hunters]) - data[t])**2) / (2 * 0.1**2)`,
}

func main() {
	draws, err := fit(context.Background(), observe())
	if err != nil {
		log.Fatal(err)
	}
	widest := 0.0
	for i, rate := range trueRates {
		mean, deviation := stat.MeanStdDev(draws[i], nil)
		widest = max(widest, deviation)
		fmt.Printf("rate %d: %.1f, truly %.1f\n", i, mean, rate)
	}
	fmt.Printf("each with a deviation of at most %.2f\n", widest)
}

// observe returns one episode's data: the logarithms of both counts at each step, with noise.
func observe() dataset.Array {
	counts, random := dataset.Array{Shape: []int{1, steps, 2}}, rand.New(rand.NewPCG(1, 0))
	prey, hunters := 2.0, 0.5
	for range steps {
		prey *= math.Exp(0.05 * (trueRates[0] - trueRates[1]*hunters))
		hunters *= math.Exp(0.05 * (trueRates[2]*prey - trueRates[3]))
		for _, count := range []float64{prey, hunters} {
			counts.Floats = append(counts.Floats, float32(math.Log(count)+noise*random.NormFloat64()))
		}
	}
	return counts
}

// fit returns draws of each rate.
func fit(ctx context.Context, counts dataset.Array) (draws [4][]float64, err error) {
	pool, start, err := newPool(counts)
	if err != nil {
		return draws, err
	}
	defer func() { err = errors.Join(err, pool.Close()) }()

	sampler, err := mcmc.New([][]float32{start}, mcmc.Config{Algorithm: "smc", PriorStd: 1, Chains: 16, Seed: 1})
	if err != nil {
		return draws, err
	}
	err = mcmc.Run(ctx, pool, sampler, mcmc.Options{Steps: 500, OnDraw: func(s *mcmc.Sampler) error {
		for chain := range s.Config().Chains {
			logRates, _ := s.State(chain)
			for i, logRate := range logRates {
				draws[i] = append(draws[i], math.Exp(float64(logRate)))
			}
		}
		return nil
	}})
	return draws, err
}

func newPool(counts dataset.Array) (_ *eval.Pool, start []float32, err error) {
	model, err := flat.NewSimulator(simulator)
	if err != nil {
		return nil, nil, err
	}
	data, err := dataset.FromArrays(counts, dataset.Array{})
	if err != nil {
		return nil, nil, err
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{})
	if err != nil {
		return nil, nil, err
	}
	pool, err := eval.NewPool(problem, 0)
	return pool, model.Init(1), err
}
