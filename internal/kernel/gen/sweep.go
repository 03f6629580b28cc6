package main

import "math"

func (m *machine) sweeps() string {
	return m.columnwise("Max", func(in, _ gpr) vec {
		most := m.num(math.Inf(-1))
		unordered := m.apply(opUnordered, most, most)
		m.eachTap(in, func(x vec) {
			m.update(most, opMax, most, x)
			m.update(unordered, opEither, unordered, m.apply(opUnordered, x, x))
		})
		return m.apply(opPoison, most, unordered)
	}) + m.columnwise("Sum", func(in, _ gpr) vec {
		sum := m.zeros(2)
		m.eachTap(in, func(x vec) { m.update(sum, opAdd64, sum, m.widen(x)) })
		return m.mul(m.apply(opNarrow, sum[:1], sum[1:]), m.scalar("s.Factor"))
	}) + m.columnwise("Affine", func(in, table gpr) vec {
		mean, scale := m.broadcast(at(table)), m.broadcast(at(table).plus(4))
		m.addImmediate(table, 8)
		return m.mul(m.sub(m.get(at(in)), mean), scale)
	}) + m.sweep("Softmax", m.softmax)
}

// sweep emits a kernel from a function that handles one row.
func (m *machine) sweep(name string, body func(in, out row)) string {
	return m.field(name, "SweepFunc", func() {
		inAt, outAt := m.arg("s.In"), m.arg("s.Out")
		inStride, outStride := m.scale(m.arg("s.InStride"), 4), m.scale(m.arg("s.OutStride"), 4)
		m.repeat(m.spill(m.arg("rows")), -1, func() {
			in, out := m.lookup(m.arg("in"), inAt, 0), m.lookup(m.arg("out"), outAt, 0)
			body(row{m, in, "s.Width", inStride}, row{m, out, "s.Width", outStride})
			m.addImmediate(inAt, 4)
			m.addImmediate(outAt, 4)
		})
	})
}

// columnwise emits a kernel from a function of a pointer to one input, and of a cursor in s.Affine.
func (m *machine) columnwise(name string, f func(in, table gpr) vec) string {
	return m.sweep(name, func(in, out row) {
		table := m.arg("s.Affine")
		m.repeat(m.arg("s.Width"), -1, func() {
			out.put(f(in.start, table))
			m.addRegister(in.start, in.stride)
		})
	})
}

// put stores the row's first vector, and drops it from the row.
func (r row) put(v vec) {
	r.storeN(at(r.start), v)
	r.addRegister(r.start, r.stride)
}

func (m *machine) eachTap(in gpr, body func(x vec)) {
	window := row{m, m.address(at(in)), "s.Columns", m.scale(m.arg("s.ColumnStride"), 4)}
	m.repeat(m.spill(m.arg("s.Rows")), -1, func() {
		window.each(body)
		m.addRegister(window.start, m.scale(m.arg("s.RowStride"), 4))
	})
}

func (m *machine) softmax(in, out row) {
	most, sum, again := in.max(), m.zeros(1), out
	again.start = m.address(at(out.start))
	in.each(func(x vec) {
		e := m.exp(m.sub(x, most))
		m.update(sum, opAdd, sum, e)
		out.put(e)
	})
	again.each(func(e vec) { again.put(m.div(e, sum)) })
}
