package search

import "time"

// AllSamples, as [Options.Batch], judges each generation on all the data.
const AllSamples = -1

// By default, data of up to smallData samples is used whole, and larger data in batches of defaultBatch.
const smallData, defaultBatch = 1024, 64

// Options say how long a search runs, and on what. Its limits count from the
// strategy's creation, so a resumed search takes the same Options.
type Options struct {
	// Evals is the budget, which is required: schedules follow the share of it
	// that is spent. Only the final evaluation of the result lies outside it.
	Evals int64

	// Batch is the number of samples drawn afresh for each generation, or
	// AllSamples. Zero means all of up to 1,024 samples, and 64 of more.
	// It does nothing for an evaluator without samples: a function that takes
	// minibatches needs eval.BatchFunc, not eval.Func.
	Batch int

	// Time, if not zero, limits the time spent searching.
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

	// Workers is the number of goroutines for the strategy's own arithmetic. Zero means one for each core.
	Workers int

	// OnGeneration, if set, is called after each generation. Its error ends the search.
	OnGeneration func(Progress) error
}

// BatchSize returns the samples in each evaluation, for data of that many.
func (o Options) BatchSize(samples int) int {
	switch {
	case o.Batch > 0:
		return min(o.Batch, samples)
	case o.Batch == 0 && samples > smallData:
		return defaultBatch
	}
	return samples
}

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
	Diverged    Reason = "diverged"   // the vector has grown so large that the noise is lost in rounding
	OnlyNaN     Reason = "nan"        // no member has had a finite loss for 20 generations
)

const barrenGenerations = 20

// Result is the outcome of a search.
type Result struct {
	Best               []float32 // the strategy's recommendation
	Loss               float64   // of Best, on all the data
	Evals, Generations int64
	Elapsed            time.Duration
	Reason             Reason
}
