package eval_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"time"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestSimulatorsMatchPyTorch(t *testing.T) {
	cases.EachSimulator(t, func(t *testing.T, c cases.Case) {
		problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
		ws, got := problem.NewWorkspace(), make([]float64, len(c.Losses))
		for i := range got {
			got[i] = ws.Loss(c.Row(i))
		}
		cases.Close(t, "losses", got, c.Losses, 1e-4)
		if allocs := testing.AllocsPerRun(2, func() { ws.Loss(c.Row(0)) }); allocs != 0 {
			t.Errorf("a loss allocates %v times", allocs)
		}
		for _, samples := range [][]int{nil, {2}, {1, 0, 1}} {
			checkPoolAgainstWorkspace(t, problem, c.Row(0), eval.Batch{Samples: samples})
		}
	})
}

// checkPoolAgainstWorkspace compares members that may share the lanes with the same members alone.
func checkPoolAgainstWorkspace(t *testing.T, problem *eval.Problem, mean []float32, batch eval.Batch) {
	t.Helper()
	pool, ws := conformance.Closing(t, cases.Must(eval.NewPool(problem, 2))(t)), problem.NewWorkspace()
	population := &eval.Gaussian{Mean: mean, Sigma: slices.Repeat([]float32{0.05}, len(mean)), Size: 37, Seed: 4}
	got, member := make([]float64, population.Size), make([]float32, len(mean))
	if allocs := cases.Allocs(1, func() { cases.Must(0, pool.Evaluate(t.Context(), population, batch, got))(t) }); allocs != 0 {
		t.Errorf("a population allocates %v times", allocs)
	}
	ws.SetSeed(batch.Seed)
	for i := range got {
		population.Member(i, member)
		if want := ws.BatchLoss(member, batch.Samples); got[i] != want {
			t.Fatalf("on the samples %v, member %d has the loss %v, but %v alone", batch.Samples, i, got[i], want)
		}
	}
}

func episodes(t *testing.T, n int, s flat.Simulator) *eval.Problem {
	t.Helper()
	return cases.Must(eval.NewProblem(cases.Must(flat.NewSimulator(s))(t), cases.Must(dataset.Episodes(n))(t), flat.Loss{}))(t)
}

func TestMembersInTheLanesHaveTheirOwnBits(t *testing.T) {
	policy := cases.Must(flat.Load("../examples/simulators/cartpole.yaml"))(t)
	for _, n := range []int{1, 3, 8, 9, 16, 20, 33} {
		problem := cases.Must(eval.NewProblem(policy, cases.Must(dataset.Episodes(n))(t), flat.Loss{}))(t)
		checkPoolAgainstWorkspace(t, problem, policy.Init(1), eval.Batch{Seed: uint64(n)})
	}
	r := rand.New(rand.NewPCG(1, 5))
	net := cases.Must(flat.New(flat.Shape{3}, flat.Dense{Out: 9, Act: flat.Tanh}, flat.Dense{Out: 2}))(t)
	for n := 1; n < 6; n++ {
		data := cases.Must(dataset.New(n, naive.Values(r, 3*n, 1), naive.Values(r, 2*n, 1)))(t)
		checkPoolAgainstWorkspace(t, cases.Must(eval.NewProblem(net, data, flat.Loss{Kind: flat.MSE, L2: 0.1}))(t), net.Init(1), eval.Batch{})
	}
}

var one = []flat.Param{{Name: "w", Shape: flat.Shape{}}}

func TestDrawsAreIndependentWithTheirMoments(t *testing.T) {
	for moment, want := range map[string]float64{
		"a[0]": 1, "(a[1] - 1)**2": 4, "(a[0] - 1) * (a[1] - 1)": 0, "u": 1, "u**2": 7.0 / 3, "(u - 1) * a[0]": 0,
		"(u < -1) + (u > 3)": 0, "walk**2": 5, "normal(0, 1) * normal(0, 1)": 0,
	} {
		ws := episodes(t, 100_000, flat.Simulator{
			Steps: 5, Params: one, Start: "a = normal([1, 1], 2); u = uniform(-1, 3); walk = 0",
			Step: fmt.Sprintf("walk += normal(0, 1); loss = w * (t == 4) * (%s)", moment),
		}).NewWorkspace()
		first := ws.Loss([]float32{1})
		if ws.SetSeed(1); math.Abs(first-want) > 0.07 || first != 0 && ws.Loss([]float32{1}) == first {
			t.Errorf("the mean of %s is %g, want %g, and another for another seed", moment, first, want)
		}
	}
}

func TestCountsFollowTheirDistributions(t *testing.T) {
	const n = 200_000
	for code, law := range map[string]interface{ CDF(float64) float64 }{
		"poisson(0.001)": distuv.Poisson{Lambda: 0.001}, "poisson(15.9)": distuv.Poisson{Lambda: 15.9},
		"poisson(16)": distuv.Poisson{Lambda: 16}, "poisson(3e6)": distuv.Poisson{Lambda: 3e6},
		"binomial(1, 0.3)": distuv.Binomial{N: 1, P: 0.3}, "binomial(31, 0.5)": distuv.Binomial{N: 31, P: 0.5},
		"binomial(33, 0.5)": distuv.Binomial{N: 33, P: 0.5}, "binomial(1e6, 2e-6)": distuv.Binomial{N: 1e6, P: 2e-6},
		"binomial(5000, 0.97)": distuv.Binomial{N: 5000, P: 0.97}, "binomial(9, 1)": distuv.Binomial{N: 9, P: 1},
		"categorical(log([1, 0, 2, 5]))": distuv.NewCategorical([]float64{1, 0, 2, 5}, nil), "exponential(4)": distuv.Exponential{Rate: 4},
	} {
		problem := episodes(t, n, flat.Simulator{Steps: 1, Params: one, Start: "k = " + code, Step: "loss = w"})
		draws := cases.Must(problem.Rollout(t.Context(), []float32{0}, 1))(t).States[0].Values // each of them twice
		slices.Sort(draws)
		distance := 0.0
		for i := 0; i < len(draws); i += 200 {
			below := sort.Search(len(draws), func(k int) bool { return draws[k] > draws[i] })
			distance = max(distance, math.Abs(float64(below)/(2*n)-law.CDF(float64(draws[i]))))
		}
		if !(distance < 2/math.Sqrt(n)) {
			t.Errorf("%s is %.4f from its distribution function", code, distance)
		}
	}
}

