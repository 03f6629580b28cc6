package bench_test

import (
	"fmt"
	"log"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
)

func ExampleMeasure() {
	model, err := flat.Parse([]byte(`
input: [4]
layers: [{type: dense, out: 16, act: tanh}, {type: dense, out: 1}]
loss: mse`))
	if err != nil {
		log.Fatal(err)
	}
	data, err := bench.RandomData(model, 1000, 1) // or dataset.Load
	if err != nil {
		log.Fatal(err)
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{})
	if err != nil {
		log.Fatal(err)
	}
	m := bench.Measure(problem, model.Init(1), 20*time.Millisecond)
	fmt.Println(m.Allocs, "allocations and", m.Bytes, "bytes a call") // m.Time and m.GFLOPS depend on the CPU.
	// Output: 0 allocations and 0 bytes a call
}
