package run

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/advice"
)

func function64(t *testing.T, dim int, f func([]float64) float64) *Task {
	objective := func(_ context.Context, x []float64, _ eval.Trial) (float64, error) { return f(x), nil }
	return &Task{Func: conformance.Closing(t, cases.Must(eval.Func64(dim, 1, func() (eval.Objective64, error) { return objective, nil }))(t))}
}

// curve returns the task of a model on so many points of a function between 0 and 1.
func curve(t *testing.T, model string, points int, f func(x float64) float64) *Task {
	x, y := make([]float32, points), make([]float32, points)
	for i := range x {
		x[i] = float32(i) / float32(points)
		y[i] = float32(f(float64(x[i])))
	}
	data := cases.Must(dataset.FromArrays(dataset.Array{Shape: []int{points, 1}, Floats: x}, dataset.Array{Shape: []int{points, 1}, Floats: y}))(t)
	return cases.Must(NewTask(modelOf(t, model), data, nil))(t)
}

func resultOf(t *testing.T, task *Task, r Request) search.Result {
	e := cases.Must(r.Evaluators(task))(t)
	defer e.Close() //nolint:errcheck // The results are complete by then.
	return cases.Must(search.Run(t.Context(), e.Train, cases.Must(r.NewStrategy(task))(t), search.Options{Evals: 2500, Workers: 1}))(t)
}

func TestAUnitThatChangesByAPowerOfTwoChangesNoResult(t *testing.T) {
	names := []string{"", "sep-cmaes", "snes", "de", "ga", "openes", "pgpe", "portfolio"}
	rapid.Check(t, func(rt *rapid.T) {
		c := search.Config{Algorithm: rapid.SampledFrom(names).Draw(rt, "algorithm"), Seed: rapid.Uint64().Draw(rt, "seed")}
		other := make([]float64, 3)
		for i := range other {
			other[i] = math.Ldexp(1, rapid.IntRange(-40, 40).Draw(rt, "power"))
		}
		isModel := rapid.Bool().Draw(rt, "model")
		// The first parameter has a start, the second two bounds and a start of zero, and the third a start and one bound.
		fit := func(u []float64) (best []float64, loss float64) {
			if isModel {
				params := fmt.Sprintf("{a: {init: %v}, b: {init: 0, lower: %v, upper: %v}, c: {init: %v, lower: 0}}", 3*u[0], -u[1], 2*u[1], u[2]/2)
				code := fmt.Sprintf("a / %v * exp(-x * (c / %v)) + b / %v", u[0], u[2], u[1])
				model := fmt.Sprintf("input: 1\nlayers: [{type: formula, params: %s, code: '%s'}]\nloss: mse", params, code)
				r := resultOf(t, curve(t, model, 9, math.Cos), Request{Search: c})
				return []float64{float64(r.Best[0]) / u[0], float64(r.Best[1]) / u[1], float64(r.Best[2]) / u[2]}, r.Loss
			}
			task := function64(t, 3, func(x []float64) float64 { return math.Sin(5*x[0]/u[0]) + math.Abs(x[1]/u[1]-x[2]/u[2]) })
			v := Vector{Starts64: [][]float64{{3 * u[0], 0, u[2] / 2}}, Lower: []float64{math.Inf(-1), -u[1], 0}, Upper: []float64{math.Inf(1), 2 * u[1], math.Inf(1)}}
			r := resultOf(t, task, Request{Search: c, Vector: v})
			return []float64{r.Best64[0] / u[0], r.Best64[1] / u[1], r.Best64[2] / u[2]}, r.Loss
		}
		want, wantLoss := fit([]float64{1, 1, 1})
		if got, loss := fit(other); !slices.Equal(got, want) || loss != wantLoss {
			rt.Fatalf("got %v with the loss %v, want %v with %v", got, loss, want, wantLoss)
		}
	})
}

func searchedWith(t *testing.T, task *Task, r Request) (Summary, *Folder) {
	path := t.TempDir()
	summary := cases.Must(cases.Must(New(path, task, r))(t).Run(t.Context(), Hooks{}))(t)
	return summary, cases.Must(Open(path))(t)
}

