package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// Arena is all the memory that one goroutine needs to run a program.
type Arena struct {
	*Program
	memory     []float32
	offsets    []int // where each value lies in memory
	staging    []uint32
	losses     []float64
	few        few
	selections []selection // one for each Diagonal step

	// The tile in progress.
	params         []float32
	inputs         *Table
	first, vectors int // in vectors of samples
	samples        int
}

// NewArena reserves an arena.
func (g *Program) NewArena() *Arena {
	a := g.emptyArena()
	a.memory, a.offsets = memory.Aligned[float32](g.size), g.offsets
	return &a
}

// emptyArena has no room for values.
func (g *Program) emptyArena() Arena {
	a := Arena{Program: g, few: g.newFew(), staging: memory.Aligned[uint32](stagingWords * g.set.Lanes), losses: make([]float64, g.Tile())}
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; s.Op == plan.Diagonal {
			a.selections = append(a.selections, g.newSelection(s))
		}
	}
	return a
}

// ArenaBytes returns the size of an arena.
func (g *Program) ArenaBytes() int {
	inputs, weights, sums, turned := g.fewSizes()
	bytes := 4*(g.size+inputs+weights+sums+turned+stagingWords*g.set.Lanes) + 8*g.Tile()
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; s.Op == plan.Diagonal {
			bytes += g.selectionBytes(s)
		}
	}
	return bytes
}

// NewVector must come before the first tile of each parameter vector.
func (a *Arena) NewVector() {
	for i := range a.selections {
		a.selections[i].valid = false
	}
}

// Forward runs the model on a tile of samples that starts at first, a multiple
// of the lanes, and ends at end or before. It returns the number of samples.
func (a *Arena) Forward(params []float32, inputs *Table, first, end int) int {
	a.begin(params, inputs, first, end)
	for i := range a.ops {
		a.step(i)
	}
	a.params, a.inputs = nil, nil
	return a.samples
}

func (a *Arena) begin(params []float32, inputs *Table, first, end int) {
	a.params, a.inputs, a.samples = params, inputs, min(a.Tile(), end-first)
	a.first, a.vectors = first/a.set.Lanes, ceilDiv(a.samples, a.set.Lanes)
}

func (a *Arena) step(i int) {
	for _, run := range a.ops[i] {
		run(a)
	}
}

// value returns the memory from a value's start on.
func (a *Arena) value(l *layout) []float32 { return a.memory[a.offsets[l.id]:] }

// Outputs copies the tile's outputs to dst, one sample after another.
func (a *Arena) Outputs(dst []float32) {
	out := &a.values[len(a.values)-1]
	for i := range a.samples {
		src := a.value(out)[i/out.lanes*out.size+i%out.lanes:]
		row := dst[i*len(a.output):][:len(a.output)]
		for k, at := range a.output {
			row[k] = src[at]
		}
	}
}
