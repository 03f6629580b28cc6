//go:build cuda

package gpu

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// matchGeneral checks that a problem gets a kernel of that name, whose losses and metrics have the bits of the general kernels.
func matchGeneral(t *testing.T, problem *eval.Problem, kernel string) {
	t.Helper()
	measure := func(e *Evaluator) []float64 {
		values := make([]float64, 3*(1+len(e.Metrics())))
		cases.Must(0, e.Measure(t.Context(), gaussian(problem.Model(), 3), eval.Batch{Seed: 5}, values))(t)
		return values
	}
	chosen := open(t, problem, small)
	if entries := chosen.measuring.program.Entries; !slices.ContainsFunc(entries, func(name string) bool { return strings.HasPrefix(name, kernel) }) {
		t.Errorf("the kernels are %v", entries)
	}
	newProgram = cuda.General
	defer func() { newProgram = cuda.New }()
	want := measure(open(t, problem, small))
	cases.Close(t, "values", measure(chosen), want, 0)
	newProgram = cuda.New
	cases.Close(t, "values in chunks", measure(open(t, problem, 2*leastBudget(t, problem))), want, 0)
}

func TestASmallModelTakesOneLaunchWithTheSameBits(t *testing.T) {
	for _, name := range cases.Thin([]string{"mlp-tiny", "sympnet", "loss-penalties", "snake", "batchnorm", "gated"}) {
		t.Run(name, func(t *testing.T) {
			if problem := loadProblem(t, name); open(t, problem, small).main.program.Whole != nil || name == "mlp-tiny" {
				matchGeneral(t, problem, "whole")
			}
		})
	}
	r := rand.New(rand.NewPCG(1, 2))
	model := cases.Must(flat.Parse([]byte(`{input: [1, 4, 3], loss: mae, metrics: "high = max(out); seen = sum(input); again = high", layers: [
		{type: conv, out: 2, kernel: 2, pad: 1}, batchnorm, {type: maxpool, kernel: 2, act: relu}, flatten, layernorm, {type: dense, out: 2}]}`)))(t)
	matchGeneral(t, problemOf(t, model, cases.Must(dataset.New(150, naive.Values(r, 150*12, 1), naive.Values(r, 150*2, 1)))(t)), "whole")
}

func TestATeamOfLanesGivesTheBitsOfOneThread(t *testing.T) {
	for _, c := range []struct {
		episodes int
		layers   string
	}{
		{16, "{type: dense, out: 64, act: tanh}, {type: dense, out: 64, act: tanh}, {type: dense, out: 2}"},
		{1, "{type: dense, out: 200, act: relu, bias: false}, {type: dense, out: 2}"},
		{37, "{type: dense, out: 45, act: sin}, layernorm, {type: dense, out: 33}, {type: dense, out: 2}"},
		{9, "{type: lstm, out: 12}, {type: dense, out: 2}"},
	} {
		t.Run(fmt.Sprint(c.episodes), func(t *testing.T) {
			model := cases.Must(flat.Parse(fmt.Appendf(nil, `{input: [3], layers: [%s], metrics: "far = x[0]", simulator: {steps: 43, start: "x = uniform(-1, [1, 1])",
				observe: "concat([x, t / 9])", step: "x += 0.1 * tanh(out) + normal(0, [0.3, 0.1]); loss = sum(x**2); done = x[0] > 0.8"}}`, c.layers)))(t)
			problem := problemOf(t, model, cases.Must(dataset.Episodes(c.episodes))(t))
			matchGeneral(t, problem, "team")
			population := gaussian(model, 2)
			cases.Close(t, "losses", evaluate(t, open(t, problem, small), population, nil), onCPU(problem, population, nil), 1e-4)
		})
	}
}
