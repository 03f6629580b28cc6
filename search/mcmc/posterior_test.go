package mcmc

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

var inf = math.Inf(1)

func function64(t *testing.T, dim int, f func(x []float64, trial eval.Trial) float64) eval.Evaluator {
	objective := func(_ context.Context, x []float64, trial eval.Trial) (float64, error) { return f(x, trial), nil }
	return conformance.Closing(t, cases.Must(eval.Func64(dim, 1, func() (eval.Objective64, error) { return objective, nil }))(t))
}

// columns returns each parameter's draws from all chains.
func columns(t *testing.T, e eval.Evaluator, s *Sampler, o Options) [][]float64 {
	t.Helper()
	draws := make([][]float64, e.Dim())
	o.OnDraw = func(s *Sampler) error {
		for chain := range s.Config().Chains {
			x, _ := s.State64(chain)
			for i := range draws {
				draws[i] = append(draws[i], x[i])
			}
		}
		return nil
	}
	cases.Must(0, Run(t.Context(), e, s, o))(t)
	return draws
}

// Seven counts with the sum 20 have a gamma posterior for their rate, and 3 successes in 10 a beta one for their chance.
// The third parameter has only its prior, which a log_prior makes narrower, and the fourth lies far from zero.
func TestEverySamplerObeysBoundsAndPriors(t *testing.T) {
	const date = 2459000.3
	e := function64(t, 4, func(x []float64, _ eval.Trial) float64 {
		if x[0] <= 0 || x[1] < 0 || x[1] > 1 || x[2] > 0 {
			t.Errorf("a proposal is %v", x)
		}
		return 7*x[0] - 20*math.Log(x[0]) - 3*math.Log(x[1]) - 7*math.Log(1-x[1]) + 2*(x[3]-date)*(x[3]-date)
	})
	logPrior := function64(t, 4, func(x []float64, _ eval.Trial) float64 { return 1.5 * x[2] * x[2] })
	gamma, beta := distuv.Gamma{Alpha: 22, Beta: 8}, distuv.Beta{Alpha: 4, Beta: 8}
	means := []float64{gamma.Mean(), beta.Mean(), -0.5 * math.Sqrt(2/math.Pi), date}
	deviations := []float64{gamma.StdDev(), beta.StdDev(), 0.5 * math.Sqrt(1-2/math.Pi), 0.5}
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.PriorStd, c.LogPrior, c.Lower, c.Upper = 0, true, []float64{-inf, 0, -inf, -inf}, []float64{inf, 1, 0, inf}
		c.Priors = []Prior{{From: 0, To: 1, Law: "gamma(2, 1)"}, {From: 2, To: 3, Law: "normal(0, 1)"}}
		steps := int64(20_000)
		switch c.Algorithm {
		case "trajectory":
			c.Length = 1
		case "smc", "hmc", "tempering":
			steps = 2500
		}
		s := cases.Must(New64([][]float64{{1, 0.5, -1, 2459000}}, warm(c, 1000)))(t)
		for i, draws := range columns(t, e, s, Options{Steps: steps, LogPrior: logPrior}) {
			mean, deviation := stat.MeanStdDev(draws, nil)
			if math.Abs(mean-means[i]) > 0.12*deviations[i] || math.Abs(deviation/deviations[i]-1) > 0.12 {
				t.Errorf("parameter %d is %v ± %v, want %v ± %v", i, mean, deviation, means[i], deviations[i])
			}
		}
	})
}

// This is simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018): if the truth
// is drawn from the prior, and data from the truth, then its rank among a right sampler's draws is uniform.
func TestRanksOfTheTruthAreUniform(t *testing.T) {
	const trials, bins = 160, 8
	for name, c := range map[string]Config{"smc": {Chains: 21, Thin: 2}, "hmc": {Chains: 3, Warmup: 60, Thin: 4}} {
		var counts [3][bins]float64
		random := rand.New(rand.NewPCG(28, 1))
		for trial := range uint64(trials) {
			truth := []float64{math.Exp(0.5 * random.NormFloat64()), distuv.Beta{Alpha: 2, Beta: 2, Src: random}.Rand(), 3*random.Float64() - 1}
			curve := func(p []float64, i int) float64 { return p[2] + 2*math.Pow(p[1], float64(i)) }
			var y [6]float64
			for i := range y {
				y[i] = curve(truth, i) + truth[0]*random.NormFloat64()
			}
			e := function64(t, 3, func(p []float64, _ eval.Trial) (loss float64) {
				for i := range y {
					loss += math.Log(p[0]) + math.Pow((y[i]-curve(p, i))/p[0], 2)/2
				}
				return loss
			})
			c.Algorithm, c.Seed, c.Lower, c.Upper = name, trial, []float64{-inf, -inf, -1}, []float64{inf, inf, 2}
			c.Priors = []Prior{{From: 0, To: 1, Law: "lognormal(0, 0.5)"}, {From: 1, To: 2, Law: "beta(2, 2)"}}
			s := cases.Must(New64([][]float64{{1, 0.5, 0}}, c))(t)
			for i, draws := range columns(t, e, s, Options{Steps: 63 / int64(c.Chains) * c.Thin}) {
				slices.Sort(draws)
				rank, _ := slices.BinarySearch(draws, truth[i])
				counts[i][rank*bins/64]++
			}
		}
		for i := range counts {
			if chi := stat.ChiSquare(counts[i][:], slices.Repeat([]float64{trials / bins}, bins)); chi > (distuv.ChiSquared{K: bins - 1}).Quantile(0.999) {
				t.Errorf("%s: the ranks of parameter %d fall as %v", name, i, counts[i])
			}
		}
	}
}

