package mcmc

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestANormalOfRandomVarianceIsLogistic(t *testing.T) {
	const n = 200_000
	for _, x := range []float64{0.5, 2, 5} {
		below := 0.0
		for i := range n {
			below += math.Erfc(-x/math.Sqrt(2*random{1}.logisticVariance(i, 0))) / 2 / n
		}
		if want := 1 / (1 + math.Exp(-x)); math.Abs(below-want) > 5e-4 {
			t.Errorf("a share of %g lies below %g, want %g", below, x, want)
		}
	}
}

// line is least squares for a slope and an intercept. It also returns the means of x², and of x·(y − 1).
func line(t *testing.T, n int) (_ eval.Evaluator, xx, xy float64) {
	r := rand.New(rand.NewPCG(1, 16))
	x, y := naive.Values(r, n, 1), naive.Values(r, n, 1)
	for i := range y {
		y[i] += 2*x[i] + 1
		xx, xy = xx+float64(x[i]*x[i])/float64(n), xy+float64(x[i]*(y[i]-1))/float64(n)
	}
	problem := cases.Must(eval.NewProblem(cases.Must(flat.New(flat.Shape{1}, flat.Dense{Out: 1}))(t), cases.Must(dataset.New(n, x, y))(t), flat.Loss{Kind: flat.MSE}))(t)
	return conformance.Closing(t, cases.Must(eval.NewPool(problem, 1))(t)), xx, xy
}

var intercept = []bool{false, true}

func TestAFrozenPosteriorIsRightWithAndWithoutMinibatches(t *testing.T) {
	if testing.Short() {
		t.Skip("long chains")
	}
	for _, c := range []struct {
		Config
		samples     int
		least, most float64 // samples for a move
	}{
		{Config{Beta: 20}, 100, 0, 0},
		{Config{Beta: 20, Algorithm: "elliptical"}, 100, 0, 0},
		{Config{Beta: 20, Minibatch: true}, 100, 100, 100},
		{Config{Beta: 200, Minibatch: true}, 50_000, 300, 5000},
		{Config{Beta: 200, Minibatch: true, Algorithm: "adaptive"}, 50_000, 300, 5000},
	} {
		e, xx, xy := line(t, c.samples)
		c.Warmup, c.PriorStd, c.Seed = 500, 1, 1
		s, slopes := cases.Must(newFrozen(intercept, [][]float32{{2, 1}}, c.Config))(t), []float64(nil)
		cases.Must(0, Run(t.Context(), e, s, Options{Steps: 6000, OnDraw: func(s *Sampler) error {
			for chain := range 4 {
				x, _ := s.State(chain)
				if slopes = append(slopes, float64(x[0])); x[1] != 1 {
					t.Fatalf("the intercept has moved to %g", x[1])
				}
			}
			return nil
		}}))(t)
		precision := 2*c.Beta*xx + 1
		mean, variance := stat.MeanVariance(slopes, nil)
		if off := (mean - 2*c.Beta*xy/precision) * math.Sqrt(precision); math.Abs(off) > 0.1 || math.Abs(variance*precision-1) > 0.12 || s.SamplesPerMove() < c.least || s.SamplesPerMove() > c.most {
			t.Errorf("%+v: the mean is %g deviations off, the variance %g of its due, with %g samples a move", c, off, variance*precision, s.SamplesPerMove())
		}
	}
}

func TestFrozenChainsOnMinibatchesResumeWithTheSameBitsAndAllocateNothing(t *testing.T) {
	e, _, _ := line(t, 20_000)
	for _, algorithm := range []string{"metropolis", "trajectory", "pcn"} {
		advanced := func(s *Sampler, steps int64) []byte {
			cases.Must(0, Run(t.Context(), e, s, Options{Steps: steps}))(t)
			s.walkers.tally.Elapsed = 0
			return cases.Must(s.MarshalBinary())(t)
		}
		c := Config{Algorithm: algorithm, Beta: 100, PriorStd: 1, Minibatch: true, Warmup: 20}
		whole, part := cases.Must(newFrozen(intercept, [][]float32{{2, 1}}, c))(t), cases.Must(newFrozen(intercept, [][]float32{{2, 1}}, c))(t)
		cases.Must(0, part.UnmarshalBinary(advanced(part, 30)))(t)
		if !slices.Equal(advanced(whole, 100), advanced(part, 100)) {
			t.Errorf("%s ends otherwise after a checkpoint", algorithm)
		}
		cases.Must(0, whole.walkers.attach(t.Context(), e))(t)
		if allocs := cases.Allocs(200, func() { cases.Must(0, whole.step(t.Context()))(t) }); allocs != 0 {
			t.Errorf("a step of %s allocates %v times", algorithm, allocs)
		}
		whole.walkers.detach()
	}
}

func TestWhatCannotBeFrozenOrDecidedOnMinibatchesIsRefused(t *testing.T) {
	_, differing := newFrozen(intercept, [][]float32{{2, 1}, {2, 3}}, Config{})
	_, all := newFrozen([]bool{true}, [][]float32{{2}}, Config{})
	_, slice := New([][]float32{{2}}, Config{Algorithm: "elliptical", PriorStd: 1, Minibatch: true})
	function := Run(t.Context(), conformance.Function(t, 2, ridge), cases.Must(New([][]float32{{2, 1}}, Config{Minibatch: true}))(t), Options{Steps: 1})
	for want, err := range map[string]error{"expected one value": differing, "every parameter": all, "metropolis": slice, "each sample's loss": function} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func newFrozen(frozen []bool, starts [][]float32, c Config) (*Sampler, error) {
	c.Frozen = frozen
	return New(starts, c)
}
