package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// maxTiledBytes is the largest table that is worth a second copy, with its samples in the lanes.
const maxTiledBytes = 32 << 20

// Table is a list of samples, or of their labels, as a program reads them.
// Bytes stay bytes, four to a word.
type Table struct {
	set   *kernel.Set
	data  []byte
	size  int // bytes in a sample
	bytes bool
	count int
	index []int    // the samples of data that the table holds; nil for all
	tiles []uint32 // the samples in the lanes; empty if that is done on demand
}

// NewTable returns a table of all the samples in x, which it does not copy.
func (g *Program) NewTable(x array.Array) Table {
	return Table{set: g.set, data: array.Memory(x), size: len(array.Memory(x)) / x.Len(), bytes: x.Bytes != nil, count: x.Len()}
}

// FloatTable returns a table of the n samples in x, which it does not copy.
func (g *Program) FloatTable(x []float32, n int) Table {
	return Table{set: g.set, data: memory.Bytes(x), size: 4 * len(x) / max(1, n), count: n}
}

// Len returns the number of samples.
func (t *Table) Len() int { return t.count }

// Select makes t the listed samples of all, and keeps t's buffer for the next [Table.Tile].
func (t *Table) Select(all *Table, index []int) {
	t.Hold(*all)
	t.index, t.count = index, len(index)
}

// Hold makes t the samples of another table, and likewise keeps its buffer.
func (t *Table) Hold(other Table) {
	other.tiles = t.tiles[:0]
	*t = other
}

// Tile puts a table that is not too large in the lanes once, for many passes over it.
func (t *Table) Tile() {
	each, vectors := t.words()*t.set.Lanes, ceilDiv(t.count, t.set.Lanes)
	if each == 0 || 4*each*vectors > maxTiledBytes {
		return
	}
	if cap(t.tiles) < each*vectors {
		t.tiles = memory.Aligned[uint32](each * vectors)
	}
	t.tiles = t.tiles[:each*vectors]
	for v := range vectors {
		t.transpose(t.tiles[v*each:], v, 0, t.size)
	}
}

func (t *Table) words() int { return ceilDiv(t.size, 4) }

// transpose puts bytes from start to end of one vector of samples in the lanes. Spare lanes repeat the last sample.
func (t *Table) transpose(dst []uint32, vector, start, end int) {
	var rows [kernel.MaxLanes]int
	for lane := range t.set.Lanes {
		i := min(vector*t.set.Lanes+lane, t.count-1)
		if t.index != nil {
			i = t.index[i]
		}
		rows[lane] = i*t.size + start
	}
	t.set.Transpose(dst, t.data, &rows, end-start)
}

// inLanes returns size bytes of one vector of samples, from start on, which is a
// multiple of four. It uses staging if the table is not tiled.
func (t *Table) inLanes(staging []uint32, vector, start, size int) []uint32 {
	if len(t.tiles) > 0 {
		return t.tiles[(vector*t.words()+start/4)*t.set.Lanes:]
	}
	t.transpose(staging, vector, start, start+size)
	return staging
}

// stagingWords is how much of each sample is transposed at a time. It holds the bytes of a streamed piece's two vectors.
const stagingWords = 512

// load compiles a step that reads a table. Labels that lie in theirs as the value would are read in place.
func (g *Program) load(s *plan.Step, out *layout) {
	at, mean, scale := g.tiled(out.elements(), out), s.Mean[0], s.Scale[0]
	same := slices.IsSorted(at) && out.size == out.Size()*out.lanes && mean == 0 && scale == 1
	loadInputs := func(a *Arena, first int) {
		if t := a.inputs; same && !t.bytes && len(t.tiles) > 0 && out.Size() < t.words() {
			a.copyPart(t, out, first)
			return
		}
		a.load(a.inputs, out, first, at, mean, scale)
	}
	switch s.Table {
	case graph.Given:
		return
	case graph.Inputs:
		g.add(func(a *Arena) { loadInputs(a, s.Offset) })
		return
	case graph.Picked:
		g.add(func(a *Arena) { loadInputs(a, s.Offset+a.member*out.Size()) })
		return
	case graph.Members:
		g.add(func(a *Arena) {
			for v, n := 0, out.Size(); v < a.vectors; v++ {
				a.widen(a.value(out), a.members, v, s.Offset, at[v*n:][:n], mean, scale)
			}
		})
		return
	}
	g.add(func(a *Arena) {
		if t := a.labels; same && !t.bytes && (a.first+g.vectors)*out.size <= len(t.tiles) { // Loops may read a full tile.
			a.spaces[valueSpaces+out.id] = memory.Floats(t.tiles[a.first*out.size:])
			return
		}
		a.spaces[valueSpaces+out.id] = a.memory[a.offsets[out.id]:]
		a.load(a.labels, out, 0, at, mean, scale)
	})
}

// copyPart is load for a value that lies as its part of a tiled table of floats does.
func (a *Arena) copyPart(t *Table, out *layout, first int) {
	for v := range a.vectors {
		copy(a.value(out)[v*out.size:][:out.size], memory.Floats(t.tiles[((a.first+v)*t.words()+first)*out.lanes:]))
	}
}

// load widens the tile's samples from t into a value, from their element first on. at has the places of a full tile.
func (a *Arena) load(t *Table, out *layout, first int, at []int32, mean, scale float32) {
	n := out.Size()
	if len(t.tiles) > 0 && !t.bytes && n <= stagingWords && n == t.words() { // The vectors adjoin, so one call takes them all.
		t.set.LoadFloats(a.value(out), t.tiles[a.first*n*out.lanes:], at[:a.vectors*n], mean, scale)
		return
	}
	for v := range a.vectors {
		a.widen(a.value(out), t, v, first, at[v*n:][:n], mean, scale)
	}
}

// widen stores elements of one of the tile's vectors of samples, from first on, which for bytes is a multiple of four.
func (a *Arena) widen(dst []float32, t *Table, vector, first int, at []int32, mean, scale float32) {
	load, size := t.set.LoadFloats, 4
	if t.bytes {
		load, size = t.set.LoadBytes, 1
	}
	for start := first * size; len(at) > 0; start += 4 * stagingWords {
		n := min(len(at), 4*stagingWords/size)
		load(dst, t.inLanes(a.staging, a.first+vector, start, n*size), at[:n], mean, scale)
		at = at[n:]
	}
}
