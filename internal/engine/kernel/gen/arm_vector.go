package main

import (
	"fmt"
	"slices"
)

// A pair is a vector. One that only ever holds a broadcast value has the same register for both halves.
type pair struct {
	halves [2]*virtual
	varies bool
}

func newVector() *virtual { return &virtual{vector: true} }

func half(v vreg, i int) *virtual {
	p := v.(*pair)
	if !p.varies {
		i = 0
	}
	return p.halves[i]
}

func (a *arm) vector() vreg { return &pair{halves: [2]*virtual{newVector(), newVector()}} }
func (a *arm) mask() vreg   { return a.vector() }

func (a *arm) move(dst, src *virtual) { a.now("VMOV V%d.B16, V%d.B16", src, written{dst}) }

// fill sets both halves with an instruction whose last operand is the destination.
func (a *arm) fill(dst vreg, format string, operands ...any) vreg {
	a.queue(func() {
		if a.now(format, append(operands, written{half(dst, 0)})...); dst.(*pair).varies {
			a.move(half(dst, 1), half(dst, 0))
		}
	})
	return dst
}

// eachHalf marks dst as one whose halves differ, and computes them.
func (a *arm) eachHalf(dst vreg, compute func(i int, dst *virtual)) {
	dst.(*pair).varies = true
	a.queue(func() {
		compute(0, half(dst, 0))
		compute(1, half(dst, 1))
	})
}

func (a *arm) zero(dst vreg)          { a.fill(dst, "VMOVI $0, V%d.B16") }
func (a *arm) splat(dst vreg, p addr) { a.fill(dst, "VLD1R (R%d), [V%d.S4]", a.exact(p)) }

func (a *arm) splatArg(path string) vreg {
	return a.fill(a.vector(), "VDUP R%d, V%d.S4", a.word("MOVWU", path, "", 0))
}

func (a *arm) pooled(bits uint32) addr {
	if !slices.Contains(a.constants, bits) {
		a.constants = append(a.constants, bits)
	}
	return at(a.into("MOVD $constants<>+%d(SB)", 4*slices.Index(a.constants, bits)))
}

func (a *arm) constant(bits uint32) vreg {
	v := a.vector()
	a.splat(v, a.pooled(bits))
	return v
}

func (a *arm) laneNumbers(first int) vreg {
	v := a.vector()
	a.load(v, a.pooled(uint32(first)))
	return v
}

func (a *arm) load(dst vreg, p addr) {
	base := a.base(p)
	dst.(*pair).varies = true
	a.queue(func() {
		a.now("FLDPQ %d(R%d), (F%d, F%d)", p.offset, base, written{half(dst, 0)}, written{half(dst, 1)})
	})
}

func (a *arm) store(p addr, v vreg) {
	base := a.base(p)
	a.queue(func() { a.now("FSTPQ (F%d, F%d), %d(R%d)", half(v, 0), half(v, 1), p.offset, base) })
}

func (a *arm) storeLane(p addr, v vreg) {
	base := a.base(p)
	a.queue(func() { a.now("FMOVS F%d, %d(R%d)", half(v, 0), p.offset, base) })
}

// An encoding is an instruction that Go's assembler has no name for.
type encoding struct {
	name string
	bits int
}

var (
	encodings = map[op]encoding{
		opAdd: {"fadd.4s", 0x4e20d400}, opSub: {"fsub.4s", 0x4ea0d400}, opMul: {"fmul.4s", 0x6e20dc00}, opDiv: {"fdiv.4s", 0x6e20fc00},
		opFloor: {"frintm.4s", 0x4e219800}, opRound: {"frintn.4s", 0x4e218800}, opSqrt: {"fsqrt.4s", 0x6ea1f800},
		opToFloat: {"scvtf.4s", 0x4e21d800}, opEqual: {"fcmeq.4s", 0x4e20e400}, opAdd64: {"fadd.2d", 0x4e60d400}, opPairs: {"faddp.4s", 0x6e20d400},
	}
	greater = encoding{"fcmgt.4s", 0x6ea0e400}
	atLeast = encoding{"fcmge.4s", 0x6e20e400}
	larger  = encoding{"fmax.4s", 0x4e20f400}
	not     = encoding{"not.16b", 0x6e205800}
	largest = encoding{"umaxv.4s", 0x6eb0a800}
	widen   = [2]encoding{{"fcvtl.2d", 0x0e617800}, {"fcvtl2.2d", 0x4e617800}}
	narrow  = [2]encoding{{"fcvtn.2s", 0x0e616800}, {"fcvtn2.4s", 0x4e616800}}

	mnemonics = map[op][2]string{
		opAnd: {"VAND", "B16"}, opOr: {"VORR", "B16"}, opXor: {"VEOR", "B16"}, opAddInt: {"VADD", "S4"}, opSubInt: {"VSUB", "S4"},
		opEither: {"VORR", "B16"}, opPoison: {"VORR", "B16"}, // a set lane of a mask is a NaN
	}
)

// encode appends an instruction by its bits, and returns its destination.
func (a *arm) encode(e encoding, dst *virtual, src ...*virtual) *virtual {
	a.code = append(a.code, instruction{writes: []*virtual{dst}, reads: src, text: func() string {
		bits, comment := e.bits|dst.number, fmt.Sprintf("%s v%d", e.name, dst.number)
		for i, r := range src {
			bits, comment = bits|r.number<<[]int{5, 16}[i], fmt.Sprintf("%s, v%d", comment, r.number)
		}
		return fmt.Sprintf("WORD $%#08x // %s", bits, comment)
	}})
	return dst
}

