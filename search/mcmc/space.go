package mcmc

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// A Space is the part of a [Config] that says where chains move. Each field is nil, or has a value for each parameter.
type Space struct {
	// Frozen parameters keep their starting values, which must be the same in every chain.
	Frozen []bool

	// A parameter is Centre + Scale·z, and the settings apply to z. So the
	// prior's mean is Centre, and its deviation Scale times [Config.PriorStd].
	Centre, Scale []float32
}

func (sp Space) checkSpace(dim int) error {
	for i, n := range []int{len(sp.Frozen), len(sp.Centre), len(sp.Scale)} {
		if n != 0 && n != dim {
			return fmt.Errorf("%s has %d values, but there are %d parameters", []string{"Frozen", "Centre", "Scale"}[i], n, dim)
		}
	}
	if dim > 0 && sp.countFree(dim) == 0 {
		return errors.New("every parameter is frozen")
	}
	return nil
}

func (sp Space) countFree(dim int) int {
	for _, frozen := range sp.Frozen {
		if frozen {
			dim--
		}
	}
	return dim
}

// An embedding makes whole vectors from the walkers' own. Its methods serve nil too, and what they return lasts until the next call.
type embedding struct {
	start         []float32
	frozen        []bool
	centre, scale []float32 // both nil, or neither
	free          []int32

	whole  []float32 // vectors end to end, whose frozen values are in place
	rows   eval.Rows
	states [][]float32 // whole, by chain, for [Sampler.State]
}

// embed returns nil if the walkers can hold the parameters themselves.
func (sp Space) embed(start []float32) (*embedding, error) {
	dim := len(start)
	if err := sp.checkSpace(dim); err != nil || sp.countFree(dim) == dim && sp.Centre == nil && sp.Scale == nil {
		return nil, err
	}
	e := &embedding{start: slices.Clone(start), frozen: make([]bool, dim)}
	copy(e.frozen, sp.Frozen)
	if sp.Centre != nil || sp.Scale != nil {
		e.centre, e.scale = make([]float32, dim), slices.Repeat([]float32{1}, dim)
		copy(e.centre, sp.Centre)
		copy(e.scale, sp.Scale)
	}
	for i, frozen := range e.frozen {
		if e.scale != nil && !(e.scale[i] > 0 && finite(float64(e.scale[i])+float64(e.centre[i]))) {
			return nil, fmt.Errorf("parameter %d has the centre %g and the scale %g; expected finite numbers, the second positive", i, e.centre[i], e.scale[i])
		}
		if !frozen {
			e.free = append(e.free, int32(i))
		}
	}
	return e, nil
}

// contract returns the walkers' own vector for a chain's start.
func (e *embedding) contract(chain int, start []float32) (free []float32, err error) {
	if e == nil {
		return start, nil
	}
	for i, x := range start {
		switch {
		case !e.frozen[i] && e.scale != nil:
			free = append(free, (x-e.centre[i])/e.scale[i])
		case !e.frozen[i]:
			free = append(free, x)
		case math.Float32bits(x) != math.Float32bits(e.start[i]):
			return nil, fmt.Errorf("parameter %d is frozen, but starts as %g in chain 0 and as %g in chain %d; expected one value", i, e.start[i], x, chain)
		}
	}
	return free, nil
}

// space returns the embedding's own copy of the space that it was made from.
func (e *embedding) space() Space {
	if e == nil {
		return Space{}
	}
	return Space{e.frozen, e.centre, e.scale}
}

func (e *embedding) freezes() bool { return e != nil && len(e.free) < len(e.start) }

// expandOne takes one vector, or several end to end.
func (e *embedding) expandOne(x []float32) []float32 {
	if e == nil {
		return x
	}
	n := len(x) / len(e.free)
	for i := range n {
		e.put(i, x[i*len(e.free):])
	}
	return e.whole[:n*len(e.start)]
}

func (e *embedding) expand(rows *eval.Rows) *eval.Rows {
	if e == nil {
		return rows
	}
	for i := range rows.Len() {
		e.put(i, rows.Row(i))
	}
	e.rows = *eval.NewRows(rows.Len(), len(e.start), e.whole[:rows.Len()*len(e.start)])
	return &e.rows
}

func (e *embedding) put(i int, x []float32) {
	if len(e.whole) == i*len(e.start) {
		e.whole = append(e.whole, e.start...)
	}
	whole := e.whole[i*len(e.start):]
	for k, at := range e.free {
		if whole[at] = x[k]; e.scale != nil {
			whole[at] = e.centre[at] + float32(e.scale[at]*x[k])
		}
	}
}
