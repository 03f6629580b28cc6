package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// A region is some elements of a value. Within a loop it may move from step to step.
type region struct {
	*layout
	places  []int32 // where the elements lie if every index is zero
	start   []graph.Index
	strides []int // for each index
}

func wholeOf(l *layout) region { return region{layout: l, places: l.elements()} }

// partOf returns the region of a value that has the shape of another, and starts at an index along each axis.
func (g *Program) partOf(whole, part *layout, start []graph.Index) region {
	outer, inner := g.plan.Values[whole.id].Shape, g.plan.Values[part.id].Shape
	r := region{layout: whole, places: []int32{int32(whole.element(0))}}
	for axis, index := range start {
		stride := whole.element(graph.Size(outer[axis+1:])%whole.Size()) - whole.element(0)
		var places []int32
		for _, at := range r.places {
			for i := range inner[axis] {
				places = append(places, at+int32(i*stride))
			}
		}
		r.places = places
		if !index.Fixed() || index.Offset != 0 {
			r.start, r.strides = append(r.start, index), append(r.strides, stride)
		}
	}
	return r
}

// memory returns that from which the region's places count at the present step.
func (r *region) memory(a *Arena) []float32 {
	offset := 0
	for i, stride := range r.strides {
		offset += stride * r.start[i].At(&a.counters)
	}
	return a.value(r.layout)[offset:]
}

// copy moves the elements in row-major order.
func (g *Program) copy(to, from *layout) { g.move(wholeOf(to), wholeOf(from)) }

func (g *Program) pick(s *plan.Step, out *layout) {
	if len(s.In) == 0 {
		g.pickRows(s, out)
		return
	}
	g.move(wholeOf(out), g.partOf(&g.values[s.In[0]], out, s.Start))
}

func (g *Program) put(s *plan.Step, whole, part *layout) {
	g.move(g.partOf(whole, part, s.Start), wholeOf(part))
}

func (g *Program) move(to, from region) {
	const most = callWork / 16
	size, in, out := len(to.places), g.tiled(from.places, from.layout), g.tiled(to.places, to.layout)
	to.places, from.places = nil, nil
	for first := 0; first < len(in); first += most {
		part := kernel.Sweep{In: in[first:], Out: out[first:], Width: 1}
		g.add(func(a *Arena) {
			if rows := min(most, a.vectors*size-first); rows > 0 {
				g.set.Copy(&part, to.memory(a), from.memory(a), rows)
			}
		})
	}
}

// pickRows reads some rows of each sample, which must hold floats.
func (g *Program) pickRows(s *plan.Step, out *layout) {
	n, at, in := out.Size(), g.tiled(out.elements(), out), make([]int32, out.Size())
	for i := range in {
		in[i] = int32(i * out.lanes)
	}
	width := graph.Size(g.plan.Values[out.id].Shape[1:])
	sample := s.Rows * width
	// A row of a sweep is one element of all the tile's vectors, which lie a whole sample apart in the table.
	// If all vectors hold the same episodes, the first serves for all, and the others stay out of the cache.
	var apart, alike [maxVectors + 1]kernel.Sweep
	for vectors := range apart {
		alike[vectors] = kernel.Sweep{In: in, Out: at, Width: vectors, OutStride: out.size}
		apart[vectors] = alike[vectors]
		apart[vectors].InStride = sample * out.lanes
	}
	g.add(func(a *Arena) {
		t, first := a.inputs, width*s.Start[0].At(&a.counters)
		if len(t.tiles) == 0 {
			for v := range a.vectors {
				a.widen(a.value(out), t, v, first, at[v*n:][:n], 0, 1)
			}
			return
		}
		sweep := &apart[a.vectors]
		if a.alike {
			sweep = &alike[a.vectors]
		}
		g.set.Copy(sweep, a.value(out), memory.Floats(t.tiles[(a.first*sample+first)*out.lanes:]), n)
	})
}
