package eval_test

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// A sample is what a recipe's closed form reads.
type sample struct {
	x, y []float32
	out  []float64 // of the first layer's weight and bias, for those that start with three dense outputs
}

func affine(w, b []float32, x []float64) (y []float64) {
	for i, bias := range b {
		y = append(y, float64(bias))
		for k, v := range x {
			y[i] += float64(w[i*len(x)+k]) * v
		}
	}
	return y
}

func widened(x []float32) (y []float64) {
	for _, v := range x {
		y = append(y, float64(v))
	}
	return y
}

func (s sample) probability() float64 {
	return math.Exp(s.out[int(s.y[0])]) / (math.Exp(s.out[0]) + math.Exp(s.out[1]) + math.Exp(s.out[2]))
}

func (s sample) squaredError(out func(i int) float64) (sum float64) {
	for i, y := range s.y {
		sum += math.Pow(out(i)-float64(y), 2) / float64(len(s.y))
	}
	return sum
}

type closedForm func(params []float32, samples []sample) float64

func meanOf(f func(params []float32, s sample) float64) closedForm {
	return func(params []float32, samples []sample) (mean float64) {
		for _, s := range samples {
			mean += f(params, s) / float64(len(samples))
		}
		return mean
	}
}

var recipes = map[string]closedForm{
	"Quantiles": meanOf(func(_ []float32, s sample) (sum float64) {
		for i, q := range []float64{0.1, 0.5, 0.9} {
			if gap := float64(s.y[0]) - s.out[i]; gap > 0 {
				sum += q * gap / 3
			} else {
				sum += (1 - q) * -gap / 3
			}
		}
		return sum
	}),
	"Class weights": meanOf(func(_ []float32, s sample) float64 {
		return -[]float64{1, 5, 0.5}[int(s.y[0])] * math.Log(s.probability())
	}),
	"Focal loss": meanOf(func(_ []float32, s sample) float64 {
		return -math.Pow(1-s.probability(), 2) * math.Log(s.probability())
	}),
	"F1": func(_ []float32, samples []sample) float64 {
		var hits, said, present [3]float64
		for _, s := range samples {
			class := slices.Index(s.out, slices.Max(s.out))
			said[class]++
			if present[int(s.y[0])]++; class == int(s.y[0]) {
				hits[class]++
			}
		}
		loss := 1.0
		for c := range hits {
			precision, recall := hits[c]/said[c], hits[c]/present[c]
			loss -= 2 * precision * recall / (precision + recall) / 3
		}
		return loss
	},
	"A gated layer": meanOf(func(p []float32, s sample) float64 {
		gate := affine(p[18:], p[33:], widened(s.x))
		return s.squaredError(func(i int) float64 { return s.out[i] / (1 + math.Exp(-gate[i])) })
	}),
	"Tied weights": meanOf(func(p []float32, s sample) float64 {
		code := affine(p, p[10:], widened(s.x))
		return s.squaredError(func(i int) float64 { return float64(p[i])*math.Tanh(code[0]) + float64(p[5+i])*math.Tanh(code[1]) })
	}),
	"A SympNet layer": meanOf(func(p []float32, s sample) float64 {
		out := naive.Forward(must(flat.New(flat.Shape{4}, flat.SympNet{Update: flat.P, H: 0.1, Width: 3})), p, s.x)
		return s.squaredError(func(i int) float64 { return out[i] })
	}),
}

// fits are the recipes that need data of their own. Each returns some, and its loss by another method.
var fits = map[string]func(params []float64) (*dataset.Set, float64){
	"An ODE, by Runge–Kutta": func(p []float64) (_ *dataset.Set, loss float64) {
		const substeps, h = 100_000, 1e-6
		angle, spin := 1.0, 0.0
		for range 100 {
			for range substeps {
				angle, spin = angle+h*spin, spin-h*(math.Exp(p[0])*math.Sin(angle)+math.Exp(p[1])*spin)
			}
			loss += angle * angle
		}
		return must(dataset.Unlabelled(1, make([]float32, 100))), loss
	},
	"A hidden Markov model": func(p []float64) (_ *dataset.Set, loss float64) {
		series, belief := naive.Values(rand.New(rand.NewPCG(3, 4)), 500, 1), []float64{1. / 3, 1. / 3, 1. / 3}
		for _, y := range series {
			total, next := 0.0, make([]float64, 3)
			for i := range belief {
				belief[i] *= distuv.Normal{Mu: p[9+i], Sigma: math.Exp(p[12])}.Prob(float64(y))
				total += belief[i]
			}
			for k, move := range p[:9] {
				next[k%3] += belief[k/3] / total * math.Exp(move-floats.LogSumExp(p[k/3*3:][:3]))
			}
			belief, loss = next, loss-math.Log(total)
		}
		return must(dataset.Unlabelled(1, series)), loss
	},
	"A count regression with group effects": func(p []float64) (*dataset.Set, float64) {
		mean, phi := math.Exp(0.5*p[0]-p[1]+p[2+11]), math.Exp(p[14])
		q := mean / (mean + phi)
		chance := phi * (phi + 1) / 2 * q * q * math.Pow(1-q, phi)
		return must(dataset.New(1, []float32{0.5, -1, 11}, []float32{2})), -math.Log(chance)
	},
}

func TestTheManualsRecipesMatchClosedForms(t *testing.T) {
	manual := cases.Must(os.ReadFile("../docs/formulas.md"))(t)
	sections := regexp.MustCompile("### (.*?)\r?\n[^#]*?```yaml((?s).*?)```").FindAllSubmatch(manual, -1)
	if len(sections) != len(recipes)+len(fits) {
		t.Fatalf("found %d recipes, want %d", len(sections), len(recipes)+len(fits))
	}
	for _, section := range sections {
		t.Run(string(section[1]), func(t *testing.T) {
			model := cases.Must(flat.Parse(section[2]))(t)
			if fit := fits[string(section[1])]; fit != nil {
				params := naive.Values(rand.New(rand.NewPCG(1, 2)), model.Len(), 1)
				data, want := fit(widened(params))
				got := cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t).NewWorkspace().Loss(params)
				cases.Close(t, "loss", []float64{got}, []float64{want}, 1e-4)
				return
			}
			data, params := cases.Must(bench.RandomData(model, 301, 1))(t), naive.Params(rand.New(rand.NewPCG(1, 2)), model)
			labels := slices.Collect(slices.Chunk(data.Labels().Floats, data.Labels().Width()))
			var samples []sample
			for x := range slices.Chunk(data.Inputs().Floats, data.Inputs().Width()) {
				s := sample{x: x, y: labels[len(samples)]}
				if len(params) >= 18 {
					s.out = affine(params, params[15:18], widened(x))
				}
				samples = append(samples, s)
			}
			got := cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t).NewWorkspace().Loss(params)
			cases.Close(t, "loss", []float64{got}, []float64{recipes[string(section[1])](params, samples)}, 1e-5)
		})
	}
}
