package eval

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Thresholds for sharing out work, in estimated nanoseconds.
const (
	worthAWorker = 10_000
	worthAnItem  = 2_000
)

// itemsPerWorker is enough for the workers to finish at nearly the same time.
const itemsPerWorker = 16

// A Pool is an [Evaluator] that runs a problem on long-lived workers. A large
// population is shared out by member and a small one by sample, so that one
// vector uses every core too, unless the loss has averages. Concurrent calls take turns.
//
// Where samples are too few to fill the processor's registers, several members share those.
// A call allocates nothing, unless its batch is larger than any before it. The first call with a
// very small batch may also reserve memory, to gain speed: see docs/memory.md.
type Pool struct {
	problem *Problem
	crew    *crew.Crew
	failed  func() bool
	workers []poolWorker
	whole   [1]plan.Span // all parameters
	caching
	sharing

	// The call in progress.
	population Population
	samples    *samples
	gathered   samples
	byMember   memberJob
	bySample   sampleJob
	byPair     pairJob
	byMirror   mirrorJob
	outputs    outputJob
	items      itemJob
}

type poolWorker struct {
	*Workspace
	buffer []float32
	noise  []float32 // room for the factors of a LowRank
	holds  int       // the member that it last worked on
}

// NewPool starts a pool. Zero workers means one for each core.
func NewPool(problem *Problem, workers int) (*Pool, error) { return NewPoolWithin(problem, workers, 0) }

// NewPoolWithin is NewPool under a budget, in bytes, for the workers' workspaces
// and vectors, and for caches; zero means none. To fit it takes fewer workers, or
// at last smaller tiles. Neither changes a loss. The data is not counted.
func NewPoolWithin(problem *Problem, workers int, memory int64) (*Pool, error) {
	program, size, err := sizePool(problem.program, workers, memory)
	if err != nil {
		return nil, err
	}
	if program != problem.program {
		narrow := *problem
		narrow.program, problem = program, &narrow
	}
	p := newPool(problem, crew.New(size.Workers), size.Workers)
	if p.spare, p.budgeted = defaultCacheBytes, memory != 0; p.budgeted {
		p.spare = memory - size.Bytes()
	}
	return p, nil
}

func newPool(problem *Problem, c *crew.Crew, workers int) *Pool {
	p := &Pool{problem: problem, crew: c, failed: c.Failed, workers: make([]poolWorker, workers), whole: [1]plan.Span{{Size: problem.model.Len()}}}
	for i := range p.workers {
		p.workers[i] = poolWorker{Workspace: problem.NewWorkspace(), buffer: make([]float32, problem.dim)}
	}
	p.drawn = p.whole[:]
	p.byMember.Pool, p.byPair.Pool, p.byMirror.Pool, p.outputs.Pool = p, p, p, p
	p.bySample = newSampleJob(p)
	return p
}

// Workers returns the number of workers.
func (p *Pool) Workers() int { return len(p.workers) }

// Dim returns the number of the model's parameters.
func (p *Pool) Dim() int { return p.problem.model.Len() }

// Samples returns the number of samples in the data.
func (p *Pool) Samples() int { return p.problem.data.Len() }

// Noisy is [Problem.Noisy].
func (p *Pool) Noisy() bool { return p.problem.Noisy() }

// Close stops the workers.
func (p *Pool) Close() error {
	if p.parent != nil {
		p.giveBack()
		return nil
	}
	return p.crew.Close()
}

// Evaluate implements [Evaluator].
func (p *Pool) Evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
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
		if done, err := p.evaluateFactored(ctx, l, batch, losses); done || err != nil {
			return err
		}
	}
	return p.evaluate(ctx, population, batch, losses)
}

