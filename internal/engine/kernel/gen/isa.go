package main

import "go/types"

// Registers are virtual; a back end assigns them, and fails if it would have to spill.
type (
	gpr  any // a pointer or an integer
	vreg any // a vector, or the result of a comparison
	slot any // an integer on the stack
)

// addr is base + 4·index + offset, in bytes. The index may be nil.
type addr struct {
	base, index gpr
	offset      int
}

func at(base gpr) addr { return addr{base: base} }

func (a addr) plus(bytes int) addr {
	a.offset += bytes
	return a
}

// op is an operation on each lane. All round as IEEE 754 prescribes.
type op int

const (
	opMove op = iota
	opAdd
	opSub
	opMul
	opDiv
	opSqrt
	opMax // passes on a NaN in its second operand
	opMin // likewise
	opAnd
	opOr
	opXor
	opAddInt
	opSubInt
	opToFloat    // from int32
	opAccumulate // dst += a·b, fused
	opHorner     // dst = dst·a + b, fused
	opPairs      // in each group of four lanes: a0+a1, a2+a3, b0+b1, b2+b3
	opFold       // of eight lanes: the sum of a's halves, then that of b's
	opLowHalf    // the first half of the lanes, as float64
	opHighHalf
	opNarrow // two halves of float64, as one vector of float32
	opAdd64
	opAccumulate64
	opLess // comparisons give a mask
	opEqual
	opUnordered
	opEither // of two masks
	opSelect // mask, if true, if false
	opPoison // value, mask: NaN where the mask is set
	opShiftLeft
	opShiftRight
	opShiftRightSigned
	opRotateLeft
)

// isa is what an instruction set provides.
type isa interface {
	name() string
	arch() string
	lanes() int
	registers() int
	assemble() ([]byte, error)

	begin(name string, pkg *types.Package, signature *types.Signature)
	end()

	// arg loads an integer, or the start of a slice: "n", or "m.Taps" through a pointer.
	arg(path string) gpr
	length(path string) gpr
	splatArg(path string) vreg
	resultAddress() gpr
	returnAny(mask vreg)

	integer(value int) gpr
	address(a addr) gpr
	loadInt32(a addr) gpr
	addImmediate(r gpr, value int)
	addRegister(r, other gpr)
	scale(r gpr, factor int) gpr
	product(a, b gpr) gpr
	spill(r gpr) slot
	fetch(s slot) gpr
	addToSlot(s slot, r gpr)
	advanceSlot(s slot, value int)

	label(name string)
	align()
	jump(label string)
	jumpIfBelow(r gpr, limit int, label string)
	jumpIfClear(r gpr, bits int, label string)
	// stepAndLoop adds step to a register or slot, and jumps unless it reaches zero.
	stepAndLoop(counter any, step int, label string)

	vector() vreg
	mask() vreg
	zero(dst vreg)
	constant(bits uint32) vreg
	laneNumbers(first int) vreg
	load(dst vreg, a addr)
	splat(dst vreg, a addr)
	store(a addr, v vreg)
	prefetch(a addr) // into the second cache; the address need not be valid
	emit(o op, dst vreg, src ...vreg)
	shift(o op, dst, src vreg, bits int)

	// transpose emits the body of a transposeFunc.
	transpose()
}
