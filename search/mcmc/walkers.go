package mcmc

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/internal/seed"
)

// walkers is the state that all algorithms share: the vectors of every chain,
// one chain after another. It changes only after a step's last evaluation, so
// a step that fails leaves it whole.
type walkers struct {
	Config
	dim, count int
	direct     bool // the algorithm keeps the chains itself, and these are only their starts
	set        *kernel.Set

	data      []float32
	loss      []float64
	squares   []float64 // what priorAt gives
	tally     tally
	embedding *embedding // nil if the walkers hold the parameters themselves
	minibatch

	// The step in progress.
	random
	betaNow    float64
	adapting   bool
	gain       float64 // of adaptation
	surveyed   int64   // its evaluations that no algorithm counts itself
	unfinished bool    // it needs more calls

	evaluator eval.Evaluator
	owned     eval.Evaluator // the same, if it came from an eval.Freezer
	logPrior  eval.Evaluator // or nil
	penalty   [1]float64
	caches    []*eval.Cache // one for each walker, or none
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
	if w.LogLoss && w.NoisePrior != 0 {
		return -scaleMixture{n: 2 * w.Beta, nu: 1}.logDensity(2*w.Beta*loss/w.NoisePrior) / w.Beta
	}
	if w.LogLoss {
		return math.Log(max(loss, math.SmallestNonzeroFloat64))
	}
	return loss
}

// priorAt returns the prior's energy at a walker's vector if there is a target. Otherwise it returns the sum of squares, if there is a prior.
func (w *walkers) priorAt(x []float32) (value float64) {
	if !w.embedding.hasTarget() {
		if w.PriorStd != 0 {
			_, value = w.set.Norms(x)
		}
		return value
	}
	prior := w.embedding.putWalker(0, x)
	// It runs on this goroutine, and fails only once it is closed.
	if w.logPrior != nil && w.logPrior.Evaluate(context.Background(), w.embedding.population(0, 1), eval.Batch{}, w.penalty[:]) != nil {
		return math.NaN()
	}
	return prior.stated + prior.rest + w.penalty[0]
}

// gaussianStd returns the deviation of the normal distribution that the moves of pcn and elliptical leave invariant.
func (w *walkers) gaussianStd() float64 { return cmp.Or(w.PriorStd, 1) }

// logPriorRatio returns the log of the prior at x, where priorAt has that value, over that at a walker. For a move
// that leaves the normal distribution invariant, withGaussian is false, and that distribution is taken out.
func (w *walkers) logPriorRatio(walker int, x []float32, value float64, withGaussian bool) float64 {
	ratio, twice := w.squares[walker]-value, 2*w.gaussianStd()*w.gaussianStd()
	switch {
	case !w.embedding.hasTarget() && withGaussian:
		return ratio / twice
	case !w.embedding.hasTarget():
		return 0
	case withGaussian:
		return ratio
	}
	_, before := w.set.Norms(w.row(walker))
	_, after := w.set.Norms(x)
	return ratio + (after-before)/twice
}

// firstPoint returns the coordinates of a chain's start, for a sampler that keeps them in float64. It is of use only before the first step.
func (w *walkers) firstPoint(chain int) []float64 { return floats.Convert[float64](w.row(chain)) }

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
