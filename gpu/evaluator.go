package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/check"
)

// ErrNotBuilt is returned by [New] in a program that was built without the tag cuda.
var ErrNotBuilt = errors.New("nograd is running without CUDA; a command needs `. gpu/env.sh && go build -tags cuda ./cmd/nograd`, " +
	"and Python and Julia need a toolkit at installation and a driver at the start (see docs/gpu.md)")

// Options choose a card, and how much of it to take.
type Options struct {
	// Device is the card's number, from 0.
	Device int

	// Memory is the budget of device memory, in bytes. Work that needs more
	// goes through in chunks. Zero means 1 GiB, or more if the model is large.
	Memory int64
}

// An Evaluator is an [eval.Evaluator] on one card. Calls from different
// goroutines on the same samples share launches, and none allocates.
type Evaluator struct {
	problem *eval.Problem
	outputs int // for one sample
	name    string
	bytes   int

	main       *stage
	measuring  *stage // gives the metrics too
	factorizer factorizer
	summing    summing
	queue      queue
	stopped    chan struct{}
	closeErr   error
}

var _ interface {
	eval.Freezer
	eval.Itemizer
	eval.Measurer
	eval.Prober
} = (*Evaluator)(nil)

// New compiles a problem for a card, and reserves all the memory that it will use.
func New(problem *eval.Problem, options Options) (*Evaluator, error) {
	if options.Memory < 0 {
		return nil, fmt.Errorf("the memory budget is %d bytes; expected a positive number", options.Memory)
	}
	e := &Evaluator{problem: problem, outputs: problem.Model().Output().Size(), stopped: make(chan struct{})}
	e.queue.ready.L, e.summing.errand = &e.queue.mu, e.summing.sum
	started := make(chan error)
	go e.serve(options, started)
	if err := <-started; err != nil {
		<-e.stopped
		return nil, err
	}
	return e, nil
}

// serve owns the card. Its thread, to which the CUDA context is bound, ends with it.
func (e *Evaluator) serve(options Options, started chan<- error) {
	runtime.LockOSThread()
	defer close(e.stopped)
	card, err := openDriver(options.Device)
	if err != nil {
		started <- err
		return
	}
	defer func() { e.closeErr = card.close() }()
	engine, err := newEngine(card, e.problem, int(options.Memory))
	if err == nil {
		e.measuring, err = engine.measuringStage(e.problem)
	}
	if err != nil {
		started <- err
		return
	}
	engine.maker = startMaker(e.Dim())
	defer engine.maker.stop()
	e.name, e.bytes, e.main = card.name(), engine.bytes, engine.main
	e.queue.stop = engine.stop
	started <- nil
	for engine.round(&e.queue) {
	}
}

// Name returns the card's name.
func (e *Evaluator) Name() string { return e.name }

// Bytes returns the device memory that is reserved.
func (e *Evaluator) Bytes() int64 { return int64(e.bytes) }

// Dim returns the number of the model's parameters.
func (e *Evaluator) Dim() int { return e.problem.Model().Len() }

// Samples returns the number of samples in the data.
func (e *Evaluator) Samples() int { return e.problem.Data().Len() }

// Noisy is [eval.Problem.Noisy].
func (e *Evaluator) Noisy() bool { return e.problem.Noisy() }

// Evaluate implements [eval.Evaluator].
func (e *Evaluator) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	return frozen{e, e.main}.Evaluate(ctx, population, batch, losses)
}

// CheckSampleLosses implements [eval.Itemizer].
func (e *Evaluator) CheckSampleLosses() error {
	return cmp.Or(check.SampleLosses(e.main.plan.Loss.Averages, e.Noisy()), e.checkBatch(nil))
}

// SampleLosses implements [eval.Itemizer].
func (e *Evaluator) SampleLosses(ctx context.Context, population eval.Population, batch eval.Batch, dst []float64) error {
	return frozen{e, e.main}.SampleLosses(ctx, population, batch, dst)
}

func (e *Evaluator) checkBatch(samples []int) error {
	if !e.problem.HasLoss() {
		return check.ErrNoLabels
	}
	return check.Batch(samples, e.Samples())
}

// Loss returns the loss of one vector on all samples, with the seed zero. Any number of goroutines may call it at once.
func (e *Evaluator) Loss(params []float32) (float64, error) {
	check.Length("params", len(params), e.Dim())
	if err := e.checkBatch(nil); err != nil {
		return 0, err
	}
	return e.queue.submit(work{ctx: context.Background(), stage: e.main, vector: params})
}

// Outputs stores the model's output for each sample in dst, one after another.
func (e *Evaluator) Outputs(ctx context.Context, dst, params []float32) error {
	if e.main.plan.Episode != nil {
		return check.ErrNoOutputs
	}
	check.Length("params", len(params), e.Dim())
	check.Length("dst", len(dst), e.Samples()*e.outputs)
	_, err := e.queue.submit(work{ctx: ctx, stage: e.main, vector: params, outputs: dst})
	return err
}

// send has the card's thread do an errand, in a round of its own.
func (e *Evaluator) send(ctx context.Context, errand func(*engine) error) error {
	_, err := e.queue.submit(work{ctx: ctx, stage: e.main, errand: errand})
	return err
}

// Close finishes the calls in progress, and frees the card.
func (e *Evaluator) Close() error {
	e.queue.close()
	<-e.stopped
	return e.closeErr
}
