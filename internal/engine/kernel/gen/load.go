package main

// bytesAhead is how far ahead the bytes are asked for. The start of the next piece then arrives while this one is multiplied.
const bytesAhead = 2048

func (m *machine) loads() string {
	return m.field("transpose", "transposeFunc", m.transpose) + m.field("Copy", "CopyFunc", m.copyRows) +
		m.field("Prefetch", "prefetchFunc", func() {
			x := m.arg("x")
			m.while(m.length("x"), 16, func() {
				m.get(at(x))
				m.addImmediate(x, 64)
			})
		}) +
		m.loader("LoadFloats", func(src, n gpr, put func(vec)) {
			m.while(n, 4, func() {
				for line := 0; line < 4*m.bytes(); line += 64 {
					m.prefetch(at(src).plus(bytesAhead + line))
				}
				put(m.loadN(at(src), 4))
				m.advance(4, src)
			})
			m.while(n, 1, func() { put(m.next(src)) })
		}) +
		m.loader("LoadBytes", func(src, n gpr, put func(vec)) {
			low := m.bits(0xff)
			m.while(n, 4, func() {
				m.prefetch(at(src).plus(bytesAhead))
				word, values := m.next(src), vec(nil)
				for i := range 4 {
					values = append(values, m.byteOf(word, i, low)...)
				}
				put(values)
			})
			done := m.newLabel("done")
			m.jumpIfBelow(n, 1, done)
			word := m.next(src)
			m.repeat(n, -1, func() {
				put(m.byteOf(word, 0, low))
				m.shift(opShiftRight, word[0], word[0], 8)
			})
			m.label(done)
		})
}

func (m *machine) copyRows() {
	inAt, outAt, ins, outs := m.arg("s.In"), m.arg("s.Out"), m.arg("in"), m.arg("out")
	inStride, outStride := m.scale(m.arg("s.InStride"), 4), m.scale(m.arg("s.OutStride"), 4)
	m.repeat(m.arg("rows"), -1, func() {
		in, out := m.lookup(ins, inAt, 0), m.lookup(outs, outAt, 0)
		m.repeat(m.arg("s.Width"), -1, func() {
			m.storeN(at(out), m.get(at(in)))
			m.addRegister(in, inStride)
			m.addRegister(out, outStride)
		})
		m.addImmediate(inAt, 4)
		m.addImmediate(outAt, 4)
	})
}

// byteOf returns byte i of each word as a float. low holds 0xff.
func (m *machine) byteOf(words vec, i int, low vec) vec {
	if i > 0 {
		words = m.shifted(opShiftRight, words, 8*i)
	}
	if i < 3 {
		words = m.apply(opAnd, words, low)
	}
	return m.apply(opToFloat, words)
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
