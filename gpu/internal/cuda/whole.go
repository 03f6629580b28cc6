package cuda

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/plan"
)

// whole returns a kernel in which a thread takes a sample from the shared values to its loss, in registers. It has the bits
// of the steps' own kernels. It returns nil if the model does not fit, or would gain nothing.
func (g *Program) whole() *Kernel {
	p, sizes := g.newThreadPrinter(), make([]int, len(g.plan.Values))
	p.inRegisters()
	var own []int
	launches, work := 0, int64(0)
	for i := range g.plan.Steps {
		s := &g.plan.Steps[i]
		if g.Shares(s) {
			continue
		}
		if indexes(*s) || s.Op == plan.Load || s.Op == plan.Average || s.Op == plan.Repeat || g.plan.Taps(s) >= leastSplit {
			return nil
		}
		own, launches, work = append(own, i), launches+len(g.Steps[i]), work+g.plan.Work(s)
		for _, v := range slices.Concat(s.In, s.Out) {
			sizes[v] = g.plan.Values[v].Size()
		}
	}
	last := g.plan.LastReaders()
	if _, size := g.plan.Place(sizes, last); launches < 2 || size > maxRegisters || work > maxUnrolledWork || g.plan.Params+g.plan.HoistedSize > maxShared {
		return nil
	}
	for column := range g.plan.Columns() {
		v := g.plan.Column(column)
		if g.Values[v].Shared || sizes[v] == 0 { // Two metrics may be one value, which is declared once.
			continue
		}
		fmt.Fprintf(&p.head, "  float *const v%d = %s;\n", v, p.tileOf(v, fmt.Sprint(g.Values[v].Offset)))
		sizes[v] = 0
	}
	for _, i := range own {
		s := &g.plan.Steps[i]
		for _, v := range slices.Concat(s.In, s.Out) {
			if sizes[v] > 0 {
				p.declareOwn(v)
				sizes[v] = 0
			}
		}
		p.step(s)
	}
	return new(p.finish(wholeKernel, "  const Item item(1);\n  if (item.tile >= a.tiles) return;\n"))
}

// declareOwn gives a value registers, and fills them if it is a shared one.
func (p *threadPrinter) declareOwn(v int) {
	p.line("[[maybe_unused]] float v%d[%d];", v, p.plan.Values[v].Size())
	if p.Values[v].Shared {
		p.each(v, "__ldg(%s + i * LANES)", p.tileOf(v, fmt.Sprint(p.Values[v].Offset)))
	}
}
