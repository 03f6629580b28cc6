package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/nograd-go/nograd/internal/cli/chart"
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
)

var searchColumns = []string{
	columnEvals: "evals", columnGeneration: "generation", columnSeconds: "seconds",
	columnLoss: "loss", columnBestLoss: "best_loss", columnSigma: "sigma",
	columnTestLoss: "test_loss", columnTestAccuracy: "test_accuracy",
}

// A recorder writes a search's history, and scores it on held-out data now and
// then. What is due follows from the last row, so a resumed run writes the same rows.
type recorder struct {
	history *history
	scorer  *scorer
	latest  search.Progress
	test    heldOut // the latest score
}

func newRecorder(h *history, e evaluators) *recorder {
	return &recorder{history: h, scorer: e.newScorer(), test: unscored}
}

// record takes note of a generation, and returns the latest held-out score. It allocates nothing.
func (r *recorder) record(ctx context.Context, p search.Progress, o search.Options) (heldOut, error) {
	r.latest = p
	last := r.history.last
	switch {
	case r.scorer.test != nil && stage(o, float64(p.Evals), seconds(p)) > stage(o, last[columnEvals], last[columnSeconds]):
		var err error
		r.test, err = r.scorer.score(ctx, p.Best)
		return r.test, cmp.Or(r.addRow(r.test), err) // The checkpoint will cover this generation even after an error.
	case r.history.isDue(p.Evals):
		return r.test, r.addRow(unscored)
	}
	return r.test, nil
}

// stage numbers the parts of a run that get a held-out score each. They are 25
// equal ones, of which the first is split wherever the evaluations have doubled,
// since a run with a generous budget may never leave it.
func stage(o search.Options, evals, seconds float64) float64 {
	if part := math.Floor(25 * shareDone(o, evals, seconds)); part > 0 {
		return part
	}
	return math.Logb(evals) - 64
}

// finish scores the result, and ends the history with the last generation.
func (r *recorder) finish(ctx context.Context, best []float32) (testScore, error) {
	test, err := r.scorer.score(ctx, best)
	if err != nil {
		return testScore{}, err
	}
	if r.latest.Generation > 0 {
		err = r.addRow(test)
	}
	return r.scorer.testScore(test), err
}

func (r *recorder) addRow(test heldOut) error {
	p := r.latest
	return r.history.add(float64(p.Evals), float64(p.Generation), seconds(p), p.Loss, p.BestLoss, p.Sigma, test.loss, test.accuracy)
}

func seconds(p search.Progress) float64 { return float64(p.Elapsed.Milliseconds()) / 1000 }

func learningCurve(algorithm string, columns [][]float64) chart.Figure {
	evals := columns[columnEvals]
	loss := chart.Panel{Label: "loss", Series: []chart.Series{
		{Name: "population mean, on its batch", X: evals, Y: columns[columnLoss]},
		{Name: "recommended vector, held out", X: evals, Y: columns[columnTestLoss], Sparse: true},
	}}
	accuracy := chart.Panel{Label: "held-out accuracy", Series: []chart.Series{
		{}, // so that what is held out keeps its colour
		{X: evals, Y: columns[columnTestAccuracy], Sparse: true},
	}}
	figure := chart.Figure{Title: algorithm, Label: "evaluations", Panels: []chart.Panel{loss}}
	if !accuracy.Empty() {
		figure.Panels = append(figure.Panels, accuracy)
	}
	return figure
}
