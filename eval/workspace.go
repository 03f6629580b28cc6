package eval

import (
	"cmp"
	"math"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/cpu"
)

// A Workspace is the memory for one goroutine's evaluations of a problem. Its
// size depends on the model, not on the data, and none of its methods allocates.
// A method panics if another goroutine is in one.
type Workspace struct {
	problem *Problem
	arena   *cpu.Arena
	dim     int
	batch   samples
	seed    uint64
	sums    []cpu.Sum // by column
	door    check.Door
}

// NewWorkspace reserves a workspace.
func (p *Problem) NewWorkspace() *Workspace {
	return &Workspace{problem: p, arena: p.program.NewArena(), dim: p.graph.Params, sums: make([]cpu.Sum, p.program.Columns())}
}

// SetSeed sets the seed of a simulator's random draws, as [Batch.Seed] does. It is zero at first.
func (w *Workspace) SetSeed(seed uint64) { w.seed = seed }

// Loss returns the loss of params on all samples. It panics if the data has no labels.
func (w *Workspace) Loss(params []float32) float64 { return w.BatchLoss(params, nil) }

// BatchLoss returns the loss of params on the listed samples, or on all if the
// list is nil. It panics if the list is empty or names a sample that does not exist.
func (w *Workspace) BatchLoss(params []float32, batch []int) float64 {
	w.checkLoss(params, batch)
	w.door.Enter("Workspace")
	defer w.door.Leave()
	var loss [1]float64
	w.evaluate(loss[:], w.problem.penalty(params), params, w.batch.choose(&w.problem.all, batch), never)
	return loss[0]
}

// SampleLosses stores each sample's own loss in dst, without scale or penalties.
// The averages in a formula are over all samples.
func (w *Workspace) SampleLosses(dst []float64, params []float32) {
	w.checkLoss(params, nil)
	check.Length("dst", len(dst), w.problem.data.Len())
	w.door.Enter("Workspace")
	defer w.door.Leave()
	w.begin(params, &w.problem.all, never)
	w.sampleSums(dst, 0, params, &w.problem.all, 0, len(dst), never)
	terms := float64(w.problem.loss.Terms)
	if w.problem.set.HasNaN(params) {
		terms = math.NaN()
	}
	for i := range dst {
		dst[i] /= terms
	}
}

// Outputs stores the model's output for each sample in dst, one after another.
func (w *Workspace) Outputs(dst, params []float32) { w.BatchOutputs(dst, params, nil) }

// BatchOutputs is Outputs for the listed samples, or for all if the list is nil.
// It panics if the list is empty or names a sample that does not exist.
func (w *Workspace) BatchOutputs(dst, params []float32, batch []int) {
	if err := cmp.Or(w.problem.checkOutputs(), check.Batch(batch, w.problem.data.Len())); err != nil {
		panic("nograd: " + err.Error())
	}
	w.door.Enter("Workspace")
	defer w.door.Leave()
	inputs := &w.batch.choose(&w.problem.all, batch).inputs
	check.Length("params", len(params), w.dim)
	check.Length("dst", len(dst), inputs.Len()*w.arena.OutputSize())
	w.arena.NewVector()
	outputs(w.arena, dst, params, inputs, 0, inputs.Len(), never)
}

func (w *Workspace) checkLoss(params []float32, batch []int) {
	check.Length("params", len(params), w.dim)
	if err := w.problem.checkBatch(batch); err != nil {
		panic("nograd: " + err.Error())
	}
}

func (p *Problem) checkBatch(batch []int) error {
	if !p.HasLoss() {
		return check.ErrNoLabels
	}
	return check.Batch(batch, p.data.Len())
}

func (p *Problem) checkOutputs() error {
	if p.simulates {
		return check.ErrNoOutputs
	}
	return nil
}

// never is the stop function of work that cannot be cancelled.
func never() bool { return false }

// evaluate stores a vector's row: its loss, and any metrics that the program computes.
func (w *Workspace) evaluate(row []float64, penalty float64, params []float32, s *samples, stop func() bool) {
	p, n := w.problem, s.inputs.Len()
	clear(w.sums)
	if !math.IsNaN(penalty) {
		if w.begin(params, s, stop); p.loss.OfAverages {
			row[0] = p.loss.Total(w.arena.CommonLoss(), 1, penalty)
			return
		}
		for first := 0; first < n && !stop(); {
			first += len(w.tile(params, s, first, n, stop))
			for column := range row {
				w.sums[column].Add(w.arena.Column(column))
			}
		}
	}
	for column := range row {
		row[column] = p.loss.ColumnTotal(column, w.sums[column].Total(), n, penalty)
	}
}

// tile returns the summed terms of each sample of the tile that starts at first.
func (w *Workspace) tile(params []float32, s *samples, first, end int, stop func() bool) []float64 {
	if w.problem.simulates {
		return w.arena.Episodes(params, &s.inputs, first, end, cpu.EpisodeOptions{Seed: w.seed, Stop: stop}, nil)
	}
	w.arena.Forward(params, &s.inputs, first, end)
	return w.arena.Losses(&s.labels)
}

// begin readies the arena for a vector. If the loss has averages, that takes a pass over the samples.
func (w *Workspace) begin(params []float32, s *samples, stop func() bool) {
	if w.arena.NewVector(); !w.problem.loss.Averages {
		return
	}
	n := s.inputs.Len()
	for first := 0; first < n && (first == 0 || !stop()); {
		first += w.arena.Forward(params, &s.inputs, first, n)
		w.arena.Observe(&s.labels)
	}
	w.arena.Settle(n)
}

// sampleSums stores the summed terms of so many samples from first on. Those of each further column lie a stride on in dst.
func (w *Workspace) sampleSums(dst []float64, stride int, params []float32, s *samples, first, count int, stop func() bool) {
	for done := 0; done < count && !stop(); {
		n := len(w.tile(params, s, first+done, first+count, stop))
		for column := range w.sums {
			copy(dst[column*stride+done:], w.arena.Column(column))
		}
		done += n
	}
}

// outputs stores the outputs of the samples from first to end in their places in dst.
func outputs(a *cpu.Arena, dst, params []float32, inputs *cpu.Table, first, end int, stop func() bool) {
	for first < end && !stop() {
		n := a.Forward(params, inputs, first, end)
		a.Outputs(dst[first*a.OutputSize():])
		first += n
	}
}
