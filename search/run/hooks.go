package run

import (
	"context"
	"io"
	"time"

	"github.com/nograd-go/nograd/search"
)

// Hooks let a program take part in a run. All are optional, and the folder keeps none.
type Hooks struct {
	// Evaluators takes the place of [Compute.Evaluators], which it should call, and may then
	// replace Train, as by a cluster. The run closes them.
	Evaluators func(context.Context, Compute, *Task) (*Evaluators, error)

	// Note is told what the user should know, and what does not stop the run.
	Note func(message string)

	// Progress is called after each generation or step.
	Progress func(Progress)

	// Curve and Trace draw the PNG files of those names. Without them the folder has no plot.
	Curve func(io.Writer, History) error
	Trace func(io.Writer, Trace) error
}

// Progress says how far a run has got.
type Progress struct {
	Share   float64 // from 0 to 1
	Evals   int64
	Elapsed time.Duration
	Loss    float64 // a generation's mean, or that of the first chain

	TestLoss, TestAccuracy float64 // the latest, or NaN
}

// The reasons for a run to stop, beside a search's own.
const (
	OutOfSteps  search.Reason = "steps"
	Interrupted search.Reason = "interrupted" // the context ended
	Failed      search.Reason = "failed"      // the run can be resumed once the cause is mended
)

func (h Hooks) evaluators(ctx context.Context, c Compute, t *Task) (*Evaluators, error) {
	if h.Evaluators != nil {
		return h.Evaluators(ctx, c, t)
	}
	return c.Evaluators(t)
}

func (h Hooks) noteLock(s *store) {
	if s.unlocked && h.Note != nil {
		h.Note(s.path + ": this file system has no locks; run only one nograd in the folder at a time")
	}
}
