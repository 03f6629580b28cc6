package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/probe"
)

// A Prober is an [Evaluator] that can move a model's units one at a time, and see what that does to each sample's loss.
type Prober interface {
	Evaluator

	// NewEstimator returns one for the parameters that are not frozen; frozen may be nil. Passes, if not zero, is about
	// how many passes of the batch an estimate makes. It fails for a simulator, or a loss with averages.
	NewEstimator(frozen []bool, passes int) (Estimator, error)
}

// An Estimator finds the slopes of a loss from forward passes alone, by node perturbation: see docs/search.md.
// It serves one goroutine, and allocates nothing unless its batch is larger than any before it.
type Estimator interface {
	// Passes returns how many times an estimate takes the batch through all or part of the model.
	Passes() int

	// Sites returns the length of [Probe.Steps]: one for each layer, or set of other parameters.
	Sites() int

	// Calibrate sets p.Steps to suit p.Params. Sigma, if not zero, is their share of each site's typical value.
	Calibrate(ctx context.Context, p Probe, sigma float64) error

	// Estimate stores an estimate of the slope along each free parameter, and returns the loss, both on p.Batch.
	Estimate(ctx context.Context, p Probe, slope []float32) (loss float64, err error)
}

// A Probe says where an [Estimator] looks, and how.
type Probe struct {
	Params []float32
	Steps  []float32 // how far each site's units move
	Batch            // whose seed decides in which direction

	// Turn should count the estimates. Where there are fewer passes than units, it gives each its turn.
	Turn int64
}

// NewEstimator implements [Prober]. Its memory lies outside the pool's budget, as a strategy's does.
func (p *Pool) NewEstimator(frozen []bool, passes int) (Estimator, error) {
	if frozen != nil {
		check.Length("frozen", len(frozen), p.Dim())
	}
	if err := p.problem.checkBatch(nil); err != nil {
		return nil, err
	}
	steps, err := probe.New(graph.Hold(p.problem.graph), p.problem.data.Labels().Width(), frozen, passes)
	if err != nil {
		return nil, err
	}
	e := &poolEstimator{pool: p}
	if e.engine, err = steps.NewEstimator(p.problem.set, p.crew, p.size); err != nil {
		return nil, err
	}
	return e, nil
}

type poolEstimator struct {
	pool   *Pool
	engine *probe.Estimator
	chosen samples
	list   [probe.MaxSamples]int
	part   []float32 // the slopes of one
}

func (e *poolEstimator) Passes() int { return e.engine.Passes() }
func (e *poolEstimator) Sites() int  { return e.engine.Sites() }

// begin reserves the crew, unless it fails, and returns the size of the batch.
func (e *poolEstimator) begin(ctx context.Context, p Probe) (samples int, err error) {
	check.Length("Params", len(p.Params), e.pool.Dim())
	check.Length("Steps", len(p.Steps), e.Sites())
	if err := cmp.Or(check.Probe(nil, p.Turn), e.pool.problem.checkBatch(p.Samples)); err != nil {
		return 0, err
	}
	return cmp.Or(len(p.Samples), e.pool.Samples()), e.pool.crew.Reserve(ctx)
}

func (e *poolEstimator) request(p Probe, part probe.Part) probe.Request {
	list := e.list[:part.End-part.First]
	for i := range list {
		if list[i] = part.First + i; p.Samples != nil {
			list[i] = p.Samples[part.First+i]
		}
	}
	e.chosen.choose(&e.pool.problem.all, list)
	return probe.Request{Params: p.Params, Inputs: &e.chosen.inputs, Labels: &e.chosen.labels, Steps: p.Steps, Seed: part.Seed, Turn: part.Turn}
}

func (e *poolEstimator) Calibrate(ctx context.Context, p Probe, sigma float64) error {
	n, err := e.begin(ctx, p)
	if err != nil {
		return err
	}
	defer e.pool.crew.Release()
	return e.engine.Calibrate(ctx, e.request(p, probe.Part{End: min(n, probe.CalibrationSamples), Seed: p.Seed, Turn: p.Turn}), float32(sigma))
}

func (e *poolEstimator) Estimate(ctx context.Context, p Probe, slope []float32) (loss float64, err error) {
	check.Length("slope", len(slope), e.pool.Dim())
	if err := check.Probe(p.Steps, 0); err != nil {
		return 0, err
	}
	n, err := e.begin(ctx, p)
	if err != nil {
		return 0, err
	}
	defer e.pool.crew.Release()
	if probe.Parts(n) == 1 {
		return e.engine.Estimate(ctx, slope, e.request(p, probe.PartOf(n, p.Seed, p.Turn, 0)))
	}
	e.part = slices.Grow(e.part[:0], len(slope))[:len(slope)]
	clear(slope)
	for i := range probe.Parts(n) {
		part := probe.PartOf(n, p.Seed, p.Turn, i)
		own, err := e.engine.Estimate(ctx, e.part, e.request(p, part))
		if err != nil {
			return 0, err
		}
		e.pool.problem.set.AddScaled(slope, e.part, part.Share)
		loss += float64(float64(part.Share) * own)
	}
	return loss, nil
}
