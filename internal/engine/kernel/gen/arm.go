package main

import (
	"bytes"
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// arm is NEON. A vector is eight lanes in two registers, so it has the shapes of
// AVX2. With so many general registers, a slot is one too. avo has no arm64, so
// this writes Go's assembly itself.
type arm struct {
	text      bytes.Buffer
	constants []uint32
	err       error
	pinned    []*virtual

	function  string
	signature *types.Signature
	pending   []func() // Vectors get their registers only once all their uses are known.
	code      []instruction
}

func newARM() *arm {
	a := new(arm)
	for lane := range uint32(16) {
		a.constants = append(a.constants, lane)
	}
	return a
}

func (a *arm) name() string   { return "neon" }
func (a *arm) arch() string   { return "arm64" }
func (a *arm) lanes() int     { return 8 }
func (a *arm) registers() int { return 16 }

func (a *arm) assemble() ([]byte, error) {
	file := bytes.NewBufferString("\n\n#include \"textflag.h\"\n\n")
	for i, bits := range a.constants {
		fmt.Fprintf(file, "DATA constants<>+%d(SB)/4, $%#08x\n", 4*i, bits)
	}
	fmt.Fprintf(file, "GLOBL constants<>(SB), RODATA|NOPTR, $%d\n%s", 4*len(a.constants), &a.text)
	return file.Bytes(), a.err
}

func (a *arm) begin(name string, _ *types.Package, signature *types.Signature) {
	a.function, a.signature, a.pending, a.code = "·"+name, signature, nil, nil
}

func (a *arm) beginRoutine(name string) {
	a.function, a.signature, a.pending, a.code = name+"<>", new(types.Signature), nil, nil
}

func (a *arm) pin(general, vectors int) (g []gpr, v []vreg) {
	pinned := func(vector bool, number int) *virtual {
		a.pinned = append(a.pinned, &virtual{vector, number, true})
		return a.pinned[len(a.pinned)-1]
	}
	for i := range general {
		g = append(g, pinned(false, 15-i))
	}
	for i := range vectors {
		v = append(v, &pair{[2]*virtual{pinned(true, 30-2*i), pinned(true, 31-2*i)}, true})
	}
	return g, v
}

func (a *arm) routineTable(name string) gpr { return a.into("MOVD $%s<>(SB)", name) }

func (a *arm) defineRoutineTable(name string, routines []string) {
	a.text.Write(appendRoutineTable(nil, name, routines))
	a.pinned = nil
}

func (a *arm) jumpTo(routine gpr) {
	a.queue(func() {
		in := a.now("JMP (R%d)", routine)
		in.reads, in.final = append(in.reads, a.pinned...), true
	})
}

func (a *arm) ret() { a.queue(func() { a.now("RET").final = true }) }

// generalRegisters leaves out the platform's (18), the assembler's (27), and Go's own.
var generalRegisters = slices.Concat(upTo(0, 18), upTo(19, 27))

func upTo(first, end int) (numbers []int) {
	for n := first; n < end; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func (a *arm) end() {
	for _, expand := range a.pending {
		expand()
	}
	if err := allocate(a.code, generalRegisters, upTo(0, 32)); err != nil && a.err == nil {
		a.err = fmt.Errorf("%s: %w", a.function, err)
	}
	_, _, size := a.frame("")
	fmt.Fprintf(&a.text, "\nTEXT %s(SB), NOSPLIT, $0-%d\n", a.function, size)
	for _, in := range a.code {
		if text := in.text(); in.label != "" {
			fmt.Fprintf(&a.text, "\n%s:\n", in.label)
		} else if f := strings.Fields(text); f[0] != "VMOV" || f[1] != f[2]+"," {
			fmt.Fprintf(&a.text, "\t%s\n", text)
		}
	}
}

// Operands of an instruction are read, unless they are marked so.
type (
	written struct{ *virtual }
	updated struct{ *virtual }
)

func change(r any) updated { return updated{r.(*virtual)} }

// now appends an instruction. The format gets the numbers of the registers among its operands.
func (a *arm) now(format string, operands ...any) *instruction {
	var in instruction
	registers := make([]*virtual, len(operands))
	for i, operand := range operands {
		switch r := operand.(type) {
		case *virtual:
			registers[i], in.reads = r, append(in.reads, r)
		case written:
			registers[i], in.writes = r.virtual, append(in.writes, r.virtual)
		case updated:
			registers[i], in.reads, in.writes = r.virtual, append(in.reads, r.virtual), append(in.writes, r.virtual)
		}
	}
	in.text = func() string {
		values := slices.Clone(operands)
		for i, r := range registers {
			if r != nil {
				values[i] = r.number
			}
		}
		return fmt.Sprintf(format, values...)
	}
	a.code = append(a.code, in)
	return &a.code[len(a.code)-1]
}

func (a *arm) queue(expand func()) { a.pending = append(a.pending, expand) }

func (a *arm) later(format string, operands ...any) { a.queue(func() { a.now(format, operands...) }) }

// into returns a new general register, which is the instruction's last operand.
func (a *arm) into(format string, operands ...any) gpr {
	r := new(virtual)
	a.later(format+", R%d", append(operands, written{r})...)
	return r
}

var sizes = types.SizesFor("gc", "arm64")

// frame returns the offset and type of an argument, or of the result if the name is "ret", and the size of all.
func (a *arm) frame(name string) (offset int64, t types.Type, size int64) {
	place := func(v *types.Var, called string, align int64) {
		if size = (size + align - 1) / align * align; called == name {
			offset, t = size, v.Type()
		}
		size += sizes.Sizeof(v.Type())
	}
	for v := range a.signature.Params().Variables() {
		place(v, v.Name(), sizes.Alignof(v.Type()))
	}
	for v := range a.signature.Results().Variables() {
		place(v, "ret", 8)
	}
	return offset, t, size
}

// word loads an argument or a field. Of a slice it takes the named part, which lies so many bytes in.
func (a *arm) word(move, path, part string, within int64) gpr {
	name, field, nested := strings.Cut(path, ".")
	offset, t, _ := a.frame(name)
	if _, slice := t.(*types.Slice); slice {
		name += part
	}
	if !nested {
		return a.into("%s %s+%d(FP)", move, name, offset+within)
	}
	fields := slices.Collect(t.(*types.Pointer).Elem().Underlying().(*types.Struct).Fields())
	i := slices.IndexFunc(fields, func(v *types.Var) bool { return v.Name() == field })
	return a.into("%s %d(R%d)", move, sizes.Offsetsof(fields)[i]+within, a.into("MOVD %s+%d(FP)", name, offset))
}

func (a *arm) arg(path string) gpr    { return a.word("MOVD", path, "_base", 0) }
func (a *arm) length(path string) gpr { return a.word("MOVD", path, "_len", 8) }

func (a *arm) resultAddress() gpr {
	offset, _, _ := a.frame("ret")
	return a.into("MOVD $ret+%d(FP)", offset)
}

func (a *arm) integer(value int) gpr { return a.into("MOVD $%d", value) }

// base returns a register that holds an address but for its offset.
func (a *arm) base(p addr) gpr {
	if p.index == nil {
		return p.base
	}
	return a.into("ADD R%d<<2, R%d", p.index, p.base)
}

// exact returns a register that holds an address, and must not be changed.
func (a *arm) exact(p addr) gpr {
	if p.offset == 0 {
		return a.base(p)
	}
	return a.into("ADD $%d, R%d", p.offset, a.base(p))
}

func (a *arm) address(p addr) gpr {
	if r := a.exact(p); r != p.base {
		return r
	}
	return a.fetch(p.base)
}

func (a *arm) loadInt32(p addr) gpr {
	if p.index != nil && p.offset == 0 {
		return a.into("MOVW (R%d)(R%d<<2)", p.base, p.index)
	}
	return a.into("MOVW %d(R%d)", p.offset, a.base(p))
}

func (a *arm) loadPointer(p addr) gpr { return a.into("MOVD %d(R%d)", p.offset, a.base(p)) }
func (a *arm) assign(dst, src gpr)    { a.later("MOVD R%d, R%d", src, written{dst.(*virtual)}) }

func (a *arm) addImmediate(r gpr, value int) { a.later("ADD $%d, R%d", value, change(r)) }
func (a *arm) addRegister(r, other gpr)      { a.later("ADD R%d, R%d", other, change(r)) }
func (a *arm) scale(r gpr, factor int) gpr   { return a.product(r, a.integer(factor)) }
func (a *arm) product(x, y gpr) gpr          { return a.into("MUL R%d, R%d", x, y) }
func (a *arm) spill(r gpr) slot              { return a.fetch(r) }
func (a *arm) fetch(s slot) gpr              { return a.into("MOVD R%d", s) }
func (a *arm) addToSlot(s slot, r gpr)       { a.addRegister(s, r) }
func (a *arm) advanceSlot(s slot, value int) { a.addImmediate(s, value) }
func (a *arm) prefetch(p addr)               { a.later("PRFM (R%d), PLDL2KEEP", a.exact(p)) }

func (a *arm) label(name string) { a.queue(func() { a.now("").label = name }) }
func (a *arm) align()            { a.later("PCALIGN $32") }

func (a *arm) branch(opcode, label string) {
	a.queue(func() {
		in := a.now("%s %s", opcode, label)
		in.jumps, in.final = label, opcode == "B"
	})
}

func (a *arm) jump(label string) { a.branch("B", label) }

func (a *arm) jumpIfBelow(r gpr, limit int, label string) {
	a.later("CMP $%d, R%d", limit, r)
	a.branch("BLT", label)
}

func (a *arm) jumpIfClear(r gpr, bits int, label string) {
	a.later("TST $%d, R%d", bits, r)
	a.branch("BEQ", label)
}

func (a *arm) stepAndLoop(counter any, step int, label string) {
	if step < 0 {
		a.later("SUBS $%d, R%d", -step, change(counter))
	} else {
		a.later("ADDS $%d, R%d", step, change(counter))
	}
	a.branch("BNE", label)
}
