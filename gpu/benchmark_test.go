//go:build cuda

package gpu

import (
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// BenchmarkCard gives the time of one loss on all samples: alone, among many goroutines' calls, and in a population.
func BenchmarkCard(b *testing.B) {
	if standin.Present() {
		b.Skip("needs a card")
	}
	for _, w := range bench.Workloads() {
		b.Run(w.Name, func(b *testing.B) {
			e := open(b, problemOf(b, w.Model, cases.Must(bench.RandomData(w.Model, w.Samples, 1))(b)), 0)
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
