package main

// kick takes one hidden unit through all vectors before the next, so that
// neighbouring instructions never wait for each other.
func (m *machine) kick(a activation) {
	ways := m.goConstant("KickVectors")
	if a.ways < ways {
		ways /= 2
	}
	table, dim, stride := m.arg("table"), m.arg("dim"), m.arg("stride")
	// eachPart visits the coordinates of one half of the vectors at state, each with its weight.
	eachPart := func(state, weights gpr, half int, visit func(addresses func(func(int, addr)), weight vec)) {
		part, weight := m.lookup(state, table, half), m.address(at(weights))
		m.repeat(m.address(at(dim)), -1, func() {
			visit(func(use func(int, addr)) {
				places, _ := m.strided(part, stride, ways)
				for i, a := range places {
					use(i, a)
				}
			}, m.broadcast(at(weight)))
			m.advance(1, part)
			m.addImmediate(weight, 4)
		})
	}
	m.repeat(m.spill(m.length("table")), -5, func() {
		weights, width := m.lookup(m.arg("params"), table, 2), m.loadInt32(at(table).plus(12))
		gains := m.address(addr{base: weights, index: m.product(width, dim)})
		m.repeat(m.spill(width), -1, func() {
			state := m.arg("state")
			m.repeat(m.arg("vectors"), -ways, func() {
				sum := m.fresh(ways, func(_ int, dst vreg) { m.splat(dst, addr{base: gains, index: width}) })
				eachPart(state, weights, 0, func(addresses func(func(int, addr)), weight vec) {
					addresses(func(i int, x addr) { m.update(sum[i:i+1], opAccumulate, weight, m.get(x)) })
				})
				kick := m.mul(a.f(sum), m.mul(m.broadcast(at(table).plus(16)), m.broadcast(at(gains))))
				eachPart(state, weights, 1, func(addresses func(func(int, addr)), weight vec) {
					addresses(func(i int, x addr) { m.storeN(x, m.update(m.get(x), opAccumulate, weight, kick[i:i+1])) })
				})
				m.addRegister(state, m.scale(stride, 4*ways))
			})
			m.addRegister(weights, m.scale(dim, 4))
			m.addImmediate(gains, 4)
		})
		m.addImmediate(table, 20)
	})
}
