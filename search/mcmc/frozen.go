package mcmc

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
)

// NewFrozen is [New] for chains in which the parameters that are marked keep their starting values. Those must be the same in every chain.
// The settings and the prior apply to the others. The mask may be nil.
func NewFrozen(starts [][]float32, mask []bool, c Config) (*Sampler, error) {
	if !slices.Contains(mask, true) || len(starts) == 0 {
		return New(starts, c)
	}
	f, free := newFrozen(starts[0], mask), make([][]float32, len(starts))
	if len(f.free) == 0 {
		return nil, errors.New("every parameter is frozen")
	}
	for chain, start := range starts {
		if len(start) != len(mask) {
			return nil, fmt.Errorf("chain %d starts with %d parameters, but the mask of frozen ones has %d", chain, len(start), len(mask))
		}
		for i, x := range start {
			switch {
			case !finite(float64(x)):
				return nil, notFinite(chain, start, i)
			case !mask[i]:
				free[chain] = append(free[chain], x)
			case math.Float32bits(x) != math.Float32bits(starts[0][i]):
				return nil, fmt.Errorf("parameter %d is frozen, but starts as %g in chain 0 and as %g in chain %d; expected one value", i, starts[0][i], x, chain)
			}
		}
	}
	s, err := New(free, c)
	if err == nil {
		s.walkers.frozen = f
	}
	return s, err
}

func notFinite(chain int, start []float32, i int) error {
	return fmt.Errorf("chain %d starts with %g as parameter %d; expected a finite number", chain, start[i], i)
}

// frozen makes whole vectors from their free parameters. Its methods serve nil too, and what they return lasts until the next call.
type frozen struct {
	start []float32
	mask  []bool
	free  []int32

	whole []float32 // vectors end to end, whose frozen values are in place
	rows  eval.Rows
}

func newFrozen(start []float32, mask []bool) *frozen {
	f := &frozen{start: slices.Clone(start), mask: slices.Clone(mask)}
	for i, still := range mask {
		if !still {
			f.free = append(f.free, int32(i))
		}
	}
	return f
}

// expandOne takes one vector, or several end to end.
func (f *frozen) expandOne(x []float32) []float32 {
	if f == nil {
		return x
	}
	n := len(x) / len(f.free)
	for i := range n {
		f.put(i, x[i*len(f.free):])
	}
	return f.whole[:n*len(f.start)]
}

func (f *frozen) expand(rows *eval.Rows) *eval.Rows {
	if f == nil {
		return rows
	}
	for i := range rows.Len() {
		f.put(i, rows.Row(i))
	}
	f.rows = *eval.NewRows(rows.Len(), len(f.start), f.whole[:rows.Len()*len(f.start)])
	return &f.rows
}

func (f *frozen) put(i int, x []float32) {
	if len(f.whole) == i*len(f.start) {
		f.whole = append(f.whole, f.start...)
	}
	whole := f.whole[i*len(f.start):]
	for k, at := range f.free {
		whole[at] = x[k]
	}
}
