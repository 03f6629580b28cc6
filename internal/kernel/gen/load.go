package main

// bytesAhead is how far ahead the bytes are asked for. The start of the next piece then arrives while this one is multiplied.
const bytesAhead = 2048

func (m *machine) loads() string {
	return m.field("transpose", "transposeFunc", m.transpose) +
		m.field("Prefetch", "prefetchFunc", func() {
			x := m.arg("x")
			m.while(m.length("x"), 16, func() {
				m.get(at(x))
				m.addImmediate(x, 64)
			})
		}) +
		m.loader("LoadFloats", func(src, n gpr, put func(vec)) {
			m.while(n, 1, func() { put(m.next(src)) })
		}) +
		m.loader("LoadBytes", func(src, n gpr, put func(vec)) {
			low := m.bits(0xff)
			m.while(n, 4, func() {
				m.prefetch(at(src).plus(bytesAhead))
				word := m.next(src)
				put(m.apply(opToFloat, vec{
					m.apply(opAnd, word, low)[0],
					m.apply(opAnd, m.shifted(opShiftRight, word, 8), low)[0],
					m.apply(opAnd, m.shifted(opShiftRight, word, 16), low)[0],
					m.shifted(opShiftRight, word, 24)[0],
				}))
			})
			done := m.newLabel("done")
			m.jumpIfBelow(n, 1, done)
			word := m.next(src)
			m.repeat(n, -1, func() {
				put(m.apply(opToFloat, m.apply(opAnd, word, low)))
				m.shift(opShiftRight, word[0], word[0], 8)
			})
			m.label(done)
		})
}

// loader emits a kernel from a function that reads n values and calls put with each.
func (m *machine) loader(name string, body func(src, n gpr, put func(vec))) string {
	return m.field(name, "LoadFunc", func() {
		dst, table, mean, scale := m.arg("dst"), m.arg("at"), m.scalar("mean"), m.scalar("scale")
		body(m.arg("src"), m.length("at"), func(x vec) {
			for i, v := range m.mul(m.sub(x, mean), scale) {
				m.store(addr{base: dst, index: m.loadInt32(at(table).plus(4 * i))}, v)
			}
			m.addImmediate(table, 4*len(x))
		})
	})
}
