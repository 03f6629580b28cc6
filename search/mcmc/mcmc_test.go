package mcmc

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// warm gives a warm-up to a sampler that takes one.
func warm(c Config, steps int64) Config {
	if c.Warmup = steps; c.Algorithm == "smc" {
		c.Warmup, c.AnnealFrom = 0, 0
	}
	return c
}

// eachAlgorithm runs a test for each algorithm, and again with single-coordinate moves where it has them.
func eachAlgorithm(t *testing.T, test func(t *testing.T, c Config)) {
	for _, e := range Algorithms() {
		c := Config{Algorithm: e.Name, Seed: 1, PriorStd: 1}
		t.Run(e.Name, func(t *testing.T) { test(t, c) })
		if c.Coords = 1; slices.Contains(e.Options, "Coords") {
			t.Run(e.Name+"-coords", func(t *testing.T) { test(t, c) })
		}
	}
}

func pool(t testing.TB, name string, samples, workers int) *eval.Pool {
	model := cases.Load(t, name).Model
	problem := cases.Must(eval.NewProblem(model, cases.Must(bench.RandomData(model, samples, 1))(t), flat.Loss{}))(t)
	return conformance.Closing(t, cases.Must(eval.NewPool(problem, workers))(t))
}

// sample calls visit with every draw.
func sample(t *testing.T, e eval.Evaluator, start []float32, c Config, steps int64, visit func(x []float32, loss float64)) *Sampler {
	t.Helper()
	s := cases.Must(New([][]float32{start}, c))(t)
	if err := Run(t.Context(), e, s, Options{Steps: steps, OnDraw: func(s *Sampler) error {
		for chain := range s.Config().Chains {
			visit(s.State(chain))
		}
		return nil
	}}); err != nil {
		t.Fatal(err)
	}
	return s
}

// With β = 2 and a unit prior, this loss gives the precision [[5, −4], [−4, 7]] and the linear term [4, −2].
func ridge(x []float32) float64 {
	a, b := float64(x[0]-x[1])-1, float64(x[1])+1
	return a*a + b*b/2
}

func TestAGaussianPosteriorIsExact(t *testing.T) {
	if testing.Short() {
		t.Skip("long chains")
	}
	eachAlgorithm(t, func(t *testing.T, c Config) {
		if c.Beta, c.Chains, c.Warmup, c.AnnealFrom = 2, 8, 2000, 0.1; c.Algorithm == "trajectory" {
			c.Length = 1
		}
		c, steps := warm(c, c.Warmup), int64(80_000)
		if c.Algorithm == "smc" || c.Algorithm == "hmc" {
			steps /= 8
		}
		moments := make([]float64, 5)
		const meanA, meanB = 4.0 / 19, -14.0 / 19
		s := sample(t, conformance.Function(t, 2, ridge), []float32{3, 3}, c, steps, func(x []float32, loss float64) {
			a, b := float64(x[0])-meanA, float64(x[1])-meanB
			for i, v := range []float64{a, b, a * a, a * b, b * b} {
				moments[i] += v / float64(8*steps)
			}
			if loss != ridge(x) {
				t.Fatalf("the loss of %v is recorded as %v", x, loss)
			}
		})
		cases.Close(t, "moments", moments, []float64{0, 0, 7.0 / 19, 4.0 / 19, 5.0 / 19}, 0.04)
		if rate := s.Acceptance(); !(rate > 0.2) || s.Draws() != steps {
			t.Errorf("%d draws at an acceptance of %v", s.Draws(), rate)
		}
	})
}

func TestATrajectoryHasTheClosedFormLoss(t *testing.T) {
	const beta, sigma, steps = 3, 0.7, 40_000
	bowl := conformance.Function(t, 2, func(x []float32) float64 { return float64(x[0]*x[0])/2 + float64(x[1]*x[1]) })
	for length := 1; length <= 8; length++ {
		var got, want float64
		for k := range length {
			for _, g := range []float64{1, 2} {
				want += g / (beta*g + (2-2*math.Cos(math.Pi*float64(k)/float64(length)))/(sigma*sigma)) / float64(2*length)
			}
		}
		c := Config{Algorithm: "trajectory", Length: length, Beta: beta, Sigma: sigma, Warmup: 500, Coords: length % 2}
		sample(t, bowl, []float32{0, 0}, c, steps, func(_ []float32, loss float64) { got += loss / (4 * steps) })
		cases.Close(t, "mean loss", []float64{got}, []float64{want}, 0.04)
	}
}

