package mcmc

import (
	"context"
	"math"
)

// particles are points that move together, so that each move is one population. They share
// a mixture, and an archive of their earlier places. Once those are fixed, each is a Markov chain.
type particles struct {
	*walkers
	mixture *mixture
	archive []float64

	points []float64 // end to end
	known  []known   // by point
	tuning struct {
		Rho, Gamma float64 // the sizes of the two local moves
		Fresh      float64 // the acceptance of the independent one
		Accepted   float64 // that of the latest move
	}

	proposals []float64
	proposed  []known
	noise     []float32
	found     survey
}

// known is what has been computed at a point.
type known struct {
	Loss, Energy float64
	Base         float64 // the energy of the distribution from which annealing starts
	Mixture      float64 // the logarithm of its density; NaN if that has not been needed yet
}

// The moves. The first two leave the mixture invariant.
const (
	fresh      = iota // a draw from the mixture
	local             // a Crank–Nicolson step in one component (Grumitt, Karamanis and Seljak, arXiv 2407.07781)
	difference        // of two points of the archive (ter Braak and Vrugt, 2008)
)

func newParticles(w *walkers, n, room int) particles {
	p := particles{
		walkers: w, mixture: newMixture(w.dim), archive: make([]float64, n*w.dim),
		points: make([]float64, room*w.dim), known: make([]known, room),
		proposals: make([]float64, room*w.dim), proposed: make([]known, room), noise: make([]float32, room*(w.dim+1)),
	}
	p.resetTuning()
	return p
}

func (p *particles) resetTuning() {
	p.tuning.Rho, p.tuning.Gamma, p.tuning.Fresh = 0.5, 1/math.Sqrt(float64(p.dim)+1), 0.5
}

func (p *particles) fields() []any {
	return append([]any{p.archive, p.points, p.known, &p.tuning}, p.mixture.fields()...)
}

func (p *particles) point(i int) []float64    { return p.points[i*p.dim:][:p.dim] }
func (p *particles) proposal(i int) []float64 { return p.proposals[i*p.dim:][:p.dim] }

// kindOf returns the move of a turn. The better the mixture fits, the more are fresh draws.
func (p *particles) kindOf(turn int64) int {
	switch fits := p.tuning.Fresh; {
	case turn%8 == 7, turn%4 == 3 && fits < 0.5:
		return difference
	case turn%8 == 0, fits > 0.25, p.ABC:
		return fresh
	}
	return local
}

// propose fills in the first n proposals.
func (p *particles) propose(kind, n int) {
	if kind != difference {
		p.set.Normal(p.noise[:n*(p.dim+1)], p.seed, 0, 0)
	}
	for i := range n {
		switch kind {
		case fresh:
			p.proposed[i].Mixture = p.draw(i)
		case local:
			p.proposed[i].Mixture = p.stepWithin(i)
		default:
			p.addDifference(i)
			p.proposed[i].Mixture = math.NaN()
		}
	}
}

// draw returns the mixture's log density at the proposal.
func (p *particles) draw(i int) float64 {
	m, noise, k := p.mixture, p.noise[i*(p.dim+1):], 0
	for u := p.uniform(i, drawKind); k < len(m.active())-1 && u > m.components[k].weight; k++ {
		u -= m.components[k].weight
	}
	c, variance := &m.components[k], m.shared.Nu/p.chiSquared(i, m.shared.Nu, noise[p.dim])
	squares := m.colour(p.proposal(i), c, c.centre, 0, math.Sqrt(variance), noise)
	if m.shared.Count == 1 {
		return m.logDensityAt(c, variance*squares)
	}
	return m.logDensity(p.proposal(i))
}

// stepWithin takes a component by its share at the point. It returns the mixture's log density at the proposal.
func (p *particles) stepWithin(i int) float64 {
	var radii, shares [maxComponents]float64
	m, noise, rho, k := p.mixture, p.noise[i*(p.dim+1):], p.tuning.Rho, 0
	p.known[i].Mixture = m.shares(&radii, &shares, p.point(i))
	for u := p.uniform(i, drawKind); k < len(m.active())-1 && u > shares[k]; k++ {
		u -= shares[k]
	}
	variance := (m.shared.Nu + radii[k]) / p.chiSquared(i, m.shared.Nu+float64(p.dim), noise[p.dim])
	m.colour(p.proposal(i), &m.components[k], p.point(i), math.Sqrt(1-rho*rho), rho*math.Sqrt(variance), noise)
	return m.logDensity(p.proposal(i))
}

