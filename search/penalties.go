package search

import (
	"cmp"
	"math"
	"slices"
)

// penalties turn a reading into one number to minimise, its merit. That is the augmented Lagrangian, which adds γg + μg²/2
// for each constraint g that is near or past its edge. The coefficients adapt as in Dufossé and Hansen, "Augmented Lagrangian,
// penalty techniques and surrogate modeling for constrained optimization with CMA-ES" (2021).
//
// Where many constraints meet, few members are on the right side of all. So each edge is
// moved inwards by a margin, a share of the members' spread, which vanishes as they converge.
type penalties struct {
	terms  []penalty
	dim    float64
	shared struct {
		Loss   float64 // of the previous mean
		Margin float64
	}
	column []float64
}

type penalty struct {
	Gamma, Mu float64 // Mu is zero until the members have differed.
	Shift     float64 // of the edge
	Before    float64 // the previous mean's value
	Noise     float64 // a running mean of half the squared change of that
}

func newPenalties(constraints, dim int) penalties {
	return penalties{terms: make([]penalty, constraints), dim: float64(dim)}
}

func (p *penalties) fields() []any { return []any{p.terms, &p.shared} }

func (p *penalties) reset() {
	clear(p.terms)
	p.shared.Loss, p.shared.Margin = math.NaN(), 0
}

func (t *penalty) cost(value float64) float64 {
	g := value + t.Shift
	switch {
	case t.Mu == 0:
		return 0
	case t.Gamma+t.Mu*g < 0:
		return -t.Gamma * t.Gamma / (2 * t.Mu)
	}
	return g * (t.Gamma + t.Mu/2*g)
}

func (p *penalties) merit(reading []float64, g *goals) float64 {
	if math.IsInf(g.violation(reading), 1) {
		return math.Inf(1)
	}
	merit := reading[0]
	for j, column := range g.constraints {
		merit += p.terms[j].cost(reading[column])
	}
	return merit
}

// dither returns the deviation of noise to add to the merits, for constraints in which most members tie. Such
// a one tells of a rare event. Ranks alone would let the loss decide between those members, whatever the multiplier.
func (p *penalties) dither(found readings, g *goals) (deviation float64) {
	for j, column := range g.constraints {
		if t := &p.terms[j]; p.ties(found, column) {
			deviation = math.Hypot(deviation, t.Gamma*max(math.Sqrt(t.Noise), t.Before))
		}
	}
	return deviation
}

func (p *penalties) ties(found readings, column int) bool {
	p.spread(found, column)
	n := len(p.column)
	return n > 0 && (p.column[0] == p.column[n/2] || p.column[n/2] == p.column[n-1])
}

// spread returns the distance between the deciles of a column's finite values.
func (p *penalties) spread(found readings, column int) float64 {
	p.column = p.column[:0]
	for i := range found.count() {
		if x := found.reading(i)[column]; x-x == 0 {
			p.column = append(p.column, x)
		}
	}
	if len(p.column) == 0 {
		return 0
	}
	slices.Sort(p.column)
	last, outer := len(p.column)-1, len(p.column)/10
	return cmp.Or(p.column[last-outer]-p.column[outer], p.column[last]-p.column[0])
}

// adapt takes a generation, whose last reading is the mean's.
func (p *penalties) adapt(found readings, g *goals, noisy bool) {
	mean := found.reading(found.count() - 1)
	change := mean[0] - p.shared.Loss
	for j, column := range g.constraints {
		change += p.terms[j].cost(mean[column]) - p.terms[j].cost(p.terms[j].Before)
	}
	p.adaptMargin(found, g)
	lossSpread := p.spread(found, 0)
	for j, column := range g.constraints {
		t, value, spread := &p.terms[j], mean[column], p.spread(found, column)
		if value-value != 0 {
			continue
		}
		switch {
		case t.Mu == 0 && spread > 0:
			t.Mu = cmp.Or(lossSpread, 1) / (spread * max(spread, math.Abs(value)))
		case t.Mu == 0:
		case noisy:
			t.adaptInNoise(value, spread, lossSpread)
		case change-change == 0:
			t.Shift = p.shared.Margin * spread
			t.adapt(value, spread, math.Abs(change), p.dim)
		}
		t.Before = value
	}
	p.shared.Loss = mean[0]
}

// adapt takes the mean's value, the members' spread, and the change of the mean's merit. The penalty grows if it is small
// beside that change, or if the value hardly moves. Unlike the paper's, it shrinks once it dwarfs the multiplier's term at
// the edge, where it would only make the valley narrow.
func (t *penalty) adapt(value, spread, change, dim float64) {
	const damping, k1, k2, steepest = 4, 20, 3, 2.5
	g, factor := value+t.Shift, math.Exp2(0.375/math.Sqrt(dim))
	active := t.Gamma+t.Mu*g > 0
	t.Gamma = max(0, t.Gamma+t.Mu*g/damping)
	switch {
	case !active:
	case t.Gamma > 0 && math.Abs(g) < spread && t.Mu*spread > steepest*t.Gamma:
		t.Mu /= factor
	case t.Mu*g*g < k1*change/dim || k2*math.Abs(value-t.Before) < math.Abs(t.Before+t.Shift):
		t.Mu *= factor
	default:
		t.Mu /= math.Pow(factor, 4)
	}
	t.Mu = min(1e100, max(1e-100, t.Mu))
}

// adaptInNoise cannot judge by changes from one generation to the next. It keeps the penalty about as
// large as the loss's spread, and moves the edge inwards by a part of the noise.
func (t *penalty) adaptInNoise(value, spread, lossSpread float64) {
	const damping, memory, caution = 5, 20, 0.2
	t.Noise += ((value-t.Before)*(value-t.Before)/2 - t.Noise) / memory
	t.Shift = caution * math.Sqrt(t.Noise)
	if variance := spread*spread + t.Noise; variance > 0 && lossSpread > 0 {
		t.Mu *= math.Pow((lossSpread+t.Gamma*math.Sqrt(variance))/variance/t.Mu, 0.1)
	}
	t.Gamma = max(0, t.Gamma+t.Mu*(value+t.Shift)/damping)
}

// adaptMargin widens it while no member is feasible, and narrows it otherwise.
func (p *penalties) adaptMargin(found readings, g *goals) {
	const widest = 0.7
	step := 0.01
	for i := range found.count() {
		if g.violation(found.reading(i)) == 0 {
			step = -0.03
		}
	}
	p.shared.Margin = min(widest, max(0, p.shared.Margin+step))
}
