package run

import (
	"cmp"
	"context"
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/search"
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

// A History is a search's history.csv, by the names of its columns. An empty cell is NaN.
type History map[string][]float64

// A recorder writes a search's history, and scores the recommendation now and
// then. What is due follows from the last row, so a resumed run writes the same rows.
type recorder struct {
	history *history
	scorer  *scorer
	limits  Limits
	latest  [columnTestLoss]float64 // the latest generation; zeros before the first
	test    heldOut                 // the latest score

	train  eval.Evaluator
	batch  eval.Batch // of the training data
	vector *eval.Rows
	loss   [1]float64
}

func newRecorder(s *store, l label, done int64, limits Limits, batch int, e *Evaluators) (*recorder, error) {
	h, err := openHistory(s, searchColumns, done, convert[float64](l.Row))
	if err != nil {
		return nil, err
	}
	r := &recorder{history: h, scorer: e.newScorer(), limits: limits, test: unscored}
	most := min(2048, max(256, 16*batch)) // so that a score costs about as much as a few members
	if r.train, r.vector = cmp.Or(e.Judge, e.Train), eval.NewRows(1, e.Train.Dim(), nil); e.Train.Samples() > most {
		r.batch.Samples = make([]int, most)
		dataset.NewSampler(e.Train.Samples()).Draw(r.batch.Samples, 0)
	}
	copy(r.latest[:], h.last)
	copy(r.latest[:], convert[float64](l.Latest[:min(len(l.Latest), len(r.latest))]))
	return r, nil
}

func convert[To, From ~float64](values []From) (converted []To) {
	for _, v := range values {
		converted = append(converted, To(v))
	}
	return converted
}

// label makes the rows so far safe, for a checkpoint to rely on.
func (r *recorder) label(id string) (label, error) {
	l := label{ID: id, Latest: convert[Float](r.latest[:])}
	if r.history.last[columnEvals] > 0 {
		l.Row = convert[Float](r.history.last[:columnTestLoss])
	}
	return l, r.history.file.Sync()
}

// record takes note of a generation. It allocates nothing.
func (r *recorder) record(ctx context.Context, p search.Progress) error {
	seconds := float64(p.Elapsed.Milliseconds()) / 1000
	r.latest = [...]float64{float64(p.Evals), float64(p.Generation), seconds, p.Loss, p.BestLoss, p.Sigma}
	last := r.history.last
	switch {
	case r.stage(float64(p.Evals), seconds) > r.stage(last[columnEvals], last[columnSeconds]):
		loss, err := r.score(ctx, p.Best)
		return cmp.Or(r.addRow(r.test, loss), err) // The checkpoint will cover this generation even after an error.
	case r.history.isDue(p.Evals):
		return r.addRow(unscored, math.NaN())
	}
	return nil
}

// score sets the held-out score, and returns the training loss.
func (r *recorder) score(ctx context.Context, best []float32) (_ float64, err error) {
	copy(r.vector.Row(0), best)
	if r.test, err = r.scorer.score(ctx, best); err == nil {
		err = r.train.Evaluate(ctx, r.vector, r.batch, r.loss[:])
	}
	if err != nil {
		return math.NaN(), err
	}
	return r.loss[0], nil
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
func (r *recorder) finish(ctx context.Context, best []float32) (Score, error) {
	loss, err := r.score(ctx, best)
	if err != nil {
		return Score{}, err
	}
	if r.latest[columnGeneration] > 0 {
		err = r.addRow(r.test, loss)
	}
	return r.scorer.export(r.test), err
}

func (r *recorder) addRow(test heldOut, loss float64) error {
	row := [...]float64{columnTestLoss: test.loss, columnTestAccuracy: test.accuracy, columnTrainLoss: loss}
	copy(row[:], r.latest[:])
	return r.history.add(row[:]...)
}

func (r *recorder) close() (History, error) {
	columns, err := r.history.close()
	h := History{}
	for i, column := range columns {
		h[searchColumns[i]] = column
	}
	return h, err
}
