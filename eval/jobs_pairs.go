package eval

import (
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxPairedParams bounds the vectors of which a tile can hold several within the caches.
const maxPairedParams = 1 << 14

// pairJob runs several members side by side in one tile, where each has too few samples to fill it.
type pairJob struct {
	*executor
	whole []plan.Span // A tile has no room in which frozen parameters would stay.

	// By the packs of samples that each member has to itself; at 0, members share packs.
	// Each is nil until it is first considered.
	pairings [5]*pairing

	// For the latest numbers of members and samples.
	decided [2]int
	arrangement

	member, sample []int // by lane
	repeated       samples
	losses         []float64
	seed           uint64
}

// A pairing is a program for members side by side.
type pairing struct {
	program *cpu.Program // nil if there is none
	workers []pairWorker // nil until it is first used
}

type pairWorker struct {
	arena     *cpu.Arena
	vectors   []float32
	penalties []float64
	table     cpu.Table
}

type arrangement struct {
	*pairing     // nil if members are better run one by one
	period   int // lanes for each member
	perTile  int // members
	busy     int // workers
	cost     float64
}

// suits reports whether so many members of so many samples each are faster side by side.
func (j *pairJob) suits(members, samples int) bool {
	plain := j.problem.program
	span := ceilDiv(samples, plain.Lanes())
	few := span < len(j.pairings) && (j.problem.simulates || 2*samples <= plain.Lanes())
	if members < 2 || !few || j.problem.graph.Params > maxPairedParams {
		return false
	}
	if _, ok := j.source.(*storedSamples); !ok { // Each member's lanes repeat the problem's own samples.
		return false
	}
	if j.decided != [2]int{members, samples} {
		j.decided = [2]int{members, samples}
		rounds := ceilDiv(members, j.workersFor(plain.Cost(samples)*members))
		j.arrangement = arrangement{cost: float64(rounds) * plain.TileCost(samples)}
		j.consider(0, samples, members)
		j.consider(span, span*plain.Lanes(), members)
		if j.pairing != nil && !j.reserve() {
			j.pairing = nil
		}
	}
	return j.pairing != nil
}

// consider takes up the pairing for a span, if that is the fastest so far.
func (j *pairJob) consider(span, period, members int) {
	if j.pairings[span] == nil {
		j.pairings[span] = new(pairing)
		if steps := plan.Paired(j.problem.graph, span > 0); steps != nil {
			// The program may be past a limit that members alone are within. Then there is none.
			j.pairings[span].program, _ = cpu.MeasurePaired(steps, j.problem.set, span)
		}
	}
	program := j.pairings[span].program
	if program == nil || program.Tile() < 2*period {
		return
	}
	a := arrangement{pairing: j.pairings[span], period: period, busy: j.workersFor(program.Cost(members * period))}
	rounds := ceilDiv(ceilDiv(members, program.Tile()/period), a.busy)
	a.perTile = ceilDiv(members, rounds*a.busy)
	a.cost = float64(rounds) * program.TileCost(a.perTile*period)
	if a.cost < j.cost {
		j.arrangement = a
	}
}

// reserve takes the pairing's memory from what the workspaces have left of the budget, and reports whether it fits.
func (j *pairJob) reserve() bool {
	if j.pairing.workers != nil {
		return true
	}
	tile := j.program.Tile()
	floats := tile * j.problem.graph.Params
	if !j.budget.take(int64(j.size) * int64(j.program.ArenaBytes()+4*floats)) {
		return false
	}
	j.program.Compile()
	j.member, j.sample = slices.Grow(j.member, tile), slices.Grow(j.sample, tile)
	for range j.size {
		w := pairWorker{arena: j.program.NewArena(), vectors: make([]float32, floats), penalties: make([]float64, tile)}
		j.pairing.workers = append(j.pairing.workers, w)
	}
	return true
}

func (j *pairJob) run(ctx context.Context, losses []float64, batch Batch) error {
	n := j.samples.inputs.Len()
	j.member, j.sample = j.member[:0], j.sample[:0]
	for lane := range j.perTile * j.period {
		sample := min(lane%j.period, n-1) // Spare lanes repeat the last.
		if batch.Samples != nil {
			sample = batch.Samples[sample]
		}
		j.member, j.sample = append(j.member, lane/j.period), append(j.sample, sample)
	}
	j.repeated.choose(&j.problem.all, j.sample)
	if err := array.Guard(j.repeated.tile); err != nil {
		return err
	}
	j.losses, j.seed = losses, batch.Seed
	return j.runJob(ctx, j, ceilDiv(j.population.Len(), j.perTile), j.busy)
}

func (j *pairJob) Do(worker, item int) error {
	w, dim, n := &j.pairing.workers[worker], j.problem.graph.Params, j.samples.inputs.Len()
	first := item * j.perTile
	penalties := w.penalties[:min(j.perTile, len(j.losses)/j.columns-first)]
	filled := w.vectors[:len(penalties)*dim]
	for i := range penalties {
		j.executor.workers[worker].fill(filled[i*dim:][:dim:dim], j.population, first+i, j.whole)
	}
	j.problem.penalties(penalties, filled)
	vectors := j.program.FloatTable(filled, len(penalties))
	w.table.Select(&vectors, j.member[:len(penalties)*j.period])
	w.arena.Paired(&w.table, &j.repeated.inputs, &j.repeated.labels, j.period, cpu.EpisodeOptions{Seed: j.seed, Stop: j.failed})
	for column := range j.columns {
		sums := w.arena.Column(column)
		for i, penalty := range penalties {
			j.losses[(first+i)*j.columns+column] = j.problem.loss.ColumnTotal(column, cpu.SumOf(sums[i*j.period:][:n]), n, penalty)
		}
	}
	return nil
}
