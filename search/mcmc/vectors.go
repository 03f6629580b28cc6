package mcmc

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// vectors turns a target's coordinates into a population, in the type that its evaluator takes.
type vectors struct {
	*target
	whole  []float64 // the latest vector
	first  []float32 // the start, rounded
	values []float32 // vectors end to end, whose frozen values are in place
	exact  []float64 // in their place, if the target is precise
	rows   eval.Rows
	rows64 eval.Rows64
}

func newVectors(t *target) *vectors {
	return &vectors{target: t, whole: slices.Clone(t.start), first: floats.Convert[float32](t.start)}
}

// put sets vector i, which is at most one past those so far, and returns the prior's energy there.
func (v *vectors) put(i int, u []float64) priorEnergy {
	n, energy := len(v.whole), v.evaluate(v.whole, u)
	if v.precise {
		v.exact = append(v.exact[:i*n], v.whole...)
		return energy
	}
	if len(v.values) == i*n {
		v.values = append(v.values, v.first...)
	}
	v.round(v.values[i*n:], v.whole)
	return energy
}

// population returns some of the vectors. It is valid until the next call.
func (v *vectors) population(from, to int) eval.Population {
	n := len(v.whole)
	if v.precise {
		v.rows64 = eval.Rows64{Values: v.exact[from*n : to*n], Width: n}
		return &v.rows64
	}
	v.rows = *eval.NewRows(to-from, n, v.values[from*n:to*n])
	return &v.rows
}

// A survey holds what has been found at some points.
type survey struct {
	losses   []float64
	energies []float64 // of the target; +Inf where it is not finite
	stated   []float64 // the part of those that is of the stated priors
	penalty  []float64 // minus log_prior
}

// survey evaluates the target at coordinates that lie end to end.
func (w *walkers) survey(ctx context.Context, s *survey, points []float64) error {
	v, n := w.embedding.vectors, len(points)/w.dim
	s.losses, s.energies, s.stated = resized(s.losses, n), resized(s.energies, n), resized(s.stated, n)
	for i := range n {
		prior := v.put(i, points[i*w.dim:][:w.dim])
		s.stated[i], s.energies[i] = prior.stated, prior.stated+prior.rest
	}
	if w.logPrior != nil {
		s.penalty = resized(s.penalty, n)
		if err := w.logPrior.Evaluate(ctx, v.population(0, n), eval.Batch{}, s.penalty); err != nil {
			return err
		}
		for i, penalty := range s.penalty {
			s.energies[i] += penalty
		}
	}
	if err := w.surveyLosses(ctx, s.losses); err != nil {
		return err
	}
	for i, loss := range s.losses {
		if !w.ABC {
			s.energies[i] += w.betaNow * w.energy(loss)
		}
		if !finite(s.energies[i]) || !finite(loss) {
			s.energies[i] = math.Inf(1)
		}
	}
	w.surveyed += int64(n)
	return nil
}

func (w *walkers) surveyLosses(ctx context.Context, losses []float64) error {
	v := w.embedding.vectors
	if !w.ABC {
		return w.evaluator.Evaluate(ctx, v.population(0, len(losses)), eval.Batch{Seed: w.Seed}, losses)
	}
	// The members of one call share their random numbers, so the calls are no larger than a pack of lanes.
	const sharing = 16
	for from := 0; from < len(losses); from += sharing {
		to := min(len(losses), from+sharing)
		if err := w.evaluator.Evaluate(ctx, v.population(from, to), eval.Batch{Seed: w.bits(from, drawSwap)}, losses[from:to]); err != nil {
			return err
		}
	}
	return nil
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }
