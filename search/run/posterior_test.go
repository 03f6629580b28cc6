package run

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
)

// levelTask has a model whose one parameter is its prediction.
func levelTask(t *testing.T, loss string, labels []float32) *Task {
	data := cases.Must(dataset.New(len(labels), slices.Repeat([]float32{1}, len(labels)), labels))(t)
	return cases.Must(NewTask(modelOf(t, "{input: [1], layers: [{type: dense, out: 1, bias: false}], loss: "+loss+"}"), data, nil))(t)
}

func TestPosteriorsHaveTheirClosedForms(t *testing.T) {
	labels := []float32{1, 2, 4, 7, 11}
	mean, deviation := stat.MeanStdDev([]float64{1, 2, 4, 7, 11}, nil)
	student, normal := distuv.StudentsT{Sigma: 1, Nu: 4}.Quantile(0.9), distuv.UnitNormal.Quantile(0.9)
	for _, test := range []struct {
		loss, algorithm       string
		noise, prior          float64
		outputs, observations float64 // their 90% quantiles
	}{
		{"{type: mse, scale: 3}", "", 0, 1000, mean + student*deviation/math.Sqrt(5), mean + student*deviation*math.Sqrt(1.2)},
		{"mse", "tempering", 0, 1000, mean + student*deviation/math.Sqrt(5), mean + student*deviation*math.Sqrt(1.2)},
		{"mse", "elliptical", 0, 1000, mean + student*deviation/math.Sqrt(5), mean + student*deviation*math.Sqrt(1.2)},
		{"{type: mse, scale: 3}", "", 2, 2, 25.0/6 + normal*2/math.Sqrt(6), 25.0/6 + normal*2*math.Sqrt(7.0/6)},
		{"{type: huber, delta: 100}", "", 2, 2, 25.0/6 + normal*2/math.Sqrt(6), 25.0/6 + normal*2*math.Sqrt(7.0/6)},
		{"{type: formula, code: (out - y)**2 / 8}", "", 0, 2, 25.0/6 + normal*2/math.Sqrt(6), 0},
	} {
		if testing.Short() && test.algorithm != "" {
			continue
		}
		task, path := levelTask(t, test.loss, labels), t.TempDir()
		c := ChainConfig{Config: mcmc.Config{Algorithm: test.algorithm, PriorStd: test.prior}, Posterior: true, Noise: test.noise}
		summary := cases.Must(cases.Must(NewChains(path, task, nil, c, ChainOptions{Steps: 20_000}))(t).Run(t.Context(), Hooks{}))(t)
		if *summary.PredictionRHat > 1.01 {
			t.Errorf("%+v: %+v", test, summary)
		}
		folder := cases.Must(Open(path))(t)
		p, err := folder.Prepare(Source{Samples: task.Train.Data().Head(1)})
		succeed(t, err)
		problem, vectors := p.Problem, p.Vectors
		q := ensemble.Quantiles{Levels: []float64{0.9}}
		cases.Close(t, test.loss, cases.Must(q.Predict(t.Context(), problem, vectors))(t), []float64{test.outputs}, 0.03)
		if q.Noise, err = folder.Noise(); (err != nil) != (test.observations == 0) {
			t.Fatal(err)
		} else if err == nil {
			cases.Close(t, test.loss, cases.Must(q.Predict(t.Context(), problem, vectors))(t), []float64{test.observations}, 0.03)
		}
	}
}

func TestAPosteriorKeepsItsCallersPrior(t *testing.T) {
	task, request := levelTask(t, "mse", []float32{0, 1}), Request{Kind: Sampling, Chains: ChainConfig{Posterior: true, Noise: 1}}
	request.Chains.Centre, request.Chains.Scale = []float32{7}, []float32{1e-3}
	// A request that has been resolved is as good as the original.
	got := cases.Must(New(t.TempDir(), task, resolved(t, task, request)))(t).Request().Chains
	if got.Centre[0] != 7 || got.Scale[0] != 1e-3 || got.PriorStd != 1 || got.Beta != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestChainsThatPredictDifferentlyAreDoubted(t *testing.T) {
	task := levelTask(t, "{type: formula, code: 50 * (abs(out) - y)**2}", []float32{3, 3})
	r := cases.Must(NewChains(t.TempDir(), task, [][]float32{{3}, {-3}}, ChainConfig{Config: mcmc.Config{Beta: 1}}, ChainOptions{}))(t)
	if s := cases.Must(r.Run(t.Context(), Hooks{}))(t); s.RHat > 1.01 || *s.PredictionRHat < 1.5 || s.Warning == "" {
		t.Errorf("got %+v", s)
	}
}

func TestTargetsOfAnySizeAreFitted(t *testing.T) {
	const net = "{input: [2], layers: [{type: dense, out: 4, act: tanh}, {type: dense, out: 1}], loss: "
	for _, test := range []struct {
		model, algorithm string
		mean, spread     float64
	}{
		{net + "mse}", "nodes", 5e9, 1e9}, {net + "mse}", "nodes", 0, 1e-5}, {net + "mse}", "openes", 22, 4}, {net + "mse}", "snes", 1000, 1},
		{net + "{type: formula, code: (out - y)**2}}", "cmaes", -3e5, 1e5},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var x, y []float32
		for range 64 {
			a, b := random.NormFloat64(), random.NormFloat64()
			x, y = append(x, float32(a), float32(b)), append(y, float32(test.mean+test.spread*(0.8*a-0.6*b)))
		}
		task := cases.Must(NewTask(modelOf(t, test.model), cases.Must(dataset.New(64, x, y))(t), nil))(t)
		s := cases.Must(NewSearch(t.TempDir(), task, nil, search.Config{Algorithm: test.algorithm}, SearchOptions{Limits: Limits{Evals: 30_000}}))(t)
		if summary := cases.Must(s.Run(t.Context(), Hooks{}))(t); float64(summary.Loss) > 0.02*test.spread*test.spread {
			t.Errorf("%+v: got %+v", test, summary)
		}
	}
}

func TestAPosteriorThatMisleadsIsDoubted(t *testing.T) {
	data := cases.Must(dataset.New(4, []float32{1990, 2000, 2010, 2020}, []float32{1, 5e3, 2, 4e3, 4, 7e3, 4, 1e3}))(t)
	task, path := cases.Must(NewTask(modelOf(t, "{input: [1], layers: [{type: dense, out: 2}], loss: mse}"), data, nil))(t), t.TempDir()
	s := cases.Must(cases.Must(NewChains(path, task, nil, ChainConfig{Posterior: true}, ChainOptions{Steps: 100}))(t).Run(t.Context(), Hooks{}))(t)
	if !slices.Contains(s.Doubts, advice.PriorInputs) || !slices.Contains(s.Doubts, advice.SharedNoise) || cases.Must(Open(path))(t).Doubt() == nil {
		t.Errorf("got %+v", s)
	}
}
