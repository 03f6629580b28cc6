package search

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/nograd-go/nograd/eval"
)

// AllSamples, as [Options.Batch], judges each generation on all the data.
const AllSamples = -1

// By default, data of up to smallData samples is used whole, and larger data in batches of defaultBatch.
const smallData, defaultBatch = 1024, 64

// Options say how long a search runs, and on what. Its limits count from the
// strategy's creation, so a resumed search takes the same Options.
type Options struct {
	// Evals is the budget: schedules follow the share of it that is spent. Only the
	// final evaluations of the result and the start lie outside it. Zero makes Time the budget.
	Evals int64

	// Batch is the number of samples drawn afresh for each generation, or
	// AllSamples. Zero means all of up to 1,024 samples, and 64 of more, but 128 for nodes and all for cmaes and the strategies of metrics.
	// It does nothing for an evaluator without samples: a function that takes
	// minibatches needs eval.BatchFunc, not eval.Func.
	Batch int

	// Time, if not zero, limits the time spent searching. It drops the generation in progress.
	Time time.Duration

	// StopLoss, if not nil, ends the search once the recommended vector's loss
	// on all the data is no larger. Patience, if not zero, ends it when that loss
	// has not fallen for so many generations. Either takes an evaluation now and then.
	StopLoss *float64
	Patience int64

	// Checkpoint, if not empty, is a file for [Strategy.Save]. It is written at
	// the start, at the end whatever the cause, and after a generation whenever
	// CheckpointEvery has passed; zero means 10 seconds.
	Checkpoint      string
	CheckpointEvery time.Duration

	// Save, if set, is called at those times instead, to store the strategy in its own way.
	Save func(*Strategy) error

	// Judge, if set, takes the evaluator's place for the final evaluations.
	Judge eval.Evaluator

	// Workers is the number of goroutines for the strategy's own arithmetic. Zero means one for each core.
	Workers int

	// OnGeneration, if set, is called after each generation. Its error ends the search.
	OnGeneration func(Progress) error
}

// BatchSize returns the samples in each evaluation, for a strategy with those resolved settings and data of that many.
func (o Options) BatchSize(c Config, samples int) int {
	switch {
	case o.Batch > 0:
		return min(o.Batch, samples)
	case o.Batch == AllSamples || samples <= smallData:
		return samples
	}
	i := slices.IndexFunc(strategies, func(e entry) bool { return e.Name == c.Algorithm })
	if own := cmp.Or(strategies[max(0, i)].batch, defaultBatch); own != AllSamples {
		return own
	}
	return samples
}

// Check returns why [Run] would refuse these options for a new strategy whose first generation takes so many evaluations.
func (o Options) Check(generation int) error {
	if !o.timed() && o.Evals < int64(max(1, generation)) {
		return fmt.Errorf("a budget of %d evaluations is less than one generation of %d", o.Evals, max(1, generation))
	}
	return o.checkRanges()
}

func (o Options) checkRanges() error {
	switch {
	case o.Batch < AllSamples || o.Time < 0 || o.Patience < 0 || o.CheckpointEvery < 0:
		return errors.New("the batch, time, patience and interval of checkpoints cannot be negative")
	case o.StopLoss != nil && math.IsNaN(*o.StopLoss):
		return errors.New("the loss to stop at is NaN")
	}
	return nil
}

// timed reports whether the time is the whole budget.
func (o Options) timed() bool { return o.Evals == 0 && o.Time > 0 }

// Progress describes the generation that has just ended.
type Progress struct {
	Generation, Evals int64
	Loss, BestLoss    float64 // the mean and the least of its finite losses, on its batch
	Sigma             float64
	Best              []float32 // the recommended vector, valid during the call
	Elapsed           time.Duration
}

// A Reason says why a search stopped.
type Reason string

// The reasons.
const (
	OutOfEvals  Reason = "evals"      // another generation would exceed the budget
	OutOfTime   Reason = "time"       // see [Options.Time]
	ReachedLoss Reason = "stop-loss"  // see [Options.StopLoss]
	Stagnated   Reason = "stagnation" // see [Options.Patience]
	Collapsed   Reason = "collapse"   // members differ by no more than rounding
	Converged   Reason = "converged"  // restart after restart has ended at the same loss
	Unbounded   Reason = "unbounded"  // a member's loss is minus infinity
	Infeasible  Reason = "infeasible" // no vector has met the constraints; see [Result.Violated]
	Diverged    Reason = "diverged"   // the vector has run away, or its loss has
	OnlyNaN     Reason = "nan"        // no member has had a finite loss for 20 generations
)

const barrenGenerations = 20

// Result is the outcome of a search.
type Result struct {
	Best               []float32 // the best of the strategy's recommendation, the start and, unless the loss is noisy, all members
	Best64             []float64 // the same with all its digits, after [New64]
	Loss               float64   // of Best, on all the data
	Evals, Generations int64
	Elapsed            time.Duration
	Reason             Reason

	// Metrics are those of Best, as many as there are MetricNames. They are measured as Loss is.
	MetricNames []string
	Metrics     []float64

	// Members are the front of the objectives, or the archive of the descriptors, by rising loss. Best is the first.
	// A search that fails in mid-run has them too, unless its evaluator is noisy.
	Members []Member

	// Violated names the constraints that Best breaks, if the reason is Infeasible.
	Violated []string

	StartLoss float64 // on all the data
	KeptStart bool    // whether Best is the start, since the recommendation was worse

	// KeptEarlier says that Best is the result of an earlier Run, since going on made it worse.
	KeptEarlier bool

	// If the evaluator is noisy, both losses are means over so many Trials with fresh seeds, and Loss has that StandardError. Else they are 1 and 0.
	Trials        int
	StandardError float64

	// Tethered says that the vector went about as far as the learning rate and the budget allow, so a better one may lie farther.
	Tethered bool

	// These are of cmaes and al-cmaes. Unconverged says that the search stopped while it was still improving on Best.
	// Unconfirmed says that other restarts ended at other losses, and none at this one.
	Unconverged, Unconfirmed bool
}

// A Member is one vector of a front or an archive. Its fields are as those of a [Result].
type Member struct {
	Vector   []float32
	Vector64 []float64
	Loss     float64
	Metrics  []float64
}
