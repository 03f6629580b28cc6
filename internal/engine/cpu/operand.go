package cpu

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// operands finds the numbers that a loop reads and writes.
type operands struct {
	*Program
	walk
}

// source returns the operand for an access, within a fold over those taps.
func (o operands) source(at plan.Access, taps []int) kernel.Operand {
	if at.Space < 0 && at.Fixed() {
		return kernel.Operand{Kind: kernel.Number, Space: spaceOf(at.Space), Offset: at.Offset}
	}
	return o.tabled(at, taps)
}

// tabled is like source, but always reserves tables.
func (o operands) tabled(at plan.Access, taps []int) kernel.Operand {
	operand := kernel.Operand{Kind: kernel.Numbers, Space: spaceOf(at.Space)}
	place, vector := func(element int) int { return element }, 0
	if at.Space >= 0 {
		operand.Kind, place, vector = kernel.Vectors, o.values[at.Space].element, o.values[at.Space].size
	} else if o.inLanes != nothing && at.Strides[o.inLanes] == 1 {
		operand.Kind = kernel.Vectors
	}
	distances := func(axes []axis) (scaled []axis) {
		for _, a := range axes {
			stride := vector
			if a.index != ofVectors {
				stride = place(at.Offset+at.Strides[a.index]) - place(at.Offset)
			}
			scaled = append(scaled, axis{count: a.count, step: a.step * stride, last: a.last * stride})
		}
		return scaled
	}
	looped := slices.Clone(o.outer)
	for i, length := range taps {
		looped = append(looped, wholeAxis(o.indices+i, length))
	}
	operand.Rows = o.tables.reserve(0, distances(o.rows), kernel.Ways)
	if operand.Taps = o.tables.reserve(place(at.Offset), distances(looped), 1); len(looped) > 0 {
		operand.Taps += count(looped)
	}
	return operand
}

// tables holds the offsets of the rows and taps of all loops, with no table twice.
// They are reserved first, so that a model can be measured and refused without them.
type tables struct {
	entries []int32
	size    int
	starts  map[string]int
	planned []table
}

type table struct {
	start, size, origin int
	axes                []axis // in distances
}

// reserve returns where the table starts. Its last entry repeats, up to a multiple of unit.
func (t *tables) reserve(origin int, axes []axis, unit int) int {
	key := fmt.Sprint(origin, axes, unit)
	if start, ok := t.starts[key]; ok {
		return start
	}
	next := table{t.size, ceilDiv(count(axes), unit) * unit, origin, axes}
	t.starts[key], t.planned, t.size = next.start, append(t.planned, next), t.size+next.size
	return next.start
}

func (t *tables) fill() {
	t.entries = make([]int32, t.size)
	for _, p := range t.planned {
		entries := append(t.entries[p.start:p.start], int32(p.origin))
		for _, a := range slices.Backward(p.axes) {
			for i, inner := 1, len(entries); i < a.count; i++ {
				distance := i * a.step
				if a.step > 0 {
					distance = min(distance, a.last)
				}
				for _, at := range entries[:inner] {
					entries = append(entries, at+int32(distance))
				}
			}
		}
		for len(entries) < p.size {
			entries = append(entries, entries[len(entries)-1])
		}
	}
	t.starts, t.planned = nil, nil
}
