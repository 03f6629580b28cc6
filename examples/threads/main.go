// Threads runs a hill climber of its own on each of many goroutines: mutate, then Loss.
package main

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

const climbers, steps, samples = 64, 5000, 64

func main() {
	problem, err := sineProblem()
	if err != nil {
		log.Fatal(err)
	}
	losses := make([]float64, climbers)
	var group sync.WaitGroup
	for i := range losses {
		group.Go(func() { losses[i] = climb(problem, uint64(i)) })
	}
	group.Wait()
	fmt.Printf("the best of %d climbers has the loss %.2f\n", climbers, slices.Min(losses))
}

// climb takes its memory first. The loop allocates nothing.
func climb(problem *eval.Problem, seed uint64) float64 {
	workspace, params, random := problem.NewWorkspace(), problem.Model().Init(seed), rand.New(rand.NewPCG(seed, 0))
	best := workspace.Loss(params)
	for range steps {
		i := random.IntN(len(params))
		old := params[i]
		params[i] += 0.1 * float32(random.NormFloat64())
		if loss := workspace.Loss(params); loss < best {
			best = loss
		} else {
			params[i] = old
		}
	}
	return best
}

func sineProblem() (*eval.Problem, error) {
	x, y := make([]float64, samples), make([]float64, samples)
	for i := range x {
		x[i] = 6*float64(i)/samples - 3
		y[i] = math.Sin(x[i])
	}
	data, err := dataset.New(samples, x, y)
	if err != nil {
		return nil, err
	}
	model, err := flat.New(flat.Shape{1}, flat.Dense{Out: 8, Act: flat.Tanh}, flat.Dense{Out: 1})
	if err != nil {
		return nil, err
	}
	return eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE})
}
