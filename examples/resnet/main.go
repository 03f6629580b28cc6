// Resnet evaluates ResNet-50 on random images, on as many workers as fit a memory budget.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
)

var (
	side   = flag.Int("side", 224, "pixels along a side")
	images = flag.Int("images", 16, "number of images")
	memory = flag.Int64("memory", 500e6, "budget for the workers, in bytes")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	model, err := flat.New(flat.Shape{3, *side, *side}, resnet50()...)
	if err == nil {
		model, err = model.WithLoss(flat.Loss{Kind: flat.CrossEntropy})
	}
	if err != nil {
		return err
	}
	data, err := bench.RandomData(model, *images, 1)
	if err != nil {
		return err
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{})
	if err != nil {
		return err
	}
	pool, err := eval.NewPoolWithin(problem, 0, *memory)
	if err != nil {
		return err
	}
	params, losses := model.Init(1), make([]float64, 1)
	if err = pool.Evaluate(context.Background(), eval.NewRows(1, len(params), params), eval.Batch{}, losses); err == nil {
		fmt.Printf("%d parameters, loss %.4g\n", len(params), losses[0])
	}
	return errors.Join(err, pool.Close())
}

func resnet50() []flat.Layer {
	norm, normReLU := flat.BatchNorm{}, flat.BatchNorm{Act: flat.ReLU}
	conv := func(out, kernel, stride int) flat.Layer {
		return flat.Conv{Out: out, Kernel: kernel, Stride: stride, Pad: kernel / 2, NoBias: true}
	}
	bottleneck := func(width, stride int, shortcut ...flat.Layer) flat.Layer {
		body := []flat.Layer{conv(width, 1, 1), normReLU, conv(width, 3, stride), normReLU, conv(4*width, 1, 1), norm}
		return flat.Residual{Layers: body, Shortcut: shortcut, Act: flat.ReLU}
	}
	layers := []flat.Layer{conv(64, 7, 2), normReLU, flat.MaxPool{Kernel: 3, Stride: 2, Pad: 1}}
	for stage, blocks := range []int{3, 4, 6, 3} {
		width, stride := 64<<stage, min(2, 1+stage)
		layers = append(layers,
			bottleneck(width, stride, conv(4*width, 1, stride), norm),
			flat.Repeat{Times: blocks - 1, Layers: []flat.Layer{bottleneck(width, 1)}})
	}
	return append(layers, flat.GlobalAvgPool{}, flat.Dense{Out: 1000, Name: "head"})
}
