package search

import (
	"context"

	"github.com/nograd-go/nograd/eval"
)

// isMapped reports whether parameters differ from the search's coordinates, by a frame, by rounding or by centring.
func (s *space) isMapped() bool {
	return s.frame != nil || s.config.Integer != nil || s.config.Centring != nil
}

// parameter returns entry i of a point in the user's units.
func (s *space) parameter(p point, i int) float64 {
	if c := s.config.Centring; c.owns(i) {
		return float64(bias(c, p.x, i))
	}
	return s.parameterAt(i, p.at(i))
}

func (s *space) parameterAt(i int, coordinate float64) float64 {
	x := coordinate
	if s.frame != nil {
		x = s.frame.parameter(i, coordinate)
	}
	if s.isInteger(int32(i)) {
		return s.round(i, x)
	}
	return x
}

// A mapped is a population of coordinates as one of parameters.
type mapped struct {
	eval.Population
	space *space
}

func (p *mapped) Member(i int, dst []float32) {
	p.Population.Member(i, dst)
	restoreBiases(p.space.config.Centring, dst)
	for k, u := range dst {
		dst[k] = float32(p.space.parameterAt(k, float64(u)))
	}
}

func (p *mapped) Member64(i int, dst []float64) {
	eval.Member64(p.Population, i, dst)
	restoreBiases(p.space.config.Centring, dst)
	for k, u := range dst {
		dst[k] = p.space.parameterAt(k, u)
	}
}

// A mappedEvaluator takes populations of coordinates. It serves one goroutine.
type mappedEvaluator struct {
	eval.Evaluator
	asked mapped
}

// around returns an evaluator of the space's coordinates.
func (s *space) around(e eval.Evaluator) eval.Evaluator {
	if !s.isMapped() || e == nil {
		return e
	}
	return &mappedEvaluator{e, mapped{space: s}}
}

func (e *mappedEvaluator) Noisy() bool       { return isNoisy(e.Evaluator) }
func (e *mappedEvaluator) Metrics() []string { return eval.Metrics(e.Evaluator) }

func (e *mappedEvaluator) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	e.asked.Population = population
	return e.Evaluator.Evaluate(ctx, &e.asked, batch, losses)
}

func (e *mappedEvaluator) Measure(ctx context.Context, population eval.Population, batch eval.Batch, values []float64) error {
	e.asked.Population = population
	return eval.Measure(ctx, e.Evaluator, &e.asked, batch, values)
}
