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
	return limits{1e6 * usual, min(1e37, max(1e18, 1e12*usual))}
}

func (r *runner) ranAway() bool {
	const lostGenerations = 20
	size := r.space.size(r.method.best())
	if standing := r.method.standing(); standing != unknown && standing != averaging { // Its steps are meant to grow, and its restarts to do worse than the start.
		return !(size < 1e36)
	}
	return r.Generations() > 0 && !(size <= r.limits.most) || size > r.limits.far && r.course.Lost >= lostGenerations
}

// remember keeps an earlier Run's recommendation before the search goes on, unless it has a better one.
func (r *runner) remember(ctx context.Context) error {
	if _, ok := r.method.(*measuring); ok { // It keeps its best members anyway.
		r.ended = false
		return nil
	}
	if r.space.earlier != nil {
		scores, err := r.judge(ctx, point{x: r.space.earlier}, r.recommendation())
		if err != nil || scores[0].beats(scores[1]) {
			r.ended = err != nil
			return err
		}
	}
	r.space.earlier, r.ended = append(r.space.earlier[:0], r.method.best()...), false
	return nil
}

// conclude fills in the result: the best of the recommendation and its rivals, and the reason.
func (r *runner) conclude(ctx context.Context, result *Result, reason Reason) error {
	best := r.recommendation()
	scores, err := r.judge(ctx, best, point{x: r.space.start})
	if err != nil {
		return err
	}
	least, start := scores[0], scores[1]
	if slices.ContainsFunc(best.x, func(x float32) bool { return x-x != 0 }) {
		least.loss, reason = math.NaN(), Diverged
	}
	// challenge makes a rival the best if it is better, and reports whether it was.
	challenge := func(rival point) bool {
		if err != nil || rival.x == nil {
			return false
		}
		if scores, err = r.judge(ctx, rival); err != nil || !scores[0].beats(least) {
			return false
		}
		best, least = rival, scores[0]
		return true
	}
	challenge(r.method.reserve())
	if r.method.standing() == unknown && r.isFarAbove(least, start) && reason != OnlyNaN && reason != Unbounded {
		reason = Diverged
	}
	if record := r.space.record; record.isSet() && r.method.standing() == unknown && least.trials == 1 && start.trials == 1 {
		challenge(record.point)
	}
	if result.KeptStart = start.beats(least); result.KeptStart {
		best, least = point{x: r.space.start}, start
	}
	if result.KeptEarlier = challenge(point{x: r.space.earlier}); result.KeptEarlier {
		result.KeptStart = false
	}
	if err != nil {
		return err
	}
	for i := range result.Best {
		result.Best[i] = float32(r.space.parameter(best, i))
	}
	result.Best64, result.Reason, result.StartLoss = r.parameters64(best), reason, start.loss
	result.Loss, result.Trials, result.StandardError = least.loss, least.trials, least.standardError
	if len(least.metrics) > 0 {
		result.MetricNames, result.Metrics = eval.Metrics(r.evaluator), least.metrics
	}
	if !result.KeptStart && !result.KeptEarlier && reason != ReachedLoss {
		result.Tethered = r.method.travelled() > 0.7*r.course.Reach
		result.Unconverged, result.Unconfirmed = r.method.standing() == descending, r.method.standing() == foundOnce
	}
	return nil
}

// isFarAbove reports whether a loss is far worse than the start's. The first members' loss gives the scale, where the start's is near zero.
func (r *runner) isFarAbove(s, start score) bool {
	scale := max(math.Abs(start.loss), math.Abs(r.course.First))
	return scale > 0 && !(s.loss <= start.loss+1000*scale)
}

// A score is a vector's loss on all the data, as a mean of some trials.
type score struct {
	loss, standardError float64
	trials              int
	metrics             []float64
}

func (s score) beats(other score) bool { return compareLosses(s.loss, other.loss) < 0 }

func (r *runner) noisy() bool { return isNoisy(r.evaluator) }

func isNoisy(e eval.Evaluator) bool {
	says, ok := e.(interface{ Noisy() bool })
	return ok && says.Noisy()
}

// judge gives all vectors the same random numbers. An evaluator that says that it is noisy gets a
// seed for each 100 evaluations of the search, up to 100, or for 1,000 samples if that is more. So does
// a function with no data, unless the first few seeds agree.
func (r *runner) judge(ctx context.Context, vectors ...point) (scores []score, err error) {
	judge, trials := cmp.Or(r.Judge, r.evaluator), 1
	noisy := r.noisy() || r.method.standing() == averaging && judge.Samples() == 0
	if noisy || judge.Samples() == 0 && !r.Config().Noiseless {
		trials = int(min(100, 2+r.tally.Evals/100))
	}
	if r.noisy() {
		trials = max(trials, 1000/max(1, judge.Samples()))
	}
	for _, vector := range vectors {
		r.judged.set(vector)
		losses, row := make([]float64, 0, trials), make([]float64, 1+len(eval.Metrics(judge)))
		metrics, measure := make([]float64, len(row)-1), judge.Evaluate
		if len(metrics) > 0 {
			measure = judge.(eval.Measurer).Measure
		}
		for i := 0; i < trials && (noisy || !agree(losses)); i++ {
			if err := measure(ctx, r.asJudged, r.trial(i), row); err != nil {
				return nil, err
			}
			losses = append(losses, row[0])
			addToMean(metrics, row[1:], len(losses))
		}
		s := summarizeTrials(losses, noisy)
		s.metrics = metrics
		scores = append(scores, s)
	}
	return scores, nil
}

// trial returns all the data, with a seed that no generation has.
func (r *runner) trial(i int) eval.Batch {
	if i == 0 {
		return eval.Batch{Seed: r.seed}
	}
	return eval.Batch{Seed: seed.Derive(r.seed, math.MaxUint64-uint64(i))}
}

// addToMean takes the n'th values into their means. Values that are always the same stay so exactly.
func addToMean(means, values []float64, n int) {
	for i, x := range values {
		if n == 1 || x == means[i] {
			means[i] = x
		} else if !math.IsInf(means[i], 0) {
			means[i] += (x - means[i]) / float64(n)
		}
	}
}

func allEqual(losses []float64) bool {
	return !slices.ContainsFunc(losses, func(loss float64) bool { return compareLosses(loss, losses[0]) != 0 })
}

// agree reports whether enough trials are equal to show that a loss is deterministic. Two
// are enough, unless the loss has so few digits that it may be a count or a share.
func agree(losses []float64) bool {
	const forACount = 5
	if len(losses) < 2 || !allEqual(losses) {
		return false
	}
	millionths := losses[0] * 1e6
	return len(losses) >= forACount || millionths != math.Round(millionths)
}

func summarizeTrials(losses []float64, noisy bool) score {
	if len(losses) == 1 || !noisy && allEqual(losses) {
		return score{loss: losses[0], trials: 1}
	}
	mean, deviation := stat.MeanStdDev(losses, nil)
	return score{loss: mean, standardError: stat.StdErr(deviation, float64(len(losses))), trials: len(losses)}
}
