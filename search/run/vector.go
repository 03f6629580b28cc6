package run

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run/internal/advice"
)

// A Vector is what a request says of each parameter. Each field is nil, or has a value for every parameter.
type Vector struct {
	// Starts64 takes the place of a request's Starts for a function of float64. The run's vectors are then float64.
	Starts64 [][]float64

	// Lower and Upper narrow the model's own bounds. They may be infinite.
	Lower, Upper []float64

	// Sigmas is a search's first noise in each parameter's own units, in place of one Sigma.
	Sigmas []float64
}

// starts returns the number of starting vectors.
func (r *Request) starts() int { return len(r.Starts) + len(r.Starts64) }

// firstStart returns the first of Starts, or nil.
func (r *Request) firstStart() []float32 {
	if len(r.Starts) == 0 {
		return nil
	}
	return r.Starts[0]
}

func (r *Request) checkVector(t *Task) error {
	switch {
	case r.Starts64 != nil && (r.Starts != nil || t.Func == nil):
		return errors.New("Starts64 is for a function, in place of Starts; a model's parameters are float32")
	case t.Func != nil && r.starts() == 0:
		return option.Errorf("a function has no initial vector; expected one as {Starts}")
	case r.Sigmas != nil && (r.Kind != Searching || r.Search.Sigma != 0 || r.Search.Scale != nil):
		return option.Errorf("a sigma for each parameter is for a search, in place of one {Sigma} and of a scale")
	}
	if err := cmp.Or(checkStarts(r.Starts, t.Dim()), checkStarts(r.Starts64, t.Dim())); err != nil {
		return err
	}
	for i, n := range []int{len(r.Lower), len(r.Upper), len(r.Sigmas), len(r.Search.Lower), len(r.Search.Upper)} {
		if n != 0 && n != t.Dim() {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Lower", "Upper", "Sigmas"}[i%3], n, t.Dim())
		}
	}
	if i := slices.IndexFunc(r.Sigmas, func(x float64) bool { return !(x > 0) || math.IsInf(x, 1) }); i >= 0 {
		return fmt.Errorf("parameter %d has the sigma %g; expected a positive number", i, r.Sigmas[i])
	}
	lower, upper := r.bounds(t)
	for i := range lower {
		if !(lower[i] <= upper[i]) {
			return fmt.Errorf("parameter %d has the bounds [%.7g, %.7g], with no number between them", i, lower[i], upper[i])
		}
	}
	return nil
}

func checkStarts[T any](starts [][]T, dim int) error {
	if i := slices.IndexFunc(starts, func(start []T) bool { return len(start) != dim }); i >= 0 {
		return fmt.Errorf("the start has %d parameters; expected %d", len(starts[i]), dim)
	}
	return nil
}

// bounds returns the narrowest of the model's and the request's. Both are nil, or neither is.
func (r *Request) bounds(t *Task) (lower, upper []float64) {
	if t.Func == nil {
		lower, upper = t.Model.Bounds()
	}
	if lower == nil && len(r.Lower)+len(r.Upper)+len(r.Search.Lower)+len(r.Search.Upper) > 0 {
		lower, upper = slices.Repeat([]float64{math.Inf(-1)}, t.Dim()), slices.Repeat([]float64{math.Inf(1)}, t.Dim())
	}
	narrow(lower, r.Lower, math.Max)
	narrow(upper, r.Upper, math.Min)
	narrow(lower, r.Search.Lower, math.Max)
	narrow(upper, r.Search.Upper, math.Min)
	return lower, upper
}

func narrow[T float32 | float64](bounds []float64, by []T, choose func(a, b float64) float64) {
	for i, x := range by {
		bounds[i] = choose(bounds[i], float64(x))
	}
}

func (r *Request) hints(t *Task) advice.Hints {
	h := advice.Hints{Algorithm: r.Search.Algorithm, OwnStart: r.starts() > 0}
	h.Lower, h.Upper = r.bounds(t)
	return h
}

// scalesItself reports whether a search takes the size of its steps from its start and its bounds, since none is given.
func (r *Request) scalesItself(t *Task) bool {
	c := r.Search
	return c.Sigma == 0 && c.LearningRate == 0 && c.Scale == nil && r.Sigmas == nil && advice.HasUnits(t, r.hints(t))
}

// NewStrategy returns the strategy with which a search of the task would begin, for a loop of your own.
func (r Request) NewStrategy(t *Task) (*search.Strategy, error) {
	resolved, err := r.Resolve(t)
	if err != nil {
		return nil, err
	}
	if advice.UsesMetrics(resolved.Search) {
		return nil, option.Errorf("a loop of your own tells only losses; for {Constraints}, {Objectives} or {Descriptors}, run a search")
	}
	return resolved.newStrategy(t)
}

// newStrategy takes a resolved request.
func (r *Request) newStrategy(t *Task) (_ *search.Strategy, err error) {
	c, h := r.Search, r.hints(t)
	if choice := advice.Strategy(t, c, r.Evals); choice.Algorithm == c.Algorithm {
		c.Sigma, c.LearningRate = cmp.Or(c.Sigma, choice.Sigma), cmp.Or(c.LearningRate, choice.LearningRate)
	}
	if c, err = c.Resolve(t.Dim()); err != nil {
		return nil, err
	}
	if r.Starts64 != nil {
		v := search.Vector64{Start: r.Starts64[0], Lower: h.Lower, Upper: h.Upper, Scale: floats.Convert[float64](c.Scale)}
		if v.Scale == nil {
			v.Scale = fitScale(r, t, slices.Repeat([]float64{1}, t.Dim()), v.Start, c.Sigma)
		}
		c.Lower, c.Upper, c.Scale = nil, nil, nil
		return search.New64(v, c)
	}
	start, scale := r.firstStart(), slices.Repeat([]float32{1}, t.Dim())
	c.Lower, c.Upper = nil, nil
	for i := range h.Lower {
		lower, upper := floats.Within(h.Lower[i], h.Upper[i])
		c.Lower, c.Upper = append(c.Lower, lower), append(c.Upper, upper)
	}
	if t.Func == nil {
		start, scale = advice.Place(t, start, c)
	}
	if t.Func == nil && c.Scale == nil && c.Centring == nil && r.Sigmas == nil {
		c.Centring = advice.FitToObservations(t, c, start, scale, h.OwnStart)
	}
	if c.Scale == nil {
		c.Scale = fitScale(r, t, scale, start, c.Sigma)
	}
	return search.New(start, c)
}

// fitScale changes the scale of a model's layers, or one of ones, to what the request says or implies.
func fitScale[T float32 | float64](r *Request, t *Task, scale, start []T, sigma float64) []T {
	for i, own := range r.Sigmas {
		scale[i] = T(own / sigma)
	}
	if r.scalesItself(t) {
		advice.Rescale(scale, start, t, r.hints(t))
	}
	return scale
}