func TestCurvesAreFittedWithNoOptions(t *testing.T) {
	for _, test := range []struct {
		params, code string
		f            func(x float64) float64
		want         []float32
	}{
		{"{a: [], b: []}", "a * x + b", func(x float64) float64 { return 20*x - 5000 }, []float32{20, -5000}},
		{"{a: {init: 1.0e+11}, life: {init: 3.0e-9}}", "a * exp(-x * 2e-8 / life)", func(x float64) float64 { return 2e11 * math.Exp(-4*x) }, []float32{2e11, 5e-9}},
		{"{p: {init: [1, 1]}}", "p[0] * (1 - exp(-p[1] * 900 * x))", func(x float64) float64 { return 200 * -math.Expm1(-2.7*x) }, []float32{200, 0.003}},
		{"{a: {lower: 1.0e-12}, b: {init: 1.0e-10}}", "a * x + b", func(x float64) float64 { return 20*x + 50 }, []float32{20, 50}},
		{"{m: {init: 6562.8}, s: {init: 0.6}}", "exp(-((6555 + 15 * x - m) / s)**2)", func(x float64) float64 { return math.Exp(-4 * (15*x - 8) * (15*x - 8)) }, []float32{6563, 0.5}},
		{"{k: {lower: 0, upper: 100}}", "sin(k * x)", func(x float64) float64 { return math.Sin(17 * x) }, []float32{17}},
	} {
		model := fmt.Sprintf("input: 1\nlayers: [{type: formula, params: %s, code: '%s'}]\nloss: mse", test.params, test.code)
		summary, f := searchedWith(t, curve(t, model, 50, test.f), Request{})
		for i, got := range cases.Must(array.Read(f.Result()))(t).Floats {
			if math.Abs(float64(got/test.want[i]-1)) > 1e-3 {
				t.Errorf("%s: parameter %d is %v, want %v; %+v", test.code, i, got, test.want[i], summary)
			}
		}
	}
}

func TestAFloat64RunStoresFloat64AndTakesASigmaForEach(t *testing.T) {
	var widest [2]float64
	task := function64(t, 2, func(x []float64) float64 {
		widest = [2]float64{max(widest[0], math.Abs(x[0]-1e9)), max(widest[1], math.Abs(x[1]))}
		miss := x[0] - 1e9 - 0.125
		return miss*miss + x[1]*x[1]*1e16
	})
	summary, f := searchedWith(t, task, Request{Vector: Vector{Starts64: [][]float64{{1e9, 0}}, Sigmas: []float64{1, 1e-8}}, Limits: Limits{Evals: 150}})
	best, _, err := array.ReadFloat64(f.Result())
	if err != nil || math.Abs(best[0]-1e9-0.125) > 0.02 || widest[0] > 10 || widest[1] > 1e-7 || f.Doubt() != nil {
		t.Errorf("got %v and the error %v, with members as far as %v", best, err, widest)
	}
	if !slices.Equal(summary.Warnings, []Advice{advice.Unconverged}) {
		t.Errorf("the warnings are %v", summary.Warnings)
	}
}

func TestTheSampleThatSpoilsEveryLossIsNamed(t *testing.T) {
	task := curve(t, "input: 1\nlayers: [{type: formula, code: log(abs(x - 0.5))}, {type: dense, out: 1}]\nloss: mse", 4000, math.Sqrt)
	for _, algorithm := range []string{"", "nodes"} { // The second meets it in only some of its minibatches.
		r := cases.Must(New(t.TempDir(), task, Request{Search: search.Config{Algorithm: algorithm}, Limits: Limits{Evals: 500}}))(t)
		_, err := r.Run(t.Context(), Hooks{})
		refused(t, err, "the loss of sample 2000 of")
	}
}

