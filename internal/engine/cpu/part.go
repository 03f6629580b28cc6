package cpu

import "github.com/nograd-go/nograd/internal/engine/kernel"

// The program of a plan with ports exchanges their values with rows, each of which holds one element of many samples.

// Floats returns the room that the values take.
func (g *Program) Floats() int { return g.size }

// NewArenaIn returns an arena whose values lie in that memory, which arenas that take turns may share.
func (g *Program) NewArenaIn(memory []float32) *Arena {
	a := g.emptyArena()
	a.bind(memory[:g.size], g.offsets)
	return &a
}

// Open starts a tile at first, a multiple of the lanes, that ends at end or before. It returns the number of samples.
// The tables may be nil if the plan reads neither.
func (a *Arena) Open(params []float32, inputs, labels *Table, first, end int) int {
	a.begin(params, inputs, first, end)
	a.labels = labels
	return a.samples
}

// Run computes the open tile, which it may do again and again. After a change of parameters, [Arena.NewVector] must come first.
func (a *Arena) Run() {
	a.refresh()
	a.steps(0, len(a.ops))
}

// Put fills elements of a port, from first on, with the rows that start at those places of src. It takes whole vectors of samples.
func (a *Arena) Put(port, first int, src []float32, rows []int32) {
	l := &a.values[a.plan.Ports[port]]
	a.exchange(kernel.Sweep{In: rows, InStride: l.lanes, Out: a.ports[port][first:], OutStride: l.size}, a.value(l), src, len(rows))
}

// Get is the reverse of [Arena.Put], from the first element on.
func (a *Arena) Get(port int, dst []float32, rows []int32) {
	l := &a.values[a.plan.Ports[port]]
	a.exchange(kernel.Sweep{In: a.ports[port], InStride: l.size, Out: rows, OutStride: l.lanes}, dst, a.value(l), len(rows))
}

func (a *Arena) exchange(s kernel.Sweep, dst, src []float32, rows int) {
	const most = callWork / 16 / maxVectors
	for s.Width = a.vectors; rows > most; rows -= most {
		a.sweep, s.In, s.Out = s, s.In[most:], s.Out[most:]
		a.set.Copy(&a.sweep, dst, src, most)
	}
	a.sweep = s
	a.set.Copy(&a.sweep, dst, src, rows)
}
