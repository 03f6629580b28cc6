package gpu

import (
	"sync/atomic"
	"unsafe"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/gpu/internal/cuda"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// newProgram is a variable so that tests can compare the kernels of two choices.
var newProgram = cuda.New

// engine runs requests on a card. Only the card's own thread uses it.
type engine struct {
	stream
	*stage        // the one at work
	main   *stage // that of the whole model
	base   uint64
	bytes  int       // of the arena
	data   [2][]byte // inputs and labels

	requests []*request // of the round in progress
	maker    *maker
	stop     *atomic.Uint32 // in pinned memory, where long loops look for it

	// What the arena holds beside the data.
	owner  *scheme
	sent   uint64 // the request whose Gaussian is there
	loaded bool   // the shared values are those of all the samples, in order
}

// A stage is a compiled plan, with its layout of the arena.
type stage struct {
	arena
	*scheme
	demand  demand
	plan    *plan.Plan
	program *cuda.Program
	table   uint64
	entries int // the driver's number of its first

	factors []rewrite.Factors // that its members have in place of some matrices
}

// A scheme is the tables of some stages that take turns. Whichever works has all the arena but the data.
type scheme struct{ tables []float32 }

// newStage adds the program's table to the scheme. Until it is laid out, the stage's own is an offset.
func (s *scheme) newStage(p *plan.Plan, program *cuda.Program, like demand) *stage {
	made := &stage{scheme: s, plan: p, program: program, table: uint64(4 * len(s.tables)), demand: demand{
		params: program.Params, parts: program.Parts, columns: p.Columns(), scratch: program.Scratch, values: program.OwnSize, shared: program.SharedSize,
		samples: like.samples, rows: like.rows,
	}}
	s.tables = append(s.tables, program.Table...)
	made.demand.reserved = 4 * len(s.tables)
	return made
}

func (s *stage) settle(card driver, c capacity, base uint64) (err error) {
	s.arena = s.demand.layOut(c, base)
	s.table += s.reserved
	s.entries, err = card.load(s.program)
	return err
}

// graphOf returns the problem's graph, with the loss that suits its labels.
func graphOf(problem *eval.Problem) graph.Graph {
	return graph.Of(problem.Model()).ForLabels(problem.Data().Labels().Width())
}

func newEngine(card driver, problem *eval.Problem, budget int) (*engine, error) {
	inputs, labels := problem.Data().Inputs(), problem.Data().Labels()
	e, p := &engine{data: [2][]byte{array.Memory(inputs), array.Memory(labels)}}, plan.New(problem.Model())
	if problem.HasLoss() {
		p = plan.Of(graphOf(problem))
	}
	data := demand{samples: inputs.Len(), rows: [2]int{len(e.data[0]) / inputs.Len(), len(e.data[1]) / inputs.Len()}}
	e.main = new(scheme).newStage(p, newProgram(p, inputs, labels), data)

	free, err := card.freeMemory()
	if err != nil {
		return nil, err
	}
	most, size, err := e.main.demand.fit(budget, free)
	if err != nil {
		return nil, err
	}
	e.bytes = size
	var pinned []byte
	if e.base, pinned, err = card.reserve(size, min(pinnedBytes, max(size, 8*3*maxMembers)+alignment)); err != nil {
		return nil, err
	}
	if err := e.main.settle(card, most, e.base); err != nil {
		return nil, err
	}
	e.stream, e.stop = stream{driver: card, pinned: pinned[alignment:]}, (*atomic.Uint32)(unsafe.Pointer(&pinned[0]))
	e.stop.Store(0)
	if e.use(e.main); most.resident {
		e.upload(e.rows[0], e.data[0])
		e.upload(e.rows[1], e.data[1])
	}
	return e, e.finish()
}

// furtherStage writes the kernels of another plan for the same data.
func (e *engine) furtherStage(problem *eval.Problem, p *plan.Plan) *stage {
	return new(scheme).newStage(p, newProgram(p, problem.Data().Inputs(), problem.Data().Labels()), e.main.demand)
}

func (e *engine) leastCapacity() capacity {
	return capacity{members: 1, tiles: 1, cells: 1, resident: e.main.most.resident}
}

// holds reports whether a further stage fits the arena.
func (e *engine) holds(s *stage) bool { return s.demand.size(e.leastCapacity()) <= e.bytes }

// admit compiles such a stage, and lays it out.
func (e *engine) admit(s *stage) error {
	return s.settle(e.driver, s.demand.fill(e.leastCapacity(), e.bytes, ceilDiv(s.demand.samples, cuda.Lanes)), e.base)
}

// use makes a stage the one at work.
func (e *engine) use(s *stage) {
	if e.stage != s {
		e.stage, e.sent, e.loaded = s, 0, false
	}
	if e.owner != s.scheme {
		e.owner = s.scheme
		e.upload(s.reserved, memory.Bytes(s.tables))
	}
}

// launch takes a kernel of the stage at work.
func (e *engine) launch(k cuda.Kernel, tiles, members int, args cuda.Args) {
	k = k.For(tiles, members)
	e.stream.launch(launch{e.entries + k.Entry, k.Blocks(tiles), members, args})
}

func (s *stage) count(batch []int) int {
	if batch == nil {
		return s.demand.samples
	}
	return len(batch)
}

// room returns how many members go through together on a batch.
func (s *stage) room(batch []int) int {
	tiles := min(s.most.tiles, ceilDiv(s.count(batch), cuda.Lanes))
	return max(1, min(s.most.members, s.most.cells/tiles))
}

// round does an errand, or puts one chunk of members through all their samples. It returns false when there will be no more.
func (e *engine) round(q *queue) bool {
	if e.requests = q.take(e.requests[:0]); e.requests == nil {
		return false
	}
	if r := e.requests[0]; r.errand != nil {
		r.err = r.errand(e)
	} else {
		e.evaluate()
	}
	err := e.finish()
	errandFailed := e.requests[0].errand != nil && e.requests[0].err != nil
	if stopped := q.settle(e.requests, err); stopped || errandFailed || err != nil {
		e.owner, e.stage = nil, nil
	}
	return true
}

func (e *engine) evaluate() {
	e.use(e.requests[0].stage)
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
	norms := cuda.Args{Out: e.norms, Params: e.members, Samples: uint64(p.Params)}
	if e.factors != nil { // The members are known to be finite, and have no penalty.
		norms.Samples = 0
	}
	e.launch(e.program.Norms, 1, members, norms)
	if p.Loss.Averages {
		if !e.pass(members, func(c slab) { e.steps(c, 0, p.Final, true) }) {
			return
		}
		e.average(members, n)
	}
	finished := e.pass(members, func(c slab) {
		if p.Episode != nil {
			e.episodes(c)
		} else if e.program.Whole != nil {
			e.whole(c)
		} else if p.Loss.OfAverages || p.Loss.Averages && c.samples == n { // The earlier values are not needed, or are still there.
			e.steps(c, p.Final, len(p.Steps), false)
		} else {
			e.steps(c, 0, len(p.Steps), false)
		}
		if e.addLosses(c); e.requests[0].items != nil {
			e.fetchItems(c, n)
		}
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
		e.load(&c, batch)
		work(c)
	}
	return true
}
