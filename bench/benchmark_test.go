package bench_test

import (
	"os"
	"testing"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// BenchmarkLoss is one worker on all samples.
func BenchmarkLoss(b *testing.B) {
	for _, w := range bench.Workloads() {
		b.Run(w.Name, func(b *testing.B) {
			workspace, params := randomProblem(b, w.Model, w.Samples).NewWorkspace(), w.Model.Init(1)
			b.ReportAllocs()
			for b.Loop() {
				workspace.Loss(params)
			}
			reportRate(b, w, w.Samples)
		})
	}
}

// BenchmarkFormula reports the time of a model written as formulas, over that of its built-in twin.
func BenchmarkFormula(b *testing.B) {
	const dense = "input: [256]\nloss: mse\nlayers: "
	file := func(name string) string { return string(cases.Must(os.ReadFile("models/" + name + ".yaml"))(b)) }
	for _, pair := range []struct {
		name    string
		samples int
		texts   [2]string
	}{
		{"sympnet", 628, [2]string{file("sympnet"), file("sympnet-formula")}},
		{"dense", 4096, [2]string{
			dense + "[{type: dense, out: 64, act: tanh}, {type: dense, out: 4}]",
			dense + "[{type: formula, params: {W: [64, 256], b: [64], V: [4, 64], c: [4]}, code: V @ tanh(W @ x + b) + c}]",
		}},
	} {
		b.Run(pair.name, func(b *testing.B) {
			var workspaces [2]*eval.Workspace
			var params []float32
			for i, text := range pair.texts {
				model := cases.Must(flat.Parse([]byte(text)))(b)
				workspaces[i], params = randomProblem(b, model, pair.samples).NewWorkspace(), model.Init(1)
			}
			var times [2]time.Duration
			b.ReportAllocs()
			for b.Loop() { // They take turns, so that noise meets both.
				for i, workspace := range workspaces {
					start := time.Now()
					workspace.Loss(params)
					times[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(times[1])/float64(times[0]), "ratio")
		})
	}
}

// BenchmarkPool is a pool with one worker for each core that -cpu gives it.
func BenchmarkPool(b *testing.B) {
	for _, w := range bench.Workloads() {
		b.Run(w.Name+"/one-vector", func(b *testing.B) {
			benchmarkPool(b, w, eval.NewRows(1, w.Model.Len(), w.Model.Init(1)), nil)
			reportRate(b, w, w.Samples)
		})
		b.Run(w.Name+"/generation", func(b *testing.B) {
			const members = 128
			samples := min(64, w.Samples)
			batch := make([]int, samples)
			dataset.NewSampler(w.Samples).Draw(batch, 1)
			benchmarkPool(b, w, gaussian(w.Model, members), batch)
			reportRate(b, w, members*samples)
		})
	}
}

func benchmarkPool(b *testing.B, w bench.Workload, population eval.Population, batch []int) {
	pool, losses := newPool(b, randomProblem(b, w.Model, w.Samples)), make([]float64, population.Len())
	evaluate := func() {
		if err := pool.Evaluate(b.Context(), population, eval.Batch{Samples: batch}, losses); err != nil {
			b.Fatal(err)
		}
	}
	evaluate() // The first batch takes its buffer.
	b.ReportAllocs()
	for b.Loop() {
		evaluate()
	}
}

// reportRate takes the number of samples that pass through the model in one iteration.
func reportRate(b *testing.B, w bench.Workload, samples int) {
	simulator, _ := w.Model.Simulator()
	flops := 2 * float64(plan.New(w.Model).MultiplyAdds()) * float64(max(1, simulator.Steps)*samples) * float64(b.N)
	b.ReportMetric(flops/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
}
