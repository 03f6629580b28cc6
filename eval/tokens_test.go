package eval_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestATokenThatNamesNoRowIsRefusedOrGivesNaN(t *testing.T) {
	const width = 600 // more than is moved at a time
	model := cases.Must(flat.New(flat.Shape{2}, flat.Formula{Code: "x[1:]"}, flat.Embedding{Count: 3, Out: width}))(t)
	params, got := model.Init(1), make([]float32, 2*width)
	for _, token := range []float32{3, -1, 0.5} {
		inputs := []float32{0.25, 2, 0.25, token}
		if _, err := eval.NewProblem(model, cases.Must(dataset.Unlabelled(2, inputs))(t), flat.Loss{}); err == nil || !strings.Contains(err.Error(), "sample 1 has") {
			t.Errorf("%g: got %v", token, err)
		}
		cases.Must(eval.NewNetwork(model))(t).Forward(got, params, inputs)
		if !slices.Equal(got[:width], params[2*width:]) || slices.ContainsFunc(got[width:], func(x float32) bool { return !math.IsNaN(float64(x)) }) {
			t.Errorf("%g gives %v", token, got[width:][:3])
		}
	}
}

func TestFormulasArrangeArraysAsNumPyDoes(t *testing.T) {
	x := []float32{-3, -0.4, 0.001, 0.49, 0.51, 2}
	var erf []float64
	for _, v := range x {
		erf = append(erf, math.Erf(float64(v)))
	}
	for code, want := range map[string][]float64{
		"erf(x)": erf,
		"transpose(reshape(arange(8), (2, 2, 2)), (2, 0, -2)) + 0 * x[0]": {0, 2, 4, 6, 1, 3, 5, 7},
		"pad(reshape(x[::5], (1, 2)), [(1, 0), (0, 1)], 7)":               {7, 7, 7, -3, 2, 7},
	} {
		got := make([]float32, len(want))
		cases.Must(eval.NewNetwork(cases.Must(flat.New(flat.Shape{6}, flat.Formula{Code: code}))(t)))(t).Forward(got, nil, x)
		for i := range got {
			if math.Abs(float64(got[i])-want[i]) > 1e-6*math.Abs(want[i]) {
				t.Errorf("%s: got %v, want %v", code, got, want)
			}
		}
	}
}
