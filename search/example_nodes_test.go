package search_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// The hidden units are 0 or 1, so this net has no gradient to follow.
func Example_nodes() {
	model := must(flat.New(flat.Shape{2}, flat.Dense{Out: 32, Act: flat.Step}, flat.Dense{Out: 1}))
	xor := must(dataset.New(4, []float32{0, 0, 0, 1, 1, 0, 1, 1}, []float32{0, 1, 1, 0}))
	pool := must(eval.NewPool(must(eval.NewProblem(model, xor, flat.Loss{Kind: flat.MSE})), 0))
	defer pool.Close() //nolint:errcheck // The result is complete by then.

	strategy := must(search.New(model.Init(1), search.Config{Algorithm: "nodes"}))
	result := must(search.Run(context.Background(), pool, strategy, search.Options{Evals: 50_000}))
	fmt.Printf("%.3f\n", result.Loss)
	// Output: 0.000
}
