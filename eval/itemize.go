package eval

import (
	"cmp"
	"context"

	"github.com/nograd-go/nograd/internal/check"
)

// An Itemizer is an [Evaluator] that can give each sample's own loss.
type Itemizer interface {
	Evaluator

	// CheckSampleLosses returns why this loss has none for each sample, or nil.
	CheckSampleLosses() error

	// SampleLosses stores in dst[i*n+k] the loss of member i on sample k alone, of the batch's n. That includes
	// the scale and the penalties, so its mean over the samples is what Evaluate gives.
	SampleLosses(ctx context.Context, population Population, batch Batch, dst []float64) error
}

// CheckSampleLosses implements [Itemizer].
func (p *Pool) CheckSampleLosses() error {
	return cmp.Or(check.SampleLosses(p.problem.loss.Averages, p.Noisy()), p.problem.checkBatch(nil))
}

// SampleLosses implements [Itemizer].
func (p *Pool) SampleLosses(ctx context.Context, population Population, batch Batch, dst []float64) error {
	return p.sampleLossesOn(ctx, p.executor, population, batch, dst)
}

// sampleLossesOn is SampleLosses on any executor of the pool's team that gives the problem's losses.
func (p *Pool) sampleLossesOn(ctx context.Context, e *executor, population Population, batch Batch, dst []float64) error {
	n := cmp.Or(len(batch.Samples), p.Samples())
	check.Length("a member", population.Dim(), p.Dim())
	check.Length("dst", len(dst), population.Len()*n)
	if err := cmp.Or(p.CheckSampleLosses(), p.problem.checkBatch(batch.Samples)); err != nil {
		return err
	}
	if err := p.crew.Reserve(ctx); err != nil {
		return err
	}
	defer p.crew.Release()
	return e.sampleLosses(ctx, population, batch, dst)
}
