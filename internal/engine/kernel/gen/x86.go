package main

import (
	"fmt"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is AVX2 with FMA if it has 8 lanes, and AVX-512 F and DQ if it has 16.
type x86 struct {
	c         *build.Context
	set       string
	width     int
	pool      operand.Mem
	constants map[uint32]int // offset in the pool
	pinned    []operand.Op
	tables    []byte
}

func newX86(set string, lanes int) *x86 {
	x := &x86{c: build.NewContext(), set: set, width: lanes, constants: map[uint32]int{}}
	x.pool = x.c.StaticGlobal("constants")
	x.c.DataAttributes(attr.RODATA | attr.NOPTR)
	for lane := range uint32(16) {
		x.pooled(lane)
	}
	return x
}

func (x *x86) pooled(bits uint32) operand.Mem {
	if _, ok := x.constants[bits]; !ok {
		x.constants[bits] = 4 * len(x.constants)
		x.c.AppendDatum(operand.U32(bits))
	}
	return x.pool.Offset(x.constants[bits])
}

func (x *x86) name() string   { return x.set }
func (x *x86) arch() string   { return "amd64" }
func (x *x86) lanes() int     { return x.width }
func (x *x86) registers() int { return 2 * x.width }
func (x *x86) wide() bool     { return x.width == 16 }

func (x *x86) assemble() ([]byte, error) {
	file, err := x.c.Result()
	if err != nil {
		return nil, err
	}
	if err := pass.Compile.Execute(file); err != nil {
		return nil, fmt.Errorf("%s: %w", x.set, err)
	}
	// avo also hands out the upper sixteen registers, which only AVX-512 has.
	for _, f := range file.Functions() {
		for _, in := range f.Instructions() {
			for _, r := range in.Registers() {
				if r.Kind() == reg.KindVector && int(reg.ToPhysical(r).PhysicalIndex()) >= x.registers() {
					return nil, fmt.Errorf("%s: out of registers", f.Name)
				}
			}
		}
	}
	text, err := printer.NewGoAsm(printer.Config{Name: "gen"}).Print(file)
	return append(routineName.ReplaceAll(text, []byte("$1<>")), x.tables...), err
}

// avo cannot make a function local to its file, so routines get a prefix, which assemble takes off again.
const routinePrefix = "routine_"

var routineName = regexp.MustCompile(`·` + routinePrefix + `(\w+)`)

func (x *x86) begin(name string, pkg *types.Package, signature *types.Signature) {
	x.c.Function(name)
	x.c.Attributes(attr.NOSPLIT)
	x.c.Signature(gotypes.NewSignature(pkg, signature))
}

func (x *x86) ret() {
	x.c.VZEROUPPER()
	x.c.RET()
}

func (x *x86) end() {}

func (x *x86) pin(general, vectors int) (g []gpr, v []vreg) {
	for _, r := range []reg.Register{reg.RDI, reg.R8, reg.R9, reg.R10, reg.R11, reg.R12, reg.R13, reg.R14, reg.R15}[:general] {
		g, x.pinned = append(g, r), append(x.pinned, r)
	}
	for i := range vectors {
		size := map[bool]reg.Spec{false: reg.S256, true: reg.S512}[x.wide()]
		r := reg.Vector.Lookup(reg.Index(x.registers()-1-i), size)
		v, x.pinned = append(v, r), append(x.pinned, r)
	}
	return g, v
}

func (x *x86) beginRoutine(name string) {
	x.c.Function(routinePrefix + name)
	x.c.Attributes(attr.NOSPLIT | attr.NOFRAME)
}

func (x *x86) routineTable(name string) gpr {
	return x.into(x.c.LEAQ, operand.NewDataAddr(operand.NewStaticSymbol(name), 0))
}

func (x *x86) defineRoutineTable(name string, routines []string) {
	x.tables, x.pinned = appendRoutineTable(x.tables, name, routines), nil
}

// jumpTo tells avo that it reads the pinned registers, which keeps them from other uses.
func (x *x86) jumpTo(routine gpr) {
	target := []operand.Op{o(routine)}
	x.c.Instruction(&ir.Instruction{Opcode: "JMP", Operands: target, Inputs: slices.Concat(target, x.pinned), IsTerminal: true})
}

func (x *x86) component(path string) gotypes.Component {
	name, field, nested := strings.Cut(path, ".")
	if !nested {
		return x.c.Param(name)
	}
	return x.c.Dereference(x.c.Param(name)).Field(field)
}

func (x *x86) arg(path string) gpr {
	c := x.component(path)
	if _, err := c.Resolve(); err != nil {
		c = c.Base()
	}
	return x.c.Load(c, x.c.GP64())
}

func (x *x86) length(path string) gpr { return x.c.Load(x.component(path).Len(), x.c.GP64()) }

func resolve(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func (x *x86) splatArg(path string) vreg {
	v := x.vector()
	x.c.VBROADCASTSS(resolve(x.component(path)), o(v))
	return v
}

func (x *x86) resultAddress() gpr {
	r := x.c.GP64()
	x.c.LEAQ(resolve(x.c.ReturnIndex(0).Index(0)), r)
	return r
}

func (x *x86) returnAny(mask vreg) {
	set := x.c.GP8()
	x.test(mask)
	x.c.SETNE(set)
	x.c.Store(set, x.c.ReturnIndex(0))
}

func (x *x86) jumpIfNone(mask vreg, label string) {
	x.test(mask)
	x.c.JEQ(operand.LabelRef(label))
}

// test sets the zero flag if no lane of the mask is set.
func (x *x86) test(mask vreg) {
	bits := x.c.GP32()
	if x.wide() {
		x.c.KMOVW(o(mask), bits)
	} else {
		x.c.VMOVMSKPS(o(mask), bits)
	}
	x.c.TESTL(bits, bits)
}

func o(r any) operand.Op { return r.(operand.Op) }

func memory(a addr) operand.Mem {
	m := operand.Mem{Base: a.base.(reg.Register), Disp: a.offset}
	if a.index != nil {
		m.Index, m.Scale = a.index.(reg.Register), 4
	}
	return m
}

// into returns a new register, which the instruction fills from src.
func (x *x86) into(instruction func(src, dst operand.Op), src operand.Op) gpr {
	r := x.c.GP64()
	instruction(src, r)
	return r
}

func (x *x86) integer(value int) gpr  { return x.into(x.c.MOVQ, operand.I32(value)) }
func (x *x86) address(a addr) gpr     { return x.into(x.c.LEAQ, memory(a)) }
func (x *x86) loadInt32(a addr) gpr   { return x.into(x.c.MOVLQSX, memory(a)) }
func (x *x86) loadPointer(a addr) gpr { return x.into(x.c.MOVQ, memory(a)) }
func (x *x86) assign(dst, src gpr)    { x.c.MOVQ(o(src), o(dst)) }
func (x *x86) fetch(s slot) gpr       { return x.into(x.c.MOVQ, o(s)) }

func (x *x86) addImmediate(r gpr, value int) { x.c.ADDQ(operand.I32(value), o(r)) }
func (x *x86) addRegister(r, other gpr)      { x.c.ADDQ(o(other), o(r)) }
func (x *x86) addToSlot(s slot, r gpr)       { x.addRegister(s, r) }
func (x *x86) advanceSlot(s slot, value int) { x.addImmediate(s, value) }

func (x *x86) scale(r gpr, factor int) gpr {
	product := x.c.GP64()
	x.c.IMUL3Q(operand.I32(factor), o(r), product)
	return product
}

func (x *x86) product(a, b gpr) gpr {
	r := x.into(x.c.MOVQ, o(a))
	x.c.IMULQ(o(b), o(r))
	return r
}

func (x *x86) spill(r gpr) slot {
	s := x.c.AllocLocal(8)
	x.c.MOVQ(o(r), s)
	return s
}

func (x *x86) label(name string) { x.c.Label(name) }
func (x *x86) jump(label string) { x.c.JMP(operand.LabelRef(label)) }

func (x *x86) align() {
	x.c.Instruction(&ir.Instruction{Opcode: "PCALIGN", Operands: []operand.Op{operand.U8(32)}})
}

func (x *x86) jumpIfBelow(r gpr, limit int, label string) {
	x.c.CMPQ(o(r), operand.I32(limit))
	x.c.JLT(operand.LabelRef(label))
}

func (x *x86) jumpIfClear(r gpr, bits int, label string) {
	x.c.TESTQ(operand.U32(bits), o(r))
	x.c.JEQ(operand.LabelRef(label))
}

func (x *x86) stepAndLoop(counter any, step int, label string) {
	x.addImmediate(counter, step)
	x.c.JNE(operand.LabelRef(label))
}
