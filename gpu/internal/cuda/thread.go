package cuda

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// threadPrinter writes steps as the code of a thread that takes one sample through all of them, as it does
// for an episode and for a scan. Value i is the array vi, and the counter of the loop at depth i is ii.
type threadPrinter struct {
	printer
	stride int // between a value's elements: 1 in registers, and else a tile's lanes
	types  strings.Builder
	team   *team // or nil
}

func (g *Program) newThreadPrinter() *threadPrinter {
	p := &threadPrinter{printer: printer{Program: g}, stride: Lanes}
	p.locate = p.element
	return p
}

func (p *threadPrinter) inRegisters() { p.stride, p.unroll = 1, "#pragma unroll\n  " }

// finish returns the kernel. Start is the code that finds the thread's sample.
func (p *threadPrinter) finish(name, start string) Kernel {
	members := "  [[maybe_unused]] const float *params = a.member(), *hoisted = a.hoisted();\n"
	if n, m := p.plan.Params, p.plan.HoistedSize; n+m <= maxShared {
		qualifier := "volatile " // so that they are not all loaded into registers ahead of a loop
		if name == wholeKernel {
			qualifier = "" // so that they are loaded four at a time
		}
		members = fmt.Sprintf("  __shared__ __align__(16) float numbers[%d];\n  share<%d>(numbers, a.member()), share<%d>(numbers + %[2]d, a.hoisted());\n", n+m+1, n, m) +
			fmt.Sprintf("  [[maybe_unused]] const %sfloat *params = numbers, *hoisted = numbers + %d;\n", qualifier, n)
	}
	if p.team != nil {
		members = fmt.Sprintf("  if ((i64)blockIdx.x * %d >= a.samples) return;\n", warps*p.team.episodes) + members
	}
	return p.add(name, p.types.String()+"__device__ inline void run(const Args &a) {\n"+members+start+p.head.String()+p.body.String()+"}\n", 1, p.table)
}

const scanKernel, teamKernel, wholeKernel = "scan", "team", "whole"

// scan returns the kernel for the Repeat of a scan that lies in no other loop.
func (g *Program) scan(repeat int) Kernel {
	p, first := g.newThreadPrinter(), g.plan.Steps[repeat].Scan.Start
	var values []int
	for _, s := range g.plan.Steps[first:repeat] {
		values = append(append(values, s.In...), s.Out...)
	}
	slices.Sort(values)
	for _, v := range slices.Compact(values) {
		fmt.Fprintf(&p.head, "  float *const v%d = %s;\n", v, p.tileOf(v, fmt.Sprint(g.Values[v].Offset)))
	}
	p.steps(first, repeat+1)
	return p.finish(scanKernel, "  const Item item(1);\n  if (item.tile >= a.tiles) return;\n")
}

// each assigns an expression of i to every element of a value.
func (p *threadPrinter) each(value int, format string, args ...any) {
	p.line("%sfor (int i = 0; i < %d; i++) v%d[i * %d] = %s;", p.unroll, p.plan.Values[value].Size(), value, p.stride, fmt.Sprintf(format, args...))
}

// steps writes those from first to end, which must hold whole scans.
func (p *threadPrinter) steps(first, end int) {
	repeats := map[int][]int{} // by the first steps of their bodies, the outer ones last
	for i := first; i < end; i++ {
		if s := &p.plan.Steps[i]; s.Op == plan.Repeat {
			repeats[s.Scan.Body] = append(repeats[s.Scan.Body], i)
		}
	}
	for i := first; i < end; i++ {
		for _, repeat := range slices.Backward(repeats[i]) {
			scan := p.plan.Steps[repeat].Scan
			p.line("#pragma unroll 1\n  for (i64 i%[1]d = 0; i%[1]d < %[2]d; i%[1]d++) {", scan.Depth, scan.Steps)
			p.poll(scan, repeat, p.plan.Steps[repeat].Times*int64(scan.Steps))
		}
		p.step(&p.plan.Steps[i])
	}
}

// poll makes a long loop end its thread if the host says so. That word lies across the bus, so it is read only after much work.
// The loop's body ends before that step, and its own steps have so many Times.
func (p *threadPrinter) poll(loop *plan.Scan, end int, times int64) {
	const between = 1 << 22     // operations, which take some milliseconds
	const worthAsking = 1 << 16 // operations of a thread; a launch of many such threads is long too, so each asks at its start
	work := int64(1)
	for i := loop.Body; i < end; i++ {
		work += max(1, p.plan.Steps[i].Times/times) * p.plan.Work(&p.plan.Steps[i])
	}
	outermost := loop.Depth == 0 || loop.Depth == 1 && p.plan.Episode == nil
	if interval := max(1, between/work); interval < int64(loop.Steps) || outermost && work*int64(loop.Steps) >= worthAsking {
		p.line("if (i%d %% %d == 0 && %s) return;", loop.Depth, interval, p.inAnyLane("*a.stop != 0"))
	}
}

