package search

import (
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

func function64(t *testing.T, dim int, f func(x []float64, trial eval.Trial) float64) eval.Evaluator {
	objective := func(_ context.Context, x []float64, trial eval.Trial) (float64, error) { return f(x, trial), nil }
	return conformance.Closing(t, cases.Must(eval.Func64(dim, 1, func() (eval.Objective64, error) { return objective, nil }))(t))
}

func TestFloat64ResolvesADateAndKeepsToItsBounds(t *testing.T) {
	const date = 2459000.3141
	v := Vector64{Start: []float64{2459000, 0.05, 7}, Lower: []float64{0, 0, 0}, Upper: []float64{3e6, 0.1, 9}, Scale: []float64{1, 0.1, 1}}
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Frozen = []bool{false, false, true}
		e := function64(t, 3, func(x []float64, _ eval.Trial) float64 {
			if x[1] < 0 || x[1] > 0.1 || x[2] != 7 {
				t.Errorf("a member is %v", x)
			}
			return (x[0]-date)*(x[0]-date) - x[1]
		})
		o := Options{Evals: 30_000, Checkpoint: filepath.Join(t.TempDir(), "state")}
		r := cases.Must(Run(t.Context(), e, cases.Must(New64(v, c))(t), o))(t)
		if math.Abs(r.Best64[0]-date) > 1e-3 || r.Best64[1] < 0.0999 || r.Best[0] != float32(r.Best64[0]) {
			t.Errorf("%+v", r)
		}
		again := cases.Must(Run(t.Context(), e, cases.Must(Load(o.Checkpoint))(t), o))(t)
		cases.Close(t, "the result from a checkpoint", again.Best64, r.Best64, 0)
	})
}

func TestCMAESReachesTheDigitsOfFloat64(t *testing.T) {
	e := function64(t, 2, func(x []float64, _ eval.Trial) float64 { return math.Abs(x[0]-math.Pi) + math.Abs(x[1]-math.E) })
	r := cases.Must(Run(t.Context(), e, cases.Must(New64(Vector64{Start: []float64{1, 1}}, Config{Algorithm: "cmaes"}))(t), Options{Evals: 1e5}))(t)
	if r.Loss > 1e-11 || r.Reason != Converged {
		t.Errorf("%+v", r)
	}
}

func TestTheResultIsTheBestMemberEvaluated(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		least := math.Inf(1)
		c.Sigma = 2
		r := minimize(t, func(x []float32) float64 {
			least = min(least, rastrigin(x))
			return rastrigin(x)
		}, slices.Repeat([]float32{3}, 5), c, Options{Evals: 400})
		if r.Loss != least || rastrigin(r.Best) != least {
			t.Errorf("the least loss was %v, but got %+v", least, r)
		}
	})
}

func TestALossOfMinusInfinityEndsTheSearch(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		r := minimize(t, func(x []float32) float64 { return math.Log(max(0, 0.1-float64(x[0]))) }, []float32{0}, c, Options{Evals: 1e5})
		if r.Reason != Unbounded {
			t.Errorf("%+v", r)
		}
	})
}

func TestNoiseIsOutnumbered(t *testing.T) {
	for name, test := range map[string]struct {
		dim   int
		noise float64 // of the loss's logarithm
	}{"cmaes": {8, 1}, "sep-cmaes": {100, 0.1}} {
		e := function64(t, test.dim, func(x []float64, trial eval.Trial) (sum float64) {
			for _, v := range x {
				sum += (v - 2) * (v - 2)
			}
			return sum * math.Exp(test.noise*rand.New(rand.NewPCG(trial.Seed, uint64(trial.Member))).NormFloat64())
		})
		s := cases.Must(New64(Vector64{Start: make([]float64, test.dim)}, Config{Algorithm: name, Sigma: 0.3}))(t)
		if r := cases.Must(Run(t.Context(), e, s, Options{Evals: 60_000}))(t); r.Loss > 0.05 || r.Trials == 1 {
			t.Errorf("%s ends at %v, from %d trials", name, r.Loss, r.Trials)
		}
	}
}

func TestAChanceOfFailureIsNoiseToo(t *testing.T) {
	e := function64(t, 2, func(x []float64, trial eval.Trial) float64 {
		success := 0.9 * math.Exp(-((x[0]-2)*(x[0]-2)+(x[1]-2)*(x[1]-2))/4)
		return math.Ceil(rand.New(rand.NewPCG(trial.Seed, uint64(trial.Member))).Float64() - success)
	})
	for seed := range uint64(5) { // At a distance of 0.45 the chance is a twentieth below the best.
		s := cases.Must(New64(Vector64{Start: []float64{1, 1}}, Config{Algorithm: "cmaes", Seed: seed}))(t)
		if r := cases.Must(Run(t.Context(), e, s, Options{Evals: 50_000}))(t); math.Hypot(r.Best64[0]-2, r.Best64[1]-2) > 0.45 || r.Trials == 1 {
			t.Errorf("%+v", r)
		}
	}
}

func TestAFoldKeepsWithinItsBoundsAndCanBeUndone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range []fold{newFold(-1, 3, 1), newFold(0, math.Inf(1), 1), newFold(math.Inf(-1), 2, 1), newFold(0, 1e-3, 1)} {
		for range 1000 {
			y := f.apply(math.Sinh(3 * random.NormFloat64()))
			if back := f.apply(f.invert(y)); y < f.lower || y > f.upper || math.Abs(back-y) > 1e-12 {
				t.Fatalf("%+v gives %v, and then %v", f, y, back)
			}
		}
	}
}

// The loss is flat around the start, and its one good region lies far beyond the first noise.
func TestAPortfolioLeavesAPlateau(t *testing.T) {
	f := func(x []float32) float64 { return min(0, sphere(2.5)(x)-1) }
	if r := minimize(t, f, make([]float32, 3), Config{Algorithm: "portfolio"}, Options{Evals: 100_000}); r.Loss > -0.999 {
		t.Errorf("%+v", r)
	}
}
