package gpu

import (
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// engine runs requests on a card. Only the card's own thread uses it.
type engine struct {
	arena
	stream
	demand  demand
	plan    *plan.Plan
	program *cuda.Program
	loss    plan.Loss
	offsets []int     // of each value, in floats of one sample
	data    [2][]byte // inputs and labels

	requests []*request // of the round in progress
	maker    *maker
	sent     uint64 // the request whose Gaussian is on the card
	loaded   bool   // inputs and targets hold all the samples, in order
}

func newEngine(card driver, problem *eval.Problem, budget int) (*engine, error) {
	inputs, labels := problem.Data().Inputs(), problem.Data().Labels()
	e := &engine{plan: plan.New(problem.Model()), data: [2][]byte{array.Memory(inputs), array.Memory(labels)}}
	e.loss = e.plan.NewLoss(problem.Model().Loss(), labels)
	e.program = cuda.New(e.plan, e.loss, inputs, labels)
	e.demand = demand{
		params: e.plan.Params, table: len(e.program.Table), parts: e.program.Parts, scratch: e.program.Scratch, samples: inputs.Len(),
		inputs: inputs.Width(), targets: labels.Width(), rows: [2]int{len(e.data[0]) / inputs.Len(), len(e.data[1]) / inputs.Len()},
	}
	sizes := make([]int, len(e.plan.Steps)) // the loaded input has room of its own, which all members share
	for i := 1; i < len(sizes); i++ {
		sizes[i] = e.plan.Steps[i].Dims.Size()
	}
	e.offsets, e.demand.values = e.plan.Place(sizes)

	free, err := card.freeMemory()
	if err != nil {
		return nil, err
	}
	most, err := e.demand.fit(budget, free)
	if err != nil {
		return nil, err
	}
	if err := card.load(e.program); err != nil {
		return nil, err
	}
	base, pinned, err := card.reserve(e.demand.size(most), min(pinnedBytes, max(e.demand.size(most), 8*3*maxMembers)))
	if err != nil {
		return nil, err
	}
	e.arena, e.stream = e.demand.layOut(most, base), stream{driver: card, pinned: pinned}
	e.upload(e.table, memory.Bytes(e.program.Table))
	if most.resident {
		e.upload(e.rows[0], e.data[0])
		e.upload(e.rows[1], e.data[1])
	}
	return e, e.finish()
}

func (e *engine) count(batch []int) int {
	if batch == nil {
		return e.demand.samples
	}
	return len(batch)
}

// room returns how many members go through together on a batch.
func (e *engine) room(batch []int) int {
	tiles := min(e.most.tiles, ceilDiv(e.count(batch), cuda.Lanes))
	return max(1, min(e.most.members, e.most.cells/tiles))
}

// round puts one chunk of members through all their samples. It returns false when there will be no more.
func (e *engine) round(q *queue) bool {
	if e.requests = q.take(e.requests[:0], e.room); e.requests == nil {
		return false
	}
	members := 0
	for _, r := range e.requests {
		if r.err = r.ctx.Err(); r.err == nil {
			e.place(r, members)
		}
		if r.err == nil {
			members += r.taken
		}
	}
	if members > 0 {
		e.run(members)
	}
	err := e.finish()
	if err != nil {
		e.sent, e.loaded = 0, false
	}
	q.settle(e.requests, err)
	return true
}

// cancelled reports whether nobody wants the round's results any more.
func (e *engine) cancelled() bool {
	for _, r := range e.requests {
		if r.err == nil && r.ctx.Err() == nil {
			return false
		}
	}
	for _, r := range e.requests {
		if r.err == nil {
			r.err = r.ctx.Err()
		}
	}
	return true
}

func (e *engine) run(members int) {
	batch, outputs := e.requests[0].batch, e.requests[0].outputs
	n, chunk := e.count(batch), min(e.most.tiles, e.most.cells/members)*cuda.Lanes
	if outputs == nil {
		e.launch(e.program.Norms, 1, members, cuda.Args{Out: e.norms, Params: e.members})
	}
	e.selectDiagonals(members)
	for first := 0; first < n; first += chunk {
		if first > 0 {
			if e.wait(); e.err != nil || e.cancelled() {
				return
			}
		}
		c := slab{members: members, first: first, samples: min(chunk, n-first)}
		e.load(c, batch)
		e.forward(c)
		if outputs != nil {
			e.fetchOutputs(c, outputs)
		} else {
			e.addLosses(c)
		}
	}
	if outputs == nil {
		e.fetchLosses(members, n)
	}
}
