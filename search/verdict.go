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

// remember keeps an earlier Run's recommendation before the search goes on, unless it has a better one.
func (r *runner) remember(ctx context.Context) error {
	if r.space.earlier != nil {
		scores, err := r.judge(ctx, r.space.earlier, r.Best())
		if err != nil || scores[0].beats(scores[1]) {
			r.ended = err != nil
			return err
		}
	}
	r.space.earlier, r.ended = append(r.space.earlier[:0], r.Best()...), false
	return nil
}

// conclude fills in the losses and the reason, and falls back on the start or an earlier result if that is better.
func (r *runner) conclude(ctx context.Context, result *Result, reason Reason) error {
	rivals := [][]float32{result.Best, r.space.start}
	if r.space.earlier != nil {
		rivals = append(rivals, r.space.earlier)
	}
	scores, err := r.judge(ctx, rivals...)
	if err != nil {
		return err
	}
	best, start := scores[0], scores[1]
	infinite := slices.ContainsFunc(result.Best, func(x float32) bool { return x-x != 0 })
	// The first members' loss gives the scale, where the start's is near zero.
	if scale := max(math.Abs(start.loss), math.Abs(r.course.First)); infinite || scale > 0 && !(best.loss <= start.loss+1000*scale) && reason != OnlyNaN {
		reason = Diverged
	}
	if result.KeptStart = start.beats(best) || infinite; result.KeptStart {
		best = start
		copy(result.Best, r.space.start)
	}
	if result.KeptEarlier = r.space.earlier != nil && scores[2].beats(best); result.KeptEarlier {
		best, result.KeptStart = scores[2], false
		copy(result.Best, r.space.earlier)
	}
	if !result.KeptStart && !result.KeptEarlier {
		result.Tethered = reason != ReachedLoss && r.method.travelled() > 0.7*r.course.Reach
	}
	result.Loss, result.Trials, result.StandardError, result.StartLoss, result.Reason = best.loss, best.trials, best.standardError, start.loss, reason
	return nil
}

// A score is a vector's loss on all the data, as a mean of some trials.
type score struct {
	loss, standardError float64
	trials              int
}

func (s score) beats(other score) bool { return compareLosses(s.loss, other.loss) < 0 }

func (r *runner) noisy() bool {
	says, ok := r.evaluator.(interface{ Noisy() bool })
	return ok && says.Noisy()
}

// judge gives all vectors the same luck. An evaluator that says that it is noisy gets a
// seed for each 100 evaluations of the search, up to 100, or for 1,000 samples if that is more. So does
// a function with no data, unless two seeds agree.
func (r *runner) judge(ctx context.Context, vectors ...[]float32) (scores []score, err error) {
	judge, trials := cmp.Or(r.Judge, r.evaluator), 1
	noisy := r.noisy()
	if noisy || judge.Samples() == 0 && !r.Config().Noiseless {
		trials = int(min(100, 2+r.tally.Evals/100))
	}
	if noisy {
		trials = max(trials, 1000/max(1, judge.Samples()))
	}
	for _, vector := range vectors {
		copy(r.best.Row(0), vector)
		losses := make([]float64, 0, trials)
		for i := 0; i < trials && (noisy || i != 2 || compareLosses(losses[0], losses[1]) != 0); i++ {
			batch := eval.Batch{Seed: r.seed}
			if losses = losses[:i+1]; i > 0 {
				batch.Seed = seed.Derive(r.seed, math.MaxUint64-uint64(i))
			}
			if err := judge.Evaluate(ctx, r.best, batch, losses[i:]); err != nil {
				return nil, err
			}
		}
		scores = append(scores, summarizeTrials(losses, noisy))
	}
	return scores, nil
}

func summarizeTrials(losses []float64, noisy bool) score {
	if len(losses) == 1 || !noisy && compareLosses(losses[0], losses[1]) == 0 {
		return score{losses[0], 0, 1}
	}
	mean, deviation := stat.MeanStdDev(losses, nil)
	return score{mean, stat.StdErr(deviation, float64(len(losses))), len(losses)}
}
