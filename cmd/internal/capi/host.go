package capi

import (
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/memory"
)

// A host is the evaluator that asks the host. One goroutine uses it.
type host struct {
	job     *job
	dim     int
	precise bool // it takes float64
}

func (h host) Dim() int   { return h.dim }
func (host) Samples() int { return 0 }
func (host) Close() error { return nil }

func (h host) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	return h.Measure(ctx, population, batch, losses)
}

// Measure takes rows of any length. It waits for an answer even past a deadline, since the host is at work on it.
func (h host) Measure(ctx context.Context, population eval.Population, _ eval.Batch, values []float64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	question, err := members(population, h.precise)
	if err != nil {
		return err
	}
	j := h.job
	j.Lock()
	j.question = question
	j.Unlock()
	select {
	case j.asked <- struct{}{}:
	default:
	}
	select {
	case answer := <-j.told:
		copyRows(values, answer, population.Len())
		return nil
	case <-j.ctx.Done():
		j.withdraw()
		return j.ctx.Err()
	}
}

func members(p eval.Population, precise bool) (Array, error) {
	if err := memory.Check("a generation", 16*float64(p.Len())*float64(p.Dim())); err != nil { // with the host's copy
		return Array{}, err
	}
	if precise {
		rows := eval.Rows64{Values: make([]float64, p.Len()*p.Dim()), Width: p.Dim()}
		for i := range p.Len() {
			eval.Member64(p, i, rows.Row(i))
		}
		return doubleArray(rows.Values, p.Len(), p.Dim()), nil
	}
	values := make([]float32, p.Len()*p.Dim())
	for i := range p.Len() {
		p.Member(i, values[i*p.Dim():][:p.Dim()])
	}
	return floatArray(values, p.Len(), p.Dim()), nil
}
