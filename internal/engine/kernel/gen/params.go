package main

import "math"

// params emits the kernels that run along a parameter vector.
func (m *machine) params() string {
	return m.field("hasNaN", "hasNaNFunc", m.hasNaN) +
		m.field("norms", "normsFunc", m.norms) +
		m.field("normal", "normalFunc", func() { m.normal(m.arg("dst"), m.length("dst")) }) +
		m.field("normalBlock", "normalBlockFunc", func() { m.normal(m.resultAddress(), m.integer(m.goConstant("stripe"))) }) +
		m.combine("addScaled", func(dst, x, _, a vec) vec { return m.add(dst, m.mul(a, x)) }) +
		m.combine("addProduct", func(dst, x, y, a vec) vec { return m.add(dst, m.mul(m.mul(a, x), y)) }) +
		m.combine("perturb", func(dst, mean, sigma, a vec) vec { return m.add(mean, m.mul(m.mul(a, sigma), dst)) }) +
		m.combine("clamp", func(dst, lower, upper, _ vec) vec { return m.apply(opMin, upper, m.apply(opMax, lower, dst)) }) +
		m.field("adam", "adamFunc", m.adam)
}

func (m *machine) adam() {
	dst, momentum, energy, slope, stride, rate := m.arg("dst"), m.arg("momentum"), m.arg("energy"), m.arg("slope"), m.arg("stride"), m.scalar("rate")
	m.while(m.length("dst"), m.lanes(), func() {
		g := m.next(slope)
		first := m.add(m.mul(m.get(at(momentum)), m.num(0.9)), m.add(m.mul(g, m.num(0.1)), m.num(1e-30)))
		second := m.add(m.mul(m.get(at(energy)), m.num(0.999)), m.add(m.mul(m.mul(g, m.num(0.001)), g), m.num(1e-26)))
		m.storeN(at(momentum), first)
		m.storeN(at(energy), second)
		m.storeN(at(dst), m.add(m.get(at(dst)), m.mul(m.mul(rate, m.next(stride)), m.div(first, m.apply(opSqrt, second)))))
		m.advance(1, dst, momentum, energy)
	})
}

// sixteen returns the number of vectors that hold sixteen values. Kernels whose
// result depends on a value's lane work in such units on every instruction set.
func (m *machine) sixteen() int { return 16 / m.lanes() }

func (m *machine) hasNaN() {
	x, ways, zero := m.arg("x"), m.sixteen(), m.zeros(1)
	found := m.apply(opUnordered, zero, zero)
	m.while(m.length("x"), 32, func() {
		v := m.loadN(at(x), 2*ways)
		for _, mask := range m.apply(opUnordered, v[:ways], v[ways:]) {
			m.update(found, opEither, found, vec{mask})
		}
		m.advance(2*ways, x)
	})
	m.returnAny(found[0])
}

func (m *machine) norms() {
	x, ways := m.arg("x"), m.sixteen()
	l1, l2 := m.zeros(2*ways), m.zeros(2*ways)
	m.while(m.length("x"), 16, func() {
		for i := 0; i < 2*ways; i += 2 {
			v := m.widen(m.abs(m.next(x)))
			m.update(l1[i:i+2], opAdd64, l1[i:i+2], v)
			m.update(l2[i:i+2], opAccumulate64, v, v)
		}
	})
	m.storeN(at(m.resultAddress()), append(l1, l2...))
}

func (m *machine) combine(name string, f func(dst, x, y, a vec) vec) string {
	return m.field(name, "combineFunc", func() {
		dst, x, y, a, ways := m.arg("dst"), m.arg("x"), m.arg("y"), m.scalar("a"), m.sixteen()
		m.while(m.length("dst"), 16, func() {
			m.storeN(at(dst), f(m.loadN(at(dst), ways), m.loadN(at(x), ways), m.loadN(at(y), ways), a))
			m.advance(ways, dst, x, y)
		})
	})
}

// normal makes two passes, so that each has short chains that overlap well:
// one leaves random bits in dst, and the other turns them into normal values.
func (m *machine) normal(dst, n gpr) {
	ways := m.sixteen()
	var counter vec
	for i := range ways {
		counter = append(counter, m.laneNumbers(i*m.lanes()))
	}
	m.update(counter, opAddInt, counter, m.scalar("counter"))
	keys := [3]vec{m.scalar("key0"), m.scalar("key1")}
	keys[2] = m.apply(opXor, m.apply(opXor, keys[0], keys[1]), m.bits(0x1bd11bda))
	p := m.address(at(dst))
	m.while(m.address(at(n)), 32, func() {
		m.storeN(at(p), m.threefry(keys, counter, m.scalar("stream")))
		m.update(counter, opAddInt, counter, m.bits(16))
		m.advance(2*ways, p)
	})
	m.while(n, 32, func() {
		x := m.apply(opOr, m.shifted(opShiftRight, m.loadN(at(dst), ways), 1), m.bits(1))
		radius := m.apply(opSqrt, m.mul(m.logOfParts(m.splitNormal(m.mul(m.apply(opToFloat, x), m.num(0x1p-31)))), m.num(-2)))
		y := m.loadN(at(dst).plus(64), ways)
		radius = m.apply(opXor, radius, m.apply(opAnd, y, m.bits(1<<31)))
		angle := m.mul(m.apply(opToFloat, m.shifted(opShiftLeft, y, 1)), m.num(math.Pi*0x1p-32))
		square := m.mul(angle, angle)
		m.storeN(at(dst), m.mul(radius, m.smallCos(square)))
		m.storeN(at(dst).plus(64), m.mul(radius, m.smallSin(angle, square)))
		m.advance(2*ways, dst)
	})
}

// threefry returns all the first words, then all the second.
func (m *machine) threefry(keys [3]vec, x, y vec) vec {
	rotations := [8]int{13, 15, 26, 6, 17, 29, 16, 24}
	for round := range 13 {
		if n := round / 4; round%4 == 0 {
			x = m.apply(opAddInt, x, keys[n%3])
			y = m.apply(opAddInt, y, m.apply(opAddInt, keys[(n+1)%3], m.bits(uint32(n))))
		}
		x = m.apply(opAddInt, x, y)
		y = m.apply(opXor, m.shifted(opRotateLeft, y, rotations[round%8]), x)
	}
	return append(x, y...)
}
