package mcmc

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/search"
)

// A peak is the best mode that a search has found. Entries with no stated prior start widely around it.
type peak struct {
	point  []float64
	energy float64
	widths []float64 // how far each coordinate can go alone before the energy has risen by about 1
	scales []float64 // of the Cauchy distributions that those entries start from; zero for the others
}

func newPeak(dim int) peak {
	return peak{point: make([]float64, dim), widths: make([]float64, dim), scales: make([]float64, dim)}
}

func (p *peak) fields() []any { return []any{p.point, &p.energy, p.widths, p.scales} }

// baseEnergy returns that of the Cauchy distributions, but for a constant.
func (p *peak) baseEnergy(x []float64) (energy float64) {
	product := 1.0 // which saves logarithms
	for k, scale := range p.scales {
		if scale != 0 {
			gap := (x[k] - p.point[k]) / scale
			product *= 1 + gap*gap
		}
		if product > 1e100 {
			energy, product = energy+math.Log(product), 1
		}
	}
	return energy + math.Log(product)
}

// A landscape is a target as a search sees it. A parameter with no bounds is in its own units, since a search takes hints from those.
type landscape struct {
	*walkers
	points []float64
	found  survey

	ignoresPrior bool // but for where that is zero
}

func (l *landscape) Dim() int     { return l.dim }
func (l *landscape) Samples() int { return 0 }
func (l *landscape) Close() error { return nil }

func (l *landscape) toCoordinates(x []float64) {
	for k := range x {
		if e := &l.embedding.entries[k]; !e.isBounded() {
			x[k] = e.coordinate(x[k])
		}
	}
}

func (l *landscape) Evaluate(ctx context.Context, population eval.Population, _ eval.Batch, energies []float64) error {
	l.points = resized(l.points, len(energies)*l.dim)
	for i := range energies {
		eval.Member64(population, i, l.points[i*l.dim:][:l.dim])
		l.toCoordinates(l.points[i*l.dim:][:l.dim])
	}
	err := l.look(ctx, l.points)
	copy(energies, l.found.energies)
	return err
}

// look surveys some coordinates, and leaves their energies in found.
func (l *landscape) look(ctx context.Context, points []float64) error {
	err := l.survey(ctx, &l.found, points)
	for i := 0; l.ignoresPrior && err == nil && i < len(l.found.energies); i++ {
		if finite(l.found.energies[i]) {
			l.found.energies[i] = l.betaNow * l.energy(l.found.losses[i])
		}
	}
	return err
}

// first returns the first start, and the scale of a search from there.
func (l *landscape) first() search.Vector64 {
	t := l.embedding.target
	v := search.Vector64{Start: l.firstPoint(0), Scale: slices.Repeat([]float64{3}, l.dim)}
	for k, e := range t.entries {
		if !e.isBounded() {
			v.Start[k] = t.start[e.index]
			v.Scale[k] = cmp.Or(math.Abs(v.Start[k]), e.scale)
		}
		if e.grouped {
			v.Scale[k] = e.scale
		}
	}
	return v
}

// seek searches for the least energy.
func (p *peak) seek(ctx context.Context, l *landscape, v search.Vector64) (err error) {
	const fullCovariance = 100
	w, t := l.walkers, l.embedding.target
	c := search.Config{Algorithm: "cmaes", Population: 16, Sigma: 0.3, Seed: w.Seed, Noiseless: true}
	if w.dim > fullCovariance {
		c.Algorithm = "sep-cmaes"
	}
	var strategy *search.Strategy
	if t.precise {
		strategy, err = search.New64(v, c)
	} else {
		c.Scale = floats.Convert[float32](v.Scale)
		strategy, err = search.New(floats.Convert[float32](v.Start), c)
	}
	if err != nil {
		return err
	}
	result, err := search.Run(ctx, l, strategy, search.Options{Evals: int64(2000 + 1000*w.dim), Workers: 1})
	if err != nil {
		return err
	}
	if result.Best64 == nil {
		result.Best64 = floats.Convert[float64](result.Best)
	}
	copy(p.point, result.Best64)
	l.toCoordinates(p.point)
	p.energy = result.Loss
	return nil
}

// measure finds the widths. It goes outwards from the peak on both sides, by factors of 2, and stops each coordinate
// as soon as the energy rises, so that a function sees no wild values. If that never happens, the posterior is improper.
func (p *peak) measure(ctx context.Context, l *landscape) error {
	const rise, maxDoublings = 1, 130
	w, found := l.walkers, &l.found
	t, sides := w.embedding.target, make([]float64, 2*w.dim) // their distances; zero once they have risen
	for side := range sides {
		k := side / 2
		sides[side] = max(t.resolution(k, p.point[k]), 1e-9*math.Abs(p.point[k]), 1e-20) * float64(1-side%2*2)
		p.widths[k] = 0
	}
	for range maxDoublings {
		var points []float64
		var open []int
		for side, distance := range sides {
			if distance != 0 {
				points, open = append(points, p.point...), append(open, side)
				points[len(points)-w.dim+side/2] += distance
			}
		}
		if open == nil {
			return nil
		}
		if err := l.look(ctx, points); err != nil {
			return err
		}
		for i, side := range open {
			k, e := side/2, &t.entries[side/2]
			p.widths[k] = max(p.widths[k], 0.5*math.Abs(sides[side]))
			risen, endless := found.energies[i] > p.energy+rise, e.hasRunAway(p.point[k]+sides[side], p.point[k])
			if endless && !risen && e.law == nil && !e.grouped && !l.ignoresPrior {
				return &ParameterError{e.index, ErrImproper}
			}
			if sides[side] *= 2; risen || endless && l.ignoresPrior {
				sides[side] = 0
			}
		}
	}
	return nil
}

// checkPlateaus fails if a parameter with a flat prior can go on for ever at little cost, as the logarithm
// of a deviation can if the data would do without that. A function is spared such wild values.
func (p *peak) checkPlateaus(ctx context.Context, w *walkers) error {
	const far, littleCost = 1e12, 15 // in widths, and in energy
	var found survey
	t := w.embedding.target
	for k, e := range t.entries {
		if t.precise || e.law != nil || e.grouped || e.isBounded() {
			continue
		}
		points := slices.Repeat(p.point, 2)
		points[k] += far * p.widths[k]
		points[w.dim+k] -= far * p.widths[k]
		if err := w.survey(ctx, &found, points); err != nil {
			return err
		}
		if slices.Min(found.energies) < p.energy+littleCost {
			return &ParameterError{e.index, ErrImproper}
		}
	}
	return nil
}

// hasRunAway reports whether a coordinate is beyond what any proper posterior with its mode at another would reach.
func (e *freeEntry) hasRunAway(u, mode float64) bool {
	if e.isBounded() {
		return math.Abs(u-mode) > 30 || math.Abs(e.origin+u) > 80
	}
	return math.Abs(u-mode)*e.unit > 1e15*max(1, e.unit) && math.Abs(u-mode) > 1e3*math.Abs(mode) || math.Abs(u)*e.unit > 1e30
}
