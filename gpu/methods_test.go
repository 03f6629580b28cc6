//go:build cuda

package gpu

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
	"github.com/nograd-go/nograd/search"
)

func wideProblem(t testing.TB, layers ...flat.Layer) *eval.Problem {
	model := cases.Must(cases.Must(flat.New(flat.Shape{2, 5, 5}, layers...))(t).WithLoss(flat.Loss{Kind: flat.MSE}))(t)
	return problemOf(t, model, cases.Must(bench.RandomData(model, 40, 1))(t))
}

var wideLayers = []flat.Layer{flat.Flatten{}, flat.Dense{Out: 21, Act: flat.Tanh}, flat.Dense{Out: 2}}

// lossesOnly hides all that a card can do beside evaluating.
type lossesOnly struct{ eval.Evaluator }

// counting counts the sums of noise.
type counting struct {
	*Evaluator
	sums *int
}

func (c counting) SumNoise(ctx context.Context, p eval.Population, odd, even []float64, first, second []float32) error {
	*c.sums++
	return c.Evaluator.SumNoise(ctx, p, odd, even, first, second)
}

func TestAStrategysSumsOnTheCardHaveTheHostsBits(t *testing.T) {
	problem := wideProblem(t, wideLayers...)
	model, roomy, tight := problem.Model(), open(t, problem, small), open(t, problem, leastBudget(t, problem))
	for _, c := range []search.Config{
		{Algorithm: "openes", Population: 32}, {Algorithm: "pgpe", Population: 32}, {Algorithm: "snes", Population: 131},
		{Algorithm: "lowrank", Population: 32, Rank: 3, Matrices: eval.Matrices(model)},
	} {
		e, sums, replays := roomy, 0, standin.Count().Replays
		if c.Algorithm == "snes" { // Its weights then go in two parts.
			e = tight
		}
		best := func(e eval.Evaluator) []float32 {
			s := cases.Must(search.New(model.Init(1), c))(t)
			cases.Must(search.Run(t.Context(), e, s, search.Options{Evals: int64(3 * c.Population)}))(t)
			return s.Best()
		}
		cases.Close(t, c.Algorithm, best(counting{e, &sums}), best(lossesOnly{e}), 0)
		if sums < 2 || standin.Present() && standin.Count().Replays == replays {
			t.Errorf("%s: the card has made %d sums, and replayed %d graphs", c.Algorithm, sums, standin.Count().Replays-replays)
		}
	}
}

func TestLowRankMembersShareTheMeansProducts(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, layers := range map[string][]flat.Layer{
		"dense":        wideLayers,
		"conv":         {flat.Conv{Out: 9, Kernel: 3, Act: flat.ReLU}, flat.Flatten{}, flat.Dense{Out: 2}},
		"after frozen": slices.Concat([]flat.Layer{flat.BatchNorm{Act: flat.Tanh}}, wideLayers),
	} {
		problem := wideProblem(t, layers...)
		model, e := problem.Model(), open(t, problem, small)
		for _, batch := range [][]int{nil, nil, {3, 9, 9}} { // The mean is another each time.
			l := &eval.LowRank{Gaussian: *gaussian(model, 5), Matrices: eval.Matrices(model), Rank: 2}
			l.Mean, l.First, l.Mirrored = naive.Params(r, model), 3, true
			if name == "after frozen" {
				clear(l.Sigma[:4])
			}
			cases.Close(t, name, evaluate(t, e, l, batch), onCPU(problem, l, batch), 1e-5)
		}
		if known := e.factorizer.known; len(known) != 1 || known[0].stage == nil {
			t.Errorf("%s: the stages are %v", name, known)
		}
	}
}

func TestABudgetTooSmallForFactorsIsRefusedAndChangesNoLoss(t *testing.T) {
	problem := wideProblem(t, wideLayers...)
	l := &eval.LowRank{Gaussian: *gaussian(problem.Model(), 4), Matrices: eval.Matrices(problem.Model()), Rank: 2}
	want, least := evaluate(t, open(t, problem, small), l, nil), leastBudget(t, problem)
	if err := open(t, problem, least).Evaluate(t.Context(), l, eval.Batch{}, make([]float64, 4)); err == nil || !strings.Contains(err.Error(), "low-rank") {
		t.Errorf("got %v", err)
	}
	cases.Close(t, "with twice that", evaluate(t, open(t, problem, 2*least), l, nil), want, 0)
}
