package gpu

import (
	"unsafe"

	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// slab is the members of a round on a run of its samples: what one launch covers.
type slab struct {
	members, first, samples int

	// The rows of data are those in a list on the card, or else those from one on.
	list, row uint64
}

func (c slab) tiles() int { return ceilDiv(c.samples, cuda.Lanes) }

// value returns where value i lies, and its tiles for each member.
func (e *engine) value(c slab, i int) (address, tiles uint64) {
	v := e.program.Values[i]
	offset := uint64(4 * v.Offset * cuda.Lanes * c.tiles())
	if v.Shared {
		return e.shared + offset, 0
	}
	return e.values + offset*uint64(c.members), uint64(c.tiles())
}

// args returns the arguments that do not depend on a step.
func (e *engine) args(k cuda.Kernel) cuda.Args {
	return cuda.Args{Params: e.members, Table: e.table + uint64(4*k.Table), Constants: e.table, Scratch: e.scratch, Stop: uint64(uintptr(unsafe.Pointer(e.stop)))}
}

// scratchOf returns where a kernel's selections or sums lie, for one member after another.
func (e *engine) scratchOf(k cuda.Kernel) uint64 {
	return e.scratch + uint64(4*k.Scratch*e.most.members)
}

// prepare computes what the members need for all slabs of the round.
func (e *engine) prepare(members int) {
	for _, k := range e.program.PerMember {
		e.launch(k, 1, members, e.args(k))
	}
	for _, k := range e.program.Selections {
		args := e.args(k.Kernel)
		args.Out, args.Bias = e.scratchOf(k.Kernel), uint64(k.Step.Bias)
		e.launch(k.Kernel, 1, members, args)
	}
}

// average takes the averages over so many samples, and computes what follows from them.
func (e *engine) average(members, samples int) {
	for _, k := range e.program.Averages {
		args := e.args(k.Kernel)
		args.In, args.Weight, args.Samples = e.scratchOf(k.Kernel), uint64(k.Step.Offset), uint64(samples)
		e.launch(k.Kernel, 1, members, args)
	}
	for _, k := range e.program.PerBatch {
		e.launch(k, 1, members, e.args(k))
	}
}

// load puts the slab's inputs and labels in the lanes, and computes the other values that all members share.
func (e *engine) load(c *slab, batch []int) {
	whole := batch == nil && c.samples == e.demand.samples
	if whole && e.loaded {
		return
	}
	e.loaded = whole
	switch {
	case !e.most.resident:
		e.gather(*c, batch)
	case batch == nil:
		c.row = uint64(c.first)
	default:
		c.list = e.index
		e.upload(e.index, memory.As[byte](batch[c.first:][:c.samples]))
	}
	one := *c
	one.members = 1
	for i, kernels := range e.program.Steps {
		switch s := &e.plan.Steps[i]; {
		case !e.program.Shares(s):
		case s.Op != plan.Load:
			e.step(one, i)
		default:
			args := e.args(kernels[0])
			if args.In = e.rows[0]; s.Table == graph.Labels {
				args.In = e.rows[1]
			}
			args.Out, _ = e.value(one, s.Out[0])
			args.Other, args.Tiles, args.Samples, args.First = c.list, uint64(c.tiles()), uint64(c.samples), c.row
			e.launch(kernels[0], c.tiles(), 1, args)
		}
	}
}

// episodes runs the slab's from start to end, in one launch.
func (e *engine) episodes(c slab) {
	args := e.args(e.program.Episodes)
	args.Out, args.In, args.Other, args.Bias, args.Weight, args.Gamma = e.values, e.rows[0], c.list, c.row, e.seeds, uint64(e.most.members)
	args.Tiles, args.Samples, args.First = uint64(c.tiles()), uint64(c.samples), uint64(c.first)
	e.launch(e.program.Episodes, c.tiles(), c.members, args)
}

// whole takes the slab from its shared values to its losses, in one launch.
func (e *engine) whole(c slab) {
	args := e.args(*e.program.Whole)
	args.Out, args.In, args.Tiles = e.values, e.shared, uint64(c.tiles())
	e.launch(*e.program.Whole, c.tiles(), c.members, args)
}

// gather sends the slab's samples, for data that does not stay on the card.
func (e *engine) gather(c slab, batch []int) {
	for kind, size := range e.demand.rows {
		for i := range c.samples {
			sample := c.first + i
			if batch != nil {
				sample = batch[sample]
			}
			e.upload(e.rows[kind]+uint64(i*size), e.data[kind][sample*size:][:size])
		}
	}
}

// steps runs those from first to end that are not shared. Unless it is observing, it leaves the averages alone.
func (e *engine) steps(c slab, first, end int, observing bool) {
	for i := first; i < end; i++ {
		if s := &e.plan.Steps[i]; !e.program.Shares(s) && (observing || s.Op != plan.Average) {
			e.step(c, i)
		}
	}
}

func (e *engine) step(c slab, i int) {
	s := &e.plan.Steps[i]
	for _, k := range e.program.Steps[i] {
		args, tiles := e.args(k), c.tiles()
		if e.factors != nil && e.program.Shares(s) {
			args.Params = e.gaussian // which starts with the mean
		}
		switch args.Tiles = uint64(tiles); s.Op {
		case plan.Contract, plan.Bands, plan.Lookup:
			args.Weight, args.Bias, args.Gamma, args.Beta = uint64(s.Weight), uint64(s.Bias), uint64(s.Gamma), uint64(s.Beta)
			args.Out, _ = e.value(c, s.Out[0])
			args.In, args.InTiles = e.value(c, s.In[0])
			if args.Other, args.OtherTiles = e.value(c, s.In[len(s.In)-1]); s.Op == plan.Bands {
				args.Other = e.scratchOf(k)
			}
		case plan.Average:
			args.In, args.InTiles = e.value(c, s.In[0])
			args.Out, args.Samples, args.First, tiles = e.scratchOf(k), uint64(c.samples), uint64(c.first), 1
		default:
			args.Out, args.In = e.values, e.shared
		}
		e.launch(k, tiles, c.members, args)
	}
}

// addLosses adds the slab's losses to the members' totals, and likewise its metrics.
func (e *engine) addLosses(c slab) {
	for column := range e.plan.Columns() {
		values, tiles := e.value(c, e.plan.Column(column))
		before := uint64(8 * column * e.most.members)
		e.launch(e.program.Reduce, 1, c.members, cuda.Args{
			Out: e.totals + 3*before, In: values, Other: e.norms, Table: e.partials + cuda.Threads*before,
			Tiles: tiles, Samples: uint64(c.samples), First: uint64(c.first),
		})
	}
}

func (e *engine) fetchLosses(members, samples int) {
	for column := range e.plan.Columns() {
		e.fetchColumn(column, members, samples)
	}
}

func (e *engine) fetchColumn(column, members, samples int) {
	totals := memory.As[struct{ sum, l1, l2 float64 }](e.download(e.totals+uint64(8*3*column*e.most.members), 8*3*members))
	for _, r := range e.requests {
		if r.err != nil || e.err != nil {
			continue
		}
		for i, t := range totals[:r.taken] {
			penalty := e.plan.Loss.PenaltyOf(t.l1, t.l2)
			if r.items == nil {
				r.losses[(r.done+i)*e.plan.Columns()+column] = e.plan.Loss.ColumnTotal(column, t.sum, samples, penalty)
				continue
			}
			for k, sum := range r.items[(r.done+i)*samples:][:samples] {
				r.items[(r.done+i)*samples+k] = e.plan.Loss.Total(sum, 1, penalty)
			}
		}
		totals = totals[r.taken:]
	}
}

// fetchItems stores the summed terms of each of the slab's samples, of so many in all. The round has one request.
func (e *engine) fetchItems(c slab, samples int) {
	r := e.requests[0]
	src, tiles := e.value(c, e.plan.Loss.Value)
	for member := range c.members {
		for done := 0; done < c.samples && e.err == nil; {
			at := src + 8*(uint64(member)*tiles*cuda.Lanes+uint64(done))
			done += copy(r.items[(r.done+member)*samples+c.first+done:], memory.As[float64](e.download(at, 8*(c.samples-done))))
		}
	}
}

// fetchOutputs takes the outputs of the slab's one member out of the lanes.
func (e *engine) fetchOutputs(c slab, dst []float32) {
	src, _ := e.value(c, e.plan.Output)
	size := e.plan.Values[e.plan.Output].Size()
	for vector, end := 0, c.tiles()*size; vector < end && e.err == nil; {
		for _, lanes := range memory.As[[cuda.Lanes]float32](e.download(src+uint64(4*cuda.Lanes*vector), 4*cuda.Lanes*(end-vector))) {
			first := vector / size * cuda.Lanes
			for lane, v := range lanes[:min(cuda.Lanes, c.samples-first)] {
				dst[(c.first+first+lane)*size+vector%size] = v
			}
			vector++
		}
	}
}