// inAnyLane returns a condition under which a thread may leave. A team's lanes must do so together.
func (p *threadPrinter) inAnyLane(condition string) string {
	if p.team == nil {
		return condition
	}
	return "__any_sync(~0u, " + condition + ")"
}

func (p *threadPrinter) step(s *plan.Step) {
	if p.team != nil && slices.Contains(p.team.layers, s) {
		p.teamLayer(s)
		return
	}
	switch s.Op {
	case plan.Load:
		p.each(s.Out[0], "(episode.row[%d + i] - %s) * %s", s.Offset, literal(s.Mean[0]), literal(s.Scale[0]))
	case plan.Reshape:
		p.each(s.Out[0], "v%d[i * %d]", s.In[0], p.stride)
	case plan.Draw:
		p.each(s.Out[0], "episode.draw<%t>(%v + i, %d * (i0 + 1))", s.Normal, s.Start[0], flag(s.Varies&graph.Time != 0))
	case plan.Pick:
		if len(s.In) == 0 {
			p.each(s.Out[0], "episode.row[(%v) * %d + i]", s.Start[0], graph.Size(p.plan.Values[s.Out[0]].Shape[1:]))
		} else {
			p.each(s.Out[0], "%s", p.inWhole(s.In[0], s.Out[0], s.Start))
		}
	case plan.Put:
		whole, part := s.In[0], s.In[1]
		p.line("for (int i = 0; i < %d; i++) %s = v%d[i * %d];", p.plan.Values[part].Size(), p.inWhole(whole, part, s.Start), part, p.stride)
	case plan.Repeat:
		p.carry(s.Scan)
		p.line("}")
	case plan.Loops:
		for _, l := range s.Loops {
			p.loop(l)
		}
	default:
		p.layer(s)
	}
}

// carry ends a step of a loop.
func (p *threadPrinter) carry(scan *plan.Scan) {
	for _, c := range scan.Carried {
		if c.Now != c.Next {
			p.each(c.Now, "v%d[i * %d]", c.Next, p.stride)
		}
	}
}

// inWhole returns the element of a value where element i of a part of it lies.
func (p *threadPrinter) inWhole(whole, part int, start []graph.Index) string {
	outer, inner := p.plan.Values[whole].Shape, p.plan.Values[part].Shape
	index := "0"
	for axis, n := range inner {
		index += fmt.Sprintf(" + (%v + i / %d %% %d) * %d", start[axis], graph.Size(inner[axis+1:]), n, graph.Size(outer[axis+1:]))
	}
	return fmt.Sprintf("v%d[(%s) * %d]", whole, index, p.stride)
}

func (p *threadPrinter) loop(l plan.Loop) {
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
func (p *threadPrinter) layer(s *plan.Step) {
	name, out, in := fmt.Sprint("S", p.types.Len()), s.Out[0], s.In[0]
	var z sizes
	switch s.Op {
	case plan.Contract:
		z = p.convSizes(*s)
		p.line("convOne<%s>(v%d, v%d, v%d, %s + %d, %[5]s + %[7]d, params + %d, params + %d, a.table + %d);",
			name, out, in, s.In[len(s.In)-1], arrayOf(s.Weights), s.Weight, max(0, s.Bias), max(0, s.Gamma), max(0, s.Beta), len(p.table))
		p.table = append(p.table, s.Statistics()...)
	case plan.Lookup:
		z = p.lookUpSizes(s)
		p.line("lookUpOne<%s>(v%d, v%d, %s + %d);", name, out, in, arrayOf(s.Weights), s.Weight)
	case plan.Bands:
		z = p.diagonalSizes(s)
		p.line("diagonalOne<%s>(v%d, v%d, params + %d, a.scratch + %d * a.gamma);", name, out, in, s.Weight, p.selection(s))
	default:
		panic(fmt.Sprintf("cuda: a step of a loop is of the unknown kind %d", s.Op))
	}
	if z["STRIDE"], z["UNROLL"] = p.stride, 1; p.stride == 1 {
		z["UNROLL"] = maxUnrolledWork
	}
	p.types.WriteString(z.declare(name, activation(s.Act)))
}

// element returns an expression that can be read and, of a value, assigned to.
func (p *threadPrinter) element(at plan.Access, _ bool) string {
	index := indexOf(at, 0)
	switch {
	case at.Space >= 0:
		return fmt.Sprintf("v%d[(%s) * %d]", at.Space, index, p.stride)
	case at.Space == plan.Constants && at.Fixed():
		return literal(p.plan.Constants[at.Offset])
	}
	return fmt.Sprintf("%s[%s]", arrayOf(at.Space), index)
}

func arrayOf(space plan.Space) string {
	if space >= 0 {
		return fmt.Sprint("v", int(space))
	}
	return map[plan.Space]string{plan.Params: "params", plan.Constants: "a.constants", plan.Hoisted: "hoisted"}[space]
}

func literal(x float32) string { return fmt.Sprintf("__uint_as_float(%#x)", math.Float32bits(x)) }
