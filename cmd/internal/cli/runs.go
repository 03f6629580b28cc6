package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

// runFlags name the folder for a new run.
type runFlags struct {
	Out             string   `required:"" placeholder:"RUN" help:"The folder for the results, which must be new or empty."`
	CheckpointEvery duration `default:"10s" placeholder:"D" help:"The time between checkpoints (default ${default})."`
}

// checkFolder comes before any input is read.
func (f runFlags) checkFolder() error {
	if f.Out == "" {
		return errors.New("--out is empty; expected a folder name")
	}
	if _, err := run.Open(f.Out); err == nil {
		return fmt.Errorf("%s: already holds a run; expected a new or empty folder (nograd resume goes on with a run)", f.Out)
	}
	return run.CheckFolder(f.Out)
}

func (f runFlags) options(con *console, compute computeFlags) run.Options {
	return run.Options{Compute: compute.compute(), CheckpointEvery: time.Duration(f.CheckpointEvery), Arguments: withoutClusterFlags(con.args)}
}

// noteStatistics says so if --params has changed the model.
func (f runFlags) noteStatistics(con *console, loaded, used run.Model) {
	if used.Model != loaded.Model {
		con.note("the batch norms take their statistics from --params, so use the results with %s", filepath.Join(f.Out, run.ModelFile))
	}
}

// A session is this process's part in a run: its evaluators, messages and charts.
type session struct {
	con     *console
	path    string
	cluster clusterFlags
	workers threads // may be noThreads, which is not among a run's options
	rewards bool    // a loss is minus a return
	samples int     // of the training data, once the run has begun
	chosen  string  // the flags of a strategy that the command has chosen
	aimless bool    // nothing has said what chains are to sample
	bar     *progressBar

	ctx   context.Context
	abort context.CancelCauseFunc
}

// begin returns the run's context, which Ctrl-C or abort ends.
func (s *session) begin(ctx context.Context) (_ context.Context, stop func()) {
	s.ctx, s.abort = context.WithCancelCause(ctx)
	return interruptible(s.ctx)
}

func (s *session) hooks() run.Hooks {
	h := run.Hooks{Evaluators: s.evaluators, Note: func(message string) { s.con.note("%s", message) }}
	if canRedraw(s.con.err) {
		s.bar = &progressBar{file: s.con.err, rewards: s.rewards}
		h.Progress = s.bar.update
	}
	return h
}

func (s *session) evaluators(ctx context.Context, c run.Compute, t *run.Task) (*run.Evaluators, error) {
	flags := computeFlags{machineFlags: machineFlags{threads(c.Workers), c.Device, byteSize(c.Memory)}}
	if s.workers == noThreads {
		flags.Workers = noThreads
	}
	e, err := s.cluster.runEvaluators(ctx, s.con, flags, t, s.abort)
	if err != nil {
		return nil, err
	}
	s.samples = e.Train.Samples()
	if s.bar != nil {
		if s.chosen != "" { // Elsewhere the report alone says it, so that an error stays the only message.
			s.con.note("using %s", s.chosen)
		}
		s.bar.start(e.Train)
	}
	return e, nil
}

// end removes the progress bar, and adds to a run's error what the user can do next.
func (s *session) end(reason search.Reason, err error, saved string) error {
	s.bar.close()
	if cause := context.Cause(s.ctx); cause != nil && err != nil {
		reason, err = run.Failed, cause
	}
	switch {
	case reason == run.Interrupted:
		return fmt.Errorf("%w after %s, and nograd resume %s goes on", errInterrupted, saved, s.path)
	case reason == run.Failed:
		return fmt.Errorf("%w; nograd resume %s goes on from the last checkpoint", err, s.path)
	case errors.Is(err, context.Canceled):
		return errInterrupted
	}
	return err
}

func (s *session) noteUnchanged(unchanged bool) {
	if unchanged {
		s.con.note("%s had already finished, so its results are unchanged", s.path)
	}
}
