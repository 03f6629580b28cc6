package capi

import (
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/memory"
)

// A host is the evaluator that asks the host. One goroutine uses it.
type host struct {
	job *job
	dim int
}

func (h host) Dim() int   { return h.dim }
func (host) Samples() int { return 0 }
func (host) Close() error { return nil }

// Evaluate waits for an answer even past a deadline, since the host is at work on it.
func (h host) Evaluate(ctx context.Context, population eval.Population, _ eval.Batch, losses []float64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	question, err := members(population)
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
		copy(losses, answer)
		return nil
	case <-j.ctx.Done():
		j.withdraw()
		return j.ctx.Err()
	}
}

func members(p eval.Population) (Array, error) {
	if err := memory.Check("a generation", 8*float64(p.Len())*float64(p.Dim())); err != nil { // with the host's copy
		return Array{}, err
	}
	values := make([]float32, p.Len()*p.Dim())
	for i := range p.Len() {
		p.Member(i, values[i*p.Dim():][:p.Dim()])
	}
	return floatArray(values, p.Len(), p.Dim()), nil
}
