//go:build cuda

package gpu

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
)

// BenchmarkCard gives the time of one loss on all samples: alone, among many goroutines' calls, and in a population.
func BenchmarkCard(b *testing.B) {
	for _, w := range bench.Workloads() {
		b.Run(w.Name, func(b *testing.B) {
			_, e := standard(b, w.Name)
			population := gaussian(w.Model, 256)
			loss := func(b *testing.B) {
				if _, err := e.Loss(population.Mean); err != nil {
					b.Error(err)
				}
			}
			b.Run("one-vector", func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					loss(b)
				}
			})
			b.Run("goroutines", func(b *testing.B) {
				b.ReportAllocs()
				b.SetParallelism(16)
				b.RunParallel(func(pb *testing.PB) {
					for pb.Next() {
						loss(b)
					}
				})
			})
			b.Run("population", func(b *testing.B) {
				losses := make([]float64, population.Size)
				b.ReportAllocs()
				for b.Loop() {
					if err := e.Evaluate(b.Context(), population, eval.Batch{}, losses); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(losses)), "ns/member")
			})
		})
	}
}

// BenchmarkSwingUp gives the steps a second of a generation of 4,096 members.
func BenchmarkSwingUp(b *testing.B) {
	w, e := standard(b, "swingup")
	simulator, _ := w.Model.Simulator()
	population := gaussian(w.Model, 4096)
	for b.Loop() {
		lossesOf(b, e, population, eval.Batch{})
	}
	b.ReportMetric(float64(b.N*population.Size*w.Samples*simulator.Steps)/1e6/b.Elapsed().Seconds(), "Msteps/s")
}

// BenchmarkGeneration gives the time of a strategy's whole generation, on a batch of 128: noise, losses and the update.
func BenchmarkGeneration(b *testing.B) {
	for _, algorithm := range []string{"openes", "pgpe", "snes", "lowrank"} {
		b.Run(algorithm, func(b *testing.B) {
			w, e := standard(b, "mlp-mnist")
			c := search.Config{Algorithm: algorithm, Population: 1024}
			if algorithm == "lowrank" {
				c.Matrices = eval.Matrices(w.Model)
			}
			done := errors.New("the benchmark is over")
			o := search.Options{Evals: 1 << 40, Batch: 128, OnGeneration: func(search.Progress) error {
				if b.Loop() {
					return nil
				}
				return done
			}}
			if _, err := search.Run(b.Context(), e, cases.Must(search.New(w.Model.Init(1), c))(b), o); !errors.Is(err, done) {
				b.Fatal(err)
			}
		})
	}
}

// BenchmarkNodes gives the time of one estimate of all slopes, on a batch of 128.
func BenchmarkNodes(b *testing.B) {
	for _, name := range []string{"cnn-small", "mlp-mnist"} {
		b.Run(name, func(b *testing.B) {
			w, e := standard(b, name)
			estimator, slopes := cases.Must(e.NewEstimator(nil, 0))(b), make([]float32, w.Model.Len())
			p := eval.Probe{Params: w.Model.Init(1), Steps: make([]float32, estimator.Sites()), Batch: eval.Batch{Samples: rand.Perm(w.Samples)[:128]}}
			cases.Must(0, estimator.Calibrate(b.Context(), p, 0.2))(b)
			b.ReportAllocs()
			for b.Loop() {
				cases.Must(estimator.Estimate(b.Context(), p, slopes))(b)
			}
		})
	}
}

// standard opens a standard workload on a card, or skips.
func standard(b *testing.B, name string) (bench.Workload, *Evaluator) {
	if standin.Present() {
		b.Skip("needs a card")
	}
	all := bench.Workloads()
	w := all[slices.IndexFunc(all, func(w bench.Workload) bool { return w.Name == name })]
	return w, open(b, problemOf(b, w.Model, cases.Must(bench.RandomData(w.Model, w.Samples, 1))(b)), 0)
}
