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
	p, err := p.prepare(ctx, population, batch)
	if err != nil {
		return err
	}
	p.items = itemJob{p, dst}
	return p.crew.Run(ctx, &p.items, population.Len(), p.workersFor(p.problem.program.Cost(n)*population.Len()))
}

// itemJob gives each worker whole members.
type itemJob struct {
	*Pool
	dst []float64
}

func (j *itemJob) Do(worker, i int) error {
	n, params := j.samples.inputs.Len(), j.member(worker, i)
	dst, scale, penalty := j.dst[i*n:][:n], j.problem.loss.Total(1, 1, 0), j.problem.penalty(params)
	j.workers[worker].sampleSums(dst, params, j.samples, 0, j.failed)
	for k := 0; k < n && (scale != 1 || penalty != 0); k++ {
		dst[k] = float64(scale*dst[k]) + penalty
	}
	return nil
}
