package mcmc

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/seed"
)

var errNowhere = option.Errorf("the loss or the prior is NaN or infinite at the start, and at every point that was tried; expected a {Starts} where both are finite")

// begin draws the particles: from the stated priors, and around the peak for the other entries.
func (s *smc) begin(ctx context.Context) error {
	t := s.embedding.target
	if e := slices.IndexFunc(t.entries, func(e freeEntry) bool { return e.law == nil && !e.grouped }); s.ABC && e >= 0 {
		return &ParameterError{t.entries[e].index, ErrNeedsPrior}
	}
	if err := s.findPeak(ctx); err != nil {
		return err
	}
	alive, err := s.drawWidely(ctx)
	if err == nil && alive == 0 {
		err = s.drawAtPeak(ctx)
	}
	if err != nil {
		return err
	}
	for i := range s.size {
		s.proposed[i].Base += s.peak.baseEnergy(s.proposal(i))
	}
	copy(s.points, s.proposals)
	copy(s.known, s.proposed)
	s.fitQuartiles()
	if alive < s.size/4 && !s.ABC {
		if err := s.disperse(ctx); err != nil {
			return err
		}
	}
	s.state.Phase = annealing
	if s.ABC {
		s.state.Heat = 1
	}
	return s.endRound(ctx)
}

// drawWidely fills the proposals, and returns how many have a finite energy. If none has,
// it tries again, unless each is a call of a function. That finds a region such as the one where eight parameters are in order.
func (s *smc) drawWidely(ctx context.Context) (alive int, err error) {
	t, key, tries := s.embedding.target, s.seed, 1
	switch {
	case t.precise:
	case finite(s.peak.energy):
		tries = 30
	default:
		tries = 1000
	}
	for try := 1; try <= tries && alive == 0; try++ {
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
			return 0, err
		}
		alive, s.seed = floats.Count(finite, s.found.energies), seed.Derive(key, uint64(try))
	}
	return alive, nil
}

// disperse is for particles of which few have a finite energy. It copies those, and moves the copies at no heat
// until they fill the region in which the energy is finite.
func (s *smc) disperse(ctx context.Context) error {
	const leastRounds, mostRounds, steadyRounds = 8, 300, 4
	for i, k := range s.known[:s.size] {
		s.weights[i] = 0
		if finite(k.Energy) {
			s.weights[i] = 1
		}
	}
	s.resample(s.weights, s.size)
	s.resetTuning()
	key, densest, grown := s.seed, math.Inf(1), 0
	for round := 0; round < leastRounds || round < min(mostRounds, grown+steadyRounds); round++ {
		copy(s.archive, s.points)
		if round >= leastRounds/4 {
			s.fitter.improve(s.mixture, 3)
			if height := s.mixture.components[0].logHeight; height < densest-0.2 {
				densest, grown = height, round
			}
		}
		s.forgetMixture()
		for turn := range int64(16 + 4*s.dim) {
			s.seed = seed.Derive(key, uint64(round)<<32+uint64(turn))
			kind, _, err := s.move(ctx, turn, s.size)
			if err != nil {
				return err
			}
			s.tuneMove(kind)
		}
	}
	return nil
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
	p, t, l := &s.peak, s.embedding.target, &landscape{walkers: s.walkers}
	p.energy = math.Inf(1)
	copy(p.point, s.firstPoint(0))
	if !s.ABC {
		if err := p.seek(ctx, l, l.first()); err != nil {
			return err
		}
	}
	if err := s.findRival(ctx); err != nil {
		return err
	}
	if finite(p.energy) {
		if err := p.measure(ctx, l); err != nil {
			return err
		}
		if err := p.checkPlateaus(ctx, s.walkers); err != nil {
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
