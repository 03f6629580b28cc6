package search

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/seed"
)

func (c *course) note(mean, least float64) {
	if math.IsNaN(c.First) {
		c.First = mean
	}
	if c.Lost++; !(least > c.First) {
		c.Lost = 0
	}
}

// limits are sizes of the recommended vector. One beyond far has run away if it
// does worse than the first members did, and one beyond most has in any case.
type limits struct{ far, most float64 }

func newLimits(s *space) limits {
	usual := s.size(s.start) + s.config.Sigma*s.size(s.scale)
	return limits{1e6 * usual, min(1e30, max(1e18, 1e6*usual))}
}

func (r *runner) ranAway() bool {
	const lostGenerations = 20
	size := r.space.size(r.Best())
	return r.Generations() > 0 && !(size <= r.limits.most) || size > r.limits.far && r.course.Lost >= lostGenerations
}

// conclude fills in the losses and the reason, and falls back on the start if that is better.
func (r *runner) conclude(ctx context.Context, result *Result, reason Reason) error {
	loss, standardError, err := r.judge(ctx, result.Best)
	if err != nil {
		return err
	}
	start, startError, err := r.judge(ctx, r.space.start)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(result.Best, func(x float32) bool { return x-x != 0 }) {
		loss, reason = math.NaN(), Diverged
	}
	// The first members' loss gives the scale, where the start's is near zero.
	if scale := max(math.Abs(start), math.Abs(r.course.First)); scale > 0 && !(loss <= start+1000*scale) && reason != OnlyNaN {
		reason = Diverged
	}
	if result.KeptStart = compareLosses(start, loss) < 0 || reason == Diverged && math.IsNaN(loss); result.KeptStart {
		copy(result.Best, r.space.start)
		loss, standardError = start, startError
	} else if a, ok := r.algorithm.(interface{ travelled() float64 }); ok {
		result.Tethered = reason != ReachedLoss && a.travelled() > 0.7*r.course.Reach
	}
	result.Loss, result.StandardError, result.StartLoss, result.Reason = loss, standardError, start, reason
	return nil
}

// judge returns a vector's loss on all the data. A function with no data may be
// noisy. If two seeds disagree, it takes the mean over a seed for each 200 evaluations of the search, up to 100.
func (r *runner) judge(ctx context.Context, params []float32) (loss, standardError float64, err error) {
	judge, trials := cmp.Or(r.Judge, r.evaluator), 1
	if judge.Samples() == 0 && !r.Config().Noiseless {
		trials = int(min(100, 2+r.tally.Evals/200))
	}
	copy(r.best.Row(0), params)
	losses := make([]float64, trials)
	for i := range losses {
		batch := eval.Batch{Seed: r.seed}
		if i > 0 {
			batch.Seed = seed.Derive(r.seed, math.MaxUint64-uint64(i))
		}
		if err := judge.Evaluate(ctx, r.best, batch, losses[i:i+1]); err != nil {
			return 0, 0, err
		}
		if trials == 1 || i == 1 && compareLosses(losses[0], losses[1]) == 0 {
			return losses[0], 0, nil
		}
	}
	mean, deviation := stat.MeanStdDev(losses, nil)
	return mean, stat.StdErr(deviation, float64(trials)), nil
}
