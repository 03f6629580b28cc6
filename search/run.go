package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/seed"
)

// Run searches until there is a [Reason] to stop. It then compares the recommendation
// with the start, and with the result of an earlier Run, and returns the best. If it fails in mid-run, as when ctx is
// cancelled, it still returns the recommendation so far, with a NaN loss.
func Run(ctx context.Context, evaluator eval.Evaluator, strategy *Strategy, options Options) (Result, error) {
	r, err := newRunner(ctx, evaluator, strategy, options)
	if err != nil {
		return Result{}, err
	}
	defer r.close()

	reason, err := r.search(ctx)
	strategy.ended = strategy.ended || err == nil
	if saveErr := r.save(); saveErr != nil {
		err = saveErr
	}
	result := Result{
		Best: slices.Clone(strategy.Best()), Loss: math.NaN(), StartLoss: math.NaN(),
		Evals: strategy.Evals(), Generations: strategy.Generations(), Elapsed: time.Since(r.start),
	}
	if err == nil {
		err = r.conclude(ctx, &result, reason)
	}
	return result, err
}

type runner struct {
	Options
	*Strategy
	evaluator eval.Evaluator
	frozen    bool // whether that is the run's own, from an eval.Freezer
	seed      uint64
	sampler   *dataset.Sampler
	batch     eval.Batch
	losses    []float64
	best      *eval.Rows
	bestLoss  [1]float64
	limits    limits

	start, saved time.Time // start lies before this call by the time of earlier ones
}

func newRunner(ctx context.Context, evaluator eval.Evaluator, strategy *Strategy, o Options) (*runner, error) {
	samples := evaluator.Samples()
	batch := o.BatchSizeFor(strategy.Config(), samples)
	workers, err := crew.Size(o.Workers)
	if err = cmp.Or(err, o.checkRanges()); err == nil && strategy.Evals() == 0 {
		err = o.Check(strategy.Config())
	}
	switch {
	case err != nil:
		return nil, err
	case len(strategy.Best()) != evaluator.Dim():
		return nil, fmt.Errorf("the strategy has %d parameters, but the evaluator has %d", len(strategy.Best()), evaluator.Dim())
	case strategy.Config().Noiseless && batch < samples:
		return nil, errors.New("the strategy is configured as noiseless, but minibatches are noisy")
	}
	r := &runner{
		Options: o, Strategy: strategy, evaluator: evaluator, seed: seed.Derive(strategy.Config().Seed, math.MaxUint64),
		best: eval.NewRows(1, evaluator.Dim(), nil), start: time.Now().Add(-time.Duration(strategy.tally.Nanoseconds)),
	}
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
	a, ok := r.algorithm.(*nodes)
	if !ok {
		return nil
	}
	if err := a.attach(r.evaluator); err != nil || r.Strategy.Evals() > 0 {
		return err
	}
	return r.Check(Config{Population: a.members()})
}

func (r *runner) detach() {
	if a, ok := r.algorithm.(*nodes); ok {
		a.estimator = nil
	}
	if r.frozen {
		_ = r.evaluator.Close() // It holds only memory.
	}
}

func (r *runner) close() {
	r.detach()
	_ = r.space.crew.Close() // its workers return no errors
	r.space.crew, r.space.workers, r.space.ctx, r.space.cut = nil, 0, nil, false
}

// search is loop, within the time limit.
func (r *runner) search(ctx context.Context) (Reason, error) {
	limited := ctx
	if r.Time > 0 {
		var cancel func()
		limited, cancel = context.WithDeadline(ctx, r.start.Add(r.Time))
		defer cancel()
	}
	r.space.ctx = limited
	reason, err := r.loop(limited)
	if errors.Is(err, context.DeadlineExceeded) && limited.Err() != nil && ctx.Err() == nil {
		return OutOfTime, nil
	}
	return reason, err
}

func (r *runner) loop(ctx context.Context) (Reason, error) {
	for {
		if reason := r.reason(); reason != "" {
			return reason, nil
		}
		if (r.Checkpoint != "" || r.Options.Save != nil) && time.Since(r.saved) >= cmp.Or(r.CheckpointEvery, 10*time.Second) {
			if err := r.save(); err != nil {
				return "", err
			}
		}
		step := r.generation
		if r.ended {
			step = r.remember
		} else if r.checkIsDue() {
			step = r.check
		}
		if err := step(ctx); err != nil {
			return "", err
		}
	}
}