func TestTemperingVisitsBothModes(t *testing.T) {
	mixture := conformance.Function(t, 2, func(x []float32) float64 {
		a, b := float64(x[0]), float64(x[1])
		return -math.Log(0.75*math.Exp(-((a-3)*(a-3)+(b-3)*(b-3))*8) + 0.25*math.Exp(-((a+3)*(a+3)+(b+3)*(b+3))*8))
	})
	for name, want := range map[string]float64{"tempering": 0.25, "metropolis": 1} {
		const steps = 20_000
		share := 0.0
		sample(t, mixture, []float32{-3, -3}, Config{Algorithm: name, PriorStd: 3, Warmup: 2000}, steps, func(x []float32, _ float64) {
			if x[0] < 0 {
				share += 1.0 / (4 * steps)
			}
		})
		if math.Abs(share-want) > 0.03 {
			t.Errorf("%s spends %.3f in the smaller mode, want %g", name, share, want)
		}
	}
}

func TestDEMCSpreadsOutChainsThatStartTogether(t *testing.T) {
	s := cases.Must(New([][]float32{{0, 0}}, Config{Algorithm: "demc", Warmup: 1, Beta: 1e9}))(t)
	if err := Run(t.Context(), conformance.Function(t, 2, ridge), s, Options{}); err != nil {
		t.Fatal(err)
	}
	if values := slices.Compact(slices.Sorted(slices.Values(s.walkers.data))); len(values) != 8 {
		t.Errorf("the chains are at %v", s.walkers.data)
	}
}

func TestLossesThatAreNotFinite(t *testing.T) {
	eachAlgorithm(t, func(t *testing.T, c Config) {
		if c.Algorithm == "smc" {
			t.Skip("it does not keep to its start")
		}
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			spike := conformance.Function(t, 2, func(x []float32) float64 {
				if x[0] == 1 && x[1] == 2 {
					return 5
				}
				return bad
			})
			c.Warmup, c.Chains = 30, 2
			sample(t, spike, []float32{1, 2}, c, 30, func(x []float32, loss float64) {
				if x[0] != 1 || x[1] != 2 || loss != 5 {
					t.Fatalf("a chain has moved to %v, where the loss is %g", x, loss)
				}
			})
			err := Run(t.Context(), spike, cases.Must(New([][]float32{{1, 2}, {0, 0}}, c))(t), Options{Steps: 1})
			if err == nil || !strings.Contains(err.Error(), "chain 1 starts where") {
				t.Errorf("a bad start gives %v", err)
			}
		}
	})
}

func state(t *testing.T, s *Sampler) []byte {
	s.walkers.tally.Elapsed = 0
	return cases.Must(s.MarshalBinary())(t)
}

func TestAResumedRunHasTheSameBits(t *testing.T) {
	e := conformance.Function(t, 2, ridge)
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c = warm(c, 25)
		want := sample(t, e, []float32{1, 1}, c, 20, func([]float32, float64) {})

		path := filepath.Join(t.TempDir(), "state")
		s := cases.Must(New([][]float32{{1, 1}}, c))(t)
		for _, steps := range []int64{10, 20} {
			for polls := int64(100); ; polls += 37 + polls/8 { // Cancellations fall in mid-step.
				err := Run(conformance.CancelledLater(t, polls), e, s, Options{Steps: steps, Checkpoint: path})
				if s = cases.Must(Load(path))(t); err == nil {
					break
				} else if !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
			}
		}
		if !slices.Equal(state(t, s), state(t, want)) {
			t.Errorf("the walkers are at %v, want %v", s.walkers.data, want.walkers.data)
		}
	})
}

