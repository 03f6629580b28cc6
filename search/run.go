package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/seed"
	"github.com/nograd-go/nograd/search/internal/driver"
)

// Run searches until there is a [Reason] to stop. It then compares the recommendation with the start, with the best
// member, and with the result of an earlier Run, and returns the best. If it fails in mid-run, as when ctx is
// cancelled, it still returns the recommendation so far, with a NaN loss.
func Run(ctx context.Context, evaluator eval.Evaluator, strategy *Strategy, options Options) (Result, error) {
	r, err := newRunner(ctx, evaluator, strategy, options)
	if err != nil {
		return Result{}, err
	}
	defer r.close()

	err = driver.Loop{Elapsed: &strategy.tally.Elapsed, Limit: options.Time, Interval: options.CheckpointEvery}.Run(ctx, r)
	result := Result{
		Best: slices.Clone(strategy.Best()), Best64: strategy.Best64(), Loss: math.NaN(), StartLoss: math.NaN(),
		Evals: strategy.Evals(), Generations: strategy.Generations(), Elapsed: strategy.tally.Elapsed,
	}
	if m, ok := r.method.(*measuring); ok {
		err = r.concludeMembers(ctx, m, &result, err)
	} else if err == nil {
		err = r.conclude(ctx, &result, cmp.Or(r.reason(), OutOfTime))
	}
	return result, err
}

// A runner is a strategy with its evaluator, as the driver takes it.
type runner struct {
	Options
	*Strategy
	evaluator eval.Evaluator
	frozen    bool // whether that is the run's own, from an eval.Freezer
	seed      uint64
	sampler   *dataset.Sampler
	batch     eval.Batch
	meanLoss  float64         // of the generation that the latest step made
	madeOne   bool            // whether that step made one
	judged    point           // a copy of the vector that is being judged
	asJudged  eval.Population // the same
	bestLoss  [1]float64
	limits    limits
}

func newRunner(ctx context.Context, evaluator eval.Evaluator, strategy *Strategy, o Options) (*runner, error) {
	samples := evaluator.Samples()
	batch := o.BatchSize(strategy.Config(), samples)
	workers, err := crew.Size(o.Workers)
	err = cmp.Or(err, o.checkRanges())
	switch {
	case err != nil:
		return nil, err
	case len(strategy.Best()) != evaluator.Dim():
		return nil, fmt.Errorf("the strategy has %d parameters, but the evaluator has %d", len(strategy.Best()), evaluator.Dim())
	case strategy.Config().Noiseless && batch < samples:
		return nil, errors.New("the strategy is configured as noiseless, but minibatches are noisy")
	}
	r := &runner{
		Options: o, Strategy: strategy, evaluator: strategy.space.around(evaluator),
		seed: seed.Derive(strategy.Config().Seed, math.MaxUint64), judged: strategy.space.newPoint(),
	}
	r.Judge, r.asJudged = r.space.around(o.Judge), r.judged.asPopulation()
	r.space.minibatched = batch < samples
	r.space.record.off = r.space.minibatched || r.noisy()
	if err := r.attach(ctx); err != nil {
		r.detach()
		return nil, err
	}
	if batch < samples {
		r.sampler, r.batch.Samples = dataset.NewSampler(samples), make([]int, batch)
	}
	r.space.crew, r.space.workers, r.space.ctx = crew.New(workers), workers, context.Background()
	r.limits = newLimits(strategy.space)
	return r, nil
}

// attach takes up what the evaluator can do beside evaluating.
func (r *runner) attach(ctx context.Context) error {
	if freezer, ok := r.evaluator.(eval.Freezer); ok && slices.Contains(r.Config().Frozen, true) {
		frozen, err := freezer.Freeze(ctx, r.space.start, r.Config().Frozen)
		if err != nil {
			return err
		}
		r.evaluator, r.frozen = frozen, true
	}
	r.space.summer, _ = r.evaluator.(noiseSummer)
	if err := r.method.attach(r.evaluator); err != nil || r.Generations() > 0 {
		return err
	}
	return r.Check(r.method.members())
}

func (r *runner) detach() {
	r.method.detach()
	r.space.summer, r.space.failure = nil, nil
	if r.frozen {
		_ = r.evaluator.Close() // It holds only memory.
	}
}

func (r *runner) close() {
	r.detach()
	_ = r.space.crew.Close() // its workers return no errors
	r.space.crew, r.space.workers, r.space.ctx, r.space.cut = nil, 0, nil, false
}

func (r *runner) Done() bool { return r.reason() != "" }

// Step makes a generation, unless the recommendation is to be judged first.
func (r *runner) Step(ctx context.Context) error {
	r.space.ctx, r.madeOne = ctx, false
	switch {
	case r.ended:
		return r.remember(ctx)
	case r.checkIsDue():
		return r.check(ctx)
	}
	return r.generation(ctx)
}

func (r *runner) Report() error {
	if !r.madeOne || r.OnGeneration == nil {
		return nil
	}
	return r.OnGeneration(Progress{r.Generations(), r.tally.Evals, r.meanLoss, r.tally.Least, r.Sigma(), r.Best(), r.tally.Elapsed})
}

