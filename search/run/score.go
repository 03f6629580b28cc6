package run

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A Float is null in JSON unless it is finite, since JSON has no NaN or infinity.
type Float float64

// MarshalJSON writes a number or null.
func (f Float) MarshalJSON() ([]byte, error) {
	if f-f != 0 {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// UnmarshalJSON reads null as NaN.
func (f *Float) UnmarshalJSON(text []byte) error {
	*f = Float(math.NaN()) // which null leaves as it is
	return json.Unmarshal(text, (*float64)(f))
}

// A Score is how vectors do on held-out data. What the task cannot measure is nil.
type Score struct {
	TestLoss     *Float `json:"test_loss,omitempty"`
	TestAccuracy *Float `json:"test_accuracy,omitempty"`
}

// Score scores one vector.
func (e *Evaluators) Score(ctx context.Context, params []float32) (Score, error) {
	h, err := e.newScorer().score(ctx, params)
	return e.export(h), err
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
		dst[i] = e.task.accuracy(dst[i])
	}
	return dst, err
}

// accuracy rounds, so that 4 of 100 is 0.04.
func (t *Task) accuracy(errorRate float64) float64 {
	if t.testError == nil {
		return math.NaN()
	}
	labels := t.testError.Data().Labels()
	n := float64(labels.Len() * labels.Width())
	return math.Round((1-errorRate)*n) / n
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
