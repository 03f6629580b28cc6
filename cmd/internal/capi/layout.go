package capi

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/memory"
)

// A layout is the order of the host's vectors, where that is not the model's own.
type layout struct {
	length    int       // of the host's vectors
	order     []int64   // for each of ours, its index among the host's, or −1 for a constant; nil if they are the same
	constants []float32 // ours, with those in their places
	unused    []float32 // the host's, for what the model does not use; or nil
}

func newLayout(model *flat.Model, o modelOptions, r *Request) (l layout, err error) {
	l.length = model.Len()
	switch order := r.array("order"); {
	case o.Layout == "flux":
		l.order, err = fluxOrder(model)
		return l, err
	case o.Layout != "":
		return l, fmt.Errorf("`layout` is %.40q; expected flux, or none", o.Layout)
	case order == nil:
		return l, nil
	case order.Type != int64s || !slices.Equal(order.Shape, []int{model.Len()}):
		return l, fmt.Errorf("order has the shape %v; expected an int64 for each of %d parameters", order.Shape, model.Len())
	default:
		l.length, l.order = o.Length, slices.Clone(memory.As[int64](order.Bytes))
	}
	if l.constants, err = r.array("constants").vector(model.Len()); err != nil {
		return l, err
	}
	if l.unused, err = r.array("unused").vector(l.length); err != nil {
		return l, err
	}
	taken := make([]bool, l.length)
	for _, at := range l.order {
		if at >= int64(l.length) || at >= 0 && taken[at] || at < 0 && l.constants == nil {
			return l, fmt.Errorf("order has %d; expected different indices below the length %d, or -1 beside constants", at, l.length)
		} else if at >= 0 {
			taken[at] = true
		}
	}
	return l, nil
}

// fluxOrder passes indices through the conversion, as the bits of floats.
func fluxOrder(model *flat.Model) ([]int64, error) {
	indices := make([]uint32, model.Len())
	for i := range indices {
		indices[i] = uint32(i)
	}
	moved, err := weights.FromFlux(model, memory.As[float32](memory.Bytes(indices)))
	order := make([]int64, len(moved))
	for i, at := range memory.As[uint32](memory.Bytes(moved)) {
		order[i] = int64(at)
	}
	return order, err
}

func (l layout) check(length int) error {
	if length != l.length {
		return fmt.Errorf("the vector has %d parameters; expected %d", length, l.length)
	}
	return nil
}

// in returns one of the host's vectors in our order. If that differs, it is appended to buffer[:0].
func (l layout) in(buffer, theirs []float32) []float32 {
	if l.order == nil || theirs == nil {
		return theirs
	}
	ours := slices.Grow(buffer[:0], len(l.order))[:len(l.order)]
	for i, at := range l.order {
		if at >= 0 {
			ours[i] = theirs[at]
		} else {
			ours[i] = l.constants[i]
		}
	}
	return ours
}

// reorder is in for what is said of each parameter. The constants get the value that says nothing.
func (l layout) reorder(theirs []float64, nothing float64) []float64 {
	if l.order == nil || theirs == nil {
		return theirs
	}
	ours := slices.Repeat([]float64{nothing}, len(l.order))
	for i, at := range l.order {
		if at >= 0 {
			ours[i] = theirs[at]
		}
	}
	return ours
}

// out returns our vectors, end to end, in the host's order. What the model does not use comes from start, if that is not nil.
func (l layout) out(ours, start []float32) []float32 {
	if len(l.order) == 0 {
		return ours
	}
	all := make([]float32, len(ours)/len(l.order)*l.length)
	for k := range len(ours) / len(l.order) {
		theirs := all[k*l.length:][:l.length]
		copy(theirs, l.unused)
		copy(theirs, start)
		for i, at := range l.order {
			if at >= 0 {
				theirs[at] = ours[k*len(l.order)+i]
			}
		}
	}
	return all
}

// frozen returns the host's mask in our order, with the constants, or nil.
func (l layout) frozen(r *Request) (mask []bool, err error) {
	theirs, err := r.array("frozen").vector(l.length)
	if theirs == nil && slices.Contains(l.order, -1) {
		theirs = make([]float32, l.length)
	}
	for i, v := range l.in(nil, theirs) {
		mask = append(mask, v != 0 || l.order != nil && l.order[i] < 0)
	}
	return mask, err
}
