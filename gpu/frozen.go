package gpu

import (
	"cmp"
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

// Freeze implements [eval.Freezer]. What only frozen parameters reach is computed once for all the members
// of a round, and once for all rounds if it fits. It compiles kernels, and takes no more device memory.
func (e *Evaluator) Freeze(ctx context.Context, params []float32, mask []bool) (eval.Evaluator, error) {
	check.Length("params", len(params), e.Dim())
	check.Length("frozen", len(mask), e.Dim())
	if err := e.checkBatch(nil); err != nil {
		return nil, err
	}
	f := frozen{Evaluator: e}
	err := e.send(ctx, func(engine *engine) (err error) {
		f.stage, err = engine.freeze(e.problem, mask)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// freeze returns a stage in which all members share what frozen parameters decide.
// It returns the main one if that would gain nothing, or would not fit.
func (e *engine) freeze(problem *eval.Problem, mask []bool) (*stage, error) {
	p := plan.Of(rewrite.Freeze(graphOf(problem), mask))
	if p.Episode != nil {
		return e.main, nil
	}
	s := e.furtherStage(problem, p)
	if s.sharedSteps() == e.main.sharedSteps() || !e.holds(s) {
		return e.main, nil
	}
	return s, e.admit(s)
}

// sharedSteps counts the steps that run once for all members.
func (s *stage) sharedSteps() (n int) {
	for i := range s.plan.Steps {
		if s.program.Shares(&s.plan.Steps[i]) {
			n++
		}
	}
	return n
}

// frozen is an evaluator that works with one of its stages.
type frozen struct {
	*Evaluator
	stage *stage
}

func (frozen) Close() error { return nil }

func (f frozen) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	check.Length("losses", len(losses), population.Len())
	return f.submit(work{ctx: ctx, population: population, losses: losses}, batch)
}

func (f frozen) SampleLosses(ctx context.Context, population eval.Population, batch eval.Batch, dst []float64) error {
	check.Length("dst", len(dst), population.Len()*cmp.Or(len(batch.Samples), f.Samples()))
	if err := f.CheckSampleLosses(); err != nil {
		return err
	}
	return f.submit(work{ctx: ctx, population: population, items: dst}, batch)
}

func (f frozen) submit(w work, batch eval.Batch) error {
	check.Length("a member", w.population.Dim(), f.Dim())
	if err := f.checkBatch(batch.Samples); err != nil {
		return err
	}
	w.stage, w.batch, w.seed[0] = f.stage, batch.Samples, batch.Seed
	if l, ok := w.population.(*eval.LowRank); ok && w.stage.plan.Columns() == 1 {
		s, err := f.factoredStage(w.ctx, l)
		if err != nil {
			return err
		}
		w.stage = cmp.Or(s, w.stage)
	}
	_, err := f.queue.submit(w)
	return err
}
