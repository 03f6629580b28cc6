package search

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search/internal/registry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// algorithms returns the names of those that need a model, or else of those that need only losses.
func algorithms(needModel bool) []string {
	return slices.DeleteFunc(Algorithms(), func(m registry.Method) bool { return m.NeedsModel != needModel || m.NeedsMetrics }).Names()
}

func eachAlgorithm(t *testing.T, test func(t *testing.T, c Config)) {
	for _, name := range algorithms(false) {
		t.Run(name, func(t *testing.T) { test(t, Config{Algorithm: name, Seed: 1}) })
	}
}

// sphere has its minimum where every parameter is centre.
func sphere(centre float64) func([]float32) float64 {
	return func(x []float32) (sum float64) {
		for _, v := range x {
			sum += (float64(v) - centre) * (float64(v) - centre)
		}
		return sum
	}
}

func pool(t testing.TB, c cases.Case, workers int) eval.Evaluator {
	return conformance.Closing(t, cases.Must(eval.NewPool(cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t), workers))(t))
}

func minimize(t *testing.T, f func([]float32) float64, start []float32, c Config, o Options) Result {
	t.Helper()
	return cases.Must(Run(t.Context(), conformance.Function(t, len(start), f), cases.Must(New(start, c))(t), o))(t)
}

func TestSphere(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		for _, c.Noiseless = range []bool{false, true} {
			r := minimize(t, sphere(0.7), make([]float32, 6), c, Options{Evals: 50_000})
			if !(r.Loss < 1e-5) || r.Loss != sphere(0.7)(r.Best) || r.Evals > 50_000 {
				t.Errorf("%+v", r)
			}
		}
	})
}

func TestBounds(t *testing.T) {
	inf := float32(math.Inf(1))
	eachAlgorithm(t, func(t *testing.T, c Config) {
		for _, test := range []struct {
			start, lower, upper, want []float32
			centre, sigma             float64
		}{
			{[]float32{10}, []float32{9.9}, []float32{10.1}, []float32{10.05}, 10.05, 1},
			{[]float32{10}, []float32{9.9}, []float32{10.1}, []float32{10.08}, 10.08, 1},
			{[]float32{2, 2, 2}, []float32{1, 1, 1}, []float32{3, 3, 3}, []float32{1, 1, 1}, 0, 10},
			{[]float32{10}, []float32{9.9}, []float32{10.1}, []float32{9.9}, 0, 1},
			{[]float32{2, 2, 2}, []float32{1, 1, 1}, []float32{3, 3, 3}, []float32{1, 1, 1}, 0, 0},
			{[]float32{7, 1, -1, 2}, []float32{1, -inf, -inf, 2}, []float32{1.5, inf, -0.5, 2}, []float32{1, 0, -0.5, 2}, 0, 0},
		} {
			c.Lower, c.Upper, c.Sigma = test.lower, test.upper, test.sigma
			var outside atomic.Bool
			r := minimize(t, func(x []float32) float64 {
				for i, v := range x {
					if !(v >= test.lower[i] && v <= test.upper[i]) {
						outside.Store(true)
					}
				}
				return sphere(test.centre)(x)
			}, test.start, c, Options{Evals: 60_000})
			if outside.Load() {
				t.Errorf("a member lay outside %v to %v", test.lower, test.upper)
			}
			for i, want := range test.want {
				if math.Abs(float64(r.Best[i]-want)) > 0.003 {
					t.Errorf("ends at %v, want %v", r.Best, test.want)
				}
			}
		}
	})
}

func TestFrozenParametersKeepTheirBits(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Frozen, c.Lower = []bool{true, false, true}, []float32{-1, -1, -1}
		r := minimize(t, func(x []float32) float64 {
			if x[0] != 0.3 || x[2] != -5 {
				t.Errorf("a member is %v", x)
			}
			return sphere(0.5)(x)
		}, []float32{0.3, 0, -5}, c, Options{Evals: 30_000})
		cases.Close(t, "best", r.Best, []float32{0.3, 0.5, -5}, 1e-3)
	})
}

