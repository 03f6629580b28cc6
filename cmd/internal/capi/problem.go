package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

type problem struct {
	*model
	task    *run.Task
	compute run.Compute
	seed    uint64
	first   int64 // the number of the first sample
	workers freeList[*worker]

	// others counts the calls and jobs that use the task, beside the problem's own handle. At −1 its files are unmapped.
	others atomic.Int64

	starting sync.Mutex
	backEnd  run.BackEnd // nil until it is needed
	closed   bool
}

// A worker is what one call needs for one vector.
type worker struct {
	*eval.Workspace
	buffer []float32
	batch  []int
}

// NewProblem joins a model, or else one that the options name, with its data.
func NewProblem(r *Request) (object, error) {
	var o struct {
		modelOptions
		frameOptions
		FromOne bool `help:"Count classes and a batch's samples from 1."`
	}
	p, s := new(problem), run.Source{Seed: run.DefaultSeed}
	err := r.read(option.Of(&o, &s, &p.compute).For("task"), "x", "y", "test_x", "test_y")
	if err != nil {
		return nil, err
	}
	if err := r.readData(&s, o.frameOptions); err != nil {
		return nil, err
	}
	p.seed = s.Seed
	if r.Parent != 0 && o.modelOptions != (modelOptions{}) {
		err = errors.New("the model has its `file`, `text` and `layout` already; expected none of those")
	} else if r.Parent != 0 {
		p.model, err = find[*model](r.Parent, "a model")
	} else {
		p.model = new(model)
		if p.Model, err = o.load(&s); err == nil {
			err = p.settle(o.modelOptions, r)
		}
	}
	if err == nil && o.FromOne {
		p.first, err = 1, p.countClassesFromZero(&s)
	}
	if err != nil {
		return nil, err
	}
	if p.task, err = s.Task(p.Model); err != nil || !p.compute.Device.CUDA {
		return p, err
	}
	if _, err = p.evaluator(); err != nil {
		p.release()
	}
	return p, err
}

// hold returns a problem whose data stays valid until it is released, even if its handle is freed before then.
func hold(h Handle) (*problem, error) {
	handles.RLock() // Free waits for this before it lets go of the problem.
	defer handles.RUnlock()
	p, err := lookUp[*problem](h, "a problem")
	if err == nil {
		p.others.Add(1)
	}
	return p, err
}

func (p *problem) release() {
	if p.others.Add(-1) < 0 {
		p.task.Unmap()
	}
}

func (p *problem) describe() any {
	fields := p.model.describe().(map[string]any)
	fields["samples"], fields["work"], fields["notes"] = p.task.Samples(), p.task.Work(), spellAll(p.task.Notes)
	fields["metric_names"] = append([]string{lossName}, p.task.Train.Metrics()...)
	fields["table"] = p.task.Preparation.Table != nil
	return fields
}

func (p *problem) evaluator() (_ run.BackEnd, err error) {
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.closed {
		return nil, statusError{stale, errors.New("the problem has been freed")}
	} else if p.backEnd == nil {
		p.backEnd, err = p.compute.BackEnd(p.task.Train)
	}
	return p.backEnd, err
}

func (p *problem) close() error {
	defer p.release()
	p.starting.Lock()
	defer p.starting.Unlock()
	if p.closed = true; p.backEnd == nil {
		return nil
	}
	return p.backEnd.Close()
}

// choose returns nil for all samples, or the batch in dst[:0].
func (p *problem) choose(dst []int, batch []int64) ([]int, error) {
	if batch == nil {
		return nil, nil
	} else if len(batch) == 0 {
		return nil, errors.New("the batch is empty; expected at least one sample")
	}
	dst, n := dst[:0], int64(p.task.Train.Data().Len())
	for _, sample := range batch {
		if sample < p.first || sample >= n+p.first {
			return nil, fmt.Errorf("the batch has the sample %d; expected %d to %d", sample, p.first, n+p.first-1)
		}
		dst = append(dst, int(sample-p.first))
	}
	return dst, nil
}

// Loss evaluates on the calling goroutine, unless the problem is on a card. A nil seed is the problem's own.
func Loss(h Handle, params []float32, batch []int64, seed *uint64) (float64, error) {
	p, err := hold(h)
	if err != nil {
		return 0, err
	}
	defer p.release()
	chosen := p.seed
	if seed != nil {
		chosen = *seed
	}
	if p.compute.Device.CUDA {
		losses := make([]float64, 1)
		err := Losses(h, Matrix{1, len(params), params}, batch, chosen, losses, nil)
		return losses[0], err
	}
	if err := p.check(len(params)); err != nil {
		return 0, err
	}
	w := p.workers.take()
	if w == nil {
		w = &worker{Workspace: p.task.Train.NewWorkspace(), buffer: make([]float32, len(p.order))}
	}
	loss := 0.0
	samples, err := p.choose(w.batch, batch)
	if samples != nil {
		w.batch = samples
	}
	if err == nil {
		w.SetSeed(chosen)
		loss = w.BatchLoss(p.in(w.buffer, params), samples)
	}
	p.workers.put(w)
	return loss, err
}

// Losses evaluates on the problem's back end. If job is not nil, it does so in the background.
func Losses(h Handle, vectors Matrix, batch []int64, seed uint64, losses []float64, job *Handle) error {
	return evaluate(h, vectors, batch, seed, losses, job, false)
}

// Metrics is Losses with a row of values for each vector, as the field metric_names lists them.
func Metrics(h Handle, vectors Matrix, batch []int64, seed uint64, values []float64, job *Handle) error {
	return evaluate(h, vectors, batch, seed, values, job, true)
}

func evaluate(h Handle, vectors Matrix, batch []int64, seed uint64, values []float64, job *Handle, metrics bool) error {
	p, err := hold(h)
	if err != nil {
		return err
	}
	defer p.release()
	samples, err := p.choose(nil, batch)
	if err = cmp.Or(p.check(vectors.Width), err); err != nil {
		return err
	}
	if columns := 1 + len(p.task.Train.Metrics()); metrics && len(values) != vectors.Rows*columns {
		return fmt.Errorf("there is room for %d numbers of each vector; expected %d, for the loss and the metrics", len(values)/vectors.Rows, columns)
	}
	evaluator, err := p.evaluator()
	if err != nil {
		return err
	}
	population := eval.Population(reordered{vectors, p.model})
	if p.order == nil {
		population = eval.NewRows(vectors.Rows, vectors.Width, vectors.Values)
	}
	work := func(ctx context.Context) error {
		if metrics {
			return eval.Measure(ctx, evaluator, population, eval.Batch{Samples: samples, Seed: seed}, values)
		}
		return evaluator.Evaluate(ctx, population, eval.Batch{Samples: samples, Seed: seed}, values)
	}
	if job == nil {
		return work(context.Background())
	}
	*job = register(newJob().on(p).start(work))
	return nil
}

// reordered is a population in the host's order.
type reordered struct {
	vectors Matrix
	model   *model
}

func (r reordered) Len() int                    { return r.vectors.Rows }
func (r reordered) Dim() int                    { return len(r.model.order) }
func (r reordered) Member(i int, dst []float32) { r.model.in(dst, r.vectors.row(i)) }
