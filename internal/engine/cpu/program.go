// Package cpu runs a plan on vector kernels, one tile of samples at a time.
//
// A tile is a few vectors of samples. It goes through every step and into the
// loss while it is in cache, so memory depends on the model alone.
package cpu

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Limits on a program. Kernels address the arena with 32-bit offsets.
const (
	maxArenaBytes = 1<<33 - 1
	maxTableBytes = 1 << 30
	maxWork       = 1 << 40 // for a sample, which may be a whole episode
)

// Cache budgets in bytes, a share of the smallest caches in common use.
const (
	l1Bytes = 24 << 10
	l2Bytes = 128 << 10
)

// callWork bounds the vector operations in one call of a kernel, which the Go scheduler cannot preempt.
const callWork = 1 << 21

// Program is a plan compiled for one set of kernels. It is immutable.
type Program struct {
	plan    *plan.Plan
	set     *kernel.Set
	vectors int // in a full tile
	span    int // vectors that one member has in a grouped plan; else zero
	piece   int // of a streamed input; else zero
	values  []layout
	offsets []int // of the values
	size    int   // of the arena

	loops                     [][]routine // by step
	once, perMember, perBatch []routine
	tables                    tables
	slots                     int

	ops         [][]op    // by step
	episodeStep []op      // those of all the steps that an episode repeats
	products    []product // by step, for those that multiply
	output      []int32   // where each element lies, in row-major order
	ports       [][]int32 // likewise

	diagonals, averaged int // selections and sums that have been given out

	work, hoistedWork int // for a vector of samples, and for a parameter vector
}

// op does a part of one step for the tile in a.
type op func(a *Arena)

// Measure returns a program that gives its sizes but cannot run, which is quicker than [Compile].
func Measure(p *plan.Plan, set *kernel.Set) (*Program, error) { return measure(p, set, 0) }

// measure lays out the values of a plan, and refuses one that is past a limit.
// It chooses the vectors in a tile if that is zero.
func measure(p *plan.Plan, set *kernel.Set, vectors int) (*Program, error) {
	g := &Program{plan: p, set: set, vectors: vectors, tables: tables{starts: map[string]int{}}}
	if p.Output != plan.None {
		g.piece = g.streamPiece()
	}
	g.layOut()
	work, tables := p.HoistedWork(), int64(0)
	for i := range p.Steps {
		s := &p.Steps[i]
		if work += min(p.Work(s), maxWork) * min(p.Repeats(i), maxWork/max(1, p.Work(s))+1); work > maxWork {
			return nil, fmt.Errorf("the model takes over %d operations a sample, which is the limit", int64(maxWork))
		}
		if s.Windowed() {
			tables += 8 * int64(g.vectors) * int64(s.Dims.H*s.Dims.W*s.Window())
		} else if s.Op == plan.Put {
			tables += 8 * int64(g.vectors) * int64(p.Values[s.In[1]].Size())
		} else if s.Op != plan.Loops && s.Op != plan.Repeat {
			tables += 8 * int64(g.vectors) * int64(s.Dims.Size())
		}
		g.loops = append(g.loops, g.routines(s.Loops, false))
	}
	g.once, g.perMember, g.perBatch = g.routines(p.Once, true), g.routines(p.PerMember, true), g.routines(p.PerBatch, true)
	if bytes := int64(g.ArenaBytes()); bytes > maxArenaBytes {
		return nil, fmt.Errorf("the model needs a workspace of %d bytes; the limit is %d", bytes, int64(maxArenaBytes))
	}
	if tables += 4 * int64(g.tables.size); tables > maxTableBytes {
		return nil, fmt.Errorf("the model needs %d bytes of tables for its layers' positions; the limit is %d", tables, maxTableBytes)
	}
	g.work, g.hoistedWork = int(work-p.HoistedWork()), int(p.HoistedWork())
	return g, nil
}

// WorkerBytes returns the size of an arena and a parameter vector.
func (g *Program) WorkerBytes() int64 { return int64(g.ArenaBytes()) + 4*int64(g.plan.Params) }

// Within returns g if one worker fits that many bytes. If not, it returns the
// program with the smallest tile, which is slower and may still not fit.
func (g *Program) Within(memory int64) (*Program, error) {
	if g.WorkerBytes() <= memory {
		return g, nil
	}
	narrow, err := measure(g.plan, g.set, 1)
	if err == nil && g.ops != nil {
		narrow.compile()
	}
	return narrow, err
}

// Compile works out every call of a kernel for a plan.
func Compile(p *plan.Plan, set *kernel.Set) (*Program, error) {
	g, err := Measure(p, set)
	if err != nil {
		return nil, err
	}
	g.compile()
	return g, nil
}

