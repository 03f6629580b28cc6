package gpu

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
)

// Freeze implements [eval.Freezer]. What only frozen parameters reach is computed once for all the members
// of a round, and once for all rounds if it fits. It compiles kernels, and takes no more device memory.
func (e *Evaluator) Freeze(ctx context.Context, params []float32, mask []bool) (eval.Evaluator, error) {
	check.Length("params", len(params), e.Dim())
	check.Length("frozen", len(mask), e.Dim())
	f := frozen{Evaluator: e}
	err := cmp.Or(e.checkBatch(nil), e.send(ctx, func(engine *engine) (err error) {
		f.stage, err = engine.freeze(e.problem, slices.Clone(mask))
		return err
	}))
	if err != nil {
		return nil, err
	}
	return f, nil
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
	_, err := f.queue.submit(w)
	return err
}