func (r *runner) Save(ended bool) error {
	r.ended = r.ended || ended
	switch {
	case r.Options.Save != nil:
		return r.Options.Save(r.Strategy)
	case r.Checkpoint != "":
		return r.Strategy.Save(r.Checkpoint)
	}
	return nil
}

// reason depends on the strategy's state alone, so that a search that has ended stays so when it is resumed.
func (r *runner) reason() Reason {
	switch t := r.tally; {
	case r.StopLoss != nil && t.Record <= *r.StopLoss && t.Improved == r.Generations():
		return ReachedLoss
	case r.Patience > 0 && t.Checked-t.Improved >= r.Patience:
		return Stagnated
	case math.IsInf(r.space.record.loss, -1):
		return Unbounded
	case t.Barren >= barrenGenerations && r.method.standing() == unknown:
		return OnlyNaN
	case r.ranAway():
		return Diverged
	case r.method.standing() == confirmed:
		return Converged
	case r.method.collapsed():
		return Collapsed
	case !r.timed() && t.Evals+int64(r.method.members()) > r.Options.Evals:
		return OutOfEvals
	}
	return ""
}

// spent returns the share of the budget that is used.
func (r *runner) spent() float64 {
	if r.timed() {
		return float64(r.tally.Elapsed) / float64(r.Time)
	}
	return float64(r.tally.Evals) / float64(r.Options.Evals)
}

func (r *runner) generation(ctx context.Context) error {
	r.batch.Seed = seed.Derive(r.seed, uint64(r.Generations()))
	if r.sampler != nil {
		r.sampler.Draw(r.batch.Samples, r.batch.Seed)
	}
	evals, spent := r.method.members(), r.spent()
	losses, err := r.method.step(ctx, r.batch, spent)
	if err != nil || r.space.cut {
		return cmp.Or(err, r.space.failure, ctx.Err())
	}
	r.count(evals, spent)
	mean, least := summarize(losses)
	r.course.note(mean, least)
	r.madeOne, r.meanLoss, r.tally.Least = true, mean, least
	r.tally.Barren++
	if !math.IsNaN(least) {
		r.tally.Barren = 0
	}
	return nil
}

// checkIsDue spaces the evaluations of the recommended vector so that they take
// a fiftieth of the work, or up to a fifth once members reach the loss to stop at.
func (r *runner) checkIsDue() bool {
	since, share := r.Generations()-r.tally.Checked, 50.0
	if since == 0 || r.StopLoss == nil && r.Patience == 0 || r.method.standing() == infeasible {
		return false
	}
	if r.StopLoss != nil && r.tally.Least <= *r.StopLoss {
		if share = 4; r.noisy() {
			share = 400 // since a check may take a hundred seeds
		}
	}
	work := float64(since) * float64(r.method.work())
	if r.sampler != nil {
		work *= float64(len(r.batch.Samples)) / float64(r.evaluator.Samples())
	}
	return work >= share || r.Patience > 0 && r.Generations()-r.tally.Improved >= r.Patience
}

func (r *runner) check(ctx context.Context) error {
	best := r.recommendation()
	if record := r.space.record; r.StopLoss != nil && record.isSet() && record.loss <= *r.StopLoss && r.tally.Least == record.loss {
		best = record.point
	}
	if err := r.evaluateOne(ctx, best); err != nil {
		return err
	}
	if r.StopLoss != nil && r.bestLoss[0] <= *r.StopLoss { // One seed may have been lucky.
		scores, err := r.judge(ctx, best)
		if err != nil {
			return err
		}
		r.bestLoss[0] = scores[0].loss
		if scores[0].trials > 1 {
			r.space.record.loss = math.NaN()
		}
	}
	return r.noteCheck(ctx, r.bestLoss[0])
}

// noteCheck counts a check of the recommendation. If that would end the search at an infeasible vector, the record begins anew.
func (r *runner) noteCheck(ctx context.Context, loss float64) error {
	before, t := r.tally, &r.tally
	t.Evals, t.Checked = t.Evals+1, r.Generations()
	if loss < t.Record {
		t.Record, t.Improved = loss, t.Checked
	}
	if reason := r.reason(); reason != ReachedLoss && reason != Stagnated {
		return nil
	}
	feasible, err := r.mayStop(ctx)
	if err != nil {
		*t = before
	} else if !feasible {
		t.Record, t.Improved = math.Inf(1), t.Checked
	}
	return err
}

// evaluateOne always has the same seed, so that a noisy objective's losses can be compared.
func (r *runner) evaluateOne(ctx context.Context, p point) error {
	r.judged.set(p)
	return r.evaluator.Evaluate(ctx, r.asJudged, eval.Batch{Seed: r.seed}, r.bestLoss[:])
}

// summarize returns the mean and the least of the finite losses, or NaN if there are none.
func summarize(losses []float64) (mean, least float64) {
	count := 0.0
	least = math.NaN()
	for _, v := range losses {
		if v-v == 0 {
			mean, count = mean+v, count+1
			if !(least <= v) {
				least = v
			}
		}
	}
	return mean / count, least
}
