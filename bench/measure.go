package bench

import (
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// Calls are timed in rounds, so that a disturbance spoils a round and not the result.
const minRounds, usualRounds = 3, 25

// A Measurement is the cost of one call, after a first one that is not counted.
type Measurement struct {
	// Time is that of the median round of calls.
	Time time.Duration

	// GFLOPS counts two operations for each multiply-add of a weight that is
	// executed. Outputs that are skipped, activations and the loss add nothing.
	GFLOPS float64

	// Allocs and Bytes are heap allocations, rounded down. Go counts them for
	// the whole process, so they are those of the quietest round.
	Allocs, Bytes uint64
}

// Measure calls [eval.Workspace.Loss] on one goroutine for about that long, and
// at least four times. It panics as Loss does. The params should be finite: a
// NaN among them decides the loss before any layer runs.
func Measure(problem *eval.Problem, params []float32, duration time.Duration) Measurement {
	workspace := problem.NewWorkspace()
	m, _ := measure(flops(problem), duration, func() error {
		workspace.Loss(params)
		return nil
	})
	return m
}

// MeasurePopulation is like [Measure] for an evaluator of the problem. One call
// evaluates the whole population on all samples.
func MeasurePopulation(ctx context.Context, problem *eval.Problem, evaluator eval.Evaluator, population eval.Population, duration time.Duration) (Measurement, error) {
	losses := make([]float64, population.Len())
	return measure(flops(problem)*float64(len(losses)), duration, func() error {
		return evaluator.Evaluate(ctx, population, eval.Batch{}, losses)
	})
}

// flops returns the operations of one loss on all samples.
func flops(problem *eval.Problem) float64 {
	model, samples := problem.Model(), float64(problem.Data().Len())
	if s, ok := model.Simulator(); ok { // as if no episode ended early
		return 2 * float64(plan.WithLoss(model, 0).MultiplyAdds()) * float64(s.Steps) * samples
	}
	return 2 * float64(plan.New(model).MultiplyAdds()) * samples
}

func measure(flops float64, duration time.Duration, call func() error) (Measurement, error) {
	// The first call takes page faults and fills the caches.
	last, err := round(1, call)
	if err != nil {
		return Measurement{}, err
	}
	m := Measurement{Allocs: math.MaxUint64, Bytes: math.MaxUint64}
	var times []time.Duration
	for start := time.Now(); len(times) < minRounds || time.Since(start) < duration; {
		// A coarse clock can make a call seem free; the bound keeps the next round short.
		calls := max(1, int(duration/usualRounds/max(last.Time, time.Microsecond)))
		if last, err = round(calls, call); err != nil {
			return Measurement{}, err
		}
		times = append(times, last.Time)
		m.Allocs, m.Bytes = min(m.Allocs, last.Allocs), min(m.Bytes, last.Bytes)
	}
	slices.Sort(times)
	m.Time = max(times[len(times)/2], time.Nanosecond)
	m.GFLOPS = flops / float64(m.Time.Nanoseconds())
	return m, nil
}

// round returns the mean cost of that many calls.
func round(calls int, call func() error) (Measurement, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	for range calls {
		if err := call(); err != nil {
			return Measurement{}, err
		}
	}
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return Measurement{
		Time:   elapsed / time.Duration(calls),
		Allocs: (after.Mallocs - before.Mallocs) / uint64(calls),
		Bytes:  (after.TotalAlloc - before.TotalAlloc) / uint64(calls),
	}, nil
}
