package eval

import (
	"context"

	"github.com/nograd-go/nograd/internal/engine/cpu"
)

// memberJob gives each worker whole members.
type memberJob struct {
	*executor
	losses  []float64
	perItem int
}

func (j *memberJob) run(ctx context.Context, losses []float64, cost, workers int) error {
	j.losses, j.perItem = losses, 1+worthAnItem/cost
	return j.runJob(ctx, j, ceilDiv(j.population.Len(), j.perItem), workers)
}

func (j *memberJob) Do(worker, item int) error {
	for i := item * j.perItem; i < min(len(j.losses)/j.columns, (item+1)*j.perItem); i++ {
		params := j.member(worker, i)
		j.workers[worker].evaluate(j.losses[i*j.columns:][:j.columns], j.problem.penalty(params), params, j.samples, j.failed)
	}
	return nil
}

// sampleJob gives each worker a part of one member's samples. The losses of a
// window of samples are kept, and added in order once all are known.
type sampleJob struct {
	*executor
	perSample []float64 // by member, then column, then sample
	sums      []cpu.Sum
	penalties []float64

	first, size int // the window
	part, parts int // the size of a part, and their number for each member
}

func newSampleJob(e *executor) sampleJob {
	j := sampleJob{executor: e}
	if e.size > 1 {
		j.perSample = make([]float64, max(1<<16, j.maxMembers()*e.columns*e.problem.program.Tile()))
		j.sums, j.penalties = make([]cpu.Sum, j.maxMembers()*e.columns), make([]float64, j.maxMembers())
	}
	return j
}

// maxMembers is the size of population from which whole members balance well enough.
func (j *sampleJob) maxMembers() int { return itemsPerWorker / 2 * len(j.workers) }

// suits reports whether the members are too few to share out, and each is worth dividing. The cost is a member's.
func (j *sampleJob) suits(members, samples, cost, workers int) bool {
	divisible := !j.problem.loss.Averages && samples > j.problem.program.Lanes()
	return divisible && workers > 1 && members < j.maxMembers() && cost > 2*worthAWorker
}

func (j *sampleJob) run(ctx context.Context, losses []float64, workers int) error {
	n, tile, members := j.samples.inputs.Len(), j.problem.program.Tile(), j.population.Len()
	window := len(j.perSample) / len(losses) / tile * tile
	clear(j.sums)
	for j.first = 0; j.first < n; j.first += window {
		j.size = min(window, n-j.first)
		j.part = partSize(j.problem.program, j.size, ceilDiv(itemsPerWorker*workers, members))
		j.parts = ceilDiv(j.size, j.part)
		if err := j.runJob(ctx, j, members*j.parts, workers); err != nil {
			return err
		}
		for i := range losses {
			j.sums[i].Add(j.perSample[i*j.size:][:j.size])
		}
	}
	for i := range losses {
		losses[i] = j.problem.loss.ColumnTotal(i%j.columns, j.sums[i].Total(), n, j.penalties[i/j.columns])
	}
	return nil
}

func (j *sampleJob) Do(worker, item int) error {
	i, start := item/j.parts, item%j.parts*j.part
	params := j.member(worker, i)
	if j.first+start == 0 {
		j.penalties[i] = j.problem.penalty(params)
	}
	dst := j.perSample[i*j.columns*j.size+start:]
	j.workers[worker].sampleSums(dst, j.size, params, j.samples, j.first+start, min(j.part, j.size-start), j.failed)
	return nil
}

// itemJob gives each worker whole members, and keeps the loss of each sample.
type itemJob struct {
	*executor
	dst []float64
}

func (j *itemJob) run(ctx context.Context, dst []float64) error {
	j.dst = dst
	members, cost := j.population.Len(), j.problem.program.Cost(j.samples.inputs.Len())
	return j.runJob(ctx, j, members, j.workersFor(cost*members))
}

func (j *itemJob) Do(worker, i int) error {
	n, params := j.samples.inputs.Len(), j.member(worker, i)
	dst := j.dst[i*n:][:n]
	j.workers[worker].sampleSums(dst, 0, params, j.samples, 0, n, j.failed)
	scale, penalty := j.problem.loss.Total(1, 1, 0), j.problem.penalty(params)
	if scale == 1 && penalty == 0 {
		return nil
	}
	for k := range dst {
		dst[k] = float64(scale*dst[k]) + penalty
	}
	return nil
}

// outputJob gives each worker a part of the samples, and keeps a program's outputs for one vector.
type outputJob struct {
	*team
	arenas []*cpu.Arena // by worker

	dst, params []float32
	inputs      *cpu.Table
	part        int // samples in an item
}

func (j *outputJob) run(ctx context.Context, dst, params []float32, inputs *cpu.Table, part, workers int) error {
	for _, a := range j.arenas {
		a.NewVector()
	}
	j.dst, j.params, j.inputs, j.part = dst, params, inputs, part
	return j.runJob(ctx, j, ceilDiv(inputs.Len(), part), workers)
}

func (j *outputJob) Do(worker, item int) error {
	first := item * j.part
	outputs(j.arenas[worker], j.dst, j.params, j.inputs, first, min(j.inputs.Len(), first+j.part), j.failed)
	return nil
}
