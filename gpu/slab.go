package gpu

import (
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// slab is the members of a round on a run of its samples: what one launch covers.
type slab struct{ members, first, samples int }

func (c slab) tiles() int { return ceilDiv(c.samples, cuda.Lanes) }

// value returns where value i lies, and its tiles for each member.
func (e *engine) value(c slab, i int) (address, tiles uint64) {
	if i == 0 {
		return e.inputs, 0
	}
	return e.values + uint64(4*e.offsets[i]*cuda.Lanes*c.tiles()*c.members), uint64(c.tiles())
}

func (e *engine) constants(k cuda.Kernel) uint64 { return e.table + uint64(4*k.Table) }

// selection returns where a kernel's selections lie, one for each member.
func (e *engine) selection(k cuda.Kernel) uint64 {
	return e.scratch + uint64(4*k.Scratch*e.most.members)
}

// selectDiagonals prepares the members for all slabs of the round.
func (e *engine) selectDiagonals(members int) {
	for _, s := range e.program.Selections {
		e.launch(s.Kernel, 1, members, cuda.Args{Out: e.selection(s.Kernel), Params: e.members, Table: e.constants(s.Kernel), Bias: uint64(s.Scores)})
	}
}

// load puts the slab's inputs and labels in the lanes.
func (e *engine) load(c slab, batch []int) {
	whole := batch == nil && c.samples == e.demand.samples
	if whole && e.loaded {
		return
	}
	e.loaded = whole
	args := cuda.Args{Tiles: uint64(c.tiles()), Samples: uint64(c.samples)}
	switch {
	case !e.most.resident:
		e.gather(c, batch)
	case batch == nil:
		args.First = uint64(c.first)
	default:
		args.Other = e.index
		e.upload(e.index, memory.As[byte](batch[c.first:][:c.samples]))
	}
	args.Out, args.In, args.Table = e.inputs, e.rows[0], e.constants(e.program.Steps[0])
	e.launch(e.program.Steps[0], c.tiles(), 1, args)
	if e.demand.targets > 0 {
		args.Out, args.In, args.Table = e.targets, e.rows[1], e.constants(e.program.Labels)
		e.launch(e.program.Labels, c.tiles(), 1, args)
	}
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

func (e *engine) forward(c slab) {
	for i := 1; i < len(e.plan.Steps); i++ {
		s, k := &e.plan.Steps[i], e.program.Steps[i]
		args := cuda.Args{Params: e.members, Table: e.constants(k), Weight: uint64(s.Weight), Bias: uint64(s.Bias)}
		args.Gamma, args.Beta = uint64(s.Gamma), uint64(s.Beta)
		args.Out, args.Tiles = e.value(c, i)
		args.In, args.InTiles = e.value(c, s.In[0])
		args.Other, args.OtherTiles = e.value(c, s.In[len(s.In)-1])
		if s.Op == plan.Diagonal {
			args.Other = e.selection(k)
		}
		e.launch(k, c.tiles(), c.members, args)
	}
}

func (e *engine) addLosses(c slab) {
	tiles := uint64(c.tiles())
	args := cuda.Args{Out: e.losses, Other: e.targets, Table: e.constants(e.program.Loss), Tiles: tiles}
	args.In, args.InTiles = e.value(c, len(e.plan.Steps)-1)
	e.launch(e.program.Loss, c.tiles(), c.members, args)
	e.launch(e.program.Reduce, 1, c.members, cuda.Args{
		Out: e.totals, In: e.losses, Other: e.norms, Table: e.partials, Tiles: tiles, Samples: uint64(c.samples), First: uint64(c.first),
	})
}

func (e *engine) fetchLosses(members, samples int) {
	totals := memory.As[struct{ sum, l1, l2 float64 }](e.download(e.totals, 8*3*members))
	for _, r := range e.requests {
		if r.err != nil || e.err != nil {
			continue
		}
		for i, t := range totals[:r.taken] {
			r.losses[r.done+i] = e.loss.Total(t.sum, samples, e.loss.PenaltyOf(t.l1, t.l2))
		}
		totals = totals[r.taken:]
	}
}

// fetchOutputs takes the outputs of the slab's one member out of the lanes.
func (e *engine) fetchOutputs(c slab, dst []float32) {
	src, _ := e.value(c, len(e.plan.Steps)-1)
	size := e.plan.Output().Size()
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