func TestEachStepOfAScanDrawsAnew(t *testing.T) {
	const walk = "for i in range(30):\n  for j in range(1000):\n    x += normal([0, 0], 1)\n"
	ws := episodes(t, 400, flat.Simulator{Steps: 2, Params: one, Start: "x = zeros(2)", Step: walk + "loss = w * t * sum(x)**2"}).NewWorkspace()
	if got := ws.Loss([]float32{1}) / (2 * 2 * 30 * 1000); math.Abs(got-1) > 0.25 {
		t.Errorf("the variance is %g times that of independent draws", got)
	}
}

func TestALongEpisodeLosesNoSmallRewards(t *testing.T) {
	ws := episodes(t, 1, flat.Simulator{Steps: 1_000_000, Params: one, Step: "reward = w"}).NewWorkspace()
	cases.Close(t, "the loss", []float64{ws.Loss([]float32{0.1})}, []float64{-1e5}, 1e-6)
}

func TestALongEpisodeCanBeCancelled(t *testing.T) {
	problem := episodes(t, 1, flat.Simulator{
		Steps: 10_000_000, Params: []flat.Param{{Name: "W", Shape: flat.Shape{50, 50}}}, Start: "x = 1", Step: "x = mean(tanh(W * x)); loss = x",
	})
	soon := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	pool := conformance.Closing(t, cases.Must(eval.NewPool(problem, 1))(t))
	if err := pool.Evaluate(soon(), eval.NewRows(1, pool.Dim(), nil), eval.Batch{}, make([]float64, 1)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a pool gives %v", err)
	}
	if _, err := problem.Rollout(soon(), make([]float32, pool.Dim()), 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a rollout gives %v", err)
	}
}

func TestAWorkspaceDoesNotGrowWithStepsOrEpisodes(t *testing.T) {
	size := func(n int) int64 {
		problem := episodes(t, n, flat.Simulator{Steps: n, Params: one, Start: "x = normal(0, 1)", Step: "x *= w; loss = x"})
		return cases.Must(eval.SizePool(problem.Model(), 1, 0))(t).WorkspaceBytes
	}
	if small, large := size(50), size(500); small != large {
		t.Errorf("it grows from %d to %d bytes", small, large)
	}
}

func TestARolloutKeepsEachStateUntilTheEnd(t *testing.T) {
	model := cases.Must(flat.NewSimulator(flat.Simulator{Steps: 3, Params: one, Start: "x = data; k = [w, 7]", Step: "x -= w; reward = x; done = x < 1"}))(t)
	data := cases.Must(dataset.FromArrays(dataset.Array{Shape: []int{2}, Floats: []float32{4, 9}}, dataset.Array{}))(t)
	r := cases.Must(cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t).Rollout(t.Context(), []float32{2}, 0))(t)
	const want = "{[{x [2 4] [4 2 0 NaN 9 7 5 3]} {k [2 4 2] [2 7 2 7 2 7 NaN NaN 2 7 2 7 2 7 2 7]}] [-2 -15] [2 3] [] []}"
	if got := fmt.Sprint(r); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDataThatDoesNotSuitASimulatorIsRefused(t *testing.T) {
	model := cases.Must(flat.NewSimulator(flat.Simulator{Steps: 3, Params: one, Step: "loss = w * data[t]"}))(t)
	for want, data := range map[string]*dataset.Set{
		"takes no labels": must(dataset.New(1, []float32{1, 2, 3}, []float32{1})),
		"data[t]":         must(dataset.Unlabelled(1, []float32{1, 2})),
		"reads data":      must(dataset.Episodes(4)),
	} {
		if _, err := eval.NewProblem(model, data, flat.Loss{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestObserveShowsEachStepsInputUntilTheEnd(t *testing.T) {
	policy := cases.Must(flat.New(flat.Shape{2}, flat.Dense{Out: 1}))(t)
	model := cases.Must(policy.WithSimulator(flat.Simulator{Steps: 3, Start: "x = data", Observe: "[10 * x, t]", Step: "x -= out[0]; reward = x; done = x < 1"}))(t)
	data := cases.Must(dataset.FromArrays(dataset.Array{Shape: []int{2}, Floats: []float32{4, 9}}, dataset.Array{}))(t)
	var got string
	err := cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t).Observe(t.Context(), []float32{0, 0, 2}, 0, func(step int, x []float32) {
		got += fmt.Sprint(step, x, " ")
	})
	if want := "0 [40 0] 0 [90 0] 1 [20 1] 1 [70 1] 2 [50 2] "; got != want || err != nil {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}
