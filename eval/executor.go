package eval

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// An executor runs one problem's program on a team, for any population. It chooses how to share out the work,
// which changes no bit. Its caller checks the arguments, and reserves the crew.
type executor struct {
	*team
	problem *Problem
	source  source
	budget  *budget // from which a job may take memory, to gain speed
	workers []worker
	columns int // numbers for each member

	// The call in progress.
	population Population
	samples    *samples

	byMember memberJob
	bySample sampleJob
	byPair   pairJob
	byMirror mirrorJob
	byItem   itemJob
	byOutput outputJob
}

type worker struct {
	*Workspace
	buffer []float32 // a member
	noise  []float32 // room for the factors of a LowRank
	holds  int       // the member that it last worked on
}

// A source gives an executor the samples of a batch.
type source interface {
	// gather returns the listed samples, or all if the list is nil. They last until the next call.
	gather(ctx context.Context, list []int) (*samples, error)
}

// storedSamples is a source that holds all its samples.
type storedSamples struct {
	all    *samples
	chosen samples
}

func (s *storedSamples) gather(_ context.Context, list []int) (*samples, error) {
	if list == nil {
		return s.all, nil
	}
	return s.chosen.choose(s.all, list), array.Guard(s.chosen.tile)
}

func newExecutor(t *team, problem *Problem, from source, left *budget) *executor {
	e := &executor{team: t, problem: problem, source: from, budget: left, workers: make([]worker, t.size), columns: problem.program.Columns()}
	e.byOutput.team = t
	for i := range e.workers {
		e.workers[i] = worker{Workspace: problem.NewWorkspace(), buffer: make([]float32, problem.graph.Params)}
		e.byOutput.arenas = append(e.byOutput.arenas, e.workers[i].arena)
	}
	e.byMember = memberJob{executor: e}
	e.bySample = newSampleJob(e)
	e.byPair = pairJob{executor: e, whole: problem.wholeVector()}
	e.byMirror = mirrorJob{executor: e}
	e.byItem = itemJob{executor: e}
	return e
}

// preload gives every member the values of params outside the problem's varying spans.
func (e *executor) preload(params []float32) {
	for _, w := range e.workers {
		copy(w.buffer, params)
	}
}

// begin starts a call.
func (e *executor) begin(ctx context.Context, population Population, batch Batch) (err error) {
	for i := range e.workers {
		e.workers[i].holds = -1
		e.workers[i].seed = batch.Seed
	}
	e.population = population
	e.samples, err = e.source.gather(ctx, batch.Samples)
	return err
}

// evaluate stores each member's loss, and after it any metrics that the program computes, by the first job that suits the call.
func (e *executor) evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	if err := e.begin(ctx, population, batch); err != nil {
		return err
	}
	members, n := population.Len(), e.samples.inputs.Len()
	cost := min(e.problem.program.Cost(n)+spanned(e.problem.varying)/8, math.MaxInt/(1+members)) // of a member
	workers := e.workersFor(cost * members)
	switch {
	case e.byPair.suits(members, n):
		return e.byPair.run(ctx, losses, batch)
	case e.bySample.suits(members, n, cost, workers):
		return e.bySample.run(ctx, losses, workers)
	case e.columns == 1 && e.byMirror.suits(n, workers):
		return e.byMirror.run(ctx, losses, workers)
	}
	return e.byMember.run(ctx, losses, cost, workers)
}

// sampleLosses stores each member's loss on each sample.
func (e *executor) sampleLosses(ctx context.Context, population Population, batch Batch, dst []float64) error {
	if err := e.begin(ctx, population, batch); err != nil {
		return err
	}
	return e.byItem.run(ctx, dst)
}

// outputs stores one vector's output for each of the problem's samples.
func (e *executor) outputs(ctx context.Context, dst, params []float32) error {
	program, inputs := e.problem.program, &e.problem.all.inputs
	workers := e.workersFor(program.Cost(inputs.Len()))
	return e.byOutput.run(ctx, dst, params, inputs, partSize(program, inputs.Len(), itemsPerWorker*workers), workers)
}

// member returns member i, for a worker to read.
func (e *executor) member(worker, i int) []float32 {
	w := &e.workers[worker]
	fresh := w.holds != i
	if fresh {
		w.holds = i
		w.arena.NewVector()
	}
	if rows, ok := e.population.(*Rows); ok {
		return rows.Row(i)
	}
	if fresh {
		w.fill(w.buffer, e.population, i, e.problem.varying)
	}
	return w.buffer
}

// fill stores member i in dst, or at least those spans of it.
func (w *worker) fill(dst []float32, population Population, i int, spans []plan.Span) {
	switch population := population.(type) {
	case *Gaussian:
		for _, s := range spans {
			population.draw(i, dst, s.Offset, s.Offset+s.Size)
		}
	case *LowRank:
		w.noise = slices.Grow(w.noise, population.room())
		for _, s := range spans {
			population.draw(i, dst, s.Offset, s.Offset+s.Size, w.noise)
		}
	case *factoredBlock:
		population.fill(w, dst, i, spans)
	default:
		population.Member(i, dst)
	}
}

// spanned returns the number of parameters in the spans.
func spanned(spans []plan.Span) (n int) {
	for _, s := range spans {
		n += s.Size
	}
	return n
}
