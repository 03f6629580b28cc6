package main

import (
	"fmt"
	"go/constant"
	"go/types"
	"math"
	"strings"
)

// machine adds expressions and structured control flow to an instruction set.
type machine struct {
	isa
	pkg    *types.Package
	stubs  strings.Builder
	labels int
}

// vec is one or more vectors that go through the same operations, interleaved
// to hide latency. A vec of one combines with a vec of any length.
type vec []vreg

func (v vec) way(i int) vreg { return v[i%len(v)] }

// bytes returns the size of a vector.
func (m *machine) bytes() int { return 4 * m.lanes() }

// goConstant returns the value of a constant in signature.go.
func (m *machine) goConstant(name string) int {
	value, _ := constant.Int64Val(m.pkg.Scope().Lookup(name).(*types.Const).Val())
	return int(value)
}

func (m *machine) fresh(ways int, set func(i int, dst vreg)) vec {
	v := make(vec, ways)
	for i := range v {
		v[i] = m.vector()
		set(i, v[i])
	}
	return v
}

// update applies o, with dst as its destination.
func (m *machine) update(dst vec, o op, operands ...vec) vec {
	for i := range dst {
		var src []vreg
		for _, v := range operands {
			src = append(src, v.way(i))
		}
		m.emit(o, dst[i], src...)
	}
	return dst
}

// apply applies o, and returns the result in new registers.
func (m *machine) apply(o op, operands ...vec) vec {
	var dst vec
	for _, v := range operands {
		for len(dst) < len(v) {
			if o >= opLess && o <= opEither {
				dst = append(dst, m.mask())
			} else {
				dst = append(dst, m.vector())
			}
		}
	}
	return m.update(dst, o, operands...)
}

func (m *machine) shifted(o op, v vec, bits int) vec {
	return m.fresh(len(v), func(i int, dst vreg) { m.shift(o, dst, v[i], bits) })
}

func (m *machine) loadN(a addr, ways int) vec {
	return m.fresh(ways, func(i int, dst vreg) { m.load(dst, a.plus(i*m.bytes())) })
}

func (m *machine) storeN(a addr, v vec) {
	for i := range v {
		m.store(a.plus(i*m.bytes()), v[i])
	}
}

func (m *machine) get(a addr) vec        { return m.loadN(a, 1) }
func (m *machine) broadcast(a addr) vec  { return m.fresh(1, func(_ int, dst vreg) { m.splat(dst, a) }) }
func (m *machine) zeros(ways int) vec    { return m.fresh(ways, func(_ int, dst vreg) { m.zero(dst) }) }
func (m *machine) bits(b uint32) vec     { return vec{m.constant(b)} }
func (m *machine) num(x float64) vec     { return m.bits(math.Float32bits(float32(x))) }
func (m *machine) scalar(arg string) vec { return vec{m.splatArg(arg)} }

func (m *machine) add(a, b vec) vec { return m.apply(opAdd, a, b) }
func (m *machine) sub(a, b vec) vec { return m.apply(opSub, a, b) }
func (m *machine) mul(a, b vec) vec { return m.apply(opMul, a, b) }
func (m *machine) div(a, b vec) vec { return m.apply(opDiv, a, b) }
func (m *machine) abs(x vec) vec    { return m.apply(opAnd, x, m.bits(signBit-1)) }
func (m *machine) negAbs(x vec) vec { return m.apply(opOr, x, m.bits(signBit)) }
func (m *machine) relu(x vec) vec   { return m.apply(opMax, m.zeros(1), x) }

func (m *machine) less(a, b vec) vec            { return m.apply(opLess, a, b) }
func (m *machine) equal(a, b vec) vec           { return m.apply(opEqual, a, b) }
func (m *machine) choose(mask, yes, no vec) vec { return m.apply(opSelect, mask, yes, no) }

const signBit = 1 << 31

// widen returns one vector of float32 as two of float64.
func (m *machine) widen(x vec) vec { return append(m.apply(opLowHalf, x), m.apply(opHighHalf, x)...) }

// next returns the vector at p, and moves p past it.
func (m *machine) next(p gpr) vec {
	v := m.get(at(p))
	m.advance(1, p)
	return v
}

// mulAdd returns a·b + c, fused. a has all the ways.
func (m *machine) mulAdd(a, b, c vec) vec { return m.update(m.apply(opMove, a), opHorner, b, c) }

// clamp limits x to ±limit, and passes on NaN.
func (m *machine) clamp(x vec, limit float64) vec {
	return m.apply(opMin, m.num(limit), m.apply(opMax, m.num(-limit), x))
}

// poly returns c[0] + c[1]·x + c[2]·x² + ….
func (m *machine) poly(x vec, c ...float64) vec {
	p := m.mulAdd(x, m.num(c[len(c)-1]), m.num(c[len(c)-2]))
	for i := len(c) - 3; i >= 0; i-- {
		m.update(p, opHorner, x, m.num(c[i]))
	}
	return p
}

func (m *machine) newLabel(name string) string {
	m.labels++
	return fmt.Sprintf("%s%d", name, m.labels)
}

// repeat runs body until counter, a register or slot that must not start at zero, steps to zero.
func (m *machine) repeat(counter any, step int, body func()) {
	top := m.newLabel("loop")
	m.label(top)
	body()
	m.stepAndLoop(counter, step, top)
}

// while runs body and takes step from n, for as long as n is at least step.
func (m *machine) while(n gpr, step int, body func()) {
	top, done := m.newLabel("while"), m.newLabel("done")
	m.label(top)
	m.jumpIfBelow(n, step, done)
	body()
	m.addImmediate(n, -step)
	m.jump(top)
	m.label(done)
}

// ifFlag runs then if the argument has the bit of the named constant, and otherwise els, which may be nil.
func (m *machine) ifFlag(arg, flag string, then, els func()) {
	other, done := m.newLabel("not"+flag), m.newLabel("done")
	m.jumpIfClear(m.arg(arg), m.goConstant(flag), other)
	then()
	if els == nil {
		m.label(other)
		return
	}
	m.jump(done)
	m.label(other)
	els()
	m.label(done)
}

// rarely runs body for each way in which the mask has a lane set. It must leave the other lanes' results as they are.
func (m *machine) rarely(mask vec, body func(way int)) {
	for way := range mask {
		done := m.newLabel("usual")
		m.jumpIfNone(mask[way], done)
		body(way)
		m.label(done)
	}
}

// advance moves each pointer on by that many vectors.
func (m *machine) advance(vectors int, pointers ...gpr) {
	for _, p := range pointers {
		m.addImmediate(p, vectors*m.bytes())
	}
}

// lookup returns base + 4·table[i].
func (m *machine) lookup(base, table gpr, i int) gpr {
	return m.address(addr{base: base, index: m.loadInt32(at(table).plus(4 * i))})
}
