package run

import (
	"context"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A watcher is a function that remembers the metrics of the member with the least loss in its latest
// population. So the history has them with no further call. It serves one goroutine.
type watcher struct {
	eval.Measurer
	values, latest []float64
}

func (w *watcher) Noisy() bool {
	says, ok := w.Measurer.(interface{ Noisy() bool })
	return ok && says.Noisy()
}

func (w *watcher) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	columns := 1 + len(w.Metrics())
	if columns == 1 {
		return w.Measurer.Evaluate(ctx, population, batch, losses)
	}
	w.values = slices.Grow(w.values[:0], columns*len(losses))[:columns*len(losses)]
	err := w.Measure(ctx, population, batch, w.values)
	for i := range losses {
		losses[i] = w.values[i*columns]
	}
	return err
}

func (w *watcher) Measure(ctx context.Context, population eval.Population, batch eval.Batch, values []float64) error {
	if err := w.Measurer.Measure(ctx, population, batch, values); err != nil || len(values) == 0 {
		return err
	}
	columns, best := len(values)/population.Len(), 0
	for at := 0; at < len(values); at += columns {
		if values[at] < values[best] || values[best] != values[best] {
			best = at
		}
	}
	w.latest = append(w.latest[:0], values[best+1:best+columns]...)
	return nil
}