func TestLossesThatSayNothingMoveNothing(t *testing.T) {
	start := []float32{1, -2, 3}
	eachAlgorithm(t, func(t *testing.T, c Config) {
		for loss, reason := range map[float64]Reason{4: OutOfEvals, math.NaN(): OnlyNaN, math.Inf(1): OnlyNaN} {
			r := minimize(t, func([]float32) float64 { return loss }, start, c, Options{Evals: 5000})
			if reason == OutOfEvals && r.Reason == Converged { // Restarts have all found that loss.
				reason = Converged
			}
			if !slices.Equal(r.Best, start) || r.Reason != reason || reason == OnlyNaN && r.Generations != barrenGenerations {
				t.Errorf("with the loss %g: %+v", loss, r)
			}
		}
	})
}

func TestNaNAndTiesOnTheWay(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		calls := 0
		r := minimize(t, func(x []float32) float64 {
			if calls++; x[0] < -0.01 || calls > 300 && calls < 400 {
				return math.NaN()
			}
			return math.Floor(200 * math.Sqrt(sphere(0.5)(x)))
		}, make([]float32, 3), c, Options{Evals: 40_000})
		if !(r.Loss <= 1) {
			t.Errorf("%+v", r)
		}
	})
}

func TestAnUnboundedLossKeepsTheStateFinite(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		r := minimize(t, func(x []float32) float64 { return float64(x[0]) + float64(x[1]) }, make([]float32, 2), c, Options{Evals: 60_000})
		if !(r.Loss < -1) || math.IsInf(r.Loss, 0) {
			t.Errorf("%+v", r)
		}
	})
}

func TestWorkersChangeNoBit(t *testing.T) {
	problem := cases.Load(t, "mlp-tiny")
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Population = 64
		run := func(workers, batch int) []float32 {
			o := Options{Evals: 400, Batch: batch, Workers: workers}
			return cases.Must(Run(t.Context(), pool(t, problem, workers), cases.Must(New(problem.Row(0), c))(t), o))(t).Best
		}
		cases.Close(t, "three workers", run(3, 8), run(1, 8), 0)
		cases.Close(t, "a batch larger than the data", run(2, 1000), run(2, AllSamples), 0)
	})
}

func generationAllocations(t *testing.T, problem cases.Case, c Config) float64 {
	o := Options{Evals: 1e6, Batch: 5, OnGeneration: func(Progress) error { return nil }, Patience: 100}
	r := cases.Must(newRunner(t.Context(), pool(t, problem, 2), cases.Must(New(problem.Row(0), c))(t), o))(t)
	defer r.close()
	return cases.Allocs(3, func() {
		if err := errors.Join(r.Step(t.Context()), r.Report(), r.check(t.Context())); err != nil || r.reason() != "" {
			t.Fatal(err, r.reason())
		}
	})
}