func TestANetPredictsTheMeanAndDeviationOfLargeTargets(t *testing.T) {
	const size, noise = 1e5, 0.1
	for _, code := range []string{"out[1] + ((y - out[0]) * exp(-out[1]))**2 / 2", "out[0] / 2 + (y - out[1])**2 * exp(-out[0]) / 2"} {
		random := rand.New(rand.NewPCG(1, 1))
		model := fmt.Sprintf("input: 1\nlayers: [{type: dense, out: 8, act: tanh}, {type: dense, out: 2}]\nloss: {type: formula, targets: 1, code: '%s'}", code)
		summary, _ := searchedWith(t, curve(t, model, 200, func(x float64) float64 { return size * (math.Sin(4*x) + noise*random.NormFloat64()) }), Request{})
		if want := math.Log(size*noise) + 0.5; math.Abs(float64(summary.Loss)-want) > 0.2 {
			t.Errorf("%s: the loss is %v, want %v", code, summary.Loss, want)
		}
	}
}

func TestOverfittingIsNoticed(t *testing.T) {
	task := curve(t, "input: 1\nlayers: [{type: dense, out: 8}, {type: dense, out: 1}]\nloss: mse", 20, math.Sin)
	if nan := math.NaN(); !advice.Overfits(task, 0.1, []float64{5, 1, nan, 2}) || advice.Overfits(task, 0.1, []float64{5, 1, nan, 1.1}) {
		t.Error("only a held-out loss that has doubled should count")
	}
}

func TestTinyTargetsHaveTheLossOfLargeOnes(t *testing.T) {
	for _, loss := range []string{"mse", "{type: huber, delta: %v}"} {
		lossIn := func(unit float64) float64 {
			model := "input: 1\nlayers: [{type: formula, params: {a: []}, code: a * x}]\nloss: " + strings.ReplaceAll(loss, "%v", fmt.Sprint(unit/2))
			task := curve(t, model, 9, func(x float64) float64 { return unit * math.Cos(x) })
			return task.Train.NewWorkspace().Loss([]float32{float32(unit)}) / unit / unit
		}
		for _, unit := range []float64{0x1p-40, 0x1p-75, 0x1p-110} {
			if got, want := lossIn(unit), lossIn(1); got != want {
				t.Errorf("%s in units of %g is %v, want %v", loss, unit, got, want)
			}
		}
	}
}

// thermostat has the best return of about −40, and any policy that ignores the temperature has under −150.
func thermostat(t *testing.T, layers, observe string) *Task {
	model := modelOf(t, fmt.Sprintf(`
input: 1
layers: [%s]
simulator:
  steps: 100
  start: kelvin = uniform(285, 300)
  observe: %s
  step: |
    reward = -(kelvin - 294)**2
    kelvin += 0.05 * (280 - kelvin) + 2 * out[0]
`, layers, observe))
	return cases.Must(NewTask(model, cases.Must(dataset.Episodes(16))(t), nil))(t)
}

func TestAPolicyMayObserveAnyUnits(t *testing.T) {
	const linear = "{type: dense, out: 1, act: sigmoid}"
	for _, layers := range []string{linear, "{type: dense, out: 8, act: tanh}, " + linear} {
		for _, observe := range []string{"kelvin", "1e4 * (kelvin - 294)", "1e-9 * kelvin"} {
			task := thermostat(t, layers, observe)
			pool := conformance.Closing(t, cases.Must(eval.NewPool(task.Train, 1))(t))
			strategy := cases.Must(Request{}.NewStrategy(task))(t)
			result := cases.Must(search.Run(t.Context(), pool, strategy, search.Options{Evals: 20_000}))(t)
			if loss := task.Train.NewWorkspace().Loss(result.Best); !(loss < 70) {
				t.Errorf("the layers %s on %s have the loss %v", layers, observe, loss)
			}
		}
	}
}

func TestANetLearnsTargetsOfAnySmallSize(t *testing.T) {
	const model = "input: 1\nlayers: [{type: dense, out: 6, act: tanh}, {type: dense, out: 1}]\nloss: mse"
	for _, unit := range []float64{1e-15, 1e-19, 1e-28} {
		task := curve(t, model, 30, func(x float64) float64 { return unit * math.Sin(5*x) })
		pool := conformance.Closing(t, cases.Must(eval.NewPool(task.Train, 1))(t))
		result := cases.Must(search.Run(t.Context(), pool, cases.Must(Request{}.NewStrategy(task))(t), search.Options{Evals: 50_000}))(t)
		if loss := result.Loss / unit / unit; !(loss < 0.02) {
			t.Errorf("in units of %g the loss is %v", unit, loss)
		}
	}
}
