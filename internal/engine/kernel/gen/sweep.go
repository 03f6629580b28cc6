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
		return m.mean(func(body func(vec)) { m.eachTap(in, body) }, func(x vec) vec { return x })
	}) + m.columnwise("Affine", m.affine) + m.columnwise("BatchNorm", func(in, column gpr) vec {
		return m.learnt(m.affine(in, column), column)
	}) + m.sweep("Softmax", m.softmax) + m.sweep("LayerNorm", m.layerNorm) +
		m.columnwise("Copy", func(in, _ gpr) vec { return m.get(at(in)) }) +
		m.adder("Add", func(x vec) vec { return x }) + m.adder("AddReLU", m.relu)
}

func (m *machine) affine(in, column gpr) vec {
	pair := addr{base: m.arg("s.Affine"), index: m.scale(column, 2)}
	return m.mul(m.sub(m.get(at(in)), m.broadcast(pair)), m.broadcast(pair.plus(4)))
}

// learnt applies a column's weight and bias.
func (m *machine) learnt(x vec, column gpr) vec {
	params := m.address(addr{base: m.arg("extra"), index: column})
	return m.update(x, opHorner, m.broadcast(addr{base: params, index: m.arg("s.Gamma")}), m.broadcast(addr{base: params, index: m.arg("s.Beta")}))
}

// mean returns the sum of f over a row, times s.Factor.
func (m *machine) mean(each func(func(vec)), f func(vec) vec) vec {
	sum := m.zeros(2)
	each(func(x vec) { m.update(sum, opAdd64, sum, m.widen(f(x))) })
	return m.mul(m.apply(opNarrow, sum[:1], sum[1:]), m.scalar("s.Factor"))
}

func (m *machine) layerNorm(in, out row) {
	mean := m.mean(in.each, func(x vec) vec { return x })
	variance := m.mean(in.each, func(x vec) vec {
		gap := m.sub(x, mean)
		return m.mul(gap, gap)
	})
	scale, column := m.div(m.num(1), m.apply(opSqrt, m.add(variance, m.scalar("s.Eps")))), m.integer(0)
	in.each(func(x vec) {
		out.put(m.learnt(m.mul(m.sub(x, mean), scale), column))
		m.addImmediate(column, 1)
	})
}

func (m *machine) adder(name string, act func(vec) vec) string {
	return m.sweep(name, func(in, out row) {
		// The row's number is how far the cursor in s.In has come.
		entry := m.scale(m.arg("s.In"), -1)
		m.addRegister(entry, in.cursor)
		m.addRegister(entry, m.arg("s.Other"))
		other := m.lookup(m.arg("extra"), entry, 0)
		in.each(func(x vec) {
			out.put(act(m.add(x, m.get(at(other)))))
			m.addRegister(other, in.stride)
		})
	})
}

// sweep emits a kernel from a function that handles one row.
func (m *machine) sweep(name string, body func(in, out row)) string {
	return m.field(name, "SweepFunc", func() {
		inAt, outAt := m.arg("s.In"), m.arg("s.Out")
		inStride, outStride := m.scale(m.arg("s.InStride"), 4), m.scale(m.arg("s.OutStride"), 4)
		m.repeat(m.spill(m.arg("rows")), -1, func() {
			in, out := m.lookup(m.arg("in"), inAt, 0), m.lookup(m.arg("out"), outAt, 0)
			body(row{m, in, "s.Width", inStride, inAt}, row{m, out, "s.Width", outStride, outAt})
			m.addImmediate(inAt, 4)
			m.addImmediate(outAt, 4)
		})
	})
}

// columnwise emits a kernel from a function of a pointer to one input, and of the number of its column.
func (m *machine) columnwise(name string, f func(in, column gpr) vec) string {
	return m.sweep(name, func(in, out row) {
		column := m.integer(0)
		m.repeat(m.arg("s.Width"), -1, func() {
			out.put(f(in.start, column))
			m.addImmediate(column, 1)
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
	window := row{m, m.address(at(in)), "s.Columns", m.scale(m.arg("s.ColumnStride"), 4), nil}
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
