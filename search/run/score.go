package run

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// A Score is how vectors do on held-out data. What the task cannot measure is nil.
type Score struct {
	TestLoss     *Float `json:"test_loss,omitempty"`
	TestAccuracy *Float `json:"test_accuracy,omitempty"`
}

// AppendAccuracies appends each vector's held-out accuracy, or nothing if the task has none.
func (e *Evaluators) AppendAccuracies(ctx context.Context, dst []float64, rows *eval.Rows) ([]float64, error) {
	if e.testError == nil {
		return dst, nil
	}
	first := len(dst)
	dst = slices.Grow(dst, rows.Len())[:first+rows.Len()]
	err := e.testError.Evaluate(ctx, rows, eval.Batch{}, dst[first:])
	for i := first; i < len(dst); i++ {
		dst[i] = source.Accuracy(e.task, dst[i])
	}
	return dst, err
}

// heldOut is a [Score] that needs no allocation. What has not been measured is NaN.
type heldOut struct{ loss, accuracy float64 }

var unscored = heldOut{math.NaN(), math.NaN()}

func (e *Evaluators) export(h heldOut) (s Score) {
	if e.Test != nil {
		s.TestLoss = new(Float(h.loss))
	}
	if e.testError != nil {
		s.TestAccuracy = new(Float(h.accuracy))
	}
	return s
}

// A scorer keeps its buffers, so that it allocates nothing.
type scorer struct {
	*Evaluators
	vector *eval.Rows
	values [2]float64
}

func (e *Evaluators) newScorer() *scorer {
	s := &scorer{Evaluators: e}
	if e.Test != nil {
		s.vector = eval.NewRows(1, e.Test.Dim(), nil)
	}
	return s
}

func (s *scorer) score(ctx context.Context, params []float32) (heldOut, error) {
	if s.Test == nil {
		return unscored, nil
	}
	copy(s.vector.Row(0), params)
	s.values[1] = unscored.accuracy
	seeds, sum := 1, 0.0
	if s.task.Test.Noisy() {
		const episodes = 1000
		seeds = max(1, episodes/s.Test.Samples())
	}
	for seed := range uint64(seeds) {
		if err := s.Test.Evaluate(ctx, s.vector, eval.Batch{Seed: seed}, s.values[:1]); err != nil {
			return unscored, err
		}
		sum += s.values[0]
	}
	if _, err := s.AppendAccuracies(ctx, s.values[:1], s.vector); err != nil {
		return unscored, err
	}
	return heldOut{sum / float64(seeds), s.values[1]}, nil
}
