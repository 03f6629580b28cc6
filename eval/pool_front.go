package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxFeatureBytes bounds the features of one batch, which like the batch itself lie outside the memory budget.
const maxFeatureBytes = 32 << 20

// sharing is what lets a pool do only the work in which members differ. Such a pool has a parent, whose crew it uses.
type sharing struct {
	parent  *Pool
	front   *front      // nil if the pool's samples are at hand
	drawn   []plan.Span // of a member; the workers' buffers hold the rest already, or it is not read
	factors *factors    // nil unless some layers get those in place of weights
	taken   int64       // of the parent's budget

	factoring factoring // of a parent
}

// A front computes features: what all members have in common for each sample.
type front struct {
	*Pool   // whose samples it reads
	program *cpu.Program
	arenas  []*cpu.Arena
	params  []float32

	chosen, features samples
	inputs           *cpu.Table
	rows             []float32
	part             int
}

// split returns a pool for the part of a graph that moves, which reads dim parameters, on the features of the rest.
// It returns nil if there is no such rest.
func (p *Pool) split(g graph.Graph, dim int, moves func(*graph.Node) bool) (_ *Pool, err error) {
	if g.Episode != nil {
		return nil, nil
	}
	first, second, ok := graph.Split(g, g.LossFor(p.problem.data.Labels().Width()), moves)
	if !ok {
		return nil, nil
	}
	f, problem := &front{Pool: p}, *p.problem
	second.Params = dim
	problem.graph, problem.dim = graph.Hold(second), dim
	if f.program, err = cpu.Compile(plan.New(graph.Hold(first)), problem.set); err != nil {
		return nil, err
	}
	if problem.program, err = cpu.Compile(plan.WithLoss(problem.graph, 0), problem.set); err != nil {
		return nil, err
	}
	for range p.workers {
		f.arenas = append(f.arenas, f.program.NewArena())
	}
	back := p.child(&problem)
	back.front = f
	return back, nil
}

func (p *Pool) child(problem *Problem) *Pool {
	child := newPool(problem, p.crew, len(p.workers))
	child.parent = p
	return child
}

func (f *front) bytes(samples int) int64 { return 4 * int64(samples) * int64(f.program.OutputSize()) }
func (f *front) fits(samples int) bool   { return f.bytes(samples) <= maxFeatureBytes }

// run computes the features of the listed samples, or of all.
func (f *front) run(ctx context.Context, list []int) error {
	chosen, n := f.chosen.choose(&f.problem.all, list), cmp.Or(len(list), f.Samples())
	f.inputs, f.rows = &chosen.inputs, slices.Grow(f.rows[:0], n*f.program.OutputSize())[:n*f.program.OutputSize()]
	for _, a := range f.arenas {
		a.NewVector()
	}
	workers := f.workersFor(f.program.Cost(n))
	f.part = ceilDiv(n, itemsPerWorker*workers*f.program.Tile()) * f.program.Tile()
	if err := f.crew.Run(ctx, f, ceilDiv(n, f.part), workers); err != nil {
		return err
	}
	f.features.inputs.Hold(f.program.FloatTable(f.rows, n))
	if list == nil {
		f.features.inputs.Tile()
		f.features.labels.Hold(chosen.labels)
		return nil
	}
	f.features.labels.Select(&f.problem.all.labels, list)
	return array.Guard(f.features.tile)
}

func (f *front) Do(worker, item int) error {
	outputs(f.arenas[worker], f.rows, f.params, f.inputs, item*f.part, min(f.inputs.Len(), (item+1)*f.part), f.failed)
	return nil
}
