package search

import (
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

func TestTheResultIsNeverWorseThanTheStart(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Sigma = 3
		start := slices.Repeat([]float32{0.001}, 8)
		r := minimize(t, rastrigin, start, c, Options{Evals: 500})
		if r.StartLoss != rastrigin(start) || r.Loss > r.StartLoss || r.Loss != rastrigin(r.Best) || r.KeptStart && !slices.Equal(r.Best, start) {
			t.Errorf("%+v", r)
		}
	})
}

// A bowl that is a million times steeper on one side of each axis.
func lopsided(x []float32) (sum float64) {
	for _, v := range x {
		sum += float64(v) * float64(v) * map[bool]float64{false: 1, true: 1e6}[v > 0]
	}
	return sum
}

func TestALargePopulationSolvesALopsidedBowlOrSaysItDiverged(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Population, c.Sigma = 150, 1
		if r := minimize(t, lopsided, slices.Repeat([]float32{-2}, 10), c, Options{Evals: 30_000}); !(r.Loss <= 40) || slices.Min(r.Best) < -10 {
			t.Errorf("%+v", r)
		}
	})
}

func TestARunawayIsCalledDiverged(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		// Each generation leads outwards, but is worse than the one before.
		s, generation := cases.Must(New([]float32{1, 1}, c))(t), 0.0
		f := func(x []float32) float64 { return 1e3*generation + 1/(1+math.Log1p(sphere(0)(x))) }
		if c.Algorithm == "openes" || c.Algorithm == "pgpe" || c.Algorithm == "ga" { // Their steps cannot grow, so the loss must tell.
			f = func(x []float32) float64 { return 1 + generation*sphere(1)(x)*1e6 }
			c.Sigma, c.LearningRate = 1, map[bool]float64{true: 1e4}[c.Algorithm != "ga"]
			s = cases.Must(New([]float32{1, 1}, c))(t)
		}
		o := Options{Evals: 50_000, OnGeneration: func(Progress) error { generation++; return nil }}
		r := cases.Must(Run(t.Context(), conformance.Function(t, 2, f), s, o))(t)
		if r.Loss > r.StartLoss || !(math.Abs(float64(r.Best[0])) < 1e30) || r.Reason != Diverged && c.Algorithm != "ga" {
			t.Errorf("%+v", r)
		}
	})
}

func TestNoStrategyDriftsOverAPlateau(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		for _, c.Noiseless = range []bool{false, true} {
			hinge := func(x []float32) float64 { return max(0, 1-float64(x[0])) + max(0, 1-float64(x[1]-x[2])) }
			if r := minimize(t, hinge, make([]float32, 5), c, Options{Evals: 60_000}); r.Loss != 0 || sphere(0)(r.Best) > 1e6 {
				t.Errorf("%+v", r)
			}
		}
	})
}

func TestAFarMinimumIsReportedAsOutOfReach(t *testing.T) {
	for _, name := range []string{"openes", "pgpe", "ga"} {
		for centre, want := range map[float64]bool{0.1: false, 50: true} {
			if r := minimize(t, sphere(centre), make([]float32, 4), Config{Algorithm: name}, Options{Evals: 30_000}); r.Tethered != want {
				t.Errorf("%s, with the minimum at %g: %+v", name, centre, r)
			}
		}
	}
}

func TestANoisyLossIsAMeanWithItsError(t *testing.T) {
	noisy := conformance.Closing(t, cases.Must(eval.Func(2, 1, func() (eval.Objective, error) {
		return func(_ context.Context, x []float32, trial eval.Trial) (float64, error) {
			return sphere(0.3)(x) + rand.New(rand.NewPCG(trial.Seed, 0)).NormFloat64(), nil
		}, nil
	}))(t))
	r := cases.Must(Run(t.Context(), noisy, cases.Must(New(make([]float32, 2), Config{}))(t), Options{Evals: 30_000}))(t)
	if math.Abs(r.StandardError-0.1) > 0.03 || math.Abs(r.Loss) > 0.35 || math.Abs(r.StartLoss-r.Loss-0.18) > 1e-3 {
		t.Errorf("%+v", r)
	}
}

func TestTimeAloneIsTheBudget(t *testing.T) {
	s := cases.Must(New(make([]float32, 2), Config{}))(t)
	r := cases.Must(newRunner(t.Context(), conformance.Function(t, 2, sphere(1)), s, Options{Time: time.Hour}))(t)
	defer r.close()
	r.tally.Evals, r.tally.Elapsed = 1e12, 45*time.Minute
	if spent := r.spent(); r.reason() != "" || spent != 0.75 {
		t.Errorf("%g is spent, and the reason is %q", spent, r.reason())
	}
}

