package eval_test

import (
	"context"
	"fmt"
	"log"
	"math"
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
		i := random.IntN(len(params))
		old := params[i]
		params[i] += 0.1 * float32(random.NormFloat64())
		if loss := ws.Loss(params); loss < best { // no allocation
			best = loss
		} else {
			params[i] = old
		}
	}
	fmt.Printf("loss %.3f\n", best)
	// Output: loss 0.000
}

// The same climb through a cache, which computes again only what a move has changed.
func ExampleCache() {
	model := must(flat.New(flat.Shape{2}, flat.Dense{Out: 8, Act: flat.Tanh}, flat.Dense{Out: 1}))
	data := must(dataset.New(4, []float32{0, 0, 0, 1, 1, 0, 1, 1}, []float32{0, 1, 1, 0}))
	pool := must(eval.NewPool(must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE})), 1))
	defer pool.Close() //nolint:errcheck // A pool has nothing to save.
	cache := must(pool.NewCache())
	defer cache.Close()

	params, best, random := model.Init(1), math.Inf(1), rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		i := random.IntN(len(params))
		old := params[i]
		params[i] += 0.1 * float32(random.NormFloat64())
		if loss := must(cache.Propose(context.Background(), params)); loss < best {
			best = loss
			cache.Accept()
		} else {
			params[i] = old
			cache.Reject()
		}
	}
	fmt.Printf("loss %.3f\n", best)
	// Output: loss 0.000
}
