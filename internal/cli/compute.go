package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu"
)

// maxWorkers is the limit of an [eval.Pool].
const maxWorkers = 4096

type seedFlag struct {
	Seed uint64 `group:"Compute" default:"1" placeholder:"N" help:"The seed of all random numbers (default ${default})."`
}

// machineFlags say where evaluations run.
type machineFlags struct {
	Workers threads  `group:"Compute" placeholder:"N" help:"Threads to evaluate on (default: one for each core)."`
	Device  device   `group:"Compute" placeholder:"cpu|cuda[:N]" help:"Where to evaluate (default: cpu)."`
	Memory  byteSize `group:"Compute" placeholder:"SIZE" help:"The budget for workspaces and caches, or for a card, such as 500MB (default: none, or 1GiB on a card)."`
}

type computeFlags struct {
	machineFlags
	seedFlag
}

func (f computeFlags) workers() int { return cmp.Or(max(0, int(f.Workers)), runtime.GOMAXPROCS(0)) }

// A backEnd is what the commands need of an evaluator.
type backEnd interface {
	eval.Evaluator
	Outputs(ctx context.Context, dst, params []float32) error
}

func (f computeFlags) checkWorkers() error {
	if f.Workers == noThreads {
		return errors.New("--workers is 0; expected at least 1, except in a run with --listen or --cluster")
	}
	if f.Workers > maxWorkers {
		return fmt.Errorf("--workers is %d; expected 1 to %d", f.Workers, maxWorkers)
	}
	return nil
}

// newEvaluator is the one place that chooses a back end.
func (f computeFlags) newEvaluator(con *console, problem *eval.Problem) (backEnd, error) {
	if err := f.checkWorkers(); err != nil {
		return nil, err
	}
	if f.Device.cuda {
		return f.newCard(problem)
	}
	pool, err := eval.NewPoolWithin(problem, f.workers(), int64(f.Memory))
	if err != nil {
		if size, sizeErr := sizePool(problem.Model(), f.workers(), int64(f.Memory)); sizeErr == nil && size.Workers == 0 {
			err = size.tooLarge(f.Memory) // which names the flag
		}
		return nil, err
	}
	if pool.Workers() < f.workers() {
		con.note("using %d of %d workers, to stay within --memory", pool.Workers(), f.workers())
	}
	return pool, nil
}

func (f computeFlags) newCard(problem *eval.Problem) (backEnd, error) {
	return asBackEnd(gpu.New(problem, gpu.Options{Device: f.Device.card, Memory: int64(f.Memory)}))
}

// workersOf returns the workers that an evaluator has, where a card counts as one.
func workersOf(evaluator eval.Evaluator) int {
	if pool, ok := evaluator.(*eval.Pool); ok {
		return pool.Workers()
	}
	return 1
}

// asBackEnd keeps a nil pointer from becoming an interface that is not nil.
func asBackEnd(b backEnd, err error) (backEnd, error) {
	if err != nil {
		return nil, err
	}
	return b, nil
}

// evaluators has an evaluator for each problem of a [task], and nil where that has none.
type evaluators struct {
	train, test, testError eval.Evaluator
	testLabels             float64 // the labels that testError counts
}

func (f computeFlags) newEvaluators(con *console, t task) (e evaluators, err error) {
	var pools int64
	for _, problem := range []*eval.Problem{t.test, t.testError} {
		if problem != nil {
			pools++
		}
	}
	var each byteSize
	if f.Memory, each, err = f.shareMemory(t.train.Model(), pools); err != nil {
		return e, err
	}
	train, err := f.newEvaluator(con, t.train)
	if err != nil {
		return e, err
	}
	if e, err = f.heldOutEvaluators(t, each); err != nil {
		release(train)
		return e, err
	}
	e.train = train
	return e, nil
}

// heldOutEvaluators gives each pool that budget. Held-out data is scored seldom, so it takes none of a card's memory.
func (f computeFlags) heldOutEvaluators(t task, each byteSize) (e evaluators, err error) {
	heldOut := func(problem *eval.Problem) (pool eval.Evaluator) {
		if problem != nil && err == nil {
			pool, err = asBackEnd(eval.NewPoolWithin(problem, f.workers(), int64(each)))
		}
		return pool
	}
	e.test, e.testError = heldOut(t.test), heldOut(t.testError)
	if err != nil {
		e.close()
		return evaluators{}, err
	}
	if t.testError != nil {
		labels := t.testError.Data().Labels()
		e.testLabels = float64(labels.Len() * labels.Width())
	}
	return e, nil
}

func (e evaluators) close() { release(e.train, e.test, e.testError) }

// release closes the evaluators that are not nil. Their results are complete
// by then, so a failure to close is no reason to fail the command.
func release(all ...eval.Evaluator) {
	for _, evaluator := range all {
		if evaluator != nil {
			_ = evaluator.Close()
		}
	}
}