func TestAGenerationAllocatesNothing(t *testing.T) {
	cases.Each(t, func(t *testing.T, problem cases.Case) {
		if n := generationAllocations(t, problem, Config{Population: 8}); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
	eachAlgorithm(t, func(t *testing.T, c Config) {
		if n := generationAllocations(t, cases.Load(t, "mlp-tiny"), c); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestReasonsToStop(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		start := make([]float32, 3)
		if r := minimize(t, sphere(0.3), start, c, Options{Evals: 1e5, StopLoss: new(1e-3)}); r.Reason != ReachedLoss || r.Loss > 1e-3 {
			t.Errorf("with a loss to stop at: %+v", r)
		}
		floored := func(x []float32) float64 { return max(0.1, sphere(0.3)(x)) }
		if r := minimize(t, floored, start, c, Options{Evals: 1e6, Patience: 30}); r.Reason != Stagnated || r.Loss != 0.1 {
			t.Errorf("with patience: %+v", r)
		}
		if r := minimize(t, sphere(0.3), start, c, Options{Evals: 1e15, Time: 1}); r.Reason != OutOfTime {
			t.Errorf("with no time: %+v", r)
		}
	})
	if r := minimize(t, sphere(0.3), []float32{1}, Config{LearningRate: 1e30}, Options{Evals: 1e5}); r.Reason != Diverged {
		t.Errorf("with a huge learning rate: %+v", r)
	}
	for _, name := range []string{"snes", "sep-cmaes", "de"} {
		if r := minimize(t, sphere(0.3), []float32{1}, Config{Algorithm: name}, Options{Evals: 1e7}); r.Reason != Collapsed || r.Loss > 1e-12 {
			t.Errorf("%s: %+v", name, r)
		}
	}
}

func rastrigin(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v*v) + 10 - 10*math.Cos(2*math.Pi*float64(v))
	}
	return sum
}

func TestCMAESRestartsFindTheGlobalMinimum(t *testing.T) {
	c := Config{Algorithm: "cmaes", Sigma: 2}
	if r := minimize(t, rastrigin, slices.Repeat([]float32{3}, 5), c, Options{Evals: 150_000}); r.Loss > 1e-6 {
		t.Errorf("%+v", r)
	}
}

// The condition is over 10⁶, so only a search that learns the covariance gets there within the budget.
func TestCMAESLearnsARotatedEllipsoid(t *testing.T) {
	ellipsoid := func(x []float32) (sum float64) {
		prefix := 0.0
		for i, v := range x {
			prefix += float64(v)
			sum += math.Pow(1e6, float64(i)/9) * prefix * prefix
		}
		return sum
	}
	r := minimize(t, ellipsoid, slices.Repeat([]float32{1}, 10), Config{Algorithm: "cmaes", Sigma: 1}, Options{Evals: 7000, StopLoss: new(1e-8)})
	if r.Reason != ReachedLoss {
		t.Errorf("%+v", r)
	}
}

func TestTiesShareARankAndNaNIsLast(t *testing.T) {
	var r ranking
	weights := make([]float64, 5)
	r.sort([]float64{math.NaN(), 2, math.Inf(1), 2, -1})
	r.weigh(weights, centredRanks(5))
	cases.Close(t, "weights", weights, []float64{-0.5, 0.125, -0.25, 0.125, 0.5}, 0)
}

func TestAnOddPopulationIsRoundedUpIfMirrored(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Population = 7
		s, want := cases.Must(New([]float32{0}, c))(t), 7
		if g, ok := s.Ask().(*eval.Gaussian); ok && g.Mirrored {
			want = 8
		}
		if s.Config().Population != want {
			t.Errorf("a population of %d, want %d", s.Config().Population, want)
		}
	})
}

func TestRefusals(t *testing.T) {
	one := []float32{0}
	for want, test := range map[string]struct {
		start []float32
		c     Config
	}{
		"use sep-cmaes":          {make([]float32, maxCovariance+1), Config{Algorithm: "CMA-ES"}},
		"expected one of":        {one, Config{Algorithm: "adam"}},
		"lost in rounding":       {[]float32{1e9}, Config{}},
		"no parameters":          {nil, Config{}},
		"starting vector is":     {[]float32{float32(math.NaN())}, Config{}},
		"de has no LearningRate": {one, Config{Algorithm: "de", LearningRate: 1}},
		"de expects 4":           {one, Config{Algorithm: "de", Population: 2}},
		"the bounds [2, 1]":      {one, Config{Lower: []float32{2}, Upper: []float32{1}}},
		"Upper has 2 values":     {one, Config{Upper: []float32{1, 2}}},
		"every parameter is":     {one, Config{Frozen: []bool{true}}},
		"the limit is":           {make([]float32, 1000), Config{Algorithm: "de", Population: maxPopulation}},
	} {
		if _, err := New(test.start, test.c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestScalesShrinkWideLayers(t *testing.T) {
	model := cases.Must(flat.New(flat.Shape{576}, flat.Dense{Out: 1}, flat.Dense{Out: 2}))(t)
	cases.Close(t, "scales", Scales(model), append(slices.Repeat([]float32{0.5}, 576), 1, 1, 1, 1, 1), 0)
}

func TestABatchFuncGetsMinibatches(t *testing.T) {
	var calls, samples atomic.Int64
	evaluator := conformance.Closing(t, cases.Must(eval.BatchFunc(2, 500, 2, func() (eval.Objective, error) {
		return func(_ context.Context, params []float32, trial eval.Trial) (float64, error) {
			if trial.Samples != nil {
				calls.Add(1)
				samples.Add(int64(len(trial.Samples)))
			}
			return sphere(1)(params), nil
		}, nil
	}))(t))
	strategy := cases.Must(New(make([]float32, 2), Config{Population: 8}))(t)
	cases.Must(Run(t.Context(), evaluator, strategy, Options{Evals: 80, Batch: 7}))(t)
	if calls.Load() != 80 || samples.Load() != 7*80 {
		t.Errorf("%d calls got %d samples, want 80 calls of 7", calls.Load(), samples.Load())
	}
}
