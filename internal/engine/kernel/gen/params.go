package main

// params emits the kernels that run along a parameter vector.
func (m *machine) params() string {
	return m.field("hasNaN", "hasNaNFunc", m.hasNaN) +
		m.field("norms", "normsFunc", m.norms) +
		m.field("normal", "normalFunc", func() { m.normal(m.arg("dst"), m.length("dst"), 4/m.sixteen(), 1) }) +
		m.field("normalBlock", "normalBlockFunc", func() { m.normal(m.resultAddress(), m.integer(m.goConstant("stripe")), 1) }) +
		m.combine("addScaled", func(dst, x, _, a vec) vec { return m.add(dst, m.mul(a, x)) }) +
		m.combine("addProduct", func(dst, x, y, a vec) vec { return m.add(dst, m.mul(m.mul(a, x), y)) }) +
		m.combine("perturb", func(dst, mean, sigma, a vec) vec { return m.add(mean, m.mul(m.mul(a, sigma), dst)) }) +
		m.combine("clamp", func(dst, lower, upper, _ vec) vec { return m.apply(opMin, upper, m.apply(opMax, lower, dst)) }) +
		m.field("mirror", "mirrorFunc", m.mirror) +
		m.field("adam", "adamFunc", m.adam)
}

func (m *machine) mirror() {
	plus, minus, mean, sigma, ways := m.arg("plus"), m.arg("minus"), m.arg("mean"), m.arg("sigma"), m.sixteen()
	zero := m.zeros(1)
	found := m.apply(opUnordered, zero, zero)
	m.while(m.length("plus"), 16, func() {
		centre, step := m.loadN(at(mean), ways), m.mul(m.loadN(at(sigma), ways), m.loadN(at(plus), ways))
		above, below := m.add(centre, step), m.sub(centre, step)
		m.storeN(at(plus), above)
		m.storeN(at(minus), below)
		for _, mask := range m.apply(opUnordered, above, below) {
			m.update(found, opEither, found, vec{mask})
		}
		m.advance(ways, plus, minus, mean, sigma)
	})
	m.returnAny(found[0])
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