func TestCachesAndWorkersChangeNoBitAndAStepAllocatesNothing(t *testing.T) {
	cached, plain := pool(t, "mlp-tiny", 600, 1), struct{ eval.Evaluator }{pool(t, "mlp-tiny", 600, 3)}
	start := cases.Load(t, "mlp-tiny").Row(0)
	eachAlgorithm(t, func(t *testing.T, c Config) {
		if c.Algorithm == "smc" || c.Algorithm == "hmc" {
			t.Skip("the tests of runs cover it, on a smaller model")
		}
		c.Warmup, c.Chains, c.Beta = 12, 2, 100
		e := eval.Evaluator(eager{cached})
		s := sample(t, e, start, c, 8, func([]float32, float64) {})
		if !slices.Equal(state(t, s), state(t, sample(t, plain, start, c, 8, func([]float32, float64) {}))) {
			t.Error("the states differ")
		}
		s = cases.Must(New([][]float32{start}, c))(t)
		err := s.walkers.attach(t.Context(), e)
		defer s.walkers.dropCaches()
		if n := cases.Allocs(15, func() { err = errors.Join(err, s.step(t.Context())) }); n != 0 || err != nil {
			t.Errorf("%v allocations, error %v", n, err)
		}
		if (s.walkers.caches != nil) != (c.Coords > 0) {
			t.Errorf("%d caches", len(s.walkers.caches))
		}
	})
}

// eager offers caches whether or not they are faster.
type eager struct{ *eval.Pool }

func (eager) CachesHelp(int, int) bool { return true }

func TestRefusals(t *testing.T) {
	for want, c := range map[string]Config{
		"pcn needs a prior":        {Algorithm: "pCN"},
		"elliptical needs a prior": {Algorithm: "elliptical"},
		"expected one of":          {Algorithm: "nuts"},
		"pcn has no Length":        {Algorithm: "pcn", Length: 3},
		`no setting "step"`:        {Algorithm: "trajectory", Step: 1},
		"Beta is -1":               {Beta: -1},
		"fills its archive":        {Algorithm: "demc"},
		"annealing":                {AnnealFrom: 0.1},
		"at most 1":                {Algorithm: "pcn", PriorStd: 1, Step: 2},
		"the limits are":           {Chains: 1 << 21},
		"use demc":                 {Algorithm: "adaptive", Chains: 1000},
	} {
		if _, err := New([][]float32{make([]float32, 1000)}, c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzUnmarshal(f *testing.F) {
	for _, name := range Algorithms().Names() {
		f.Add(cases.Must(cases.Must(New([][]float32{{1, 2}}, warm(Config{Algorithm: name, PriorStd: 1, Chains: 1}, 1)))(f).MarshalBinary())(f))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Sampler
		// Run, which this bypasses, takes no step past the limit.
		if s.UnmarshalBinary(cases.Reseal(data)) != nil || s.Steps() == maxSteps || s.walkers.attach(t.Context(), conformance.Function(t, 2, ridge)) != nil {
			return
		}
		if err := errors.Join(s.step(t.Context()), s.UnmarshalBinary(cases.Must(s.MarshalBinary())(t))); err != nil {
			t.Error(err)
		}
	})
}

// BenchmarkLockstep reports the share of a step that is not evaluation, for 16 chains on a tiny model.
func BenchmarkLockstep(b *testing.B) {
	e := pool(b, "linear", 64, 0)
	for _, name := range Algorithms().Names() {
		b.Run(name, func(b *testing.B) {
			s := cases.Must(New([][]float32{{0, 0}}, Config{Algorithm: name, PriorStd: 1, Chains: 16, Warmup: 1}))(b)
			if err := Run(b.Context(), e, s, Options{Steps: int64(b.N)}); err != nil {
				b.Fatal(err)
			}
			b.StopTimer()
			rows, losses, start := eval.NewRows(16, 2, nil), make([]float64, 16), time.Now()
			for range s.Evals() / 16 {
				if err := e.Evaluate(b.Context(), rows, eval.Batch{}, losses); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(100*(1-float64(time.Since(start))/float64(s.Elapsed())), "%overhead")
		})
	}
}

// BenchmarkMove is a Metropolis step of one chain on one worker, on 2,048 samples.
func BenchmarkMove(b *testing.B) {
	for _, name := range []string{"mlp-mnist", "cnn-small"} {
		e, start := pool(b, name, 2048, 1), cases.Load(b, name).Model.Init(1)
		for coords, label := range []string{"all", "one"} {
			b.Run(name+"/"+label, func(b *testing.B) {
				s := cases.Must(New([][]float32{start}, Config{Chains: 1, Coords: coords, Beta: 2048, Step: 0.001}))(b)
				if err := Run(b.Context(), e, s, Options{Steps: int64(b.N)}); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
