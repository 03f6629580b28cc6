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
	data    [2][]byte // inputs and labels

	requests []*request // of the round in progress
	maker    *maker
	sent     uint64 // the request whose Gaussian is on the card
	loaded   bool   // the shared values are those of all the samples, in order
}

func newEngine(card driver, problem *eval.Problem, budget int) (*engine, error) {
	inputs, labels := problem.Data().Inputs(), problem.Data().Labels()
	e := &engine{data: [2][]byte{array.Memory(inputs), array.Memory(labels)}}
	if problem.Data().HasLabels() {
		e.plan = plan.WithLoss(problem.Model(), labels.Width())
	} else {
		e.plan = plan.New(problem.Model())
	}
	e.program = cuda.New(e.plan, inputs, labels)
	e.demand = demand{
		params: e.plan.Params, table: len(e.program.Table), parts: e.program.Parts, scratch: e.program.Scratch, samples: inputs.Len(),
		values: e.program.OwnSize, shared: e.program.SharedSize, rows: [2]int{len(e.data[0]) / inputs.Len(), len(e.data[1]) / inputs.Len()},
	}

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
	p, outputs, n := e.plan, e.requests[0].outputs, e.count(e.requests[0].batch)
	e.prepare(members)
	if outputs != nil {
		e.pass(members, func(c slab) {
			e.steps(c, 0, p.Forward, false)
			e.fetchOutputs(c, outputs)
		})
		return
	}
	e.launch(e.program.Norms, 1, members, cuda.Args{Out: e.norms, Params: e.members})
	if p.Loss.Averages {
		if !e.pass(members, func(c slab) { e.steps(c, 0, p.Final, true) }) {
			return
		}
		e.settle(members, n)
	}
	finished := e.pass(members, func(c slab) {
		if p.Loss.OfAverages || p.Loss.Averages && c.samples == n { // The earlier values are not needed, or are still there.
			e.steps(c, p.Final, len(p.Steps), false)
		} else {
			e.steps(c, 0, len(p.Steps), false)
		}
		e.addLosses(c)
	})
	if finished {
		e.fetchLosses(members, n)
	}
}

// pass loads each slab of the round's samples in turn, and works on it. It reports whether it came to the end.
func (e *engine) pass(members int, work func(slab)) bool {
	batch := e.requests[0].batch
	n, chunk := e.count(batch), min(e.most.tiles, e.most.cells/members)*cuda.Lanes
	for first := 0; first < n; first += chunk {
		if first > 0 {
			if e.wait(); e.err != nil || e.cancelled() {
				return false
			}
		}
		c := slab{members: members, first: first, samples: min(chunk, n-first)}
		e.load(c, batch)
		work(c)
	}
	return true
}