// addDifference now and then takes a whole difference, which can lead from one mode to another.
func (p *particles) addDifference(i int) {
	n, gamma := len(p.archive)/p.dim, p.tuning.Gamma
	a, b := p.archive[p.below(i, drawFirst, n)*p.dim:], p.archive[p.below(i, drawSecond, n)*p.dim:]
	if p.uniform(i, drawKind) < 0.1 {
		gamma = 1
	}
	for k, x := range p.point(i) {
		p.proposals[i*p.dim+k] = x + gamma*(a[k]-b[k])
	}
}

// evaluate surveys the first n proposals. It changes no state.
func (p *particles) evaluate(ctx context.Context, n int) error {
	if err := p.survey(ctx, &p.found, p.proposals[:n*p.dim]); err != nil {
		return err
	}
	for i := range n {
		p.proposed[i].Loss, p.proposed[i].Energy, p.proposed[i].Base = p.found.losses[i], p.found.energies[i], p.found.stated[i]
	}
	return nil
}

// decide applies the rule of Metropolis and Hastings to the first n proposals, for a target that has so much of the energy, and the rest of the base.
func (p *particles) decide(kind, n int, heat float64) (accepted int) {
	for i := range n {
		here, there := &p.known[i], &p.proposed[i]
		logRatio := heat * (here.Energy - there.Energy)
		if heat < 1 {
			logRatio += (1 - heat) * (here.Base - there.Base)
		}
		if kind != difference {
			if math.IsNaN(here.Mixture) {
				here.Mixture = p.mixture.logDensity(p.point(i))
			}
			logRatio += here.Mixture - there.Mixture
		}
		if finite(there.Energy) && p.passes(logRatio, i, drawAccept) {
			copy(p.point(i), p.proposal(i))
			*here = *there
			accepted++
		}
	}
	p.tuning.Accepted = float64(accepted) / float64(n)
	return accepted
}

// tuneMove follows the latest move. A simulator's own noise would shrink the moves of ABC to nothing.
func (p *particles) tuneMove(kind int) {
	switch t := &p.tuning; {
	case kind == fresh:
		t.Fresh += 0.7 * (t.Accepted - t.Fresh)
	case p.ABC:
	case kind == local:
		t.Rho = min(1, max(1e-4, t.Rho*math.Exp(t.Accepted-0.3)))
	default:
		t.Gamma = min(1, max(1e-6, t.Gamma*math.Exp(2*(t.Accepted-0.25))))
	}
}

// resample replaces the first n particles by systematic draws from the first len(weights), and returns how many of those survive.
func (p *particles) resample(weights []float64, n int) (survivors int) {
	total := 0.0
	for _, w := range weights {
		total += w
	}
	next, parent, sum, last := p.uniform(0, drawSwap), 0, weights[0], -1
	for i := range n {
		for parent < len(weights)-1 && sum < (next+float64(i))/float64(n)*total {
			parent++
			sum += weights[parent]
		}
		copy(p.proposal(i), p.point(parent))
		p.proposed[i] = p.known[parent]
		if parent != last {
			survivors, last = survivors+1, parent
		}
	}
	copy(p.points, p.proposals[:n*p.dim])
	copy(p.known, p.proposed[:n])
	return survivors
}

// memory returns the largest correlation of a coordinate with its value in the archive. Values
// are clipped at twice the mixture's width, so that a few far ones do not decide it.
func (p *particles) memory() (largest float64) {
	n := len(p.archive) / p.dim
	for k := range p.dim {
		centre, width := p.mixture.width(k)
		var x, y, xx, yy, xy float64
		for at := k; at < len(p.archive); at += p.dim {
			a, b := clip(p.archive[at]-centre, 2*width), clip(p.points[at]-centre, 2*width)
			x, y, xx, yy, xy = x+a, y+b, xx+a*a, yy+b*b, xy+a*b
		}
		covariance, variances := xy-x*y/float64(n), (xx-x*x/float64(n))*(yy-y*y/float64(n))
		if !(variances > 0) {
			return 1
		}
		largest = max(largest, covariance/math.Sqrt(variances))
	}
	return largest
}

func clip(x, limit float64) float64 {
	if x > limit {
		return limit
	}
	if x < -limit {
		return -limit
	}
	return x
}
