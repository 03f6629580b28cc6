package cuda

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// An episode's values stay in registers if they are at most so many floats at once, and a step's code, all unrolled, is at most
// so many operations. A member's numbers lie in shared memory if they are at most so many.
const maxRegisters, maxUnrolledWork, maxShared = 160, 20_000, 8192

// lossSize is the floats of a sample's loss, which is a double.
const lossSize = 2

// episodePrinter writes all of an episode as one thread's code. Value i is the array vi.
type episodePrinter struct {
	printer
	stride int // between a value's elements: 1 in registers, and else a tile's lanes
	types  strings.Builder
}

// episodes returns the kernel, which stores each episode's loss as the first value. A row of data has that width.
func (g *Program) episodes(width int) Kernel {
	p, e := &episodePrinter{printer: printer{Program: g}, stride: 1}, g.plan.Episode
	p.locate = p.element
	p.declareValues()
	p.line("double total = 0;\n  [[maybe_unused]] int step = 0;")
	p.steps(g.plan.Steps[:g.plan.Forward])
	p.line("#pragma unroll 1\n  while (step < %d) {", e.Steps)
	p.steps(g.plan.Repeated())
	for _, c := range e.Carried {
		p.each(c.Now, "v%d[i * %d]", c.Next, p.stride)
	}
	p.line("if (++step %% %d != 0 && step < %d) continue;", cpu.SummedSteps, e.Steps)
	p.line("total += v%[1]d[0], v%[1]d[0] = 0;", e.Loss)
	if e.Alive != plan.None {
		p.line("if (v%d[0] == 0) break;", e.Alive)
	}
	p.line("}\n  ((double *)a.out)[blockIdx.y * a.tiles * LANES + episode.index] = total;")
	g.Values[e.Loss].Offset = 0

	members := "  const float *params = a.member(), *hoisted = a.hoisted();\n"
	if n, m := g.plan.Params, g.plan.HoistedSize; n+m <= maxShared {
		// Being volatile, they are not all loaded into registers ahead of the loop.
		members = fmt.Sprintf("  __shared__ float numbers[%d];\n  share<%d>(numbers, a.member()), share<%d>(numbers + %[2]d, a.hoisted());\n", n+m+1, n, m) +
			fmt.Sprintf("  const volatile float *params = numbers, *hoisted = numbers + %d;\n", n)
	}
	start := fmt.Sprintf("  const Episode episode(a, %d);\n  if (episode.index >= a.samples) return;\n", width)
	return g.add("episodes", p.types.String()+"__device__ inline void run(const Args &a) {\n"+members+start+p.head.String()+p.body.String()+"}\n", 1, p.table)
}

func (p *episodePrinter) declareValues() {
	values, sizes := p.plan.Values, []int(nil)
	for _, v := range values {
		sizes = append(sizes, v.Size())
	}
	offsets, size := p.plan.Place(sizes, p.plan.LastReaders())
	indexes := func(s plan.Step) bool { return s.Op == plan.Bands || s.Op == plan.Pick && len(s.In) > 0 } // which registers cannot be
	p.Values, p.OwnSize = make([]Value, len(values)), lossSize
	if size > maxRegisters || p.plan.SampleWork() > maxUnrolledWork || slices.ContainsFunc(p.plan.Steps, indexes) {
		p.stride, p.OwnSize = Lanes, lossSize+size
	} else {
		p.unroll = "#pragma unroll\n  "
	}
	for i, v := range values {
		if p.stride == 1 {
			fmt.Fprintf(&p.head, "  [[maybe_unused]] float v%d[%d];\n", i, v.Size())
		} else {
			fmt.Fprintf(&p.head, "  float *const v%d = a.ownValue(%d, episode.index / LANES, %d) + %d * LANES;\n", i, lossSize, size, offsets[i])
		}
	}
}

// each assigns an expression of i to every element of a value.
func (p *episodePrinter) each(value int, format string, args ...any) {
	p.line("%sfor (int i = 0; i < %d; i++) v%d[i * %d] = %s;", p.unroll, p.plan.Values[value].Size(), value, p.stride, fmt.Sprintf(format, args...))
}

