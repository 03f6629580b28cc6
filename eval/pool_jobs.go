package eval

import (
	"context"

	"github.com/nograd-go/nograd/internal/engine/cpu"
)

// memberJob gives each worker whole members.
type memberJob struct {
	*Pool
	losses  []float64
	perItem int
}

func (j *memberJob) run(ctx context.Context, losses []float64, cost, workers int) error {
	j.losses, j.perItem = losses, 1+worthAnItem/cost
	return j.crew.Run(ctx, j, ceilDiv(len(losses), j.perItem), workers)
}

func (j *memberJob) Do(worker, item int) error {
	for i := item * j.perItem; i < min(len(j.losses), (item+1)*j.perItem); i++ {
		j.losses[i] = j.workers[worker].loss(j.member(worker, i), j.samples, j.failed)
	}
	return nil
}

// sampleJob gives each worker a part of one member's samples. The losses of a
// window of samples are kept, and added in order once all are known.
type sampleJob struct {
	*Pool
	perSample []float64 // by member, then sample
	sums      []cpu.Sum
	penalties []float64

	first, size int // the window
	part, parts int // the size of a part, and their number for each member
}

func newSampleJob(p *Pool) sampleJob {
	j := sampleJob{Pool: p}
	if len(p.workers) > 1 {
		j.perSample = make([]float64, max(1<<16, j.maxMembers()*p.problem.program.Tile()))
		j.sums, j.penalties = make([]cpu.Sum, j.maxMembers()), make([]float64, j.maxMembers())
	}
	return j
}

// maxMembers is the size of population from which whole members balance well enough.
func (j *sampleJob) maxMembers() int { return itemsPerWorker / 2 * len(j.workers) }

func (j *sampleJob) run(ctx context.Context, losses []float64, workers int) error {
	n, tile := j.samples.inputs.Len(), j.problem.program.Tile()
	window := len(j.perSample) / len(losses) / tile * tile
	clear(j.sums)
	for j.first = 0; j.first < n; j.first += window {
		j.size = min(window, n-j.first)
		j.part = j.partSize(j.size, ceilDiv(itemsPerWorker*workers, len(losses)))
		j.parts = ceilDiv(j.size, j.part)
		if err := j.crew.Run(ctx, j, len(losses)*j.parts, workers); err != nil {
			return err
		}
		for i := range losses {
			j.sums[i].Add(j.perSample[i*j.size:][:j.size])
		}
	}
	for i := range losses {
		losses[i] = j.problem.loss.Total(j.sums[i].Total(), n, j.penalties[i])
	}
	return nil
}

func (j *sampleJob) Do(worker, item int) error {
	i, start := item/j.parts, item%j.parts*j.part
	params := j.member(worker, i)
	if j.first+start == 0 {
		j.penalties[i] = j.problem.penalty(params)
	}
	dst := j.perSample[i*j.size:][start:min(j.size, start+j.part)]
	j.workers[worker].sampleSums(dst, params, j.samples, j.first+start, j.failed)
	return nil
}

// outputJob gives each worker a part of the samples.
type outputJob struct {
	*Pool
	dst, params []float32
	part        int
}

func (j *outputJob) run(ctx context.Context, dst, params []float32) error {
	n := j.Samples()
	for _, w := range j.workers {
		w.arena.NewVector()
	}
	workers := j.workersFor(j.problem.program.Cost(n))
	j.dst, j.params, j.part = dst, params, j.partSize(n, itemsPerWorker*workers)
	return j.crew.Run(ctx, j, ceilDiv(n, j.part), workers)
}

func (j *outputJob) Do(worker, item int) error {
	first := item * j.part
	outputs(j.workers[worker].arena, j.dst, j.params, &j.problem.all.inputs, first, min(j.Samples(), first+j.part), j.failed)
	return nil
}