// reason depends on the strategy's state alone, so that a search that has ended stays so when it is resumed.
func (r *runner) reason() Reason {
	switch t := r.tally; {
	case r.StopLoss != nil && t.Record <= *r.StopLoss && t.Improved == r.Generations():
		return ReachedLoss
	case r.Patience > 0 && t.Checked-t.Improved >= r.Patience:
		return Stagnated
	case t.Barren >= barrenGenerations:
		return OnlyNaN
	case r.ranAway():
		return Diverged
	case collapsed(r.space, r.algorithm, r.Best()):
		return Collapsed
	case !r.timed() && t.Evals+int64(r.algorithm.members()) > r.Options.Evals:
		return OutOfEvals
	case r.Time > 0 && time.Since(r.start) >= r.Time:
		return OutOfTime
	}
	return ""
}

func (r *runner) save() error {
	r.saved = time.Now()
	switch r.tally.Nanoseconds = int64(r.saved.Sub(r.start)); {
	case r.Options.Save != nil:
		return r.Options.Save(r.Strategy)
	case r.Checkpoint != "":
		return r.Strategy.Save(r.Checkpoint)
	}
	return nil
}

// spent returns the share of the budget that is used.
func (r *runner) spent() float64 {
	if r.timed() {
		return float64(time.Since(r.start)) / float64(r.Time)
	}
	return float64(r.tally.Evals) / float64(r.Options.Evals)
}

func (r *runner) generation(ctx context.Context) error {
	r.batch.Seed = seed.Derive(r.seed, uint64(r.Generations()))
	if r.sampler != nil {
		r.sampler.Draw(r.batch.Samples, r.batch.Seed)
	}
	if err := r.advance(ctx); err != nil || r.space.cut {
		return cmp.Or(err, ctx.Err())
	}
	mean, least := summarize(r.losses)
	r.course.note(mean, least)
	if r.tally.Least, r.tally.Barren = least, r.tally.Barren+1; !math.IsNaN(least) {
		r.tally.Barren = 0
	}
	if r.OnGeneration == nil {
		return nil
	}
	return r.OnGeneration(Progress{r.Generations(), r.tally.Evals, mean, least, r.Sigma(), r.Best(), time.Since(r.start)})
}

// advance makes the generation, and leaves its losses.
func (r *runner) advance(ctx context.Context) error {
	if a, ok := r.algorithm.(*nodes); ok {
		spent := min(1, r.spent())
		loss, err := a.advance(ctx, r.batch, spent)
		if r.losses = append(r.losses[:0], loss); err == nil {
			r.count(a.members(), spent)
		}
		return err
	}
	population := r.Ask()
	if r.space.cut {
		return nil
	}
	r.losses = slices.Grow(r.losses[:0], population.Len())[:population.Len()]
	err := r.evaluator.Evaluate(ctx, population, r.batch, r.losses)
	if err == nil {
		r.Tell(r.losses, r.spent())
	}
	return err
}

// checkIsDue spaces the evaluations of the recommended vector so that they take
// a fiftieth of the work, or up to a fifth once members reach the loss to stop at.
func (r *runner) checkIsDue() bool {
	since, share := r.Generations()-r.tally.Checked, 50.0
	if since == 0 || r.StopLoss == nil && r.Patience == 0 {
		return false
	}
	if r.StopLoss != nil && r.tally.Least <= *r.StopLoss {
		if share = 4; r.noisy() {
			share = 400 // since a check may take a hundred seeds
		}
	}
	work := float64(since) * float64(r.algorithm.members())
	if _, ok := r.algorithm.(*nodes); ok {
		work = float64(since) * 4 // Its passes are short, and together take about that many whole ones.
	}
	if r.sampler != nil {
		work *= float64(len(r.batch.Samples)) / float64(r.evaluator.Samples())
	}
	return work >= share || r.Patience > 0 && r.Generations()-r.tally.Improved >= r.Patience
}

func (r *runner) check(ctx context.Context) error {
	if err := r.evaluateBest(ctx); err != nil {
		return err
	}
	t := &r.tally
	if r.StopLoss != nil && r.bestLoss[0] <= *r.StopLoss && r.noisy() { // One seed may have been lucky.
		scores, err := r.judge(ctx, r.Best())
		if err != nil {
			return err
		}
		r.bestLoss[0] = scores[0].loss
	}
	if t.Evals, t.Checked = t.Evals+1, r.Generations(); r.bestLoss[0] < t.Record {
		t.Record, t.Improved = r.bestLoss[0], t.Checked
	}
	return nil
}

// evaluateBest always has the same seed, so that a noisy objective's losses can be compared.
func (r *runner) evaluateBest(ctx context.Context) error {
	copy(r.best.Row(0), r.Best())
	return r.evaluator.Evaluate(ctx, r.best, eval.Batch{Seed: r.seed}, r.bestLoss[:])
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
