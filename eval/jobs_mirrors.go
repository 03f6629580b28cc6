package eval

import (
	"context"
	"slices"
)

// A second vector for each worker pays where noise is a fair share of a member's cost, and is not taken for a large model.
const (
	minMirroredParams = 1 << 10
	maxMirroredParams = 1 << 22
	nanosForEachDraw  = 16 // of the loss, at most
)

// mirrorJob gives each worker whole pairs of a mirrored [Gaussian], whose noise it then draws once.
type mirrorJob struct {
	*executor
	mirrors  [][]float32 // by worker; nil until they are first used
	gaussian *Gaussian
	losses   []float64
}

// suits reports whether the call in progress gains by it, and has the memory.
func (j *mirrorJob) suits(samples, workers int) bool {
	g, ok := j.population.(*Gaussian)
	if !ok || !g.Mirrored || g.Size < itemsPerWorker/2*workers || j.problem.graph.Params > maxMirroredParams {
		return false
	}
	draws := spanned(j.problem.varying)
	if draws < minMirroredParams || j.problem.program.Cost(samples) > nanosForEachDraw*draws {
		return false
	}
	j.gaussian = g
	return j.mirrors != nil || j.reserve()
}

func (j *mirrorJob) reserve() bool {
	if !j.budget.take(4 * int64(j.size) * int64(j.problem.graph.Params)) {
		return false
	}
	for _, w := range j.workers {
		j.mirrors = append(j.mirrors, slices.Clone(w.buffer)) // with the parameters that are frozen
	}
	return true
}

func (j *mirrorJob) run(ctx context.Context, losses []float64, workers int) error {
	j.losses = losses
	return j.runJob(ctx, j, ceilDiv(len(losses)+j.gaussian.First%2, 2), workers)
}

func (j *mirrorJob) Do(worker, item int) error {
	w, first := &j.workers[worker], 2*item-j.gaussian.First%2
	pair := [2][]float32{w.buffer, j.mirrors[worker]}
	scan := j.problem.loss.L1 != 0 || j.problem.loss.L2 != 0
	for _, s := range j.problem.varying {
		scan = j.gaussian.drawPair(first, pair, s.Offset, s.Offset+s.Size) || scan
	}
	for k, params := range pair {
		if i := first + k; i >= 0 && i < len(j.losses) { // A part of a population may start or end within a pair.
			penalty := 0.0
			if scan {
				penalty = j.problem.penalty(params)
			}
			w.arena.NewVector()
			w.evaluate(j.losses[i:i+1], penalty, params, j.samples, j.failed)
		}
	}
	return nil
}
