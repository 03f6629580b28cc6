//go:build cuda

package gpu

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

// small is a budget whose chunks are quick to emulate.
const small = 4 << 20

func TestMain(m *testing.M) {
	cache, err := os.MkdirTemp("", "kernels")
	if err != nil || os.Setenv("XDG_CACHE_HOME", cache) != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(cache) // It is only a cache.
		if c := standin.Count(); c.Live != 0 || c.Violations != 0 {
			fmt.Printf("FAIL: %d of the driver's objects leaked, and it was misused %d times\n", c.Live, c.Violations)
			code = 1
		}
		os.Exit(code)
	}))
}

func open(t testing.TB, problem *eval.Problem, memory int64) *Evaluator {
	t.Helper()
	return conformance.Closing(t, cases.Must(New(problem, Options{Memory: memory}))(t))
}

func problemOf(t testing.TB, model *flat.Model, data *dataset.Set) *eval.Problem {
	t.Helper()
	return cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t)
}

func loadProblem(t testing.TB, name string) *eval.Problem {
	c := cases.Load(t, name)
	return problemOf(t, c.Model, c.Data)
}

// leastBudget returns the smallest budget that a problem accepts, as the refusal of one byte gives it.
func leastBudget(t *testing.T, problem *eval.Problem) (least int64) {
	t.Helper()
	_, refusal := New(problem, Options{Memory: 1})
	if _, err := fmt.Sscanf(fmt.Sprint(refusal), "the memory budget is 1 bytes, but one vector on 32 samples needs %d", &least); err != nil {
		t.Fatalf("a budget of one byte returns %v", refusal)
	}
	return least
}

func gaussian(model *flat.Model, size int) *eval.Gaussian {
	return &eval.Gaussian{Mean: model.Init(1), Sigma: slices.Repeat([]float32{0.05}, model.Len()), Size: size, Seed: 7<<32 + 9}
}

func rowsOf(population eval.Population) *eval.Rows {
	rows := eval.NewRows(population.Len(), population.Dim(), nil)
	for i := range rows.Len() {
		population.Member(i, rows.Row(i))
	}
	return rows
}

func evaluate(t testing.TB, e *Evaluator, population eval.Population, batch []int) []float64 {
	t.Helper()
	losses := make([]float64, population.Len())
	if err := e.Evaluate(t.Context(), population, eval.Batch{Samples: batch}, losses); err != nil {
		t.Fatal(err)
	}
	return losses
}

func onCPU(problem *eval.Problem, population eval.Population, batch []int) []float64 {
	w, rows, losses := problem.NewWorkspace(), rowsOf(population), make([]float64, population.Len())
	for i := range losses {
		losses[i] = w.BatchLoss(rows.Row(i), batch)
	}
	return losses
}

func outputs(t testing.TB, e *Evaluator, params []float32) []float32 {
	t.Helper()
	dst := make([]float32, e.Samples()*e.outputs)
	if err := e.Outputs(t.Context(), dst, params); err != nil {
		t.Fatal(err)
	}
	return dst
}
