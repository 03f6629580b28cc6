package eval_test

import (
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// Hill climbing learns exclusive or.
func Example() {
	model := must(flat.New(flat.Shape{2}, flat.Dense{Out: 8, Act: flat.Tanh}, flat.Dense{Out: 1}))
	data := must(dataset.New(4, []float32{0, 0, 0, 1, 1, 0, 1, 1}, []float32{0, 1, 1, 0}))
	problem := must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE})) // shared by all goroutines

	ws, params := problem.NewWorkspace(), model.Init(1) // one of each for a goroutine
	best, random := ws.Loss(params), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		i, step := random.IntN(len(params)), 0.1*float32(random.NormFloat64())
		params[i] += step
		if loss := ws.Loss(params); loss < best { // no allocation
			best = loss
		} else {
			params[i] -= step
		}
	}
	fmt.Printf("loss %.3f\n", best)
	// Output: loss 0.000
}
