package cluster

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nograd-go/nograd/eval"
)

// idle computes nothing, so that a benchmark times the cluster alone.
type idle struct {
	dim   int
	tasks *atomic.Int64
}

func (i idle) Dim() int   { return i.dim }
func (idle) Samples() int { return 0 }
func (idle) Close() error { return nil }

func (i idle) Evaluate(context.Context, eval.Population, eval.Batch, []float64) error {
	i.tasks.Add(1)
	return nil
}

// BenchmarkGeneration measures what a Gaussian generation on a batch of 256 adds
// to its arithmetic: the time, and the bytes on the wire, over loopback TCP.
func BenchmarkGeneration(b *testing.B) {
	for _, c := range []struct{ parameters, workers, members int }{
		{2306, 1, 1}, {2306, 1, 8}, {2306, 10, 80}, {2306, 100, 800}, {2306, 1000, 8000},
		{44426, 100, 800}, {44426, 1000, 8000}, {1e6, 10, 80},
	} {
		b.Run(fmt.Sprintf("parameters=%d/workers=%d/members=%d", c.parameters, c.workers, c.members), func(b *testing.B) {
			_, link := listen(b, anyPort, Link{Token: secret}) // The default token would add TLS.
			problem, tasks := linear(b, c.parameters-1, 1, 1), new(atomic.Int64)
			workers, workerLink := metered(link)
			for range c.workers {
				serve(b, workerLink, WorkerOptions{Known: problem, NewEvaluator: func(*eval.Problem) (eval.Evaluator, error) {
					return idle{c.parameters, tasks}, nil
				}})
			}
			coordinator, link := metered(link)
			e, g := openSplit(b, problem, link), gaussian(problem, c.members, 1)
			batch, losses := eval.Batch{Samples: make([]int, 256)}, make([]float64, c.members)
			generation := func() {
				g.Mean[0]++
				if err := e.Evaluate(b.Context(), g, batch, losses); err != nil {
					b.Fatal(err)
				}
			}
			for range 8 { // until every worker is known
				generation()
			}
			counters := map[string]*atomic.Int64{
				"tasks/op": tasks, "to-workers-B/op": &workers.received, "from-workers-B/op": &workers.sent,
				"to-run-B/op": &coordinator.received, "from-run-B/op": &coordinator.sent,
			}
			for _, counter := range counters {
				counter.Store(0)
			}
			for b.Loop() {
				generation()
			}
			for unit, counter := range counters {
				b.ReportMetric(float64(counter.Load())/float64(b.N), unit)
			}
		})
	}
}
