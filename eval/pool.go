package eval

import (
	"context"

	"github.com/nograd-go/nograd/internal/check"
)

// A Pool is an [Evaluator] that runs a problem on long-lived workers. A large
// population is shared out by member and a small one by sample, so that one
// vector uses every core too, unless the loss has averages. Concurrent calls take turns.
//
// Where samples are too few to fill the processor's registers, several members share those.
// A call allocates nothing, unless its batch is larger than any before it. The first call with a
// very small batch may also reserve memory, to gain speed: see docs/memory.md.
type Pool struct {
	*team
	problem *Problem

	// Only a goroutine that has reserved the crew may use these.
	budget     budget
	executor   *executor
	measurer   *executor // gives the metrics too
	factorizer factorizer
	caching
}

// NewPool starts a pool. Zero workers means one for each core.
func NewPool(problem *Problem, workers int) (*Pool, error) { return NewPoolWithin(problem, workers, 0) }

// NewPoolWithin is NewPool under a budget, in bytes, for the workers' workspaces
// and vectors, and for caches; zero means none. To fit it takes fewer workers, or
// at last smaller tiles. Neither changes a loss. The data is not counted.
func NewPoolWithin(problem *Problem, workers int, memory int64) (*Pool, error) {
	programs := problem.programs()
	size, err := sizePool(programs, workers, memory)
	if err != nil {
		return nil, err
	}
	left := budget{spare: defaultSpareBytes}
	if memory != 0 {
		left = budget{spare: memory - size.Bytes(), coversWorkers: true}
	}
	p := newPool(newTeam(size.Workers), problem.withProgram(programs[0]), left)
	p.measurer = p.executor
	if m := problem.measuring; m != nil {
		p.measurer = newExecutor(p.team, m.withProgram(programs[1]), &storedSamples{all: &m.all}, &p.budget)
	}
	return p, nil
}

func newPool(t *team, problem *Problem, left budget) *Pool {
	p := &Pool{team: t, problem: problem, budget: left}
	p.executor = newExecutor(t, problem, &storedSamples{all: &problem.all}, &p.budget)
	p.factorizer = factorizer{team: t, problem: problem}
	return p
}

// Workers returns the number of workers.
func (p *Pool) Workers() int { return p.size }

// Dim returns the number of the model's parameters.
func (p *Pool) Dim() int { return p.problem.model.Len() }

// Samples returns the number of samples in the data.
func (p *Pool) Samples() int { return p.problem.data.Len() }

// Noisy is [Problem.Noisy].
func (p *Pool) Noisy() bool { return p.problem.Noisy() }

// Close stops the workers.
func (p *Pool) Close() error { return p.crew.Close() }

// Evaluate implements [Evaluator].
func (p *Pool) Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	return p.evaluateOn(ctx, p.executor, population, batch, losses)
}

// evaluateOn is Evaluate on any executor of the pool's team that gives the problem's losses.
func (p *Pool) evaluateOn(ctx context.Context, e *executor, population Population, batch Batch, losses []float64) error {
	check.Length("a member", population.Dim(), p.Dim())
	check.Length("losses", len(losses), population.Len())
	if err := p.problem.checkBatch(batch.Samples); err != nil {
		return err
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return err
	}
	defer p.crew.Release()
	if l, ok := population.(*LowRank); ok {
		f, err := p.factorizer.factoredFor(l)
		if err != nil {
			return err
		}
		if f != nil && f.front.fits(batch) {
			return f.evaluate(ctx, l, batch, losses)
		}
	}
	return e.evaluate(ctx, population, batch, losses)
}

// Outputs stores the model's output for each sample in dst, one after another.
func (p *Pool) Outputs(ctx context.Context, dst, params []float32) error {
	if err := p.problem.checkOutputs(); err != nil {
		return err
	}
	check.Length("params", len(params), p.Dim())
	check.Length("dst", len(dst), p.Samples()*p.problem.program.OutputSize())
	if err := p.crew.Reserve(ctx); err != nil {
		return err
	}
	defer p.crew.Release()
	return p.executor.outputs(ctx, dst, params)
}
