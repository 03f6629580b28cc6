// Sympnet learns one time step of a harmonic oscillator with 150 symplectic layers.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
)

const points, dt = 628, 0.01

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	p, q := flat.SympNet{Update: flat.P, H: dt}, flat.SympNet{Update: flat.Q, H: dt}
	model, err := flat.New(flat.Shape{2}, flat.Repeat{Times: 30, Layers: []flat.Layer{p, q, p, q, p}})
	if err != nil {
		return err
	}
	var orbit []float64
	for i := range points + 1 {
		orbit = append(orbit, math.Sin(float64(i)*dt), math.Cos(float64(i)*dt))
	}
	data, err := dataset.New(points, orbit[:2*points], orbit[2:])
	if err != nil {
		return err
	}
	problem, err := eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE, Scale: 2})
	if err != nil {
		return err
	}
	strategy, err := search.New(model.Init(1), search.Config{Algorithm: "sep-cmaes", Sigma: 0.1, Seed: 1})
	if err != nil {
		return err
	}
	pool, err := eval.NewPool(problem, 0)
	if err != nil {
		return err
	}
	identity := problem.NewWorkspace().Loss(make([]float32, model.Len())) // Zero parameters move nothing.
	result, err := search.Run(context.Background(), pool, strategy, search.Options{Evals: 300_000, StopLoss: new(identity / 1000)})
	if err == nil {
		fmt.Println("below a thousandth of the identity map's loss:", result.Loss <= identity/1000)
	}
	return errors.Join(err, pool.Close())
}
