package run

import (
	"cmp"
	"context"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// The columns of a search's history.
const (
	columnEvals = iota
	columnGeneration
	columnSeconds
	columnLoss
	columnBestLoss
	columnSigma
	columnTestLoss
	columnTestAccuracy
	columnTrainLoss
)

var searchColumns = []string{
	columnEvals: "evals", columnGeneration: "generation", columnSeconds: "seconds",
	columnLoss: "loss", columnBestLoss: "best_loss", columnSigma: "sigma",
	columnTestLoss: "test_loss", columnTestAccuracy: "test_accuracy", columnTrainLoss: "train_loss",
}

// A recorder writes a search's history, and scores the recommendation now and
// then. What is due follows from the last row, so a resumed run writes the same rows.
type recorder struct {
	history *folder.History
	scorer  *scorer
	limits  Limits
	latest  [columnTestLoss]float64 // the latest generation; zeros before the first
	test    heldOut                 // the latest score

	train  eval.Evaluator // nil for a function, whose calls may be costly
	batch  eval.Batch     // of the training data
	vector *eval.Rows
	values []float64 // the loss and the metrics of that

	function *watcher // or nil
	row      []float64
}

// newRecorder goes on after so many evaluations.
func newRecorder(run *Run, e *Evaluators, done int64) (*recorder, error) {
	h, err := run.store.OpenHistory(searchColumns, done, floats.Convert[float64](run.label.Row))
	if err != nil {
		return nil, err
	}
	r := &recorder{history: h, scorer: e.newScorer(), limits: run.request.Limits, test: unscored}
	copy(r.latest[:], h.Last())
	copy(r.latest[:], floats.Convert[float64](run.label.Latest))
	if run.task.Func != nil {
		if m, ok := e.Train.(eval.Measurer); ok && m.Samples() == 0 {
			r.function = &watcher{Measurer: m}
			e.Train = r.function
		}
		return r, nil
	}
	r.train, r.vector = cmp.Or(e.Judge, e.Train), eval.NewRows(1, e.Train.Dim(), nil)
	r.values = make([]float64, 1+len(eval.Metrics(r.train)))
	most := min(2048, max(256, 16*run.request.Batch)) // so that a score costs about as much as a few members
	if e.Train.Samples() > most {
		r.batch.Samples = make([]int, most)
		dataset.NewSampler(e.Train.Samples()).Draw(r.batch.Samples, 0)
	}
	return r, nil
}

// label makes the rows so far safe, for a checkpoint to rely on.
func (r *recorder) label(id string) (folder.Label, error) {
	l := folder.Label{ID: id, Latest: floats.Convert[Float](r.latest[:])}
	if r.history.Last()[columnEvals] > 0 {
		l.Row = floats.Convert[Float](r.history.Last()[:columnTestLoss])
	}
	return l, r.history.Sync()
}

// record takes note of a generation. It allocates nothing.
func (r *recorder) record(ctx context.Context, p search.Progress) error {
	seconds := float64(p.Elapsed.Milliseconds()) / 1000
	r.latest = [...]float64{float64(p.Evals), float64(p.Generation), seconds, p.Loss, p.BestLoss, p.Sigma}
	last := r.history.Last()
	switch {
	case r.stage(float64(p.Evals), seconds) > r.stage(last[columnEvals], last[columnSeconds]):
		loss, err := r.score(ctx, p.Best)
		return cmp.Or(r.addRow(r.test, loss, r.metrics(err == nil)), err) // The checkpoint will cover this generation even after an error.
	case r.history.IsDue(p.Evals):
		return r.addRow(unscored, math.NaN(), r.metrics(false))
	}
	return nil
}

// score sets the held-out score, and returns the training loss.
func (r *recorder) score(ctx context.Context, best []float32) (_ float64, err error) {
	if r.train == nil {
		return math.NaN(), nil
	}
	copy(r.vector.Row(0), best)
	if r.test, err = r.scorer.score(ctx, best); err == nil {
		err = eval.Measure(ctx, r.train, r.vector, r.batch, r.values)
	}
	if err != nil {
		return math.NaN(), err
	}
	return r.values[0], nil
}

// metrics returns those for a row: the recommended vector's if that has been scored, or a function's latest.
func (r *recorder) metrics(scored bool) []float64 {
	switch {
	case r.function != nil:
		return r.function.latest
	case r.train != nil && scored:
		return r.values[1:]
	}
	return nil
}

func (r *recorder) metricNames() []string {
	if r.function != nil {
		return r.function.Metrics()
	}
	return eval.Metrics(r.train)
}

// stage numbers the parts of a run that get a score each. They are 25
// equal ones, of which the first is split wherever the evaluations have doubled,
// since a run with a generous budget may never leave it.
func (r *recorder) stage(evals, seconds float64) float64 {
	if part := math.Floor(25 * r.limits.share(evals, seconds)); part > 0 {
		return part
	}
	return math.Logb(evals) - 64
}

// finish scores the result, and ends the history with the last generation.
func (r *recorder) finish(ctx context.Context, result search.Result) error {
	loss, err := r.score(ctx, result.Best)
	if err != nil || r.latest[columnGeneration] == 0 {
		return err
	}
	if r.train == nil {
		return r.addRow(r.test, result.Loss, result.Metrics)
	}
	return r.addRow(r.test, loss, r.metrics(true))
}

func (r *recorder) addRow(test heldOut, loss float64, metrics []float64) error {
	columns, err := r.history.Metrics(r.metricNames())
	if err != nil {
		return err
	}
	row := [...]float64{columnTestLoss: test.loss, columnTestAccuracy: test.accuracy, columnTrainLoss: loss}
	copy(row[:], r.latest[:])
	r.row = append(append(r.row[:0], row[:]...), metrics...)
	for len(r.row) < len(row)+columns {
		r.row = append(r.row, math.NaN())
	}
	return r.history.Add(r.row...)
}
