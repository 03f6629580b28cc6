package eval

import (
	"context"
	"errors"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

// A Freezer is an [Evaluator] that can leave out the work that frozen parameters make the same for all members.
type Freezer interface {
	Evaluator

	// Freeze returns an evaluator with the same losses, for members that equal params wherever frozen is true.
	// It uses the Freezer's workers, and must be closed first.
	Freeze(ctx context.Context, params []float32, frozen []bool) (Evaluator, error)
}

// Freeze implements [Freezer]. The layers that only frozen parameters reach are computed once for all samples if their
// outputs fit in what the workspaces leave of the memory budget, or 2 GiB if there is none, and else once for each
// batch. The evaluator is a [Cacher], a [Prober], an [Itemizer] and a [Measurer] too.
func (p *Pool) Freeze(ctx context.Context, params []float32, frozen []bool) (Evaluator, error) {
	check.Length("params", len(params), p.Dim())
	check.Length("frozen", len(frozen), p.Dim())
	if err := p.problem.checkBatch(nil); err != nil {
		return nil, err
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return nil, err
	}
	defer p.crew.Release()
	if p.problem.set.HasNaN(params) { // Every loss is NaN, which only a scan of the whole member finds.
		return p.lend(p, 0), nil
	}
	return p.freeze(ctx, params, frozen)
}

// freeze needs the crew reserved. What it returns gets the rest of the budget, for its caches.
func (p *Pool) freeze(ctx context.Context, params []float32, frozen []bool) (Evaluator, error) {
	program, back, err := p.problem.compileFrozen(frozen)
	if err != nil {
		return nil, err
	}
	workerBytes := back.program.WorkerBytes()
	if program != nil {
		workerBytes += int64(program.ArenaBytes())
	}
	left := p.budget
	if left.coversWorkers && !left.take(int64(p.size)*workerBytes) {
		return p.lend(p, 0), nil
	}
	if program != nil {
		f := newFront(p.team, program, &p.problem.all, slices.Clone(params))
		if !left.take(f.bytes(p.Samples())) {
			e := newExecutor(p.team, back, f, &left)
			e.preload(params)
			return &frozenByBatch{borrower: p.lend(p, p.budget.spare), front: f, back: e}, nil
		}
		features, err := f.gather(ctx, nil)
		if err != nil {
			return nil, err
		}
		back.all.inputs = features.inputs
	}
	rest := newPool(p.team, back, left)
	rest.executor.preload(params)
	rest.measurer = p.measurer
	return p.lend(rest, p.budget.spare), nil
}

// compileFrozen returns the problem in which only the free parameters vary, and the program that computes its inputs.
// That is nil if no layer can be left out.
func (p *Problem) compileFrozen(frozen []bool) (front *cpu.Program, back *Problem, err error) {
	back = new(*p)
	if split, ok := rewrite.Divide(rewrite.Freeze(p.graph, frozen)); ok {
		front, back, err = p.compileSplit(split)
		if err != nil {
			return nil, nil, err
		}
	}
	back.varying = freeSpans(frozen)
	return front, back, nil
}

// A borrower is a pool on workers that are not its own. Closing it only gives back what it has of their owner's budget.
type borrower struct {
	*Pool
	lender *budget
	bytes  int64
}

// lend needs the crew reserved.
func (p *Pool) lend(to *Pool, bytes int64) *borrower {
	p.budget.spare -= bytes
	return &borrower{Pool: to, lender: &p.budget, bytes: bytes}
}

func (b *borrower) Close() error {
	if b.crew.Reserve(context.Background()) != nil {
		return nil // The owner is closed, and has no more use for its budget.
	}
	defer b.crew.Release()
	b.lender.spare += b.bytes
	b.bytes = 0
	return nil
}

// frozenByBatch computes the frozen layers for each batch, since their outputs for all samples do not fit.
// It leaves the rest to the pool of the whole model: estimates, which take those layers once for each batch anyway,
// low-rank populations, which have a front of their own, and batches that are too large.
type frozenByBatch struct {
	*borrower
	front *front
	back  *executor
}

func (f *frozenByBatch) executorFor(batch Batch) *executor {
	if f.front.fits(batch) {
		return f.back
	}
	return f.executor
}

func (f *frozenByBatch) Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	return f.evaluateOn(ctx, f.executorFor(batch), population, batch, losses)
}

func (f *frozenByBatch) SampleLosses(ctx context.Context, population Population, batch Batch, dst []float64) error {
	return f.sampleLossesOn(ctx, f.executorFor(batch), population, batch, dst)
}

func (*frozenByBatch) CachesHelp(_, _ int) bool { return false }

func (*frozenByBatch) NewCache() (*Cache, error) {
	return nil, errors.New("the outputs of the frozen layers do not fit in the memory budget")
}

// freeSpans covers the parameters that are not frozen. It takes in gaps too short to be worth skipping.
func freeSpans(frozen []bool) (spans []plan.Span) {
	const shortGap = 64
	for i, still := range frozen {
		switch last := len(spans) - 1; {
		case still:
		case last >= 0 && i-spans[last].Offset-spans[last].Size < shortGap:
			spans[last].Size = i + 1 - spans[last].Offset
		default:
			spans = append(spans, plan.Span{Offset: i, Size: 1})
		}
	}
	return spans
}
