package advice

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// A policy's usual weights and steps suit observations whose sizes lie between these.
const smallObservation, largeObservation = 1e-3, 10

// FitToObservations adapts the search of a policy whose first layer is dense, and observes numbers far from the size of 1.
// The search then goes as it would for standardized observations. It changes the scale, and the start unless that is
// the user's own. The Config has the search's bounds, and the result is for its Centring.
func FitToObservations(t *source.Task, c search.Config, start, scale []float32, ownStart bool) *search.Centring {
	if !t.Model.IsSimulator() || t.Model.Policy() == nil {
		return nil
	}
	layer := t.Model.Nodes()[0]
	if _, dense := layer.Layer.(flat.Dense); !dense || len(layer.In) != 1 {
		return nil
	}
	weight, inputs := layer.Tensors[0], layer.In.Size()
	centring := &search.Centring{Weight: weight.Offset, Bias: -1, Units: weight.Shape[0], Means: make([]float32, inputs)}
	if len(layer.Tensors) > 1 {
		centring.Bias = layer.Tensors[1].Offset
	}
	centres := centring.Suits(c, len(start))
	for i, observed := range observe(t, start, c.Seed) {
		centre, spread := observed.moments()
		if !centres {
			centre, spread = 0, math.Hypot(centre, spread)
		}
		centring.Means[i] = float32(centre)
		for unit := range centring.Units {
			w := weight.Offset + unit*inputs + i
			scale[w] /= float32(spread)
			if !ownStart {
				start[w] /= float32(spread)
			}
			if !ownStart && centre != 0 {
				start[centring.Bias+unit] -= float32(start[w] * float32(centre))
			}
		}
	}
	if !slices.ContainsFunc(centring.Means, func(mean float32) bool { return mean != 0 }) {
		return nil
	}
	return centring
}

// An observation holds the finite values of one of a policy's inputs: those of first steps, and those of all steps.
type observation struct{ first, all []float64 }

// observe runs a few episodes with a vector. It returns nil if they cannot be run.
func observe(t *source.Task, params []float32, seed uint64) []observation {
	const episodes, mostValues = 16, 1 << 21
	problem := t.Train
	if data := problem.Data(); data.Len() > episodes {
		var err error
		if problem, err = t.Model.Problem(data.Head(episodes)); err != nil {
			return nil
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	observations, values := make([]observation, t.Model.Input().Size()), 0
	// An error leaves no values, and so changes nothing. The search meets it again, and reports it.
	_ = problem.Observe(ctx, params, seed, func(step int, inputs []float32) {
		if values += len(inputs); values > mostValues {
			stop()
			return
		}
		for i, x := range inputs {
			if x-x != 0 {
				continue
			}
			o := &observations[i]
			o.all = append(o.all, float64(x))
			if step == 0 {
				o.first = append(o.first, float64(x))
			}
		}
	})
	return observations
}

// moments returns the centre and the spread by which to standardize, which are 0 and 1 for an input of a usual size.
//
// An untrained policy may let a state run away, to sizes that a good one never meets. So an
// input counts as large only if it starts so, and its size at the start limits its moments.
func (o observation) moments() (centre, spread float64) {
	if len(o.first) == 0 {
		return 0, 1
	}
	slices.Sort(o.all)
	quantile := func(share float64) float64 { return stat.Quantile(share, stat.Empirical, o.all, nil) }
	const deviationsIn80Percent = 2.56 // of a normal distribution
	centre, spread = quantile(0.5), (quantile(0.9)-quantile(0.1))/deviationsIn80Percent

	mean, deviation := stat.PopMeanStdDev(o.first, nil)
	size := math.Hypot(mean, deviation)
	switch largest := max(-o.all[0], o.all[len(o.all)-1]); {
	case size > largeObservation:
		centre, spread = min(mean+size, max(mean-size, centre)), min(size, spread)
	case largest >= smallObservation || largest < 1e-30:
		return 0, 1
	}
	spread = max(spread, deviation)
	if spread < 1e-4*math.Abs(centre) || spread == 0 { // It hardly varies, so far.
		return 0, max(size, math.Abs(centre), 1e-30)
	}
	return centre, spread
}
