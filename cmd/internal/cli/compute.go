package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/run"
)

// maxWorkers is the limit of an [eval.Pool].
const maxWorkers = 4096

type seedFlag struct {
	Seed uint64 `group:"Compute" default:"1" placeholder:"N" help:"The seed of all random numbers (default ${default})."`
}

// machineFlags say where evaluations run.
type machineFlags struct {
	Workers threads    `group:"Compute" placeholder:"N" help:"Threads to evaluate on (default: one for each core)."`
	Device  run.Device `group:"Compute" placeholder:"cpu|cuda[:N]" help:"Where to evaluate (default: cpu)."`
	Memory  byteSize   `group:"Compute" placeholder:"SIZE" help:"The budget for workspaces and caches, or for a card, such as 500MB (default: none, or 1GiB on a card)."`
}

type computeFlags struct {
	machineFlags
	seedFlag
}

func (f computeFlags) workers() int { return cmp.Or(max(0, int(f.Workers)), runtime.GOMAXPROCS(0)) }

func (f computeFlags) compute() run.Compute {
	return run.Compute{Workers: max(0, int(f.Workers)), Device: f.Device, Memory: int64(f.Memory)}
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

func (f computeFlags) newBackEnd(con *console, problem *eval.Problem) (run.BackEnd, error) {
	if err := f.checkWorkers(); err != nil {
		return nil, err
	}
	backEnd, err := f.compute().BackEnd(problem)
	f.noteWorkers(con, backEnd)
	return backEnd, err
}

func (f computeFlags) newEvaluators(con *console, t *run.Task) (*run.Evaluators, error) {
	if err := f.checkWorkers(); err != nil {
		return nil, err
	}
	e, err := f.compute().Evaluators(t)
	if err == nil {
		f.noteWorkers(con, e.Train)
	}
	return e, err
}

func (f computeFlags) noteWorkers(con *console, evaluator eval.Evaluator) {
	if pool, ok := evaluator.(*eval.Pool); ok && pool.Workers() < f.workers() {
		con.note("using %d of %d workers, to stay within --memory", pool.Workers(), f.workers())
	}
}

// workersOf returns the workers that an evaluator has, where a card counts as one.
func workersOf(evaluator eval.Evaluator) int {
	if pool, ok := evaluator.(*eval.Pool); ok {
		return pool.Workers()
	}
	return 1
}

// release closes an evaluator, unless it is nil. Its results are complete
// by then, so a failure to close is no reason to fail the command.
func release(evaluator io.Closer) {
	if evaluator != nil {
		_ = evaluator.Close()
	}
}
