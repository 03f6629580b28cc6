package search_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search"
)

// Any Go function can be searched.
func Example() {
	bowl := func(_ context.Context, x []float32, _ eval.Trial) (float64, error) {
		return float64((x[0]-1)*(x[0]-1) + (x[1]+2)*(x[1]+2)), nil
	}
	evaluator, err := eval.Func(2, 0, func() (eval.Objective, error) { return bowl, nil })
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = evaluator.Close() }()
	strategy, err := search.New([]float32{0, 0}, search.Config{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := search.Run(context.Background(), evaluator, strategy, search.Options{Evals: 200_000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", result.Best)
	// Output: [1.00 -2.00]
}
