package eval_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

var nan, inf = float32(math.NaN()), float32(math.Inf(1))

// The wanted values are NumPy's, for x = [[1, 2, 3], [4, 5, 6]].
func TestFormulasMeanWhatTheyDoInPython(t *testing.T) {
	for code, want := range map[string][]float32{
		"-2**2 + 2**-1 + 2**3**2":                           {508.5},
		"10 - 4 - 3 + 12 / 3 / 2 * 5":                       {13},
		"[-7 % 3, 7 % -3, -x[0, 1]**2]":                     {2, -2, -4},
		"[not 1 < 0, 1 or 0 and 0, not 0 and 0, 2 and -3]":  {1, 1, 0, 1},
		"[1_0, .5, 2., 1E1, True, +pi]":                     {10, 0.5, 2, 10, 1, math.Pi},
		"a = x[0]; a += 1; a *= a; a **= 0.5\na":            {2, 3, 4},
		"θ = (x[0] +  # a comment )\n  x[1]) \\\n * 2":      {10, 14, 18},
		"sum = sum(x)\nsum":                                 {21},
		"x[::-1, -100:100:2]":                               {4, 6, 1, 3},
		"x[:, [2, 0, -1]]":                                  {3, 1, 3, 6, 4, 6},
		"x[..., 1:None][None][0, 1]":                        {5, 6},
		"x[0, 5:0:-1]":                                      {3, 2},
		"x[0]**[0, 3, -1] + x[0]**0 + x[0]**5":              {3, 41, 244 + 1.0/3},
		"sum(x[None], axis=(0, -1))":                        {6, 15},
		"x / max(x, 1, True)":                               {1.0 / 3, 2.0 / 3, 1, 4.0 / 6, 5.0 / 6, 1},
		"[argmax(x), argmax(x[0] > 1), argmax(3), mean(2)]": {5, 1, 0, 2},
		"round([0.5, 1.5, -2.5] * x[0, 0])":                 {0, 2, -2},
		"clip(x, None, 2) + clip(x, low=5, high=None)":      {6, 7, 7, 7, 7, 8},
		"concat((x, x[:, :1]), axis=1)":                     {1, 2, 3, 1, 4, 5, 6, 4},
		"[[1, 0], [1, 1]] @ x @ [1, 0, -1] + [10, 20]":      {8, 16},
		"x @ x.T":                           {14, 32, 32, 77},
		"1 / maximum(0, 2 - x[0])":          {1, inf, inf},
		"where(x[0] > 2, log(x[0] - 2), 7)": {7, 7, 0},
		"maximum(sqrt(2 - x[0]), 5)":        {5, 5, nan},
		"argmax(sqrt(2 - x))":               {nan},
		"logsumexp(1000 * x, 1)":            {3000, 6000},
		"softmax(log(x[0] - 1), axis=0)":    {0, 1.0 / 3, 2.0 / 3},
	} {
		model := cases.Must(flat.New(flat.Shape{2, 3}, flat.Formula{Code: code}))(t)
		got := make([]float32, model.Output().Size())
		cases.Must(eval.NewNetwork(model))(t).Forward(got, nil, []float32{1, 2, 3, 4, 5, 6})
		if !slices.EqualFunc(got, want, func(a, b float32) bool { return a == b || a != a && b != b || math.Abs(float64(a/b-1)) < 1e-6 }) {
			t.Errorf("%s is %v, want %v", code, got, want)
		}
	}
}

func TestAnAffineFormulaHasTheBitsOfDense(t *testing.T) {
	builtIn := cases.Must(flat.New(flat.Shape{70}, flat.Dense{Out: 64, Act: flat.Tanh}, flat.Dense{Out: 4}))(t)
	own := cases.Must(flat.New(flat.Shape{70}, flat.Formula{Code: "c + tanh(W @ x + b) @ V.T", Params: []flat.Param{
		{Name: "W", Shape: flat.Shape{64, 70}}, {Name: "b", Shape: flat.Shape{64}}, {Name: "V", Shape: flat.Shape{4, 64}}, {Name: "c", Shape: flat.Shape{4}},
	}}))(t)
	r := rand.New(rand.NewPCG(1, 2))
	params, x, got, want := naive.Params(r, builtIn), naive.Values(r, 50*70, 1), make([]float32, 50*4), make([]float32, 50*4)
	cases.Must(eval.NewNetwork(builtIn))(t).Forward(want, params, x)
	cases.Must(eval.NewNetwork(own))(t).Forward(got, params, x)
	cases.Close(t, "outputs", got, want, 0)
}

// lossOf returns the loss of one sample of outputs.
func lossOf(shape flat.Shape, loss flat.Loss, out, labels []float32, layers ...flat.Layer) (float64, error) {
	problem, err := eval.NewProblem(must(flat.New(shape, append(layers, flat.Activate{})...)), must(dataset.New(1, out, labels)), loss)
	if err != nil {
		return 0, err
	}
	return problem.NewWorkspace().Loss(nil), nil
}

