package cluster_test

import (
	"context"
	"fmt"
	"log"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/cluster"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A server, a worker and a run in one process. On other machines, workers need only the server's URL and token.
func Example() {
	server := must(cluster.Listen("127.0.0.1:0", cluster.Link{}))
	defer func() { _ = server.Close() }()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go func() { _ = cluster.Serve(ctx, cluster.Link{URL: server.Link().URL}, cluster.WorkerOptions{}) }()

	model := must(flat.New(flat.Shape{1}, flat.Dense{Out: 1}))
	data := must(dataset.New(2, []float32{0, 1}, []float32{1, 3}))
	problem := must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE}))
	evaluator := must(cluster.New(ctx, problem, server.Link())) // for search.Run or mcmc.Run too
	defer func() { _ = evaluator.Close() }()

	lines, losses := eval.NewRows(2, 2, []float32{2, 1, 0, 0}), make([]float64, 2) // y = 2x + 1, and y = 0
	if err := evaluator.Evaluate(ctx, lines, eval.Batch{}, losses); err != nil {
		log.Fatal(err)
	}
	fmt.Println(losses)
	// Output: [0 5]
}
