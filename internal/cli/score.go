package cli

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// heldOut is how one vector does on held-out data. What has not been measured is NaN.
type heldOut struct{ loss, accuracy float64 }

var unscored = heldOut{math.NaN(), math.NaN()}

// A testScore is a [heldOut] for JSON. What cannot be measured is nil.
type testScore struct {
	TestLoss     *jsonFloat `json:"test_loss,omitempty"`
	TestAccuracy *jsonFloat `json:"test_accuracy,omitempty"`
}

func (s testScore) addTo(t *table) {
	if s.TestLoss != nil {
		t.add("test loss", fmt.Sprintf("%.6g", *s.TestLoss))
	}
	if s.TestAccuracy != nil {
		t.add("test accuracy", fmt.Sprintf("%.1f%%", *s.TestAccuracy*100))
	}
}

// A scorer keeps its buffers, so that it allocates nothing.
type scorer struct {
	evaluators
	vector *eval.Rows
	values []float64
}

func (e evaluators) newScorer() *scorer {
	return &scorer{e, eval.NewRows(1, e.train.Dim(), nil), make([]float64, 2)}
}

func (s *scorer) score(ctx context.Context, params []float32) (heldOut, error) {
	copy(s.vector.Row(0), params)
	s.values[0], s.values[1] = unscored.loss, unscored.accuracy
	_, err := appendLosses(ctx, s.values[:0], s.test, s.vector)
	if err == nil {
		_, err = s.appendAccuracies(ctx, s.values[:1], s.vector)
	}
	if err != nil {
		return unscored, err
	}
	return heldOut{s.values[0], s.values[1]}, nil
}

func (e evaluators) testScore(h heldOut) (s testScore) {
	if e.test != nil {
		s.TestLoss = new(jsonFloat(h.loss))
	}
	if e.testError != nil {
		s.TestAccuracy = new(jsonFloat(h.accuracy))
	}
	return s
}

// appendLosses appends each vector's loss on all samples, or nothing if the evaluator is nil.
func appendLosses(ctx context.Context, dst []float64, evaluator eval.Evaluator, rows *eval.Rows) ([]float64, error) {
	if evaluator == nil {
		return dst, nil
	}
	first := len(dst)
	dst = slices.Grow(dst, rows.Len())[:first+rows.Len()]
	return dst, evaluator.Evaluate(ctx, rows, eval.Batch{}, dst[first:])
}

// appendAccuracies appends each vector's held-out accuracy, or nothing if there is none.
func (e evaluators) appendAccuracies(ctx context.Context, dst []float64, rows *eval.Rows) ([]float64, error) {
	first := len(dst)
	dst, err := appendLosses(ctx, dst, e.testError, rows)
	for i := first; i < len(dst); i++ {
		dst[i] = math.Round((1-dst[i])*e.testLabels) / e.testLabels // so that 4 of 100 is 0.04
	}
	return dst, err
}
