//go:build cuda

package gpu

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func lossesOf(t testing.TB, e eval.Evaluator, population eval.Population, batch eval.Batch) []float64 {
	losses := make([]float64, population.Len())
	if err := e.Evaluate(t.Context(), population, batch, losses); err != nil {
		t.Error(err)
	}
	return losses
}

func poolOf(t testing.TB, problem *eval.Problem) *eval.Pool {
	return conformance.Closing(t, cases.Must(eval.NewPool(problem, 1))(t))
}

func TestSimulatorsMatchTheirReference(t *testing.T) {
	cases.EachSimulator(t, func(t *testing.T, c cases.Case) {
		problem, rows := problemOf(t, c.Model, c.Data), eval.NewRows(len(c.Losses), c.Model.Len(), c.Params)
		e := open(t, problem, small)
		launches := standin.Count().Launches
		cases.Close(t, "losses", evaluate(t, e, rows, nil), c.Losses, 1e-4)
		if n := standin.Count().Launches - launches; n > 3+int64(len(e.main.program.PerMember)) {
			t.Errorf("%d launches", n)
		}
		batch := []int{c.Data.Len() - 1, 0, 0}
		cases.Close(t, "a batch", evaluate(t, open(t, problem, leastBudget(t, problem)), rows, batch), onCPU(problem, rows, batch), 1e-5)
		cases.Close(t, "a listed batch", evaluate(t, e, rows, batch), onCPU(problem, rows, batch), 1e-5)
	})
}

// The policies are one for registers, one for the arena with every kind of step, and one too large for shared memory.
func TestEpisodesDrawTheCPUsRandomNumbers(t *testing.T) {
	for _, layers := range []string{
		"{type: reshape, shape: [1, 2, 2]}, {type: conv, out: 2, kernel: 2, pad: 1}, batchnorm, {type: maxpool, kernel: 2}, flatten, {type: gru, out: 2}",
		`{type: formula, code: "x > 0"}, {type: embedding, count: 2, out: 9}, {type: diagonal, out: 20, sparsity: 0.5}, {type: diagonal, out: 3, sparsity: 0}, flatten, {type: dense, out: 2}`,
		"{type: dense, out: 1200, act: tanh}, {type: dense, out: 2}",
	} {
		model := cases.Must(flat.Parse(fmt.Appendf(nil, `{input: [4], layers: [%s], simulator: {steps: 19, start: "x = uniform(-1, [1, 1])",
			observe: "concat([x, data[0] * (2 * data)[t]])", step: "x += 0.1 * out + normal(0, [0.1, 0.3]); loss = sum(x**2); done = x[0] > 1.5"}}`, layers)))(t)
		rows := dataset.Array{Shape: []int{70, 19, 2}, Floats: naive.Values(rand.New(rand.NewPCG(1, 2)), 70*19*2, 1)}
		problem, population := problemOf(t, model, cases.Must(dataset.FromArrays(rows, dataset.Array{}))(t)), gaussian(model, 2)
		e, pool := open(t, problem, 16<<20), poolOf(t, problem)
		var got [4][]float64
		var calls sync.WaitGroup
		for seed := range got {
			calls.Go(func() { got[seed] = lossesOf(t, e, population, eval.Batch{Seed: uint64(seed) << 31}) })
		}
		calls.Wait()
		for seed := range got {
			cases.Close(t, layers, got[seed], lossesOf(t, pool, population, eval.Batch{Seed: uint64(seed) << 31}), 1e-5)
		}
		cases.Close(t, layers+" in chunks", lossesOf(t, open(t, problem, leastBudget(t, problem)), population, eval.Batch{}), got[0], 0)
	}
}
