package eval

import (
	"context"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
)

// NewLogPrior returns an evaluator whose loss is minus a model's [flat.Model.LogPrior], or nil if it has none. It runs on the caller's goroutine.
func NewLogPrior(model *flat.Model) (Evaluator, error) {
	prior, indices, err := model.PriorModel()
	if prior == nil {
		return nil, err
	}
	data, err := dataset.New(1, []float32{0}, []float32{0})
	if err != nil {
		return nil, err
	}
	problem, err := NewProblem(prior, data, flat.Loss{})
	if err != nil {
		return nil, err
	}
	pool, err := NewPool(problem, 1)
	if err != nil {
		return nil, err
	}
	return &logPrior{pool: pool, indices: indices, member: make([]float32, model.Len())}, nil
}

type logPrior struct {
	pool    *Pool
	indices []int

	sync.Mutex
	member, values []float32
	rows           Rows
}

func (p *logPrior) Dim() int     { return len(p.member) }
func (p *logPrior) Samples() int { return 0 }
func (p *logPrior) Close() error { return p.pool.Close() }

func (p *logPrior) Evaluate(ctx context.Context, population Population, _ Batch, losses []float64) error {
	check.Length("a member", population.Dim(), p.Dim())
	p.Lock()
	defer p.Unlock()
	p.values = slices.Grow(p.values[:0], population.Len()*len(p.indices))
	for i := range population.Len() {
		population.Member(i, p.member)
		for _, at := range p.indices {
			p.values = append(p.values, p.member[at])
		}
	}
	p.rows = rowsOf(population.Len(), len(p.indices), p.values)
	return p.pool.Evaluate(ctx, &p.rows, Batch{}, losses)
}
