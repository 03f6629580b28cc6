package search

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/cases"
)

func TestAGenerationAllocatesNothing(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		pool := cases.Must(eval.NewPool(cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t), 2))(t)
		strategy := cases.Must(New(c.Row(0), Config{Population: 8}))(t)
		r := cases.Must(newRunner(pool, strategy, Options{Evals: 1000, Batch: 5, OnGeneration: func(Progress) error { return nil }}))(t)
		var err error
		if n := testing.AllocsPerRun(5, func() { err = r.generation(t.Context()) }); n != 0 {
			t.Errorf("%v allocations", n)
		}
		if err := errors.Join(err, pool.Close()); err != nil {
			t.Error(err)
		}
	})
}

func TestTiesShareARankAndNaNIsLast(t *testing.T) {
	r := newRanking(5)
	r.rank([]float64{math.NaN(), 2, math.Inf(1), 2, -1}, centredRanks(5))
	if want := []float64{-0.5, 0.125, -0.25, 0.125, 0.5}; !slices.Equal(r.weights, want) {
		t.Errorf("weights %v, want %v", r.weights, want)
	}
}
