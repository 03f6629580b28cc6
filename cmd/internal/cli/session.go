package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

// A session is this process's part in a run: its evaluators, signals and progress bar.
type session struct {
	con     *console
	task    *run.Task
	cluster clusterFlags
	idle    bool // it leaves all work to the cluster
	chose   bool // no flag has named the method
}

// drive takes a run to its end, or until Ctrl-C. The hooks may draw plots.
func (s session) drive(ctx context.Context, r *run.Run, hooks run.Hooks) (run.Summary, error) {
	abortable, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	ctx, stop := interruptible(abortable)
	defer stop()

	bar := &progressBar{file: s.con.err, rewards: s.task.Model.Rewards()}
	defer bar.close()
	if canRedraw(s.con.err) {
		hooks.Progress = bar.update
	}
	hooks.Note = func(note error) { s.con.noteAll([]error{note}) }
	hooks.Evaluators = func(ctx context.Context, c run.Compute, t *run.Task) (*run.Evaluators, error) {
		e, err := s.evaluators(ctx, c, t, abort)
		if err == nil && hooks.Progress != nil {
			if s.chose { // Elsewhere the report alone says it, so that an error stays the only message.
				s.con.note("using %s", s.method(r.Request()))
			}
			bar.start(e.Train)
		}
		return e, err
	}
	summary, err := r.Run(ctx, hooks)
	switch cause := context.Cause(abortable); {
	case err != nil && cause != nil:
		summary.Reason, err = run.Failed, cause
	case errors.Is(err, context.Canceled):
		err = errInterrupted
	}
	return summary, err
}

// runAndReport prints a run's results, or adds to its error what the user can do next.
func (s session) runAndReport(ctx context.Context, r *run.Run, path string) error {
	summary, err := s.drive(ctx, r, chart.Hooks())
	folder, openErr := run.Open(path)
	switch {
	case summary.Reason == run.Failed:
		return fmt.Errorf("%w; nograd resume %s goes on from the last checkpoint", err, path)
	case summary.Reason == run.Interrupted && openErr == nil:
		return fmt.Errorf("%w after %s evaluations; %s holds the result so far, and nograd resume %s goes on", err, spelling.Count(summary.Evals), folder.Result(), path)
	case err != nil, openErr != nil:
		return cmp.Or(err, openErr)
	}
	report := s.searchReport
	if folder.Kind() == run.Sampling {
		report = s.chainReport
	}
	err = report(summary, r.Request(), folder.Result()).write(s.con.out)
	if err == nil {
		err = s.writeParameters(summary)
	}
	s.con.noteAll(summary.Notes)
	return err
}

// method returns the flags that give the same method and settings.
func (s session) method(r run.Request) string {
	options := option.Of(&r.Search).Without("Seed")
	if r.Kind == run.Sampling {
		methods := mcmc.Algorithms()
		own := methods[slices.Index(methods.Names(), r.Chains.Algorithm)].Options
		options = option.Of(&r).For(string(r.Kind)).Only(append([]string{"Algorithm", "Chains", "Warmup", "Steps", "Thin"}, own...)...)
	}
	if s.chose {
		return flagsOf(options) + ", chosen where not given"
	}
	return flagsOf(options)
}

// release closes an evaluator, unless it is nil. Its results are complete
// by then, so a failure to close is no reason to fail the command.
func release(evaluator io.Closer) {
	if evaluator != nil {
		_ = evaluator.Close()
	}
}
