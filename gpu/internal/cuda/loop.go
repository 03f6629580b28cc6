package cuda

import (
	"fmt"
	"math"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// printer writes a loop as CUDA C. Term i is the variable ti, and index i is ni.
// Where its arrays start is in the kernel's table, so that like loops share a kernel.
type printer struct {
	*Program
	head, body strings.Builder
	arrays     map[plan.Space]pointer
	table      []float32
	locate     func(at plan.Access, reads bool) string // returns the expression of an element
	unroll     string                                  // goes before each loop
}

// pointer is a variable that points to an offset in a space.
type pointer struct {
	name   string
	offset int
}

// loops returns a kernel for each loop. A warp takes a row of a tile, but a thread takes a row of a hoisted loop.
func (g *Program) loops(loops []plan.Loop, hoisted bool) (kernels []Kernel) {
	for _, l := range loops {
		p, rows := printer{Program: g, arrays: map[plan.Space]pointer{}}, graph.Size(l.Rows)
		p.locate = p.element
		warps := rows
		if hoisted {
			warps = ceilDiv(rows, Lanes)
			fmt.Fprintf(&p.head, "  const int row = blockIdx.x * THREADS + threadIdx.x;\n  if (row >= %d) return;\n", rows)
		} else {
			fmt.Fprintf(&p.head, "  const Item item(%d);\n  if (item.tile >= a.tiles) return;\n  [[maybe_unused]] const int row = item.index;\n", rows)
		}
		for i, length := range l.Rows {
			fmt.Fprintf(&p.head, "  [[maybe_unused]] const int n%d = row / %d %% %d;\n", i, graph.Size(l.Rows[i+1:]), length)
		}
		for i, t := range l.Terms {
			p.term(i, t, len(l.Rows))
		}
		kernels = append(kernels, g.add("loop", "__device__ inline void run(const Args &a) {\n"+p.head.String()+p.body.String()+"}\n", warps, p.table))
	}
	return kernels
}

func (p *printer) line(format string, args ...any) { fmt.Fprintf(&p.body, "  "+format+"\n", args...) }

// term writes one term of a loop that has so many indices of rows.
func (p *printer) term(i int, t plan.Term, indices int) {
	switch t.Kind {
	case plan.Read:
		p.line("const float t%d = %s;", i, p.locate(t.At, true))
	case plan.Apply:
		p.line("const float t%d = fn::%s(%s);", i, t.Func, variables(t.Args))
	case plan.Begin:
		p.begin(t, indices)
	case plan.Fold:
		p.fold(i, t)
	case plan.Write:
		if t.Wide { // Its pointer has moved by a float for each lane, and needs a double.
			p.line("*(double *)(&%s + threadIdx.x %% LANES) = wide;", p.locate(t.At, false))
		} else {
			p.line("%s = t%d;", p.locate(t.At, false), t.Args[0])
		}
	default:
		panic(fmt.Sprintf("cuda: term %d is of the unknown kind %d", i, t.Kind))
	}
}

func (p *printer) begin(t plan.Term, indices int) {
	if t.Fold == graph.WideSum {
		p.declare("double wide")
		p.line("wide = 0;")
	} else {
		p.declare("float fold")
		p.line("fold = %s;", literal(p.plan.Constants[plan.Start(t.Fold).Offset]))
	}
	for i, length := range t.Taps {
		p.line("%sfor (int n%[2]d = 0; n%[2]d < %[3]d; n%[2]d++)", p.unroll, indices+i, length)
	}
	p.line("{")
}

func (p *printer) fold(i int, t plan.Term) {
	result := "fold"
	switch t.Fold {
	case graph.WideSum:
		result = "wide"
		p.line("wide += t%d;", t.Args[0])
	case graph.Dot:
		p.line("fold = fn::MulAdd(%s, fold);", variables(t.Args))
	default:
		p.line("fold = fn::%s(fold, t%d);", plan.Combiner(t.Fold), t.Args[0])
	}
	p.line("}\n  [[maybe_unused]] const float t%d = %s;", i, result)
}

func (p *printer) declare(variable string) {
	if text := "  " + variable + ";\n"; !strings.Contains(p.head.String(), text) {
		p.head.WriteString(text)
	}
}

func (p *printer) element(at plan.Access, reads bool) string {
	array := p.array(at)
	text := fmt.Sprintf("%s[%s]", array.name, indexOf(at, array.offset))
	if at.Space >= 0 {
		text = fmt.Sprintf("%s[(i64)(%s) * LANES]", array.name, indexOf(at, array.offset))
	}
	if reads {
		return "__ldg(&" + text + ")"
	}
	return text
}

// indexOf counts from an offset.
func indexOf(at plan.Access, from int) string {
	index := fmt.Sprint(at.Offset - from)
	for i, stride := range at.Strides {
		if stride != 0 {
			index += fmt.Sprintf(" + n%d * %d", i, stride)
		}
	}
	return index
}

// array declares the pointer of a space on its first use.
func (p *printer) array(at plan.Access) pointer {
	array, ok := p.arrays[at.Space]
	if ok {
		return array
	}
	array.name = fmt.Sprintf("p%d", len(p.table))
	start, word := at.Offset, fmt.Sprintf("a.word(%d)", len(p.table))
	if at.Space < 0 {
		space := map[plan.Space]string{plan.Params: "a.member()", plan.Constants: "a.constants", plan.Hoisted: "a.hoisted()"}[at.Space]
		array.offset = start
		fmt.Fprintf(&p.head, "  auto *const %s = %s + %s;\n", array.name, space, word)
	} else {
		start = p.Values[at.Space].Offset
		fmt.Fprintf(&p.head, "  float *const %s = %s;\n", array.name, p.tileOf(int(at.Space), word))
	}
	p.arrays[at.Space], p.table = array, append(p.table, math.Float32frombits(uint32(start)))
	return array
}

// tileOf returns the expression for the thread's lane of a value, given one for its offset.
func (p *printer) tileOf(value int, offset string) string {
	method := map[bool]string{false: "ownValue", true: "sharedValue"}[p.Values[value].Shared]
	return fmt.Sprintf("a.%s(%s, item.tile, %d)", method, offset, p.plan.Values[value].Size())
}

func variables(terms []int) string {
	names := make([]string, len(terms))
	for i, t := range terms {
		names[i] = fmt.Sprintf("t%d", t)
	}
	return strings.Join(names, ", ")
}