func (p *episodePrinter) steps(steps []plan.Step) {
	for i := range steps {
		switch s := &steps[i]; s.Op {
		case plan.Load:
			p.each(s.Out[0], "(episode.row[%d + i] - %s) * %s", s.Offset, literal(s.Mean[0]), literal(s.Scale[0]))
		case plan.Reshape:
			p.each(s.Out[0], "v%d[i * %d]", s.In[0], p.stride)
		case plan.Draw:
			p.each(s.Out[0], "episode.draw<%t>(%d + i, %d * (step + 1))", s.Normal, s.Offset, flag(s.Varies&graph.Time != 0))
		case plan.Pick:
			p.pick(s)
		case plan.Loops:
			for _, l := range s.Loops {
				p.loop(l)
			}
		default:
			p.layer(s)
		}
	}
}

func (p *episodePrinter) pick(s *plan.Step) {
	if len(s.In) == 0 {
		p.each(s.Out[0], "episode.row[(i64)step * %d + i]", s.Dims.Size())
		return
	}
	shape := p.plan.Values[s.In[0]].Shape
	inner := graph.Size(shape[s.Axis+1:])
	p.each(s.Out[0], "v%d[((i / %d * %d + step) * %[2]d + i %% %[2]d) * %[4]d]", s.In[0], inner, shape[s.Axis], p.stride)
}

func (p *episodePrinter) loop(l plan.Loop) {
	for i, length := range l.Rows {
		p.line("%sfor (int n%[2]d = 0; n%[2]d < %[3]d; n%[2]d++)", p.unroll, i, length)
	}
	p.line("{")
	for i, t := range l.Terms {
		p.term(i, t, len(l.Rows))
	}
	p.line("}")
}

// layer calls a template of episode.cuh.
func (p *episodePrinter) layer(s *plan.Step) {
	name, out, in := fmt.Sprint("S", p.types.Len()), s.Out[0], s.In[0]
	var z sizes
	switch s.Op {
	case plan.Contract:
		z = p.convSizes(*s)
		weights := map[plan.Space]string{plan.Params: "params", plan.Hoisted: "hoisted"}[s.Weights]
		p.line("convOne<%s>(v%d, v%d, v%d, %s + %d, %[5]s + %[7]d, params + %d, params + %d, a.table + %d);",
			name, out, in, s.In[len(s.In)-1], weights, s.Weight, max(0, s.Bias), max(0, s.Gamma), max(0, s.Beta), len(p.table))
		p.table = append(p.table, s.Statistics()...)
	case plan.Lookup:
		z = p.lookUpSizes(s)
		p.line("lookUpOne<%s>(v%d, v%d, params + %d);", name, out, in, s.Weight)
	case plan.Bands:
		z = p.diagonalSizes(s)
		p.line("diagonalOne<%s>(v%d, v%d, params + %d, a.scratch + %d * a.gamma);", name, out, in, s.Weight, p.selection(s))
	default:
		panic(fmt.Sprintf("cuda: a step of an episode is of the unknown kind %d", s.Op))
	}
	if z["STRIDE"], z["UNROLL"] = p.stride, 1; p.stride == 1 {
		z["UNROLL"] = maxUnrolledWork
	}
	p.types.WriteString(z.declare(name, activation(s.Act)))
}

// element returns an expression that can be read and, of a value, assigned to.
func (p *episodePrinter) element(at plan.Access, _ bool) string {
	index := indexOf(at, 0)
	switch {
	case at.Space >= 0:
		return fmt.Sprintf("v%d[(%s) * %d]", at.Space, index, p.stride)
	case at.Space == plan.Constants && at.Fixed():
		return literal(p.plan.Constants[at.Offset])
	}
	return fmt.Sprintf("%s[%s]", map[plan.Space]string{plan.Params: "params", plan.Constants: "a.constants", plan.Hoisted: "hoisted"}[at.Space], index)
}

func literal(x float32) string { return fmt.Sprintf("__uint_as_float(%#x)", math.Float32bits(x)) }
