// Widebytes evaluates a net on a table of 4,000 bytes a row, which is never widened as a whole.
//
//	go run ./examples/widebytes -rows 70000
//	go run ./examples/widebytes -data x.npy -labels y.npy
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

var (
	rows   = flag.Int("rows", 2000, "rows of random data")
	inputs = flag.String("data", "", "a .npy file of bytes to map, in place of random data")
	labels = flag.String("labels", "", "its classes, 0 or 1")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	model, err := flat.Parse([]byte(`
input: [4000]
layers: [{type: normalize, std: 255}, {type: dense, out: 64, act: relu}, {type: dense, out: 2}]
loss: cross-entropy`))
	if err != nil {
		return err
	}
	var data *dataset.Set
	if *inputs != "" {
		data, err = dataset.Load(*inputs, *labels)
	} else {
		data, err = bench.RandomData(model, *rows, 1)
	}
	if err != nil {
		return err
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{})
	if err != nil {
		return err
	}
	loss := problem.NewWorkspace().Loss(model.Init(1))
	fmt.Printf("loss %.4f on %d MB of bytes\n", loss, len(data.Inputs().Bytes)/1e6)
	return nil
}
