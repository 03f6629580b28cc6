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

	// Note is told what the user should know before the run ends. A note that names options is a [dataset.OptionError].
	Note func(error)

	// Progress is called after each generation or step.
	Progress func(Progress)

	// These draw the PNG files of those names. Without them the folder has no plot.
	Curve   func(io.Writer, Curve) error
	Front   func(io.Writer, Front) error
	Archive func(io.Writer, Archive) error
	Trace   func(io.Writer, Trace) error
	Corner  func(io.Writer, Corner) error
}

// Progress says how far a run has got.
type Progress struct {
	Share   float64 // from 0 to 1
	Evals   int64
	Elapsed time.Duration
	Loss    float64 // a generation's mean, or that of the first chain

	TestLoss, TestAccuracy float64 // the latest, or NaN
}

// A Curve is the course of a search.
type Curve struct {
	Algorithm string
	Rewards   bool                 // a loss is minus a return
	History   map[string][]float64 // the columns of history.csv; an empty cell is NaN
}

// A Front is the result of a search with objectives.
type Front struct {
	Objectives []string
	Members    map[string][]float64 // the columns of members.csv
}

// An Archive is the result of a search with descriptors.
type Archive struct {
	Descriptors []search.Descriptor
	Cells       int
	Members     map[string][]float64 // the columns of members.csv
}

// A Trace is evenly spaced draws of the first few chains.
type Trace struct {
	Algorithm       string
	Chains          int         // in all
	Steps           []float64   // after warm-up
	Loss, Parameter [][]float64 // by chain; the parameter is the first free one
	Name            string      // of that
}

// A Corner is draws of the first few free parameters, for a plot of each pair.
type Corner struct {
	Names []string
	Draws [][][]float64 // by parameter, and then chain
}

func (h Hooks) evaluators(ctx context.Context, c Compute, t *Task) (*Evaluators, error) {
	if h.Evaluators != nil {
		return h.Evaluators(ctx, c, t)
	}
	return c.Evaluators(t)
}

func (h Hooks) note(notes ...error) {
	for _, note := range notes {
		if h.Note != nil {
			h.Note(note)
		}
	}
}
