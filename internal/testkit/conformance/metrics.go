package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// A measured is a model of one parameter, with its metrics in plain Go.
type measured struct {
	text    string
	label   func(x float64) []float32 // nil for a simulator
	metrics func(w, x, meanX float64) []float64
}

const gain = "input: [1]\nlayers: [{type: formula, params: {w: []}, code: '[w * x[0], 1]'}]\n"

var measuredModels = map[string]measured{
	"a regression": {
		gain + "loss: {type: mse, l2: 0.1}\nmetrics: |\n  gap = out - y\n  _two = 2\n  worst = max(abs(gap))\n  size = _two * w\n  seen = input\n  one = 1",
		func(x float64) []float32 { return []float32{float32(x), 0} },
		func(w, x, _ float64) []float64 { return []float64{max(1, math.Abs(w*x-x)), 2 * w, x, 1} },
	},
	"averages": {
		gain + "loss: mae\nmetrics: |\n  variance = (out[0] - average(out[0]))**2\n  level = average(out[0])",
		func(float64) []float32 { return []float32{0, 0} },
		func(w, x, mean float64) []float64 { return []float64{w * w * (x - mean) * (x - mean), w * mean} },
	},
	"classes": {
		gain + "loss: cross-entropy\nmetrics: picked = sum(out * y)",
		func(x float64) []float32 { return []float32{float32(max(0, math.Copysign(1, x)))} },
		func(w, x, _ float64) []float64 { return []float64{map[bool]float64{true: w * x, false: 1}[x < 0]} },
	},
	"probabilities": {
		gain + "loss: cross-entropy\nmetrics: picked = sum(out * y)",
		func(float64) []float32 { return []float32{0.25, 0.75} },
		func(w, x, _ float64) []float64 { return []float64{0.25*w*x + 0.75} },
	},
	"episodes that end early": {
		"simulator: {steps: 20, params: {w: []}, start: 'far = data[0]', step: \"far += w\\nloss = 1\\ndone = far > 3\"}\nmetrics: \"reach = far\\nlast = t\"",
		nil,
		func(w, x, _ float64) []float64 {
			steps := min(20, math.Floor((3-x)/w)+1)
			return []float64{x + steps*w, steps - 1}
		},
	},
}

// metrics takes few samples and many, and few members and many, since each may take another path.
func (b Backend) metrics(t *testing.T) {
	for name, m := range measuredModels {
		for _, samples := range []int{3, 40_000} {
			xs, x, y := make([]float64, samples), make([]float32, samples), []float32(nil)
			for i := range xs {
				xs[i] = float64(i%9)/4 - 0.875
				if x[i] = float32(xs[i]); m.label != nil {
					y = append(y, m.label(xs[i])...)
				}
			}
			labels := dataset.Array{}
			if y != nil {
				labels = dataset.Array{Shape: []int{samples, len(y) / samples}, Floats: y}
			}
			data := cases.Must(dataset.FromArrays(dataset.Array{Shape: []int{samples, 1}, Floats: x}, labels))(t)
			problem := cases.Must(eval.NewProblem(cases.Must(flat.Parse([]byte(m.text)))(t), data, flat.Loss{}))(t)
			e, ok := Closing(t, b.New(t, problem)).(eval.Measurer)
			if !ok || len(e.Metrics()) == 0 { // It is a function of the problem's loss.
				return
			}
			for _, members := range []int{1, 20} {
				b.checkMetrics(t, name, e, m, xs, members)
			}
		}
	}
}

func (b Backend) checkMetrics(t *testing.T, name string, e eval.Measurer, m measured, xs []float64, members int) {
	rows, columns, mean := eval.NewRows(members, 1, nil), 1+len(e.Metrics()), 0.0
	for _, x := range xs {
		mean += x / float64(len(xs))
	}
	for i := range members {
		rows.Row(i)[0] = float32(i+1) / 8
	}
	values, losses, ctx := make([]float64, members*columns), make([]float64, members), t.Context()
	measure := func() { cases.Must(0, e.Measure(ctx, rows, eval.Batch{}, values))(t) }
	if measure(); !b.Allocates && len(xs) < 100 && cases.Allocs(2, measure) != 0 {
		t.Errorf("%s: measuring allocates", name)
	}
	cases.Must(0, e.Evaluate(ctx, rows, eval.Batch{}, losses))(t)
	for i, got := range slices.Collect(slices.Chunk(values, columns)) {
		want := make([]float64, columns-1)
		for _, x := range xs {
			for k, v := range m.metrics(float64(rows.Row(i)[0]), x, mean) {
				want[k] += v / float64(len(xs))
			}
		}
		if cases.Close(t, name, got[1:], want, 1e-5); got[0] != losses[i] {
			t.Errorf("%s: member %d has the loss %v, but %v beside its metrics", name, i, losses[i], got[0])
		}
	}
}
