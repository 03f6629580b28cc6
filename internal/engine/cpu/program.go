// Package cpu runs a plan on vector kernels, one tile of samples at a time.
//
// A tile is a few vectors of samples. It goes through every step and into the
// loss while it is in cache, so memory depends on the model alone.
package cpu

import (
	"fmt"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// Limits on a program. Kernels address the arena with 32-bit offsets.
const (
	maxArenaBytes = 1<<33 - 1
	maxTableBytes = 1 << 30
	maxWork       = 1 << 40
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
	piece   int // of a streamed input; else zero
	values  []layout
	target  layout // the labels, laid out like the output
	offsets []int  // of the values and the labels
	size    int    // of the arena

	ops       [][]op    // by step
	products  []product // by step, for those that multiply
	output    []int32   // where each element lies, in row-major order
	diagonals int       // compiled so far
	cost      int
}

// op does a part of one step for the tile in a.
type op func(a *Arena)

// Measure returns a program that gives its sizes but cannot run, which is quicker than [Compile].
func Measure(p *plan.Plan, set *kernel.Set) (*Program, error) { return measure(p, set, 0, false) }

// measure lays out the values of a plan, and refuses one that is past a limit.
// It chooses the vectors in a tile if that is zero. A program that is to retain its values streams none.
func measure(p *plan.Plan, set *kernel.Set, vectors int, retain bool) (*Program, error) {
	g := &Program{plan: p, set: set, vectors: vectors}
	if !retain {
		g.piece = g.streamPiece()
	}
	g.layOut()
	var work, tables int64
	for i := range p.Steps {
		s := &p.Steps[i]
		positions := s.Dims.Size()
		if s.Op == plan.Conv || s.Op == plan.MaxPool || s.Op == plan.AvgPool || s.Op == plan.Add || s.Op == plan.Affine {
			positions = s.Dims.H * s.Dims.W * s.Window()
		}
		if work, tables = work+p.Work(s), tables+8*int64(g.vectors)*int64(positions); work > maxWork {
			return nil, fmt.Errorf("the model takes over %d operations a sample, which is the limit", int64(maxWork))
		}
	}
	if bytes := int64(g.ArenaBytes()); bytes > maxArenaBytes {
		return nil, fmt.Errorf("the model needs a workspace of %d bytes; the limit is %d", bytes, int64(maxArenaBytes))
	}
	if tables > maxTableBytes {
		return nil, fmt.Errorf("the model needs %d bytes of tables for its layers' positions; the limit is %d", tables, maxTableBytes)
	}
	g.cost = int(work)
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
	narrow, err := measure(g.plan, g.set, g.leastVectors(), false)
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
	g.output = g.target.elements()
	g.products = make([]product, len(g.values))
	for i := range g.values {
		g.ops = append(g.ops, nil)
		g.compileStep(&g.plan.Steps[i], &g.values[i])
	}
}

func (g *Program) compileStep(s *plan.Step, out *layout) {
	act := s.Act
	switch {
	case g.piece > 0 && out.id == 0:
		return
	case g.piece > 0 && out.id == 1:
		g.stream(s, &g.values[0], out)
	case s.Op == plan.Load:
		at := g.tiled(out.elements(), out)
		g.add(func(a *Arena) { a.load(a.inputs, out, at, s.Mean[0], s.Scale[0]) })
	case s.Op == plan.Conv || s.Op == plan.Dense:
		g.multiply(s, &g.values[s.In[0]], out)
	case s.Op == plan.Diagonal:
		g.diagonal(s, &g.values[s.In[0]], out)
	case s.Op == plan.Symplectic:
		g.sweep(s, &g.values[s.In[0]], out)
		g.kicks(s, out)
	default:
		g.sweep(s, &g.values[s.In[0]], out)
	}
	if act == flat.ReLU && (s.Op == plan.Conv || s.Op == plan.Dense || s.Op == plan.Add) {
		act = flat.Identity // their kernels have applied it
	}
	if act != flat.Identity {
		g.activate(g.set.Activate[act.String()], out)
	}
	g.clearBorder(out)
	if g.suitsDense(s, out) {
		g.dense(s, &g.values[s.In[0]], out)
	}
}

// add appends to the step that is being compiled.
func (g *Program) add(o op) { g.ops[len(g.ops)-1] = append(g.ops[len(g.ops)-1], o) }

// activate takes the whole buffer in place, border and all.
func (g *Program) activate(f kernel.MapFunc, out *layout) {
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

// OutputSize returns the number of outputs for one sample.
func (g *Program) OutputSize() int { return len(g.output) }

// Cost estimates the nanoseconds that n samples take, well enough to share out work.
func (g *Program) Cost(n int) int { return nanoseconds(g.cost, ceilDiv(n, g.set.Lanes)) }

func nanoseconds(work, vectors int) int { return 100 + (work+100)*vectors/5 }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
