//go:build cuda

package gpu_test

import (
	"fmt"
	"log"
	"sync"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu"
)

// Any number of goroutines share one card, and one block of its memory.
func Example() {
	model, err := flat.New(flat.Shape{1}, flat.Dense{Out: 1})
	if err != nil {
		log.Fatal(err)
	}
	data, err := dataset.New(2, []float32{1, 2}, []float32{2, 4})
	if err != nil {
		log.Fatal(err)
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE})
	if err != nil {
		log.Fatal(err)
	}
	card, err := gpu.New(problem, gpu.Options{Memory: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = card.Close() }()

	var group sync.WaitGroup
	losses := make([]float64, 4)
	for slope := range losses {
		group.Go(func() {
			loss, err := card.Loss([]float32{float32(slope), 0})
			if err != nil {
				log.Fatal(err)
			}
			losses[slope] = loss
		})
	}
	group.Wait()
	fmt.Println(losses)
	// Output: [10 2.5 0 2.5]
}