func TestSeparateModesGetTheirSharesAndTheEvidenceIsTheirSum(t *testing.T) {
	mode := func(x []float64, at float64) float64 {
		return math.Exp(-((x[0]-at)*(x[0]-at)+(x[1]-at)*(x[1]-at))/0.02) / (2 * math.Pi * 0.01)
	}
	e := function64(t, 2, func(x []float64, _ eval.Trial) float64 { return -math.Log(0.2*mode(x, -2) + 0.8*mode(x, 1) + 1e-300) })
	c := Config{Algorithm: "smc", Chains: 32, Space: Space{Lower: []float64{-5, -5}, Upper: []float64{5, 5}}}
	s := cases.Must(New64([][]float64{{-2, -2}}, c))(t)
	share := (1 - stat.Mean(columns(t, e, s, Options{Steps: 300})[0], nil)) / 3
	if estimate, standardError, ok := s.LogEvidence(); !ok || math.Abs(share-0.2) > 0.03 || math.Abs(estimate+math.Log(100)) > 4*standardError+0.01 {
		t.Errorf("the lesser mode has %v, and the log evidence is %v ± %v", share, estimate, standardError)
	}
}

// The mean of nine normal values is sufficient, so a small threshold gives the exact posterior.
func TestABCFindsThePosteriorOfASufficientStatistic(t *testing.T) {
	e := function64(t, 1, func(x []float64, trial eval.Trial) float64 {
		return math.Abs(x[0] + rand.New(rand.NewPCG(trial.Seed, uint64(trial.Member))).NormFloat64()/3 - 2)
	})
	s := cases.Must(New64([][]float64{{0}}, Config{ABC: true, Evals: 400_000, Chains: 32, PriorStd: 1}))(t)
	mean, deviation := stat.MeanStdDev(columns(t, e, s, Options{Steps: ABCSteps})[0], nil)
	if math.Abs(mean-1.8) > 0.04 || math.Abs(deviation*math.Sqrt(10)-1) > 0.1 || s.Evals() > 400_000 || s.Threshold() > 0.15 {
		t.Errorf("got %v ± %v within %v, after %d evaluations", mean, deviation, s.Threshold(), s.Evals())
	}
}

func TestTargetsThatCannotBeSampled(t *testing.T) {
	square := func(x float32) float64 { return float64(x) * float64(x) }
	for name, test := range map[string]struct {
		loss  func(x []float32) float64
		index int
		want  error
	}{
		"unused":   {func(x []float32) float64 { return square(x[0]) }, 1, ErrImproper},
		"a step":   {func(x []float32) float64 { return square(x[0]) + math.Exp(float64(-x[1])) }, 1, ErrImproper},
		"a ridge":  {func(x []float32) float64 { return square(x[0] + x[1] - 1) }, -1, ErrImproper},
		"narrow":   {func(x []float32) float64 { return square(x[0]) + square((x[1]-1e6)*100) }, 1, ErrTooNarrow},
		"rounding": {func(x []float32) float64 { return square(x[0]) + square(x[1]) + 3*math.Sin(1e9*float64(x[0])) }, -1, ErrRounding},
	} {
		s := cases.Must(New([][]float32{{1, 1}}, Config{Algorithm: "smc"}))(t)
		err := Run(t.Context(), conformance.Function(t, 2, test.loss), s, Options{Steps: 1})
		if e, _ := errors.AsType[*ParameterError](err); !errors.Is(err, test.want) || test.index >= 0 && e.Index != test.index {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestAHierarchicalPriorIsADensityAndItsForceIsItsSlope(t *testing.T) {
	for _, m := range []scaleMixture{{1, 1}, {3, 30}, {200, 1}, {200, 30}} {
		const step = 0.002
		sphere, _ := math.Lgamma(m.n / 2)
		total, constant := 0.0, m.n/2*math.Log(math.Pi)-sphere-m.logNormaliser()
		for at := -40.0; at < 40; at += step { // over the logarithm of the sum of squares
			total += step * math.Exp(constant+m.n/2*at+m.logDensity(floor+math.Exp(at)))
		}
		squares := 2 * m.n
		slope := (m.logDensity(squares-step) - m.logDensity(squares+step)) / step
		if math.Abs(total-1) > 1e-4 || math.Abs(m.precision(squares)/slope-1) > 0.3 {
			t.Errorf("%+v has the total %v, and the precision %v for %v", m, total, m.precision(squares), slope)
		}
	}
}

func TestAStepOfTheDefaultSamplersAllocatesNothing(t *testing.T) {
	model := cases.Must(flat.Parse([]byte("input: 2\nlayers: [{type: dense, out: 2, act: tanh}, {type: dense, out: 1}]\nloss: mse")))(t)
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.New(2, []float32{1, 2, 3, 4}, []float32{0, 1}))(t), flat.Loss{}))(t)
	e := conformance.Closing(t, cases.Must(eval.NewPool(problem, 2))(t))
	for _, name := range []string{"smc", "hmc"} {
		c := Config{Algorithm: name, Space: Space{Priors: []Prior{{To: 4, Law: Hierarchical}, {From: 4, To: 9, Law: "gamma(2, 2)"}}}}
		s := cases.Must(New([][]float32{model.Init(1)}, warm(c, 20)))(t)
		err := errors.Join(Run(t.Context(), e, s, Options{Steps: 10}), s.walkers.attach(t.Context(), e))
		if n := cases.Allocs(20, func() { err = errors.Join(err, s.step(t.Context())); s.State(0) }); n != 0 || err != nil {
			t.Errorf("%s: %v allocations, error %v", name, n, err)
		}
	}
}
