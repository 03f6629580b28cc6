package main

// dense has no tables and no flags, so a block costs little more than its
// arithmetic, and the start of one overlaps the activation of the last.
func (m *machine) dense(a function) {
	outputs, vectors := m.goConstant("DenseOutputs"), m.goConstant("DenseVectors")
	inAt, outAt := m.spill(m.arg("in")), m.spill(m.arg("out"))
	m.repeat(m.spill(m.arg("vectors")), -vectors, func() {
		biases, row, inputs, inStride := m.arg("biases"), m.arg("weights"), m.arg("inputs"), m.arg("inStride")
		outs, outPointers := m.strided(m.fetch(outAt), m.arg("outStride"), vectors)
		m.repeat(m.length("biases"), -outputs, func() {
			sums := m.fresh(outputs*vectors, func(i int, dst vreg) { m.splat(dst, at(biases).plus(4*(i/vectors))) })
			ins, inPointers := m.strided(m.fetch(inAt), inStride, vectors)
			k := m.address(at(inputs))
			m.align()
			m.repeat(k, -1, func() {
				weights := append(m.broadcast(at(row)), m.broadcast(addr{base: row, index: inputs})...)
				for v, in := range ins {
					m.update(vec{sums[v], sums[vectors+v]}, opAccumulate, weights, m.get(in))
				}
				m.advance(1, inPointers...)
				m.addImmediate(row, 4)
			})
			m.addRegister(row, m.scale(inputs, 4))
			m.activateAndStore(a, sums, func(i int) addr { return outs[i%vectors].plus(i / vectors * m.bytes()) })
			m.advance(outputs, outPointers...)
			m.addImmediate(biases, 4*outputs)
		})
		m.addToSlot(inAt, m.scale(m.arg("inStride"), 4*vectors))
		m.addToSlot(outAt, m.scale(m.arg("outStride"), 4*vectors))
	})
}

// strided returns an even number of addresses that lie stride apart from first
// on, and the registers that move them all.
func (m *machine) strided(first, stride gpr, n int) (places []addr, pointers []gpr) {
	for p := first; len(places) < n; {
		if len(places) > 0 {
			p = m.address(addr{base: m.address(addr{base: p, index: stride}), index: stride})
		}
		places, pointers = append(places, at(p), addr{base: p, index: stride}), append(pointers, p)
	}
	return places, pointers
}

// activateAndStore takes as many sums at a time as the registers allow. The others wait in their places.
func (m *machine) activateAndStore(a function, sums vec, place func(i int) addr) {
	for i := a.ways; i < len(sums); i++ {
		m.store(place(i), sums[i])
	}
	for first := 0; first < len(sums); first += a.ways {
		x := sums[first:min(len(sums), first+a.ways)]
		if first > 0 {
			x = m.fresh(len(x), func(i int, dst vreg) { m.load(dst, place(first+i)) })
		}
		for i, y := range a.f(x) {
			m.store(place(first+i), y)
		}
	}
}