func (g *Program) compile() {
	g.tables.fill()
	if g.plan.Output != plan.None {
		g.output = g.values[g.plan.Output].elements()
	}
	for _, v := range g.plan.Ports {
		g.ports = append(g.ports, g.values[v].elements())
	}
	g.products = make([]product, len(g.plan.Steps))
	for i := range g.plan.Steps {
		g.ops = append(g.ops, nil)
		g.compileStep(i)
	}
	if e := g.plan.Episode; e != nil {
		g.episodeStep = slices.Concat(g.ops[e.Body:]...)
	}
}

func (g *Program) compileStep(i int) {
	switch s := &g.plan.Steps[i]; {
	case g.piece > 0 && i == 0:
	case s.Op == plan.Load:
		g.load(s, &g.values[s.Out[0]])
	case s.Op == plan.Contract && g.plan.Grouped:
		g.contractEach(i, &g.values[s.In[0]], &g.values[s.Out[0]])
	case s.Op == plan.Contract:
		g.contract(i, &g.values[s.In[0]], &g.values[s.Out[0]])
	case s.Op == plan.Bands:
		g.diagonal(s, &g.values[s.In[0]], &g.values[s.Out[0]])
		g.activate(s.Act, &g.values[s.Out[0]])
	case s.Op == plan.Lookup:
		g.lookUp(s, &g.values[s.In[0]], &g.values[s.Out[0]])
	case s.Op == plan.Reshape:
		g.copy(&g.values[s.Out[0]], &g.values[s.In[0]])
	case s.Op == plan.Draw:
		g.draw(s, &g.values[s.Out[0]])
	case s.Op == plan.Pick:
		g.pick(s, &g.values[s.Out[0]])
	case s.Op == plan.Put:
		g.put(s, &g.values[s.Out[0]], &g.values[s.In[1]])
		return // The border is as it was.
	case s.Op == plan.Repeat:
		g.repeat(i)
		return
	case s.Op == plan.Loops:
		if c, ok := crossingOf(s); ok {
			g.cross(c)
		} else {
			g.interpreted(g.loops[i])
		}
	case s.Op == plan.Average:
		g.average(s)
	default:
		panic(fmt.Sprintf("cpu: step %d is of the unknown kind %d", i, s.Op))
	}
	for _, v := range g.plan.Steps[i].Out {
		g.clearBorder(&g.values[v])
	}
}

func (g *Program) contract(i int, in, out *layout) {
	s := &g.plan.Steps[i]
	if s.Resumes() {
		g.copy(out, &g.values[s.In[1]])
	}
	if g.piece > 0 && i == 1 {
		g.stream(s, in, out)
	} else {
		g.multiply(i, in, out)
	}
	if s.Act != scalar.ReLU { // which the kernels have applied
		g.activate(s.Act, out)
	}
	g.dense(i)
}

// add appends to the step that is being compiled.
func (g *Program) add(o op) { g.ops[len(g.ops)-1] = append(g.ops[len(g.ops)-1], o) }

// activate takes the whole buffer in place, border and all.
func (g *Program) activate(act scalar.Func, out *layout) {
	if act == scalar.Identity {
		return
	}
	f := g.set.Apply[act]
	g.add(func(a *Arena) {
		const most = callWork / 16
		for x := a.value(out)[:a.vectors*out.size]; len(x) > 0; x = x[min(most, len(x)):] {
			f(x[:min(most, len(x))], x)
		}
	})
}

// clearBorder runs for every tile, since other values have used the same room.
func (g *Program) clearBorder(out *layout) {
	spans := out.border()
	if len(spans) == 0 {
		return
	}
	g.add(func(a *Arena) {
		for v := range a.vectors {
			x := a.value(out)[v*out.size:]
			for _, span := range spans {
				clear(x[span[0]:span[1]])
			}
		}
	})
}

// Lanes returns the number of samples in a vector.
func (g *Program) Lanes() int { return g.set.Lanes }

// Tile returns the number of samples in a full tile.
func (g *Program) Tile() int { return g.vectors * g.set.Lanes }

// Columns is [plan.Plan.Columns].
func (g *Program) Columns() int { return g.plan.Columns() }

// OutputSize returns the number of outputs for one sample.
func (g *Program) OutputSize() int { return len(g.output) }

// Cost estimates the nanoseconds that n samples take, well enough to share out work.
func (g *Program) Cost(n int) int { return g.nanoseconds(g.work, n) }

func (g *Program) nanoseconds(work, samples int) int {
	return 100 + (g.hoistedWork/4+(work+100)*ceilDiv(samples, g.set.Lanes))/5
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
