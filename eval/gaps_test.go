package eval_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

func TestOnlyTheNaNOfAGapIsSkipped(t *testing.T) {
	gap, nan := float32(math.NaN()), math.NaN()
	data := cases.Must(dataset.WithGaps(dataset.Array{Shape: []int{1, 3, 2}, Floats: []float32{1, gap, gap, 20, 4, gap}}))(t)
	for step, want := range map[string]float64{ // with k = −1
		"loss = data[t] - k":                             2 + 21 + 5,
		"reward = data[t][0]":                            -5,
		"loss = sum(data[t]) + k":                        0,
		"loss = [data[t][1], t * k]":                     20 - 3,
		"loss = where(isnan(data[t][0]), 100, k)":        98,
		"loss = concat([transpose(data, (1, 0))[:, t]])": 25,
		"loss = max(data[t][:1] * [1, 2])":               10,
		"loss = data[t] @ [[1, 2], [3, 1]]":              0,
		"x = x + 1; loss = (x - data[t][0])**2":          1,
		"loss = data[t] - sqrt(k)":                       nan,
		"x = log(k); loss = x - data[t][1]":              nan,
		"x = x + data[t][0]; loss = x":                   nan,
	} {
		model := cases.Must(flat.NewSimulator(flat.Simulator{Steps: 3, Params: []flat.Param{{Name: "k"}}, Start: "x = 0", Step: strings.ReplaceAll(step, "; ", "\n")}))(t)
		problem := cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t)
		losses := make([]float64, 41) // A pool runs the members side by side.
		pool := conformance.Closing(t, cases.Must(eval.NewPool(problem, 1))(t))
		cases.Must(0, pool.Evaluate(t.Context(), eval.NewRows(40, 1, slices.Repeat([]float32{-1}, 40)), eval.Batch{}, losses[:40]))(t)
		losses[40] = problem.NewWorkspace().Loss([]float32{-1})
		if i := slices.IndexFunc(losses, func(got float64) bool { return cmp.Compare(got, want) != 0 }); i >= 0 {
			t.Errorf("%s: loss %d is %v, want %v", step, i, losses[i], want)
		}
	}
}
