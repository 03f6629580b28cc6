package mcmc

import (
	"context"
	"math"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/seed"
)

// walkers is the state that all algorithms share: the vectors of every chain,
// one chain after another. It changes only after a step's last evaluation, so
// a step that fails leaves it whole.
type walkers struct {
	Config
	dim, count int
	set        *kernel.Set

	data      []float32
	loss      []float64
	squares   []float64 // ‖θ‖², if there is a prior
	tally     tally
	embedding *embedding // nil if the walkers hold the parameters themselves
	minibatch

	// The step in progress.
	random
	betaNow  float64
	adapting bool
	gain     float64 // of adaptation

	evaluator eval.Evaluator
	owned     eval.Evaluator // the same, if it came from an eval.Freezer
	caches    []*eval.Cache  // one for each walker, or none
}

type tally struct {
	Steps, Evals       int64
	Proposed, Accepted int64 // after warm-up, and at the target's own temperature
	Elapsed            time.Duration
}

func (w *walkers) row(i int) []float32 { return w.data[i*w.dim:][:w.dim] }

// moved returns the number of coordinates that a move changes.
func (w *walkers) moved() int {
	if w.Coords > 0 {
		return w.Coords
	}
	return w.dim
}

func (w *walkers) begin() {
	step := w.tally.Steps
	w.seed, w.betaNow = seed.Derive(w.Seed, uint64(step)), w.beta(step)
	if w.adapting = step < w.Warmup; w.adapting {
		w.gain = gainAt(step)
	}
}

func gainAt(step int64) float64 { return min(1, 3*math.Pow(float64(step+1), -0.6)) }

// evaluate always gives the same seed, so that the target does not move.
func (w *walkers) evaluate(ctx context.Context, rows *eval.Rows, losses []float64) error {
	return w.evaluator.Evaluate(ctx, w.embedding.expand(rows), eval.Batch{Samples: w.fixed, Seed: w.Seed}, losses)
}

// energy returns what β multiplies.
func (w *walkers) energy(loss float64) float64 {
	if w.LogLoss {
		return math.Log(max(loss, math.SmallestNonzeroFloat64))
	}
	return loss
}

func (w *walkers) sumOfSquares(x []float32) (squares float64) {
	if w.PriorStd != 0 {
		_, squares = w.set.Norms(x)
	}
	return squares
}

// logPriorRatio returns the log of the prior at a vector with those squares, over that at a walker.
func (w *walkers) logPriorRatio(walker int, squares float64) float64 {
	if w.PriorStd == 0 {
		return 0
	}
	return (w.squares[walker] - squares) / (2 * w.PriorStd * w.PriorStd)
}

func (w *walkers) moveTo(walker int, x []float32, loss, squares float64) {
	copy(w.row(walker), x)
	w.loss[walker], w.squares[walker] = loss, squares
}

func (w *walkers) record(accepted bool) {
	if !w.adapting {
		if w.tally.Proposed++; accepted {
			w.tally.Accepted++
		}
	}
}

// firstStep returns the size that proposals start with.
func (w *walkers) firstStep() float64 {
	if w.Step != 0 {
		return w.Step
	}
	return 0.1 / math.Sqrt(float64(w.moved()))
}

// tune nudges a size of proposal towards the best acceptance rate for a random
// walk: 0.44 in one dimension and 0.234 in many (Gelman, Roberts and Gilks, 1996).
func (w *walkers) tune(size *float64, accepted bool) {
	if !w.adapting || w.Step != 0 && w.Algorithm != "adaptive" {
		return
	}
	gap := -0.234 - 0.206/float64(w.moved())
	if w.Minibatch {
		gap *= 2.0 / 3 // Barker's rule accepts less: 0.158 in many (Agrawal, Vats, Łatuszyński and Roberts, 2023).
	}
	if accepted {
		gap++
	}
	*size = min(1e12, max(1e-20, *size*math.Exp(w.gain*gap)))
}

func finite(x float64) bool { return x-x == 0 }
