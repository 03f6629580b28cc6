package mcmc

import (
	"context"
	"math"
	"slices"
)

// findRival looks for a second mode, where the data fit best. A search of the whole posterior can miss that: if the priors
// are far from the data, it settles where they have their way, and the noise explains everything.
func (s *smc) findRival(ctx context.Context) error {
	const farAbove = 15 // for each coordinate, in energy
	r, t := &s.rival, s.embedding.target
	r.energy = math.Inf(1)
	pulls := func(e freeEntry) bool { return e.grouped || e.law != nil && !finite(e.upper-e.lower) }
	if !finite(s.peak.energy) || !slices.ContainsFunc(t.entries, pulls) {
		return nil
	}
	if err := s.seekBestFit(ctx); err != nil {
		return err
	}
	l := &landscape{walkers: s.walkers}
	if err := l.look(ctx, r.point); err != nil {
		return err
	}
	r.energy = l.found.energies[0]
	if !(r.energy < s.peak.energy+farAbove*float64(s.dim)) {
		r.energy = math.Inf(1)
		return nil
	}
	if r.energy < s.peak.energy {
		s.peak, s.rival = s.rival, s.peak
	}
	return s.rival.measure(ctx, l)
}

// seekBestFit takes the rival from the peak to the least loss. Its first steps are as long as the loss needs to feel them.
func (s *smc) seekBestFit(ctx context.Context) error {
	r, l := &s.rival, &landscape{walkers: s.walkers, ignoresPrior: true}
	copy(r.point, s.peak.point)
	if err := l.look(ctx, r.point); err != nil {
		return err
	}
	r.energy = l.found.energies[0]
	if err := r.measure(ctx, l); err != nil {
		return err
	}
	v := l.first()
	for k := range s.embedding.entries {
		if v.Start[k] = r.point[k]; s.embedding.entries[k].isBounded() {
			continue
		}
		e := &s.embedding.entries[k]
		v.Start[k], _ = e.evaluate(r.point[k])
		v.Scale[k] = max(v.Scale[k], math.Abs(v.Start[k]))
		if !e.hasRunAway(r.point[k]+2*r.widths[k], r.point[k]) {
			v.Scale[k] = max(v.Scale[k], e.unit*r.widths[k])
		}
	}
	return r.seek(ctx, l, v)
}

// offer gives the mixture a component at a mode that a search found, if it has far too little density there.
// The particles go there if it has the mass.
func (s *smc) offer(p *peak) {
	const farAbove = 2 // in the logarithm of the ratio of the densities, beyond all particles
	if !finite(p.energy) {
		return
	}
	for k, width := range p.widths {
		if width < 4*s.embedding.resolution(k, p.point[k]) { // Rounding has made it, as in the neck of a funnel.
			return
		}
	}
	s.compareDensities()
	if -p.energy-s.mixture.logDensity(p.point) > slices.Max(s.weights)+farAbove {
		s.mixture.add(p.point, p.widths, 1)
		s.tuning.Fresh = 0.5
	}
}

// compareDensities sets each particle's weight to the logarithm of the target's density over the mixture's.
func (s *smc) compareDensities() {
	for i := range s.weights {
		s.weights[i] = -s.known[i].Energy - s.mixture.logDensity(s.point(i))
	}
}

// findStraggler returns a particle that lies where the mixture has far too little density, or −1. As a chain it would be stuck
// there. With a component of its own, it leaves if its place has little mass, and else others join it.
func (s *smc) findStraggler() int {
	const farAbove = 4 // in the logarithm of the ratio of the densities, beyond nine tenths of the particles
	s.compareDensities()
	most := slices.Max(s.weights)
	worst := slices.Index(s.weights, most)
	slices.Sort(s.weights)
	if median, high := s.weights[s.size/2], s.weights[s.size*9/10]; most < high+max(farAbove, 3*(high-median)) {
		return -1
	}
	return worst
}
