package mcmc_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/mcmc"
)

// The loss (x − 3)²/2 at β = 4 gives a normal target, with mean 3 and deviation 1/2.
func Example() {
	evaluator, err := eval.Func(1, 1, func() (eval.Objective, error) {
		return func(_ context.Context, x []float32, _ eval.Trial) (float64, error) {
			return float64((x[0] - 3) * (x[0] - 3) / 2), nil
		}, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	defer evaluator.Close() //nolint:errcheck // It holds no results.

	chains := make([][]float64, 4)
	sampler, err := mcmc.New([][]float32{{0}}, mcmc.Config{Chains: len(chains), Warmup: 500, Beta: 4, Seed: 1})
	if err != nil {
		log.Print(err)
		return
	}
	keep := func(s *mcmc.Sampler) error {
		for i := range chains {
			params, _ := s.State(i)
			chains[i] = append(chains[i], float64(params[0]))
		}
		return nil
	}
	if err := mcmc.Run(context.Background(), evaluator, sampler, mcmc.Options{Steps: 5000, OnDraw: keep}); err != nil {
		log.Print(err)
		return
	}
	mean, deviation := stat.MeanStdDev(slices.Concat(chains...), nil)
	fmt.Printf("%.1f ± %.1f, mixed: %v\n", mean, deviation, mcmc.Diagnose(chains).Warning == "")
	// Output: 3.0 ± 0.5, mixed: true
}
