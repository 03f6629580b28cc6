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

// episodes returns the kernel, which stores each episode's loss and metrics as the first values. A row of data has that width.
func (g *Program) episodes(width int) Kernel {
	p, e := g.newThreadPrinter(), g.plan.Episode
	p.declareValues()
	p.line("double total = 0;\n  [[maybe_unused]] i64 i0 = 0;")
	p.steps(0, e.Body)
	p.line("#pragma unroll 1\n  while (i0 < %d) {", e.Steps)
	p.steps(e.Body, len(g.plan.Steps))
	p.carry(&e.Scan)
	p.line("if (++i0 %% %d != 0 && i0 < %d) continue;", cpu.SummedSteps, e.Steps)
	p.line("total += v%[1]d[0], v%[1]d[0] = 0;", e.Loss)
	if e.Alive != plan.None {
		p.line("if (v%d[0] == 0) break;", e.Alive)
	}
	p.line("}\n  ((double *)a.out)[blockIdx.y * a.tiles * LANES + episode.index] = total;")
	for i, v := range g.plan.Metrics {
		p.line("((double *)a.out)[(%d * gridDim.y + blockIdx.y) * a.tiles * LANES + episode.index] = v%d[0];", 1+i, v)
	}
	for column := range g.plan.Columns() {
		g.Values[g.plan.Column(column)].Offset = column * columnSize
	}

	start := fmt.Sprintf("  const Episode episode(a, %d);\n  if (episode.index >= a.samples) return;\n", width)
	return p.finish("episodes", start)
}

func (p *threadPrinter) declareValues() {
	values, sizes := p.plan.Values, []int(nil)
	for _, v := range values {
		sizes = append(sizes, v.Size())
	}
	offsets, size := p.plan.Place(sizes, p.plan.LastReaders())
	results := columnSize * p.plan.Columns()
	p.Values, p.OwnSize = make([]Value, len(values)), results
	if size > maxRegisters || p.codeWork() > maxUnrolledWork || slices.ContainsFunc(p.plan.Steps, indexes) {
		p.OwnSize = results + size
	} else {
		p.stride = 1
		p.unroll = "#pragma unroll\n  "
	}
	for i, v := range values {
		if p.stride == 1 {
			fmt.Fprintf(&p.head, "  [[maybe_unused]] float v%d[%d];\n", i, v.Size())
		} else {
			fmt.Fprintf(&p.head, "  float *const v%d = a.ownValue(%d, episode.index / LANES, %d) + %d * LANES;\n", i, results, size, offsets[i])
		}
	}
}

// indexes reports whether a step finds a value's elements by a number that is computed, which it cannot do in registers.
func indexes(s plan.Step) bool {
	return s.Op == plan.Bands || s.Op == plan.Put || s.Op == plan.Pick && len(s.In) > 0 || s.Op == plan.Lookup && s.Weights >= 0
}

// codeWork returns the operations of the kernel's text, in which the body of each scan stands once.
func (p *threadPrinter) codeWork() (work int64) {
	for i := range p.plan.Steps {
		work += p.plan.Work(&p.plan.Steps[i])
	}
	return work
}
