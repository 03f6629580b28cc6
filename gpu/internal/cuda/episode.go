package cuda

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// An episode's values stay in registers if they are at most so many floats at once, and a step's code, all unrolled, is at most
// so many operations. A member's numbers lie in shared memory if they are at most so many.
const maxRegisters, maxUnrolledWork, maxShared = 160, 20_000, 8192

// columnSize is the floats of a sample's loss, or of one of its metrics. Each is a double.
const columnSize = 2

// episodes returns the kernel, which stores each episode's loss and metrics as the first values. A row of data has that width. The team may be nil.
func (g *Program) episodes(width int, t *team) Kernel {
	p, e := g.newThreadPrinter(), g.plan.Episode
	p.team = t
	p.declareValues()
	p.line("double total = 0;\n  [[maybe_unused]] i64 i0 = 0;")
	p.steps(0, e.Body)
	p.line("#pragma unroll 1\n  while (i0 < %d) {", e.Steps)
	p.poll(&e.Scan, len(g.plan.Steps), 1)
	p.steps(e.Body, len(g.plan.Steps))
	p.carry(&e.Scan)
	p.line("if (++i0 %% %d != 0 && i0 < %d) continue;", cpu.SummedSteps, e.Steps)
	p.line("total += v%[1]d[0], v%[1]d[0] = 0;", e.Loss)
	if e.Alive != plan.None {
		p.line("if (!(%s)) break;", p.inAnyLane(fmt.Sprintf("v%d[0] != 0", e.Alive)))
	}
	if p.line("}"); t != nil {
		p.line("if (!team.leads() || team.episode() >= a.samples) return;")
	}
	p.line("((double *)a.out)[blockIdx.y * a.tiles * LANES + episode.index] = total;")
	for i, v := range g.plan.Metrics {
		p.line("((double *)a.out)[(%d * gridDim.y + blockIdx.y) * a.tiles * LANES + episode.index] = v%d[0];", 1+i, v)
	}
	for column := range g.plan.Columns() {
		g.Values[g.plan.Column(column)].Offset = column * columnSize
	}

	if t == nil {
		return p.finish("episodes", fmt.Sprintf("  const Episode episode(a, %d, (i64)blockIdx.x * THREADS + threadIdx.x);\n  if (episode.index >= a.samples) return;\n", width))
	}
	start := fmt.Sprintf("  const Team<%d, %d> team;\n  if (team.first >= a.samples) return;\n", t.episodes, t.row) +
		fmt.Sprintf("  const Episode episode(a, %d, min(team.episode(), a.samples - 1));\n", width)
	k := p.finish(teamKernel, start)
	k.warps = Lanes / t.episodes
	return k
}

// placeEpisode packs the values that a thread has to itself. The team may be nil.
func (g *Program) placeEpisode(t *team) (offsets []int, size int) {
	sizes := make([]int, len(g.plan.Values))
	for i, v := range g.plan.Values {
		if t == nil || !t.outputs[i] {
			sizes[i] = v.Size()
		}
	}
	return g.plan.Place(sizes, g.plan.LastReaders())
}

// fitsRegisters reports whether an episode's values do, beside so many weights of a team, which may be nil.
func (g *Program) fitsRegisters(t *team, weights int) bool {
	var work int64 // of the kernel's text, in which the body of each scan stands once
	for i := range g.plan.Steps {
		if s := &g.plan.Steps[i]; t == nil || !slices.Contains(t.layers, s) {
			work += g.plan.Work(s)
		}
	}
	_, size := g.placeEpisode(t)
	return size <= maxRegisters && size+weights <= maxTeamFloats && work <= maxUnrolledWork && !slices.ContainsFunc(g.plan.Steps, indexes)
}

func (p *threadPrinter) declareValues() {
	offsets, size := p.placeEpisode(p.team)
	results := columnSize * p.plan.Columns()
	p.Values, p.OwnSize = make([]Value, len(p.plan.Values)), results
	if p.fitsRegisters(p.team, 0) {
		p.inRegisters()
	} else {
		p.OwnSize += size
	}
	for i, v := range p.plan.Values {
		switch {
		case p.team != nil && p.team.outputs[i]:
			fmt.Fprintf(&p.head, "  [[maybe_unused]] const float *const v%d = team.own + %d;\n", i, p.team.offsets[i])
		case p.stride == 1:
			fmt.Fprintf(&p.head, "  [[maybe_unused]] float v%d[%d];\n", i, v.Size())
		default:
			fmt.Fprintf(&p.head, "  float *const v%d = a.ownValue(%d, episode.index / LANES, %d) + %d * LANES;\n", i, results, size, offsets[i])
		}
	}
}

// indexes reports whether a step finds a value's elements by a number that is computed, which it cannot do in registers.
func indexes(s plan.Step) bool {
	return s.Op == plan.Bands || s.Op == plan.Put || s.Op == plan.Pick && len(s.In) > 0 || s.Op == plan.Lookup && s.Weights >= 0
}
