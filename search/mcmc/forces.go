package mcmc

import (
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// probeShare is the share of its size by which a unit is moved. A pass moves it one way only, so that must be small: with 1/1024, steps are a sixth as long.
const probeShare = 1.0 / 16384

// forces estimates the slope of a target's energy, as a function of the position alone. It takes the loss's from node perturbation with
// fixed signs if the evaluator offers that, and there is no log_prior. Otherwise it takes central differences of the whole energy.
type forces struct {
	*walkers
	widths     []float64 // of the coordinates, for the differences
	calibrated []float32 // the vector at which the estimator's steps are found

	asked     eval.Evaluator // that the estimator is of
	estimator eval.Estimator
	stale     bool
	probe     eval.Probe
	slope     []float32
	whole     []float64

	points []float64
	found  survey
}

func newForces(w *walkers, widths []float64) forces {
	first := w.embedding.first
	return forces{
		walkers: w, widths: widths, calibrated: slices.Clone(first), whole: slices.Clone(w.embedding.start),
		probe: eval.Probe{Params: slices.Clone(first), Batch: eval.Batch{Seed: w.Seed}}, slope: make([]float32, len(first)),
	}
}

func (f *forces) calibrateAt(x []float64) {
	f.embedding.evaluate(f.whole, x)
	f.embedding.round(f.calibrated, f.whole)
	f.stale = true
}

// attach readies the estimator of the walkers' present evaluator.
func (f *forces) attach(ctx context.Context) error {
	if f.asked != f.evaluator {
		f.asked, f.estimator, f.stale = f.evaluator, nil, true
		if prober, ok := f.evaluator.(eval.Prober); ok && f.logPrior == nil {
			f.estimator, _ = prober.NewEstimator(f.Frozen, math.MaxInt32) // A simulator has none, and takes differences.
		}
	}
	if f.estimator == nil || !f.stale {
		return nil
	}
	f.probe.Steps = resized(f.probe.Steps, f.estimator.Sites())
	copy(f.probe.Params, f.calibrated)
	err := f.estimator.Calibrate(ctx, f.probe, probeShare)
	f.stale = err != nil
	return err
}

func (f *forces) slopeAt(ctx context.Context, slope, x []float64) error {
	if f.estimator == nil {
		return f.differences(ctx, slope, x)
	}
	t := f.embedding.target
	for k := range t.entries {
		e := &t.entries[k]
		f.whole[e.index], slope[k] = e.apply(e.origin + e.unit*x[k])
	}
	t.round(f.probe.Params, f.whole)
	loss, err := f.estimator.Estimate(ctx, f.probe, f.slope)
	if err != nil {
		return err
	}
	f.surveyed += int64(f.estimator.Passes())
	perLoss := f.betaNow
	if f.LogLoss {
		perLoss /= loss
	}
	for _, g := range t.groups {
		precision := g.precision(t.squares(f.whole, g))
		for _, k := range g.members {
			e := &t.entries[k]
			f.slope[e.index] += float32(precision * (f.whole[e.index] - e.centre) / (e.scale * e.scale) / perLoss)
		}
	}
	for k := range t.entries {
		e := &t.entries[k]
		slope[k] *= e.unit * perLoss * float64(f.slope[e.index])
		if e.law != nil || e.isBounded() {
			step := f.widths[k] / 100
			_, above := e.evaluate(x[k] + step)
			_, below := e.evaluate(x[k] - step)
			slope[k] += (above - below) / (2 * step)
		}
	}
	return nil
}

// differences gives no slope along a coordinate that meets a wall.
func (f *forces) differences(ctx context.Context, slope, x []float64) error {
	const share, most = 0.05, 256 // of a width; coordinates in one population
	for from := 0; from < f.dim; from += most {
		n := min(most, f.dim-from)
		f.points = resized(f.points, 2*n*f.dim)
		for i := range 2 * n {
			point, k := f.points[i*f.dim:][:f.dim], from+i/2
			copy(point, x)
			point[k] += share * f.widths[k] * float64(1-i%2*2)
		}
		if err := f.survey(ctx, &f.found, f.points); err != nil {
			return err
		}
		for i := range n {
			above, below := f.found.energies[2*i], f.found.energies[2*i+1]
			slope[from+i] = (above - below) / (2 * share * f.widths[from+i])
			if finite(above) != finite(below) {
				slope[from+i] = 0
			}
		}
	}
	return nil
}
