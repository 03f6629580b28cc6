package main

import (
	"context"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A testScore is how one vector does on held-out data. What cannot be measured is nil.
type testScore struct {
	TestLoss     *jsonFloat `json:"test_loss,omitempty"`
	TestAccuracy *jsonFloat `json:"test_accuracy,omitempty"`
}

func (e evaluators) score(ctx context.Context, params []float32) (testScore, error) {
	vector := eval.NewRows(1, len(params), params)
	losses, err := appendLosses(ctx, nil, e.test, vector)
	if err != nil {
		return testScore{}, err
	}
	accuracies, err := e.appendAccuracies(ctx, nil, vector)
	if err != nil {
		return testScore{}, err
	}
	return testScore{firstOrNil(losses), firstOrNil(accuracies)}, nil
}

func firstOrNil(values []float64) *jsonFloat {
	if len(values) == 0 {
		return nil
	}
	return new(jsonFloat(values[0]))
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
		dst[i] = 1 - dst[i]
	}
	return dst, err
}