func TestLabelsOfAFormula(t *testing.T) {
	out := []float32{1, 2, 4, 8}
	for _, c := range []struct {
		shape   flat.Shape
		loss    flat.Loss
		labels  []float32
		want    float64
		refusal string
	}{
		{flat.Shape{4}, flat.Loss{Code: "sum(out * y)", Classes: true}, []float32{2}, 4, ""},
		{flat.Shape{4}, flat.Loss{Code: "sum(out * y)", Classes: true}, []float32{0, 1, 0, 0}, 2, ""},
		{flat.Shape{4}, flat.Loss{Code: "sum(out * y)", Classes: true}, []float32{0.5, 0, 0, 0.5}, 4.5, ""},
		{flat.Shape{2, 2}, flat.Loss{Code: "sum(out * y)", Classes: true}, []float32{1, 0}, 6, ""},
		{flat.Shape{4}, flat.Loss{Code: "out[0] + y[1]", Targets: 2}, []float32{0, 3}, 4, ""},
		{flat.Shape{4}, flat.Loss{Code: "out * y"}, []float32{0.5}, 15.0 / 8, ""},
		{flat.Shape{4}, flat.Loss{Code: "out * y"}, []float32{2}, 0, "could be classes or values"},
		{flat.Shape{4}, flat.Loss{Code: "out * y"}, []float32{2, 3}, 0, "shapes [4] and [2] do not broadcast"},
		{flat.Shape{4}, flat.Loss{Code: "out * y", Targets: 1}, []float32{2, 3}, 0, "expected 1, the loss's targets"},
		{flat.Shape{4}, flat.Loss{Code: "out * y", Classes: true}, []float32{4}, 0, "expected a class from 0 to 3"},
		{flat.Shape{2, 2}, flat.Loss{Code: "out * y", Classes: true}, []float32{0, 1, 1, 0}, 0, "expected class numbers of shape [2]"},
	} {
		got, err := lossOf(c.shape, c.loss, out, c.labels)
		if got != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestANaNSurvivesPoolsAndLosses(t *testing.T) {
	for at := range 4 {
		x := []float32{1, 1, 1, 1}
		x[at] = -1
		spoil := flat.Formula{Code: "sqrt(x)"}
		for kind := flat.MSE; kind <= flat.ErrorRate; kind++ {
			if got := must(lossOf(flat.Shape{4}, flat.Loss{Kind: kind}, x, []float32{0, 1, 0, 0}, spoil)); !math.IsNaN(got) {
				t.Errorf("%v with a NaN at %d is %v", kind, at, got)
			}
		}
		for _, pool := range []flat.Layer{flat.MaxPool{Kernel: 2, Act: flat.ReLU}, flat.AvgPool{Kernel: 2, Act: flat.Step}} {
			if got := must(lossOf(flat.Shape{1, 2, 2}, flat.Loss{Kind: flat.MAE}, x, []float32{0}, spoil, pool)); !math.IsNaN(got) {
				t.Errorf("%T with a NaN at %d gives %v", pool, at, got)
			}
		}
	}
}

func TestCrossEntropyOfConfidentSamples(t *testing.T) {
	for _, logit := range []float32{20, 0.5, 0} {
		got := must(lossOf(flat.Shape{3}, flat.Loss{Kind: flat.CrossEntropy}, []float32{logit, 0, 0}, []float32{0}))
		if want := math.Log1p(2 * math.Exp(-float64(logit))); math.Abs(got/want-1) > 1e-6 {
			t.Errorf("got %g, want %g", got, want)
		}
	}
}

func TestMoreClassesThanAConstantHolds(t *testing.T) {
	logits := make([]float32, 9001)
	logits[8200] = 1
	for label, want := range map[float32]float64{8200: 0, 8201: 1, 8: 1} {
		if got := must(lossOf(flat.Shape{9001}, flat.Loss{Kind: flat.ErrorRate}, logits, []float32{label})); got != want {
			t.Errorf("class %v has the error rate %v", label, got)
		}
	}
}

func TestAveragesHaveTheSameBitsInAnyPool(t *testing.T) {
	model := cases.Must(cases.Load(t, "loss-sharpe").Model.WithLoss(flat.Loss{Code: "(out - average(out)) * y"}))(t)
	problem := cases.Must(eval.NewProblem(model, cases.Must(bench.RandomData(model, 20_001, 1))(t), flat.Loss{}))(t)
	params, got := model.Init(1), make([]float64, 1)
	want := problem.NewWorkspace().Loss(params)
	for workers, memory := range map[int]int64{1: cases.Must(eval.SizePool(model, 1, 0))(t).WorkspaceBytes, 3: 0} {
		pool := conformance.Closing(t, cases.Must(eval.NewPoolWithin(problem, workers, memory))(t))
		if err := pool.Evaluate(t.Context(), eval.NewRows(1, len(params), params), eval.Batch{}, got); err != nil || got[0] != want {
			t.Errorf("%d workers: got %v, %v; want %v", workers, got, err, want)
		}
	}
}

func TestABatchFuncGetsTheBatch(t *testing.T) {
	var seen []int
	f := conformance.Closing(t, cases.Must(eval.BatchFunc(1, 5, 1, func() (eval.Objective, error) {
		return func(_ context.Context, _ []float32, trial eval.Trial) (float64, error) {
			seen = trial.Samples
			return 0, nil
		}, nil
	}))(t))
	rows, losses := eval.NewRows(1, 1, nil), make([]float64, 1)
	for _, batch := range [][]int{{4, 0, 4}, nil} {
		var err error
		allocations := cases.Allocs(2, func() { err = f.Evaluate(t.Context(), rows, eval.Batch{Samples: batch, Seed: 7}, losses) })
		if err != nil || allocations != 0 || !slices.Equal(seen, batch) || f.Samples() != 5 {
			t.Errorf("the batch %v arrives as %v, with %v allocations and the error %v", batch, seen, allocations, err)
		}
	}
	if err := f.Evaluate(t.Context(), rows, eval.Batch{Samples: []int{5}}, losses); err == nil {
		t.Error("a sample that does not exist is accepted")
	}
}
