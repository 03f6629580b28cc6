package main

import (
	"fmt"
	"go/types"
)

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
	opFloor
	opRound // ties to even
	opMax   // a if a > b, else b: so b if either is NaN, or both are zeros
	opMin   // likewise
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
	opLessEqual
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
	ret()
	end()

	// Routines jump to each other, with their state in pinned registers. Those stay
	// reserved until the table of routines, in which a name may be empty, is defined.
	pin(general, vectors int) ([]gpr, []vreg)
	beginRoutine(name string)
	routineTable(name string) gpr
	defineRoutineTable(name string, routines []string)
	jumpTo(routine gpr)

	// arg loads an integer, or the start of a slice: "n", or "m.Taps" through a pointer.
	arg(path string) gpr
	length(path string) gpr
	splatArg(path string) vreg
	resultAddress() gpr
	returnAny(mask vreg)

	integer(value int) gpr
	address(a addr) gpr
	loadInt32(a addr) gpr
	loadPointer(a addr) gpr
	assign(dst, src gpr)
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
	jumpIfNone(mask vreg, label string)
	// stepAndLoop adds step to a register or slot, and jumps unless it reaches zero.
	stepAndLoop(counter any, step int, label string)

	vector() vreg
	mask() vreg
	zero(dst vreg)
	constant(bits uint32) vreg
	laneNumbers(first int) vreg
	load(dst vreg, a addr)
	inMemory(a addr) vreg // serves once, as the last source of an arithmetic operation or the last factor of a fused one
	splat(dst vreg, a addr)
	store(a addr, v vreg)
	storeLane(a addr, v vreg) // the first
	prefetch(a addr)          // into the second cache; the address need not be valid
	emit(o op, dst vreg, src ...vreg)
	shift(o op, dst, src vreg, bits int)

	// transpose emits the body of a transposeFunc.
	transpose()
}

// appendRoutineTable adds the assembly of a table of addresses, which is the same on every architecture.
func appendRoutineTable(text []byte, name string, routines []string) []byte {
	text = append(text, '\n')
	for i, routine := range routines {
		if routine != "" {
			text = fmt.Appendf(text, "DATA %s<>+%d(SB)/8, $%s<>(SB)\n", name, 8*i, routine)
		}
	}
	return fmt.Appendf(text, "GLOBL %s<>(SB), RODATA|NOPTR, $%d\n", name, 8*len(routines))
}
