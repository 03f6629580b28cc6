package eval

import (
	"context"
	"math"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxPairedParams bounds the vectors of which each lane can hold its own within the caches.
const maxPairedParams = 1 << 13

// pairJob puts pairs of a member and a sample in the lanes, and gives each worker whole tiles of them.
type pairJob struct {
	*Pool
	tried   bool
	program *cpu.Program // nil if it cannot serve
	workers []pairWorker

	// For the latest numbers of members and samples.
	decided [2]int
	perTile int // members; zero if they are better run one by one
	busy    int // workers

	member, sample []int // by lane
	repeated       samples
	losses         []float64
	seed           uint64
}

type pairWorker struct {
	arena   *cpu.Arena
	vectors []float32
	table   cpu.Table
}

// suits reports whether so many members of so many samples each are faster in pairs.
func (j *pairJob) suits(members, samples int) bool {
	plain := j.problem.program
	if members < 2 || samples > 4*plain.Lanes() || !j.problem.simulates && 2*samples > plain.Lanes() {
		return false
	}
	if !j.tried {
		j.prepare()
	}
	if j.program == nil || samples > j.program.Tile() {
		return false
	}
	if j.decided != [2]int{members, samples} {
		j.decided, j.perTile = [2]int{members, samples}, min(members, j.program.Tile()/samples)
		alone := j.workersFor(plain.Cost(samples) * members)
		j.busy = j.workersFor(j.program.Cost(members * samples))
		rounds := func(items, workers int) float64 { return float64(ceilDiv(items, workers)) }
		tiles := ceilDiv(ceilDiv(members, j.perTile), j.busy) * j.busy
		if even := ceilDiv(members, tiles); j.program.TileCost(even*samples) < j.program.TileCost(j.perTile*samples) {
			j.perTile = even
		}
		if rounds(ceilDiv(members, j.perTile), j.busy)*j.program.TileCost(j.perTile*samples) > rounds(members, alone)*plain.TileCost(samples) {
			j.perTile = 0
		}
	}
	return j.perTile > 0
}

// prepare takes its memory from what the workspaces have left of the budget.
func (j *pairJob) prepare() {
	if j.tried = true; j.Dim() > maxPairedParams {
		return
	}
	steps := plan.Paired(j.problem.model, j.problem.data.Labels().Width())
	if steps == nil {
		return
	}
	program, err := cpu.Compile(steps, j.problem.set)
	if err != nil { // It is past a limit that members alone are within.
		return
	}
	bytes := int64(j.Workers()) * int64(program.ArenaBytes()+4*program.Tile()*j.Dim())
	if bytes > j.spare {
		return
	}
	j.program, j.spare = program, j.spare-bytes
	j.member, j.sample = make([]int, program.Tile()), make([]int, program.Tile())
	for range j.Workers() {
		j.workers = append(j.workers, pairWorker{arena: program.NewArena(), vectors: make([]float32, program.Tile()*j.Dim())})
	}
}

func (j *pairJob) run(ctx context.Context, losses []float64, batch Batch) error {
	n := j.samples.inputs.Len()
	for lane := range j.sample {
		if j.member[lane], j.sample[lane] = lane/n, lane%n; batch.Samples != nil {
			j.sample[lane] = batch.Samples[lane%n]
		}
	}
	j.repeated.choose(&j.problem.all, j.sample[:j.perTile*n])
	if err := array.Guard(j.repeated.tile); err != nil {
		return err
	}
	j.losses, j.seed = losses, batch.Seed
	return j.crew.Run(ctx, j, ceilDiv(len(losses), j.perTile), j.busy)
}

func (j *pairJob) Do(worker, item int) error {
	w, dim, n := &j.workers[worker], j.Dim(), j.samples.inputs.Len()
	losses := j.losses[item*j.perTile : min(len(j.losses), (item+1)*j.perTile)]
	for i := range losses {
		vector := w.vectors[i*dim:][:dim:dim]
		j.population.Member(item*j.perTile+i, vector)
		losses[i] = j.problem.loss.Penalty(j.problem.set, vector)
	}
	vectors := j.program.FloatTable(w.vectors[:len(losses)*dim], len(losses))
	w.table.Select(&vectors, j.member[:len(losses)*n])
	sums := w.arena.Paired(&w.table, &j.repeated.inputs, &j.repeated.labels, n, cpu.Luck{Seed: j.seed, Stop: j.failed})
	for i, penalty := range losses {
		if !math.IsNaN(penalty) {
			var sum cpu.Sum
			sum.Add(sums[i*n:][:n])
			losses[i] = j.problem.loss.Total(sum.Total(), n, penalty)
		}
	}
	return nil
}
