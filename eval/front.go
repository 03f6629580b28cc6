package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxFeatureBytes bounds the features of one batch, which like the batch itself lie outside the memory budget.
const maxFeatureBytes = 32 << 20

// compileSplit compiles the two halves of the problem's graph. The back's inputs are to be the front's outputs.
func (p *Problem) compileSplit(split rewrite.Split) (front *cpu.Program, back *Problem, err error) {
	front, err = cpu.Compile(plan.Of(split.Front), p.set)
	if err != nil {
		return nil, nil, err
	}
	back = new(*p)
	back.graph = split.Back
	back.all.inputs = cpu.Table{}
	back.program, err = cpu.Compile(plan.Of(split.Back), p.set)
	if err != nil {
		return nil, nil, err
	}
	return front, back, nil
}

// A front is a source that computes its samples. They are features: what all members have in common for each
// sample of another problem.
type front struct {
	program *cpu.Program
	all     *samples  // that the program reads
	params  []float32 // likewise
	job     outputJob

	chosen, features samples
	rows             []float32 // the features' inputs
}

func newFront(t *team, program *cpu.Program, all *samples, params []float32) *front {
	f := &front{program: program, all: all, params: params, job: outputJob{team: t}}
	for range t.size {
		f.job.arenas = append(f.job.arenas, program.NewArena())
	}
	return f
}

// bytes returns the size of the features of so many samples.
func (f *front) bytes(samples int) int64 { return 4 * int64(samples) * int64(f.program.OutputSize()) }

// fits reports whether the features of a batch are small enough to be computed for each call.
func (f *front) fits(batch Batch) bool {
	return f.bytes(cmp.Or(len(batch.Samples), f.all.inputs.Len())) <= maxFeatureBytes
}

func (f *front) gather(ctx context.Context, list []int) (*samples, error) {
	inputs := &f.chosen.choose(f.all, list).inputs
	n, tile := inputs.Len(), f.program.Tile()
	size := n * f.program.OutputSize()
	f.rows = slices.Grow(f.rows[:0], size)[:size]
	workers := f.job.workersFor(f.program.Cost(n))
	part := ceilDiv(n, itemsPerWorker*workers*tile) * tile
	if err := f.job.run(ctx, f.rows, f.params, inputs, part, workers); err != nil {
		return nil, err
	}
	f.features.inputs.Hold(f.program.FloatTable(f.rows, n))
	if list == nil {
		f.features.inputs.Tile()
		f.features.labels.Hold(f.all.labels)
		return &f.features, nil
	}
	f.features.labels.Select(&f.all.labels, list)
	return &f.features, array.Guard(f.features.tile)
}
