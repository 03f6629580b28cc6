package main

import (
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func (x *x86) vector() vreg {
	if x.wide() {
		return x.c.ZMM()
	}
	return x.c.YMM()
}

func (x *x86) mask() vreg {
	if x.wide() {
		return x.c.K()
	}
	return x.c.YMM()
}

func (x *x86) zero(dst vreg) { x.c.VXORPS(o(dst), o(dst), o(dst)) }

func (x *x86) constant(bits uint32) vreg {
	v := x.vector()
	x.c.VBROADCASTSS(x.pooled(bits), o(v))
	return v
}

func (x *x86) laneNumbers(first int) vreg {
	v := x.vector()
	x.c.VMOVUPS(x.pooled(uint32(first)), o(v))
	return v
}

func (x *x86) load(dst vreg, a addr)    { x.c.VMOVUPS(memory(a), o(dst)) }
func (x *x86) inMemory(a addr) vreg     { return memory(a) }
func (x *x86) splat(dst vreg, a addr)   { x.c.VBROADCASTSS(memory(a), o(dst)) }
func (x *x86) store(a addr, v vreg)     { x.c.VMOVUPS(o(v), memory(a)) }
func (x *x86) storeLane(a addr, v vreg) { x.c.VMOVSS(v.(reg.Vec).AsX(), memory(a)) }
func (x *x86) prefetch(a addr)          { x.c.PREFETCHT1(memory(a)) }

// emit reverses the sources, as Go's assembler wants them.
func (x *x86) emit(code op, dst vreg, src ...vreg) {
	c := x.c
	var operands []operand.Op
	for i := range src {
		operands = append(operands, o(src[len(src)-1-i]))
	}
	operands = append(operands, o(dst))
	plain := map[op]func(...operand.Op){
		opMove: c.VMOVAPS, opAdd: c.VADDPS, opSub: c.VSUBPS, opMul: c.VMULPS, opDiv: c.VDIVPS, opSqrt: c.VSQRTPS,
		opMax: c.VMAXPS, opMin: c.VMINPS, opAnd: c.VANDPS, opOr: c.VORPS, opXor: c.VXORPS,
		opAddInt: c.VPADDD, opSubInt: c.VPSUBD, opToFloat: c.VCVTDQ2PS,
		opAccumulate: c.VFMADD231PS, opHorner: c.VFMADD213PS, opAdd64: c.VADDPD, opAccumulate64: c.VFMADD231PD,
	}
	predicates := map[op]operand.U8{opEqual: 0x00, opUnordered: 0x03, opLess: 0x11, opLessEqual: 0x12}
	roundings := map[op]operand.U8{opRound: 8, opFloor: 9}
	switch {
	case plain[code] != nil:
		plain[code](operands...)
	case code == opLess || code == opLessEqual || code == opEqual || code == opUnordered:
		c.VCMPPS(append([]operand.Op{predicates[code]}, operands...)...)
	case roundings[code] != 0 && x.wide():
		c.VRNDSCALEPS(roundings[code], operands[0], operands[1])
	case roundings[code] != 0:
		c.VROUNDPS(roundings[code], operands[0], operands[1])
	case code == opLowHalf || code == opHighHalf:
		c.VCVTPS2PD(x.half(src[0].(reg.Vec), code == opHighHalf), o(dst))
	case code == opPairs:
		c.VHADDPS(operands[0], operands[1], operands[2])
	case code == opFold:
		low, high := c.YMM(), c.YMM()
		c.VPERM2F128(operand.U8(0x20), operands[0], operands[1], low)
		c.VPERM2F128(operand.U8(0x31), operands[0], operands[1], high)
		c.VADDPS(high, low, o(dst))
	case code == opNarrow && x.wide():
		low, high := c.ZMM(), c.YMM()
		c.VCVTPD2PS(o(src[0]), low.AsY())
		c.VCVTPD2PS(o(src[1]), high)
		x.raw("VINSERTF32X8", dst, []operand.Op{low.AsY(), high}, operand.U8(1), high, low)
	case code == opNarrow:
		low, high := c.YMM(), c.XMM()
		c.VCVTPD2PSY(o(src[0]), low.AsX())
		c.VCVTPD2PSY(o(src[1]), high)
		x.raw("VINSERTF128", dst, []operand.Op{low.AsX(), high}, operand.U8(1), high, low)
	case code == opEither && x.wide():
		c.KORW(operands[0], operands[1], operands[2])
	case code == opSelect && x.wide():
		inputs := []operand.Op{o(src[1]), o(src[2]), o(src[0])}
		x.raw("VBLENDMPS", dst, inputs, inputs...)
	case code == opSelect:
		c.VBLENDVPS(o(src[0]), o(src[1]), o(src[2]), o(dst))
	case code == opPoison && x.wide():
		x.emit(opSelect, dst, src[1], x.constant(1<<32-1), src[0])
	case code == opEither || code == opPoison: // a set lane of an AVX2 mask is a NaN
		c.VORPS(operands...)
	default:
		panic("x86: unknown operation")
	}
}

// raw emits an instruction that reads less than avo believes, which would keep registers live.
func (x *x86) raw(opcode string, dst vreg, reads []operand.Op, sources ...operand.Op) {
	x.c.Instruction(&ir.Instruction{Opcode: opcode, Operands: append(sources, o(dst)), Inputs: reads, Outputs: []operand.Op{o(dst)}})
}

func (x *x86) half(v reg.Vec, high bool) operand.Op {
	switch {
	case !high && x.wide():
		return v.AsY()
	case !high:
		return v.AsX()
	case x.wide():
		h := x.c.YMM()
		x.c.VEXTRACTF32X8(operand.U8(1), o(v), h)
		return h
	}
	h := x.c.XMM()
	x.c.VEXTRACTF128(operand.U8(1), o(v), h)
	return h
}

func (x *x86) shift(code op, dst, src vreg, bits int) {
	if code == opRotateLeft && !x.wide() {
		left, right := x.vector(), x.vector()
		x.shift(opShiftLeft, left, src, bits)
		x.shift(opShiftRight, right, src, 32-bits)
		x.emit(opOr, dst, left, right)
		return
	}
	map[op]func(...operand.Op){
		opShiftLeft: x.c.VPSLLD, opShiftRight: x.c.VPSRLD, opShiftRightSigned: x.c.VPSRAD, opRotateLeft: x.c.VPROLD,
	}[code](operand.U8(bits), o(src), o(dst))
}

// readAhead is how far ahead, in bytes, transpose asks for its rows.
const readAhead = 256

// transpose turns 8 × 4 words at a time. Rows r and r+4 share a register, so
// that no shuffle has to cross its halves.
func (x *x86) transpose() {
	c := x.c
	var rows [8]gpr
	src := x.arg("src")
	for r := range rows {
		rows[r] = c.Load(c.Param("rows").Index(r), c.GP64())
		x.addRegister(rows[r], src)
	}
	dst, stride, word, words := x.arg("dst"), x.scale(x.arg("stride"), 4), x.integer(0), x.arg("words")
	x.label("next")
	var v, pairs [4]reg.VecVirtual
	for r := range v {
		v[r], pairs[r] = c.YMM(), c.YMM()
		c.VMOVUPS(memory(addr{base: rows[r], index: word}), v[r].AsX())
		c.VINSERTF128(operand.U8(1), memory(addr{base: rows[r+4], index: word}), v[r], v[r])
	}
	// There are too many rows for the processor to see where they lead. Once in each line, ask for a later one.
	ahead := x.c.GP64()
	c.MOVQ(o(word), ahead)
	c.ANDQ(operand.I8(12), ahead)
	x.jumpIfBelow(ahead, 12, "shuffle")
	for _, row := range rows {
		x.prefetch(addr{base: row, index: word, offset: readAhead})
	}
	x.label("shuffle")
	for r := 0; r < 4; r += 2 {
		c.VUNPCKLPS(v[r+1], v[r], pairs[r])
		c.VUNPCKHPS(v[r+1], v[r], pairs[r+1])
	}
	for i := range 4 {
		column := c.YMM()
		c.VSHUFPS([2]operand.U8{0x44, 0xee}[i%2], pairs[i/2+2], pairs[i/2], column)
		c.VMOVUPS(column, memory(at(dst)))
		x.addRegister(dst, stride)
	}
	x.addImmediate(word, 4)
	x.stepAndLoop(words, -4, "next")
}
