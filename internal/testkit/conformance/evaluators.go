package conformance

import (
	"context"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// Closing closes an evaluator when the test ends.
func Closing[E eval.Evaluator](t testing.TB, e E) E {
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Function returns an evaluator of f on one worker, which lasts as long as the test.
func Function(t testing.TB, dim int, f func([]float32) float64) eval.Evaluator {
	return Closing(t, cases.Must(eval.Func(dim, 1, func() (eval.Objective, error) {
		return func(_ context.Context, x []float32, _ eval.Trial) (float64, error) { return f(x), nil }, nil
	}))(t))
}
