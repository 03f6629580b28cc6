//go:build cuda

package gpu

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestEstimatesAreTheCPUs(t *testing.T) {
	for _, test := range cases.Thin([]struct {
		name, frozen    string
		samples, passes int
	}{{"cnn-small", "", 70, 30}, {"conv-dilated-groups", "", 33, 0}, {"tied-weights", "", 300, 0}, {"transformer-tiny", "", 5, 40}, {"loss-penalties", "dense1.weight", 300, 0}}) {
		t.Run(test.name, func(t *testing.T) {
			c := cases.Load(t, test.name)
			problem, mask := problemOf(t, c.Model, c.Data), []bool(nil)
			if test.frozen != "" {
				mask = cases.Must(c.Model.Mask(test.frozen))(t)
			}
			card, allocations := open(t, problem, 64<<20), standin.Count().Allocations
			ours, theirs := cases.Must(card.NewEstimator(mask, test.passes))(t), cases.Must(poolOf(t, problem).NewEstimator(mask, test.passes))(t)
			p := eval.Probe{Params: c.Row(0), Steps: make([]float32, ours.Sites()), Batch: eval.Batch{Seed: 5 << 40}, Turn: 3}
			for i := range test.samples {
				p.Samples = append(p.Samples, i*7%c.Data.Len())
			}
			cases.Must(0, ours.Calibrate(t.Context(), p, 0.2))(t)
			got, want := make([]float32, c.Model.Len()), make([]float32, c.Model.Len())
			loss := cases.Must(ours.Estimate(t.Context(), p, got))(t)
			cases.Close(t, "the loss", []float64{loss}, []float64{cases.Must(theirs.Estimate(t.Context(), p, want))(t)}, 1e-5)
			cases.Close(t, "the slopes", got, want, 1e-3)
			cases.Close(t, "a loss in between", []float64{cases.Must(card.Loss(c.Row(0)))(t)}, c.Losses[:1], 1e-5)
			if n := cases.Allocs(1, func() { _, _ = ours.Estimate(t.Context(), p, want) }); n != 0 || !slices.Equal(got, want) || standin.Count().Allocations != allocations {
				t.Errorf("again: %v allocations, and the same slopes: %t", n, slices.Equal(got, want))
			}
		})
	}
}

func TestNodesMayUseTheWholeBudget(t *testing.T) {
	problem := loadProblem(t, "mlp-tiny")
	_, err := open(t, problem, 100_000).NewEstimator(nil, 0)
	var need int64
	cases.Must(fmt.Sscanf(fmt.Sprint(err), "it needs %d", &need))(t)
	cases.Must(open(t, problem, need).NewEstimator(nil, 0))(t)
}

func TestFrozenLayersAreComputedOnce(t *testing.T) {
	problem := loadProblem(t, "cnn-small")
	model, e := problem.Model(), open(t, problem, 16<<20)
	mask, population := cases.Must(model.Mask("conv1"))(t), gaussian(model, 5)
	clear(model.View(population.Sigma, "conv1.weight"))
	clear(model.View(population.Sigma, "conv1.bias"))
	f := cases.Must(e.Freeze(t.Context(), population.Mean, mask))(t)
	launches := func(e eval.Evaluator, batch []int) (losses []float64, n int64) {
		for range 2 {
			n = standin.Count().Launches
			losses = lossesOf(t, e, population, eval.Batch{Samples: batch})
		}
		return losses, standin.Count().Launches - n
	}
	for _, batch := range [][]int{nil, {3, 1}} {
		want, all := launches(e, batch)
		got, fewer := launches(f, batch)
		if cases.Close(t, "losses", got, want, 0); standin.Present() && batch == nil && fewer >= all {
			t.Errorf("%d launches, and %d with nothing frozen", fewer, all)
		}
	}
}

func TestLowRankMembersAreTheHosts(t *testing.T) {
	problem := loadProblem(t, "mlp-tiny")
	population := &eval.LowRank{Gaussian: *gaussian(problem.Model(), 5), Matrices: eval.Matrices(problem.Model()), Rank: 3}
	population.Mirrored, population.First = true, 3
	e := open(t, problem, small)
	cases.Close(t, "losses", evaluate(t, e, population, nil), evaluate(t, e, rowsOf(population), nil), 1e-6)
}

func TestEachSamplesLossIsThePools(t *testing.T) {
	problem := loadProblem(t, "loss-penalties")
	population, batch := gaussian(problem.Model(), 3), eval.Batch{Samples: slices.Repeat([]int{2, 0, 5}, 15)}
	got, want := make([]float64, 3*45), make([]float64, 3*45)
	cases.Must(0, poolOf(t, problem).SampleLosses(t.Context(), population, batch, want))(t)
	for _, budget := range []int64{small, leastBudget(t, problem)} {
		cases.Must(0, open(t, problem, budget).SampleLosses(t.Context(), population, batch, got))(t)
		cases.Close(t, fmt.Sprint("within ", budget), got, want, 1e-5)
	}
}

func TestSplitSumsFillTheCardWithTheSameBits(t *testing.T) {
	model := cases.Must(cases.Must(flat.New(flat.Shape{1301}, flat.Dense{Out: 33}, flat.BatchNorm{Act: flat.Tanh}))(t).WithLoss(flat.Loss{Kind: flat.MSE}))(t)
	problem, rows := problemOf(t, model, cases.Must(bench.RandomData(model, 3, 1))(t)), rowsOf(gaussian(model, 100))
	e := open(t, problem, 256<<20)
	together := evaluate(t, e, rows, nil)
	cases.Close(t, "alone", []float64{cases.Must(e.Loss(rows.Row(7)))(t)}, together[7:8], 0)
	cases.Close(t, "together", together, onCPU(problem, rows, nil), 1e-5)
	if k := e.main.program.Steps[1][0]; k.For(1, 100).Entry != k.Entry || k.For(64, 1).Blocks(64) < 512 {
		t.Errorf("one vector on 2,048 samples has %d blocks", k.For(64, 1).Blocks(64))
	}
}
