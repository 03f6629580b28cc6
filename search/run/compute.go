package run

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// Compute says where evaluations run. The zero value is every core, with no budget.
// Memory is in bytes; docs/memory.md says what it counts.
type Compute struct {
	Workers int    `json:"workers,omitzero" group:"Compute" or:"0" within:"1 4096" help:"Threads to evaluate on (default: one for each core)."`
	Device  Device `json:"device" group:"Compute" show:"cpu|cuda[:N]" help:"Where to evaluate (default: cpu)."`
	Memory  int64  `json:"memory,omitzero" group:"Compute" is:"size" or:"none" help:"The budget for workspaces and caches, or for a card, such as 500MB (default: none, or 1GiB on a card)."`
}

// A BackEnd is an evaluator that also gives a model's outputs.
type BackEnd interface {
	eval.Evaluator
	Outputs(ctx context.Context, dst, params []float32) error
}

// BackEnd returns a pool or a card.
func (c Compute) BackEnd(problem *eval.Problem) (BackEnd, error) {
	if c.Device.CUDA {
		return asBackEnd(gpu.New(problem, gpu.Options{Device: c.Device.Card, Memory: c.Memory}))
	}
	return asBackEnd(eval.NewPoolWithin(problem, c.Workers, c.Memory))
}

// Notes says so if the budget has left an evaluator fewer workers than were asked for.
func (c Compute) Notes(e eval.Evaluator) []error {
	asked := cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	if pool, ok := e.(*eval.Pool); ok && pool.Workers() < asked {
		return []error{option.Errorf("using %d of %d workers, to stay within {Memory}", pool.Workers(), asked)}
	}
	return nil
}

// asBackEnd keeps a nil pointer from becoming an interface that is not nil.
func asBackEnd(b BackEnd, err error) (BackEnd, error) {
	if err != nil {
		return nil, err
	}
	return b, nil
}

// Evaluators has an evaluator for each problem of a [Task].
type Evaluators struct {
	Train eval.Evaluator
	Test  eval.Evaluator // nil without held-out data

	// Judge, if set, is a search's Options.Judge. Close leaves it open.
	Judge eval.Evaluator

	testError eval.Evaluator
	task      *Task
}

// Evaluators shares the memory among a task's problems.
func (c Compute) Evaluators(t *Task) (*Evaluators, error) {
	if t.Func != nil {
		return &Evaluators{Train: t.Func, task: t}, nil
	}
	var pools int64
	for _, problem := range []*eval.Problem{t.Test, t.TestError} {
		if problem != nil {
			pools++
		}
	}
	train, heldOut, err := c.shareMemory(t.Train.Model(), pools)
	if err != nil {
		return nil, err
	}
	backEnd, err := train.BackEnd(t.Train)
	if err != nil {
		return nil, err
	}
	return heldOut.around(backEnd, t)
}

// around adds to an evaluator of the training data, which it takes over, those of the held-out
// data. They are pools with the whole budget each: being used seldom, they take none of a card's memory.
func (c Compute) around(train eval.Evaluator, t *Task) (e *Evaluators, err error) {
	heldOut := func(problem *eval.Problem) (pool eval.Evaluator) {
		if problem != nil && err == nil {
			pool, err = asBackEnd(eval.NewPoolWithin(problem, c.Workers, c.Memory))
		}
		return pool
	}
	e = &Evaluators{Train: train, Test: heldOut(t.Test), testError: heldOut(t.TestError), task: t}
	if err != nil {
		_ = e.Close() // The first error is the cause.
		return nil, err
	}
	return e, nil
}

// Close closes the evaluators, unless they are a task's function.
func (e *Evaluators) Close() (err error) {
	if e.task.Func != nil {
		return nil
	}
	for _, evaluator := range []eval.Evaluator{e.Train, e.Test, e.testError} {
		if evaluator != nil {
			err = errors.Join(err, evaluator.Close())
		}
	}
	return err
}

// shareMemory divides the budget between the training evaluator and so many
// held-out pools. Those are used less, so beyond one worker each they get only
// what the training workers leave. A card's budget is not theirs to take from.
func (c Compute) shareMemory(model *flat.Model, pools int64) (train, heldOut Compute, err error) {
	train, heldOut = c, c
	sharers := pools + 1
	if c.Memory == 0 || pools == 0 {
		return train, heldOut, nil
	}
	if c.Device.CUDA {
		sharers = pools
	}
	size, err := eval.SizePool(model, c.Workers, max(1, c.Memory/sharers))
	switch {
	case err != nil && size.WorkerBytes > 0:
		err = option.Errorf("{Memory} is %s bytes; with held-out data, expected at least %s", spelling.Count(c.Memory), spelling.Count(sharers*size.WorkerBytes))
	case err != nil, c.Device.CUDA:
		heldOut.Memory = size.Bytes()
	default:
		left := c.Memory/size.WorkerBytes - int64(cmp.Or(c.Workers, runtime.GOMAXPROCS(0)))
		heldOut.Memory = min(int64(size.Workers), max(1, left/pools)) * size.WorkerBytes
		train.Memory -= pools * heldOut.Memory
	}
	return train, heldOut, err
}
