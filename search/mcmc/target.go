package mcmc

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/files/floats"
	"github.com/nograd-go/nograd/internal/law"
)

// A target gives samplers unbounded coordinates for the free parameters, and knows the prior in those.
// An energy is minus the logarithm of a density.
type target struct {
	entries []freeEntry
	groups  []group
	start   []float64 // the whole vector, for its frozen values
	precise bool      // parameters are float64
}

// A group is the entries that share a hierarchical prior.
type group struct {
	scaleMixture
	members  []int
	constant float64 // of its energy
}

// A freeEntry is a parameter that moves. It is its interval's value at origin + unit·u, for the coordinate u.
type freeEntry struct {
	interval
	index           int
	origin, unit    float64
	logUnit         float64
	inner           interval // without the bounds themselves
	resolved        interval // see [interval.resolvedPart]
	least, greatest float32  // of its values in float32
	law             *law.Law // nil if its prior is flat, or its group's
	grouped         bool
	centre, scale   float64 // of a group's prior
}

func newTarget(c Config, start []float64, precise bool) (*target, error) {
	t, place := &target{start: start, precise: precise}, map[int]int{}
	for i, x := range start {
		e := freeEntry{
			interval: interval{at(c.Lower, i, math.Inf(-1)), at(c.Upper, i, math.Inf(1))},
			index:    i, centre: float64(at(c.Centre, i, 0)), scale: float64(at(c.Scale, i, 1)),
		}
		if at(c.Frozen, i, false) {
			continue
		}
		if e.origin, e.unit = e.centre, e.scale; precise && c.PriorStd == 0 {
			e.origin = x
		}
		if len(c.Priors) > 0 {
			place[i] = len(t.entries)
		}
		t.entries = append(t.entries, e)
	}
	for _, p := range c.Priors {
		if err := t.addPrior(p, place); err != nil {
			return nil, err
		}
	}
	for k := range t.entries {
		if err := t.entries[k].finish(c.PriorStd, start[t.entries[k].index]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// addPrior takes the place of each free parameter among the entries.
func (t *target) addPrior(p Prior, place map[int]int) error {
	if p.From < 0 || p.To > len(t.start) {
		return fmt.Errorf("a prior is for the parameters %d to %d, but there are %d", p.From, p.To, len(t.start))
	}
	var members []int
	for i := p.From; i < p.To; i++ {
		if k, free := place[i]; free {
			members = append(members, k)
		}
	}
	if p.Law == Hierarchical && members != nil {
		g := group{scaleMixture: scaleMixture{float64(len(members)), max(1, min(1000, p.Nu))}, members: members}
		g.constant = g.logNormaliser()
		for _, k := range members {
			t.entries[k].grouped = true
			g.constant += math.Log(t.entries[k].scale)
		}
		t.groups = append(t.groups, g)
	}
	if p.Law == Hierarchical {
		return nil
	}
	l, err := law.Parse(p.Law)
	for _, k := range members {
		t.entries[k].law = &l
	}
	return err
}

// finish gives the entry its prior within its bounds. With none, that is normal if there is a deviation, and else flat.
func (e *freeEntry) finish(deviation, start float64) error {
	if !(e.lower < e.upper) {
		return fmt.Errorf("parameter %d has the bounds [%g, %g]; expected room between them, or freeze it", e.index, e.lower, e.upper)
	}
	text := ""
	switch {
	case e.law != nil || e.grouped:
	case deviation != 0:
		text = fmt.Sprintf("normal(%v, %v)", e.centre, e.scale*deviation)
	case finite(e.upper - e.lower):
		text = fmt.Sprintf("uniform(%v, %v)", e.lower, e.upper)
	}
	if text != "" {
		l, err := law.Parse(text)
		if err != nil {
			return err
		}
		e.law = &l
	}
	if e.law != nil {
		l, ok := e.law.Within(e.lower, e.upper)
		if !ok {
			return fmt.Errorf("the prior of parameter %d has no probability between its bounds, %g and %g", e.index, e.lower, e.upper)
		}
		e.law, e.interval = &l, interval{l.Lower, l.Upper}
	}
	if e.isBounded() {
		e.origin, e.unit = e.invert(start), 1
	}
	e.logUnit = math.Log(e.unit)
	e.inner, e.resolved = e.open(), e.resolvedPart()
	e.least, e.greatest = floats.Within(e.inner.lower, e.inner.upper)
	return nil
}

func at[T any](values []T, i int, otherwise T) T {
	if len(values) == 0 {
		return otherwise
	}
	return values[i]
}

func (e *freeEntry) coordinate(value float64) float64 { return (e.invert(value) - e.origin) / e.unit }

// evaluate returns the parameter at a coordinate, and its energy there: that of its own law, with the change of volume.
func (e *freeEntry) evaluate(u float64) (value, energy float64) {
	x := e.origin + e.unit*u
	edge := min(e.resolved.upper, max(e.resolved.lower, x))
	if e.law == nil || edge == x {
		return e.evaluateAt(x)
	}
	// A density is a power of the distance so near a bound. Under gamma(0.001, 0.001), half of the mass lies there.
	_, atEdge := e.evaluateAt(edge)
	_, within := e.evaluateAt(edge + math.Copysign(1, edge-x))
	value, _ = e.evaluateAt(x)
	return value, atEdge + (atEdge-within)*math.Abs(x-edge)
}

// evaluateAt takes what the interval maps.
func (e *freeEntry) evaluateAt(x float64) (value, energy float64) {
	value, energy = x, -e.logUnit
	if finite(e.lower) != finite(e.upper) {
		value, _ = e.apply(x)
		energy = -x
	} else if e.isBounded() {
		var slope float64
		value, slope = e.apply(x)
		energy = -math.Log(slope)
	}
	value = min(e.inner.upper, max(e.inner.lower, value))
	if e.law != nil {
		energy -= e.law.LogDensity(value)
	}
	return value, energy
}

func (e *freeEntry) rounded(value float64) float32 {
	return min(e.greatest, max(e.least, float32(value)))
}

// A priorEnergy has two parts: that of the entries with laws of their own, and the rest.
type priorEnergy struct{ stated, rest float64 }

// evaluate stores the free parameters at some coordinates in their places in a whole vector, and returns the prior's energy there.
func (t *target) evaluate(whole, u []float64) (p priorEnergy) {
	for k := range t.entries {
		e := &t.entries[k]
		value, energy := e.evaluate(u[k])
		if whole[e.index] = value; e.law != nil {
			p.stated += energy
		} else {
			p.rest += energy
		}
	}
	for _, g := range t.groups {
		p.rest += g.constant - g.logDensity(t.squares(whole, g))
	}
	return p
}

// squares returns the sum for a group, in the units of its prior, with the floor.
func (t *target) squares(whole []float64, g group) (sum float64) {
	sum = floor
	for _, k := range g.members {
		e := &t.entries[k]
		x := (whole[e.index] - e.centre) / e.scale
		sum += x * x
	}
	return sum
}

// round stores the free parameters of a whole vector in one of float32.
func (t *target) round(dst []float32, whole []float64) {
	for k := range t.entries {
		e := &t.entries[k]
		dst[e.index] = e.rounded(whole[e.index])
	}
}

// improper returns the first entry with a flat prior on an endless interval, or nil.
func (t *target) improper() *freeEntry {
	for k := range t.entries {
		if e := &t.entries[k]; e.law == nil && !e.grouped {
			return e
		}
	}
	return nil
}

// resolution returns the change of coordinate that moves an entry's parameter to the next number that it can be.
func (t *target) resolution(k int, u float64) float64 {
	e, epsilon := &t.entries[k], 0x1p-23
	if t.precise {
		epsilon = 0x1p-52
	}
	value, slope := e.apply(e.origin + e.unit*u)
	return math.Ldexp(epsilon, math.Ilogb(cmp.Or(value, 1e-30))) / (slope * e.unit)
}
