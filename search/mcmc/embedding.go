package mcmc

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// An embedding makes whole vectors from the walkers' own. Its methods serve nil too, and what they return lasts until the next call.
type embedding struct {
	space Space // its own copy, whose Frozen is never nil, and whose Centre and Scale are both nil or neither
	first []float32
	free  []int32

	*vectors           // nil unless there is a target, which then does the work
	wide     []float64 // a walker's vector for that

	plain []float32 // otherwise: vectors end to end, whose frozen values are in place
	rows  eval.Rows
}

// embed returns nil if the walkers can hold the parameters themselves. There is a target if the space or the sampler needs one.
func (c Config) embed(start []float64, needsTarget, precise bool) (*embedding, error) {
	dim := len(start)
	needsTarget = needsTarget || precise || len(c.Lower)+len(c.Upper)+len(c.Priors) > 0
	if !needsTarget && c.countFree(dim) == dim && c.Centre == nil && c.Scale == nil {
		return nil, nil
	}
	e := &embedding{first: floats.Convert[float32](start)}
	sp := Space{Frozen: make([]bool, dim), Lower: slices.Clone(c.Lower), Upper: slices.Clone(c.Upper), Priors: slices.Clone(c.Priors)}
	copy(sp.Frozen, c.Frozen)
	if c.Centre != nil || c.Scale != nil {
		sp.Centre, sp.Scale = make([]float32, dim), slices.Repeat([]float32{1}, dim)
		copy(sp.Centre, c.Centre)
		copy(sp.Scale, c.Scale)
	}
	for i, frozen := range sp.Frozen {
		if sp.Scale != nil && !(sp.Scale[i] > 0 && finite(float64(sp.Scale[i])+float64(sp.Centre[i]))) {
			return nil, fmt.Errorf("parameter %d has the centre %g and the scale %g; expected finite numbers, the second positive", i, sp.Centre[i], sp.Scale[i])
		}
		if !frozen {
			e.free = append(e.free, int32(i))
		}
	}
	if e.space = sp; needsTarget {
		t, err := newTarget(c, start, precise)
		if err != nil {
			return nil, err
		}
		e.vectors, e.wide = newVectors(t), make([]float64, len(e.free))
	}
	return e, nil
}

func (e *embedding) hasTarget() bool { return e != nil && e.vectors != nil }
func (e *embedding) isPrecise() bool { return e.hasTarget() && e.precise }
func (e *embedding) freezes() bool   { return e != nil && len(e.free) < len(e.first) }

// contract returns the walkers' own vector for a chain's start. The first chain's is beside it.
func (e *embedding) contract(chain int, start, first []float64) (free []float32, err error) {
	if e == nil {
		return floats.Convert[float32](start), nil
	}
	for i, x := range start {
		switch {
		case e.space.Frozen[i] && x != first[i]:
			return nil, fmt.Errorf("parameter %d is frozen, but starts as %.7g in chain 0 and as %.7g in chain %d; expected one value", i, first[i], x, chain)
		case e.space.Frozen[i]:
		case e.hasTarget():
			free = append(free, float32(e.entries[len(free)].coordinate(x)))
		default:
			free = append(free, (float32(x)-at(e.space.Centre, i, 0))/at(e.space.Scale, i, 1))
		}
	}
	return free, nil
}

// putWalker is put for a walker's vector.
func (e *embedding) putWalker(i int, x []float32) priorEnergy {
	for k := range e.wide {
		e.wide[k] = float64(x[k])
	}
	return e.put(i, e.wide)
}

// place sets vector i.
func (e *embedding) place(i int, x []float32) {
	if e.hasTarget() {
		e.putWalker(i, x)
		return
	}
	if len(e.plain) == i*len(e.first) {
		e.plain = append(e.plain, e.first...)
	}
	whole := e.plain[i*len(e.first):]
	for k, at := range e.free {
		if whole[at] = x[k]; e.space.Scale != nil {
			whole[at] = e.space.Centre[at] + float32(e.space.Scale[at]*x[k])
		}
	}
}

// expandOne takes one vector, or several end to end. The target must not be precise.
func (e *embedding) expandOne(x []float32) []float32 {
	if e == nil {
		return x
	}
	n := len(x) / len(e.free)
	for i := range n {
		e.place(i, x[i*len(e.free):])
	}
	if e.hasTarget() {
		return e.values[:n*len(e.first)]
	}
	return e.plain[:n*len(e.first)]
}

func (e *embedding) expand(rows *eval.Rows) eval.Population {
	if e == nil {
		return rows
	}
	for i := range rows.Len() {
		e.place(i, rows.Row(i))
	}
	if e.hasTarget() {
		return e.population(0, rows.Len())
	}
	e.rows = *eval.NewRows(rows.Len(), len(e.first), e.plain[:rows.Len()*len(e.first)])
	return &e.rows
}