func (p *Pool) evaluate(ctx context.Context, population Population, batch Batch, losses []float64) error {
	p, err := p.prepare(ctx, population, batch)
	if err != nil {
		return err
	}
	n := p.samples.inputs.Len()
	cost := min(p.problem.program.Cost(n)+spanned(p.drawn)/8, math.MaxInt/(1+len(losses)))
	workers := p.workersFor(cost * len(losses))
	if p.byPair.suits(len(losses), n) {
		return p.byPair.run(ctx, losses, batch)
	}
	if workers > 1 && !p.problem.loss.Averages && len(losses) < p.bySample.maxMembers() && cost > 2*worthAWorker && n > p.problem.program.Lanes() {
		return p.bySample.run(ctx, losses, workers)
	}
	if p.byMirror.suits(n, workers) {
		return p.byMirror.run(ctx, losses, workers)
	}
	return p.byMember.run(ctx, losses, cost, workers)
}

// prepare readies a call, and returns the pool that is to make it: p, or its parent.
func (p *Pool) prepare(ctx context.Context, population Population, batch Batch) (*Pool, error) {
	if p.front != nil && !p.front.fits(cmp.Or(len(batch.Samples), p.Samples())) {
		p = p.parent
	}
	for i := range p.workers {
		p.workers[i].holds, p.workers[i].seed = -1, batch.Seed
	}
	p.population = population
	return p, p.gather(ctx, batch.Samples)
}

// gather makes the listed samples those of the call.
func (p *Pool) gather(ctx context.Context, list []int) error {
	if p.samples = p.gathered.choose(&p.problem.all, list); p.front != nil {
		p.samples = &p.front.features
		return p.front.run(ctx, list)
	}
	if list == nil {
		return nil
	}
	return array.Guard(p.gathered.tile)
}

// Outputs stores the model's output for each sample in dst, one after another.
func (p *Pool) Outputs(ctx context.Context, dst, params []float32) error {
	if err := p.problem.checkOutputs(); err != nil {
		return err
	}
	if p.parent != nil {
		return p.parent.Outputs(ctx, dst, params)
	}
	check.Length("params", len(params), p.Dim())
	check.Length("dst", len(dst), p.Samples()*p.problem.program.OutputSize())
	if err := p.crew.Reserve(ctx); err != nil {
		return err
	}
	defer p.crew.Release()
	return p.outputs.run(ctx, dst, params)
}

func (p *Pool) workersFor(cost int) int { return min(len(p.workers), max(1, cost/worthAWorker)) }

// member returns member i, for a worker to read.
func (p *Pool) member(worker, i int) []float32 {
	w := &p.workers[worker]
	fresh := w.holds != i
	if w.holds = i; fresh {
		w.arena.NewVector()
	}
	if rows, ok := p.population.(*Rows); ok {
		return rows.Row(i)
	}
	if fresh {
		p.fill(worker, i, w.buffer, p.drawn)
	}
	return w.buffer
}

// fill stores member i in dst, or at least those spans of it.
func (p *Pool) fill(worker, i int, dst []float32, spans []plan.Span) {
	switch population := p.population.(type) {
	case *Gaussian:
		for _, s := range spans {
			population.draw(i, dst, s.Offset, s.Offset+s.Size)
		}
	case *LowRank:
		w := &p.workers[worker]
		w.noise = slices.Grow(w.noise, population.room())
		for _, s := range spans {
			population.draw(i, dst, s.Offset, s.Offset+s.Size, w.noise)
		}
		if f := p.factors; f != nil {
			population.drawLeft(i, dst[p.Dim():], f.matrices)
			w.arena.Pick(population.streamNumber(i))
		}
	default:
		population.Member(i, dst)
	}
}

func spanned(spans []plan.Span) (n int) {
	for _, s := range spans {
		n += s.Size
	}
	return n
}

// partSize divides n samples into about that many parts: whole tiles, unless that would leave workers idle.
func (p *Pool) partSize(n, parts int) int {
	program := p.problem.program
	unit := program.Tile()
	if ceilDiv(n, unit) < ceilDiv(parts, itemsPerWorker) {
		unit = program.Lanes()
	}
	return unit * max(ceilDiv(n, unit*parts), worthAnItem/program.Cost(unit))
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
