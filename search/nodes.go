package search

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var nodesEntry = entry{
	Method:       registry.Method{Name: "nodes", Options: []string{"LearningRate"}, NeedsModel: true},
	new:          newNodes,
	defaults:     Config{LearningRate: 0.005}, // Its estimator chooses the passes and their steps.
	leastMembers: 2,
	batch:        128, // It learns from each sample apart, so larger batches repay their cost.
	vectors:      6,
	check:        checkNodes,
}

// nodes is node perturbation (Fiete and Seung, "Gradient learning in spiking neural networks by dynamic perturbation
// of conductances", 2006), with Adam. An [eval.Estimator] does the passes.
type nodes struct {
	*space
	adam
	mean   []float32
	centre *eval.Rows // the mean again
	steps  []float32  // the estimator's; nil before the first Run, and zeros until they have been found
	gain   float32    // brings slopes into the range in which Adam can square them; zero until there are some

	estimator eval.Estimator // which Run lends
	slope     []float32
	loss      [1]float64 // of the latest generation
}

func checkNodes(c Config, _, _ int) error {
	if c.Integer != nil {
		return option.Errorf("nodes estimates slopes, which integers do not have; expected another {Algorithm}")
	}
	return nil
}

func newNodes(s *space) method {
	n := len(s.start)
	mean := slices.Clone(s.start)
	return &nodes{space: s, mean: mean, centre: eval.NewRows(1, n, mean), adam: newAdam(n), slope: make([]float32, n)}
}

func (s *nodes) members() int       { return s.estimator.Passes() }
func (s *nodes) best() []float32    { return s.mean }
func (s *nodes) fields() []any      { return append(s.state(), s.mean, s.steps, &s.gain) }
func (s *nodes) travelled() float64 { return s.farthest(s.mean, s.stride) }
func (s *nodes) variant() int       { return len(s.steps) }
func (s *nodes) setVariant(n int)   { s.steps = zeros[float32](n) }
func (s *nodes) detach()            { s.estimator = nil }

// work counts the passes as four whole evaluations, since each runs only a part of the model.
func (s *nodes) work() int { return 4 }

// collapsed is never true, since the steps are found anew now and then.
func (s *nodes) collapsed() bool { return false }

// spread returns the step of the first site, since members do not differ in their parameters.
func (s *nodes) spread(int) float64 { return float64(at(s.steps, 0, 0)) }

// attach finds the estimator.
func (s *nodes) attach(evaluator eval.Evaluator) (err error) {
	prober, ok := evaluator.(eval.Prober)
	if !ok {
		return option.Errorf("nodes needs a model's layers, in a pool, a GPU or a cluster; use {Algorithm openes} for a function")
	}
	if s.estimator, err = prober.NewEstimator(s.config.Frozen, s.config.Population); err != nil {
		return option.Errorf("nodes cannot serve here: %w; use {Algorithm lowrank} or {Algorithm openes}", err)
	}
	if len(s.steps) != s.estimator.Sites() { // Another release may have divided the model into other sites.
		s.steps = make([]float32, s.estimator.Sites())
	}
	return nil
}

// calibrates reports whether a generation finds the steps anew. Outputs change their size fastest at the start.
func calibrates(generation int64) bool { return generation%256 == 0 || generation&(generation-1) == 0 }

func (s *nodes) step(ctx context.Context, batch eval.Batch, spent float64) (_ []float64, err error) {
	probe := eval.Probe{Params: s.mean, Steps: s.steps, Batch: batch, Turn: s.generation}
	if calibrates(s.generation) || slices.Contains(s.steps, 0) {
		if err := s.estimator.Calibrate(ctx, probe, s.config.Sigma); err != nil {
			return nil, err
		}
	}
	if s.loss[0], err = s.estimator.Estimate(ctx, probe, s.slope); err != nil {
		return nil, err
	}
	s.record.consider(s.centre, s.loss[:])
	if !s.set.HasNaN(s.slope) {
		s.descend(spent)
	}
	return s.loss[:], nil
}

// descend moves the mean against the estimate of the gradient.
func (s *nodes) descend(spent float64) {
	if s.gain == 0 {
		s.gain = gainFor(s.strideSize())
	}
	for i := 0; s.gain != 1 && i < len(s.slope); i++ {
		s.slope[i] *= s.gain * s.stride[i]
	}
	s.follow(s.space, s.mean, s.slope, -s.nextRate(s.space, spent))
	s.clamp(s.mean)
}

// strideSize returns the root mean square of the slopes for a stride, which are alike whatever the parameters' units.
func (s *nodes) strideSize() float64 {
	var squares float64
	for i, slope := range s.slope {
		x := float64(slope) * float64(s.stride[i])
		squares += float64(x * x)
	}
	return math.Sqrt(squares / float64(len(s.slope)))
}

// gainFor leaves slopes of a usual size as they are.
func gainFor(size float64) float32 {
	switch {
	case !(size > 1e-37 && size < 1e38):
		return 0
	case size > 1e-6 && size < 1e6:
		return 1
	}
	return float32(1 / size)
}