func TestTheTimeLimitEndsAGenerationThatNeverWould(t *testing.T) {
	stuck := conformance.Closing(t, cases.Must(eval.Func(1, 1, func() (eval.Objective, error) {
		return func(ctx context.Context, _ []float32, _ eval.Trial) (float64, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}, nil
	}))(t))
	o := Options{Time: 20 * time.Millisecond, Judge: conformance.Function(t, 1, sphere(1))}
	if r := cases.Must(Run(t.Context(), stuck, cases.Must(New([]float32{0}, Config{}))(t), o))(t); r.Reason != OutOfTime || r.Loss != 1 {
		t.Errorf("%+v", r)
	}
}

// A fuse is a context that ends once it has been asked so many times.
type fuse struct {
	context.Context
	left atomic.Int64
}

func (f *fuse) Err() error {
	if f.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// serial never looks at its context, so that only a strategy's own work can notice the end.
type serial struct{ eval.Evaluator }

func (e serial) Evaluate(_ context.Context, p eval.Population, b eval.Batch, losses []float64) error {
	return e.Evaluator.Evaluate(context.Background(), p, b, losses)
}

func TestAStrategysOwnWorkCanBeCutShortAnywhere(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		start, o := make([]float32, 6000), Options{Evals: 512, Workers: 2}
		if c.Population = 64; c.Algorithm == "cmaes" {
			start = start[:200]
		}
		want, evaluator := minimize(t, sphere(1), start, c, o), serial{conformance.Function(t, len(start), sphere(1))}
		s, cuts := cases.Must(New(start, c))(t), 0
		for allowed := int64(1); ; allowed += 1 + allowed/8 {
			ctx := &fuse{Context: context.Background()}
			ctx.left.Store(allowed)
			got, err := Run(ctx, evaluator, s, o)
			if errors.Is(err, context.Canceled) {
				cuts++
				cases.Must(0, s.UnmarshalBinary(cases.Must(s.MarshalBinary())(t)))(t)
				continue
			}
			if err != nil || cuts < 3 || !slices.Equal(got.Best, want.Best) {
				t.Errorf("after %d cuts: the loss is %v, want %v; error %v", cuts, got.Loss, want.Loss, err)
			}
			return
		}
	})
}

func TestTheFactorTimesItsTransposeIsTheMatrix(t *testing.T) {
	const n = 2*blockColumns + 7
	r, c := rand.New(rand.NewPCG(1, 2)), newCovariance(n)
	steps := make([]float64, 3*n)
	for i := range steps {
		steps[i] = r.NormFloat64()
	}
	if !c.learn(new(space), update{0.5, 2, steps[:n], []float64{1, 3}, steps[n:]}, 0) {
		t.Fatal("the matrix is refused")
	}
	for i := range n {
		for j := range i + 1 {
			want := 2*steps[i]*steps[j] + steps[n+i]*steps[n+j] + 3*steps[2*n+i]*steps[2*n+j] + map[bool]float64{true: 0.5}[i == j]
			if got := floats.Dot(c.factor.row(i)[:j+1], c.factor.row(j)); math.Abs(got-want) > 1e-10 {
				t.Fatalf("entry %d, %d is %g, want %g", i, j, got, want)
			}
		}
	}
}

func TestRefusalsAndCheckpointsTakeLittleMemory(t *testing.T) {
	allocated := func(do func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		do()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	start := make([]float32, 1<<20)
	for _, c := range []Config{{Algorithm: "cmaes"}, {Algorithm: "de", Population: 1 << 20}} {
		if bytes := allocated(func() { _, _ = New(start, c) }); bytes > 1<<20 {
			t.Errorf("refusing %+v takes %d bytes", c, bytes)
		}
	}
	s := cases.Must(New(start, Config{Algorithm: "sep-cmaes"}))(t)
	if bytes := allocated(func() { cases.Must(0, s.WriteCheckpoint(io.Discard))(t) }); bytes > 1<<20 {
		t.Errorf("a checkpoint takes %d bytes", bytes)
	}
}

func TestGoingOnNeverSpoilsAResult(t *testing.T) {
	s, good := cases.Must(New(make([]float32, 3), Config{}))(t), conformance.Function(t, 3, sphere(0.2))
	first := cases.Must(Run(t.Context(), good, s, Options{Evals: 10_000}))(t)
	for _, evals := range []int64{11_000, 12_000} {
		cases.Must(0, s.UnmarshalBinary(cases.Must(s.MarshalBinary())(t)))(t)
		r := cases.Must(Run(t.Context(), conformance.Function(t, 3, sphere(1)), s, Options{Evals: evals, Judge: good}))(t)
		if !r.KeptEarlier || r.Loss != first.Loss || !slices.Equal(r.Best, first.Best) {
			t.Errorf("got %+v after %+v", r, first)
		}
	}
}
