package search

import (
	"context"
	"testing"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

// timed adds up the time that an evaluator takes.
type timed struct {
	eval.Evaluator
	total time.Duration
}

func (e *timed) Evaluate(ctx context.Context, p eval.Population, batch eval.Batch, losses []float64) error {
	defer func(start time.Time) { e.total += time.Since(start) }(time.Now())
	return e.Evaluator.Evaluate(ctx, p, batch, losses)
}

// BenchmarkGeneration runs default searches of cnn-small on batches of 64. The
// share that it reports is of losses alone, without the making of members.
func BenchmarkGeneration(b *testing.B) {
	model := cases.Load(b, "cnn-small").Model
	problem := cases.Must(eval.NewProblem(model, cases.Must(bench.RandomData(model, 2048, 1))(b), flat.Loss{}))(b)
	for _, name := range algorithms(false) {
		strategy, err := New(model.Init(1), Config{Algorithm: name})
		if err != nil {
			continue // too large for cmaes
		}
		b.Run(name, func(b *testing.B) {
			evaluator := &timed{Evaluator: conformance.Closing(b, cases.Must(eval.NewPool(problem, 0))(b))}
			r := cases.Must(newRunner(b.Context(), evaluator, strategy, Options{Evals: 1e9, Batch: 64}))(b)
			defer r.close()
			b.ReportAllocs()
			for b.Loop() {
				if err := r.generation(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
			population, member, start := strategy.Ask(), model.Init(1), time.Now()
			for i := range population.Len() {
				population.Member(i, member)
			}
			making := time.Duration(b.N) * time.Since(start) // as if on one worker, which overstates it
			b.ReportMetric(100*float64(evaluator.total-making)/float64(b.Elapsed()), "%evaluating")
		})
	}
}

// BenchmarkTell is the default strategy's update on one core, for each member and parameter.
func BenchmarkTell(b *testing.B) {
	const dim = 44_426 // of lenet5
	strategy := cases.Must(New(make([]float32, dim), Config{Population: 1000}))(b)
	losses := make([]float64, strategy.Ask().Len())
	for i := range losses {
		losses[i] = float64(i)
	}
	for b.Loop() {
		strategy.Ask()
		strategy.Tell(losses, 0)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(losses)*dim), "ns/value")
}

// BenchmarkLessArithmetic is a generation of the strategies that know a model's layers, with a batch of 128.
func BenchmarkLessArithmetic(b *testing.B) {
	for _, name := range []string{"mlp-wide", "cnn-mnist"} {
		model := cases.Must(flat.Load("../bench/models/" + name + ".yaml"))(b)
		problem := cases.Must(eval.NewProblem(model, cases.Must(bench.RandomData(model, 2048, 1))(b), flat.Loss{}))(b)
		for _, algorithm := range algorithms(true) {
			b.Run(name+"/"+algorithm, func(b *testing.B) {
				strategy := cases.Must(New(model.Init(1), Config{Algorithm: algorithm, Matrices: eval.Matrices(model), Scale: Scales(model)}))(b)
				pool := conformance.Closing(b, cases.Must(eval.NewPool(problem, 0))(b))
				r := cases.Must(newRunner(b.Context(), pool, strategy, Options{Evals: 1e12, Batch: 128}))(b)
				defer r.close()
				b.ReportAllocs()
				for b.Loop() {
					cases.Must(0, r.generation(b.Context()))(b)
				}
			})
		}
	}
}