// named appends an instruction of two sources, which Go's assembler takes in reverse.
func (a *arm) named(mnemonic, lanes string, dst any, x, y *virtual) {
	a.now(fmt.Sprintf("%s V%%d.%[2]s, V%%d.%[2]s, V%%d.%[2]s", mnemonic, lanes), y, x, dst)
}

func (a *arm) emit(code op, dst vreg, operands ...vreg) {
	a.eachHalf(dst, func(i int, dst *virtual) {
		var src []*virtual
		for _, v := range operands {
			src = append(src, half(v, i))
		}
		if e, ok := encodings[code]; ok {
			a.encode(e, dst, src...)
			return
		}
		t := newVector()
		switch code {
		case opMove:
			a.move(dst, src[0])
		case opAccumulate:
			a.named("VFMLA", "S4", updated{dst}, src[0], src[1])
		case opAccumulate64:
			a.named("VFMLA", "D2", updated{dst}, src[0], src[1])
		case opHorner:
			a.move(t, src[1])
			a.named("VFMLA", "S4", updated{t}, dst, src[0])
			a.move(dst, t)
		case opSelect:
			a.move(t, src[0])
			a.named("VBSL", "B16", updated{t}, src[1], src[2])
			a.move(dst, t)
		case opLess:
			a.encode(greater, dst, src[1], src[0])
		case opLessEqual:
			a.encode(atLeast, dst, src[1], src[0])
		case opMax, opMin: // FMAX and FMIN treat zeros and NaN in their own way.
			if code == opMax {
				a.encode(greater, t, src[0], src[1])
			} else {
				a.encode(greater, t, src[1], src[0])
			}
			a.named("VBSL", "B16", updated{t}, src[0], src[1])
			a.move(dst, t)
		case opUnordered: // FMAX passes on a NaN in either operand.
			a.encode(larger, t, src...)
			a.encode(not, dst, a.encode(encodings[opEqual], t, t, t))
		case opLowHalf, opHighHalf:
			a.encode(widen[i], dst, half(operands[0], int(code-opLowHalf)))
		case opFold:
			a.encode(encodings[opAdd], dst, half(operands[i], 0), half(operands[i], 1))
		case opNarrow:
			a.encode(narrow[0], dst, half(operands[i], 0))
			a.encode(narrow[1], dst, half(operands[i], 1))
			a.code[len(a.code)-1].reads = []*virtual{half(operands[i], 1), dst} // It keeps the low lanes.
		default:
			a.named(mnemonics[code][0], mnemonics[code][1], written{dst}, src[0], src[1])
		}
	})
}

func (a *arm) shift(code op, dst, src vreg, bits int) {
	a.eachHalf(dst, func(i int, dst *virtual) {
		const operands = " $%d, V%d.S4, V%d.S4"
		switch src, t := half(src, i), newVector(); code {
		case opShiftLeft:
			a.now("VSHL"+operands, bits, src, written{dst})
		case opShiftRight:
			a.now("VUSHR"+operands, bits, src, written{dst})
		case opShiftRightSigned:
			a.encode(encoding{fmt.Sprintf("sshr.4s #%d", bits), 0x4f000400 | (64-bits)<<16}, dst, src)
		default:
			a.now("VSHL"+operands, bits, src, written{t})
			a.now("VSRI"+operands, 32-bits, src, updated{t})
			a.move(dst, t)
		}
	})
}

// any returns 1 if a lane of the mask is set, else 0.
func (a *arm) any(mask vreg) gpr {
	r := new(virtual)
	a.queue(func() {
		t := newVector()
		a.named("VORR", "B16", written{t}, half(mask, 0), half(mask, 1))
		a.now("FMOVS F%d, R%d", a.encode(largest, t, t), written{r})
		a.now("AND $1, R%d", updated{r})
	})
	return r
}

func (a *arm) returnAny(mask vreg) {
	offset, _, _ := a.frame("ret")
	a.later("MOVB R%d, ret+%d(FP)", a.any(mask), offset)
}

func (a *arm) jumpIfNone(mask vreg, label string) { a.jumpIfClear(a.any(mask), 1, label) }

// transpose turns two squares of 4 × 4 words at a time.
func (a *arm) transpose() {
	var rows [8]gpr
	offset, _, _ := a.frame("rows")
	src := a.arg("src")
	for r := range rows {
		rows[r] = a.into("ADD R%d, R%d", src, a.into("MOVD rows_%d+%d(FP)", r, offset+8*int64(r)))
	}
	dst, stride, words := a.arg("dst"), a.scale(a.arg("stride"), 4), a.arg("words")
	a.label("next")
	a.queue(func() {
		var v [8]*virtual
		for r := range v {
			v[r] = newVector()
			a.now("VLD1.P 16(R%d), [V%d.S4]", change(rows[r]), written{v[r]})
		}
		for step, lanes := range []string{"S4", "D2"} {
			for r := range v {
				if other := r | 1<<step; other != r {
					x, y := v[r], v[other]
					v[r], v[other] = newVector(), newVector()
					a.named("VTRN1", lanes, written{v[r]}, x, y)
					a.named("VTRN2", lanes, written{v[other]}, x, y)
				}
			}
		}
		for i := range 4 {
			a.now("FSTPQ (F%d, F%d), (R%d)", v[i], v[4+i], dst)
			a.now("ADD R%d, R%d", stride, change(dst))
		}
	})
	a.stepAndLoop(words, -4, "next")
}

func (a *arm) inMemory(from addr) vreg {
	v := a.vector()
	a.load(v, from)
	return v
}
