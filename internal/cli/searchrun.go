package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search"
)

// The files that only a search has.
const (
	bestFile    = "best.npy"
	curveFile   = "curve.png"
	historyFile = "history.csv"
)

// The reasons for stopping that package search reports as errors.
const (
	reasonInterrupted search.Reason = "interrupted"
	reasonFailed      search.Reason = "failed"
)

// searchSummary is the content of a search's summary.json.
type searchSummary struct {
	Loss jsonFloat `json:"loss"`
	testScore
	Evals       int64         `json:"evals"`
	Generations int64         `json:"generations"`
	Seconds     float64       `json:"seconds"`
	Reason      search.Reason `json:"reason"`
}

// A searchRun is a search, new or resumed, whose folder holds its model and checkpoint.
type searchRun struct {
	folder   *runFolder
	settings searchSettings
	strategy *search.Strategy
}

// run searches until there is a reason to stop, and saves what it has whatever that is.
func (r searchRun) run(ctx context.Context, con *console, e evaluators) error {
	history, err := r.begin()
	if err != nil {
		r.folder.abandon()
		return err
	}
	recorder := newRecorder(history, e)
	best, summary, failure := runSearch(ctx, con, e.train, r.strategy, r.options(), recorder)
	if failure == nil {
		summary.testScore, failure = recorder.finish(ctx, best)
	}
	columns, err := history.close()
	if best == nil { // The options were refused.
		r.folder.abandon()
		return failure
	}
	if failure != nil {
		summary.Reason = reasonFailed
		if errors.Is(failure, context.Canceled) {
			summary.Reason, failure = reasonInterrupted, nil
		}
	}
	if err = cmp.Or(r.folder.saveVector(bestFile, best), err); err == nil {
		err = r.folder.save(curveFile, learningCurve(r.settings.Algorithm, columns).WritePNG)
	}
	if err == nil {
		err = r.folder.saveJSON(summaryFile, summary)
	}
	if err = cmp.Or(failure, err); err != nil {
		return fmt.Errorf("%w; nograd resume %s goes on from the last checkpoint", err, r.folder.path)
	}
	return r.report(con, summary)
}

// begin removes an earlier summary before the settings change, or a kill
// between the two would make an extended run look finished.
func (r searchRun) begin() (*history, error) {
	history, err := openHistory(r.folder.file(historyFile), searchColumns, r.strategy.Evals())
	if err != nil {
		return nil, err
	}
	if err = r.folder.remove(summaryFile); err == nil {
		err = r.folder.saveJSON(settingsFile, r.settings)
	}
	if err != nil {
		_, _ = history.close() // The first error is the cause.
		return nil, err
	}
	return history, nil
}

func (r searchRun) options() search.Options {
	s := r.settings
	return search.Options{
		Evals: s.Evals, Batch: s.Batch, Time: time.Duration(s.Time), StopLoss: s.StopLoss, Patience: s.Patience,
		Checkpoint: r.folder.file(checkpointFile), CheckpointEvery: time.Duration(s.CheckpointEvery), Workers: s.Workers,
	}
}

// report prints the results, or returns why there are none worth having.
func (r searchRun) report(con *console, summary searchSummary) error {
	why := r.settings.explain(summary.Reason)
	switch summary.Reason {
	case reasonInterrupted:
		return fmt.Errorf("%w after %s evaluations; %s holds the recommendation, and nograd resume %s goes on",
			errInterrupted, grouped(summary.Evals), r.folder.file(bestFile), r.folder.path)
	case search.OnlyNaN, search.Diverged:
		return fmt.Errorf("%s: stopped after %s evaluations: %s; try a smaller --sigma, --lr or starting vector, or scale the data",
			r.folder.path, grouped(summary.Evals), why)
	}
	report := summary.table()
	report.add("stopped", why)
	report.add("best vector", r.folder.file(bestFile))
	return report.write(con.out)
}

// runSearch is [search.Run], with a progress bar if messages go to a terminal. The recorder may be nil.
func runSearch(ctx context.Context, con *console, evaluator eval.Evaluator, strategy *search.Strategy, options search.Options, recorder *recorder) (best []float32, summary searchSummary, err error) {
	bar := newProgressBar(con.err, evaluator)
	if bar != nil {
		defer bar.close()
	}
	options.OnGeneration = func(p search.Progress) (err error) {
		test := unscored
		if recorder != nil {
			test, err = recorder.record(ctx, p, options)
		}
		if bar != nil {
			bar.update(shareDone(options, float64(p.Evals), p.Elapsed.Seconds()), p.Evals, p.Elapsed, p.Loss, test)
		}
		return err
	}
	result, err := search.Run(ctx, evaluator, strategy, options)
	return result.Best, searchSummary{
		Loss: jsonFloat(result.Loss), Evals: result.Evals, Generations: result.Generations,
		Seconds: result.Elapsed.Seconds(), Reason: result.Reason,
	}, err
}

// shareDone returns how near a search is to the end of its budget or its time, from 0 to 1.
func shareDone(o search.Options, evals, seconds float64) float64 {
	share := evals / float64(o.Evals)
	if o.Time > 0 {
		share = max(share, seconds/o.Time.Seconds())
	}
	return min(share, 1)
}

func (s searchSummary) table() table {
	var t table
	t.add("loss", fmt.Sprintf("%.6g", s.Loss))
	s.addTo(&t)
	t.addRate(s.Evals, s.Seconds)
	return t
}
