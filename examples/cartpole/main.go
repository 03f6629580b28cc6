// Cartpole evolves a policy that balances a pole on a cart, through eval.Func.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
)

const episodes, episodeSteps = 8, 500

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	policy, err := flat.New(flat.Shape{4}, flat.Dense{Out: 8, Act: flat.Tanh}, flat.Dense{Out: 1})
	if err != nil {
		return err
	}
	strategy, err := search.New(policy.Init(1), search.Config{Algorithm: "snes", Sigma: 0.5, Seed: 1})
	if err != nil {
		return err
	}
	evaluator, err := eval.Func(policy.Len(), 0, func() (eval.Objective, error) { return newRollout(policy) })
	if err != nil {
		return err
	}
	result, err := search.Run(context.Background(), evaluator, strategy, search.Options{Evals: 20_000, StopLoss: new(-float64(episodeSteps))})
	if err == nil {
		fmt.Printf("the pole stays up for %.0f of %d steps\n", -result.Loss, episodeSteps)
	}
	return errors.Join(err, evaluator.Close())
}

// newRollout makes one worker's objective, with all the memory that it will need.
func newRollout(policy *flat.Model) (eval.Objective, error) {
	network, err := eval.NewNetwork(policy)
	source := rand.NewPCG(0, 0)
	random, observation, action := rand.New(source), make([]float32, 4), make([]float32, 1)
	return func(_ context.Context, params []float32, trial eval.Trial) (float64, error) {
		source.Seed(trial.Seed, 0) // All members of a generation meet the same starts.
		steps := 0
		for range episodes {
			c := newCart(random)
			for range episodeSteps {
				observation[0], observation[1], observation[2], observation[3] = float32(c.x), float32(c.speed), float32(c.angle), float32(c.spin)
				network.Forward(action, params, observation)
				if !c.push(math.Copysign(10, float64(action[0]))) {
					break
				}
				steps++
			}
		}
		return -float64(steps) / episodes, nil
	}, err
}
