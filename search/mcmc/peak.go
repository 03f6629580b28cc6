package mcmc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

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
	err := l.survey(ctx, &l.found, l.points)
	copy(energies, l.found.energies)
	return err
}

// seek searches for the least energy from the first start.
func (p *peak) seek(ctx context.Context, w *walkers) (err error) {
	const fullCovariance = 100
	t := w.embedding.target
	v := search.Vector64{Start: w.firstPoint(0), Scale: slices.Repeat([]float64{3}, w.dim)}
	for k, e := range t.entries {
		if !e.isBounded() {
			v.Start[k] = t.start[e.index]
			v.Scale[k] = cmp.Or(math.Abs(v.Start[k]), e.scale)
		}
		if e.grouped {
			v.Scale[k] = e.scale
		}
	}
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
	l := &landscape{walkers: w}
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
func (p *peak) measure(ctx context.Context, w *walkers) error {
	const rise, maxDoublings = 1, 130
	var found survey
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
		if err := w.survey(ctx, &found, points); err != nil {
			return err
		}
		for i, side := range open {
			k, e := side/2, &t.entries[side/2]
			p.widths[k] = max(p.widths[k], 0.5*math.Abs(sides[side]))
			if e.law == nil && !e.grouped && e.hasRunAway(p.point[k]+sides[side], p.point[k]) && !(found.energies[i] > p.energy+rise) {
				return &ParameterError{e.index, ErrImproper}
			}
			if sides[side] *= 2; found.energies[i] > p.energy+rise {
				sides[side] = 0
			}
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

var errNowhere = errors.New("the loss or the prior is NaN or infinite at the start, and at every point that was tried; expected a start where both are finite")

// begin draws the particles: from the stated priors, and around the peak for the other entries.
func (s *smc) begin(ctx context.Context) error {
	t := s.embedding.target
	if e := slices.IndexFunc(t.entries, func(e freeEntry) bool { return e.law == nil && !e.grouped }); s.ABC && e >= 0 {
		return &ParameterError{t.entries[e].index, ErrNeedsPrior}
	}
	if err := s.findPeak(ctx); err != nil {
		return err
	}
	for i := range s.size {
		for k := range t.entries {
			e, p := &t.entries[k], s.uniform(i, drawMany+k)
			if e.law != nil {
				s.proposal(i)[k] = e.coordinate(e.law.Quantile(p))
			} else {
				s.proposal(i)[k] = s.peak.point[k] + s.peak.scales[k]*math.Tan(math.Pi*(p-0.5))
			}
		}
	}
	if err := s.evaluate(ctx, s.size); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.found.energies, finite) {
		if err := s.drawAtPeak(ctx); err != nil {
			return err
		}
	}
	for i := range s.size {
		s.proposed[i].Base += s.peak.baseEnergy(s.proposal(i))
	}
	copy(s.points, s.proposals)
	copy(s.known, s.proposed)
	s.fitQuartiles()
	s.state.Phase = annealing
	if s.ABC {
		s.state.Heat = 1
	}
	return s.endRound(ctx)
}

// drawAtPeak is for a target that is finite in so small a region that no wide draw has hit it.
func (s *smc) drawAtPeak(ctx context.Context) error {
	if !finite(s.peak.energy) {
		return errNowhere
	}
	for i := range s.size {
		for k, x := range s.peak.point {
			s.proposal(i)[k] = x + s.peak.widths[k]*s.normal(i, drawMany+2*k)*float64(i)/float64(s.size)
		}
	}
	return s.evaluate(ctx, s.size)
}

func (s *smc) findPeak(ctx context.Context) error {
	p, t := &s.peak, s.embedding.target
	p.energy = math.Inf(1)
	copy(p.point, s.firstPoint(0))
	if !s.ABC {
		if err := p.seek(ctx, s.walkers); err != nil {
			return err
		}
	}
	if finite(p.energy) {
		if err := p.measure(ctx, s.walkers); err != nil {
			return err
		}
	}
	for k := range t.entries {
		switch e := &t.entries[k]; {
		case e.law != nil:
		case e.isBounded() || e.grouped:
			p.scales[k] = max(1, p.widths[k])
		default:
			p.scales[k] = max(10*p.widths[k], math.Abs(p.point[k]+e.origin/e.unit), cmp.Or(math.Abs(t.start[e.index])/e.unit, 1))
		}
	}
	return nil
}

// fitQuartiles gives the mixture its first component, which the far particles do not disturb.
func (s *smc) fitQuartiles() {
	centre, widths, column := make([]float64, s.dim), make([]float64, s.dim), s.weights
	for k := range s.dim {
		for i := range column {
			column[i] = s.point(i)[k]
		}
		slices.Sort(column)
		centre[k] = stat.Quantile(0.5, stat.Empirical, column, nil)
		widths[k] = cmp.Or(stat.Quantile(0.75, stat.Empirical, column, nil)-stat.Quantile(0.25, stat.Empirical, column, nil), 1)
	}
	s.mixture.shared.Count = 0
	s.mixture.add(centre, widths, 1)
}
