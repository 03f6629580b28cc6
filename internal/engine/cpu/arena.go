package cpu

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// Arena is all the memory that one goroutine needs to run a program.
type Arena struct {
	*Program
	memory     []float32
	offsets    []int       // where each value lies in memory
	spaces     [][]float32 // for the interpreter
	staging    []uint32    // for a step that reads a table; a loop has its slots here
	few        few
	selections []selection // one for each step of Bands
	sums       []Sum       // for each element of each average
	stale      bool        // the hoisted numbers are another vector's
	observing  bool
	sweep      kernel.Sweep
	counters   graph.Counters
	member     int
	episodes

	// The tile in progress.
	params         []float32
	inputs, labels *Table
	members        *Table // in a paired plan
	first, vectors int    // in vectors of samples
	samples        int
}

// NewArena reserves an arena.
func (g *Program) NewArena() *Arena {
	a := g.emptyArena()
	a.bind(memory.Aligned[float32](g.size), g.offsets)
	return &a
}

// emptyArena has no room for values.
func (g *Program) emptyArena() Arena {
	a := Arena{
		Program: g, few: g.newFew(), staging: memory.Aligned[uint32](g.stagingSize()),
		spaces: make([][]float32, valueSpaces+len(g.values)), sums: make([]Sum, g.plan.Averaged()),
	}
	a.spaces[slotSpace], a.spaces[hoistedSpace] = memory.Floats(a.staging), memory.Aligned[float32](g.plan.HoistedSize)
	a.spaces[constantSpace], a.episodes = g.plan.Constants, g.newEpisodes()
	a.interpret(g.once, 1)
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; s.Op == plan.Bands {
			a.selections = append(a.selections, g.newSelection(s))
		}
	}
	return a
}

func (g *Program) stagingSize() int { return max(stagingWords, g.slots*kernel.Ways) * g.set.Lanes }

// bind says where the values lie.
func (a *Arena) bind(memory []float32, offsets []int) {
	a.memory, a.offsets = memory, offsets
	for v, offset := range offsets {
		a.spaces[valueSpaces+v] = memory[offset:]
	}
}

// ArenaBytes returns the size of an arena.
func (g *Program) ArenaBytes() int {
	inputs, weights, sums, turned := g.fewSizes()
	bytes := 4*(g.size+inputs+weights+sums+turned+g.stagingSize()+g.plan.HoistedSize) +
		8*len(Sum{})*g.plan.Averaged() + 24*len(g.values) + g.episodeBytes()
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; s.Op == plan.Bands {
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
	clear(a.sums)
	a.stale = len(a.perMember) > 0
}

// Pick says whose part of the inputs a [graph.Picked] reads.
func (a *Arena) Pick(member int) { a.member = member }

// Forward runs the model on a tile of samples that starts at first, a multiple
// of the lanes, and ends at end or before. It returns the number of samples.
func (a *Arena) Forward(params []float32, inputs *Table, first, end int) int {
	a.begin(params, inputs, first, end)
	a.steps(0, a.plan.Forward)
	a.inputs = nil
	return a.samples
}

func (a *Arena) begin(params []float32, inputs *Table, first, end int) {
	a.params, a.inputs, a.samples = params, inputs, min(a.Tile(), end-first)
	a.first, a.vectors = first/a.set.Lanes, ceilDiv(a.samples, a.set.Lanes)
	a.spaces[paramSpace] = params
	a.refresh()
}

// refresh computes the hoisted numbers, if they are another vector's.
func (a *Arena) refresh() {
	if a.stale {
		a.interpret(a.perMember, 1)
		a.stale = false
	}
}

func (a *Arena) steps(first, end int) {
	for _, ops := range a.ops[first:end] {
		a.do(ops)
	}
}

func (a *Arena) do(ops []op) {
	for _, run := range ops {
		run(a)
	}
}

// value returns the memory from a value's start on.
func (a *Arena) value(l *layout) []float32 { return a.spaces[valueSpaces+l.id] }

// weights returns the space of a contraction's weights and bias.
func (a *Arena) weights(s *plan.Step) []float32 { return a.spaces[spaceOf(s.Weights)] }

// Outputs copies the tile's outputs to dst, one sample after another.
func (a *Arena) Outputs(dst []float32) {
	out := &a.values[a.plan.Output]
	for i := range a.samples {
		src := a.value(out)[i/out.lanes*out.size+i%out.lanes:]
		row := dst[i*len(a.output):][:len(a.output)]
		for k, at := range a.output {
			row[k] = src[at]
		}
	}
}
