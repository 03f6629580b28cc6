package main

import "math"

func (m *machine) losses() string {
	return "Loss: map[string]LossFunc{\n" +
		m.pointwise("mse", func(z, y vec) vec {
			gap := m.sub(z, y)
			return m.mul(gap, gap)
		}) +
		m.pointwise("mae", func(z, y vec) vec { return m.abs(m.sub(z, y)) }) +
		m.pointwise("huber", func(z, y vec) vec {
			gap := m.abs(m.sub(z, y))
			inner := m.apply(opMin, m.scalar("delta"), gap)
			return m.mul(inner, m.mulAdd(inner, m.num(-0.5), gap))
		}) +
		m.pointwise("binary-cross-entropy", func(z, y vec) vec {
			return m.add(m.sub(m.relu(z), m.mul(z, y)), m.log1p(m.exp(m.negAbs(z))))
		}) +
		m.loss("cross-entropy", m.crossEntropy) +
		m.loss("soft-cross-entropy", m.softCrossEntropy) +
		m.loss("error-rate", m.errorRate) +
		"},\n"
}

// row is a run of vectors, one for each column.
type row struct {
	*machine
	start  gpr
	width  string // the argument that holds it
	stride gpr    // in bytes
	cursor gpr    // in a sweep, the row's entry in its table
}

func (r row) each(body func(x vec)) {
	p := r.address(at(r.start))
	r.repeat(r.arg(r.width), -1, func() {
		body(r.get(at(p)))
		r.addRegister(p, r.stride)
	})
}

func (r row) max() vec {
	most := r.num(math.Inf(-1))
	r.each(func(x vec) { r.update(most, opMax, most, x) })
	return most
}

// logSumExp returns log Σ exp(x) in two parts: the largest x, and the rest.
func (r row) logSumExp() (most, logSum vec) {
	// Terms of exactly one are counted apart, so that they do not swamp the small ones of a confident sample.
	most, sum, ones := r.max(), r.zeros(1), r.num(-1)
	r.each(func(x vec) {
		e, one := r.exp(r.sub(x, most)), r.num(1)
		whole := r.apply(opSelect, r.apply(opEqual, e, one), one, r.zeros(1))
		r.update(ones, opAdd, ones, whole)
		r.update(sum, opAdd, sum, r.sub(e, whole))
	})
	sum = r.add(sum, ones)
	large := r.log(r.add(sum, r.num(1)))
	return most, r.apply(opSelect, r.apply(opLess, r.num(1), sum), large, r.log1p(sum))
}

// loss emits a kernel from a function that handles one row: it moves target
// past the row, and calls add with terms of the loss, which are summed in float64.
func (m *machine) loss(name string, body func(z row, target gpr, add func(vec))) string {
	return m.entry(name, "LossFunc", func() {
		dst, target := m.arg("dst"), m.arg("target")
		z := row{m, m.arg("out"), "width", m.integer(m.bytes()), nil}
		m.while(m.length("dst"), m.lanes(), func() {
			sum := m.zeros(2)
			m.repeat(m.arg("rows"), -1, func() {
				body(z, target, func(term vec) { m.update(sum, opAdd64, sum, m.widen(term)) })
				m.addRegister(z.start, m.scale(m.arg("width"), m.bytes()))
			})
			m.storeN(at(dst), sum)
			m.advance(2, dst)
		})
	})
}

// widen returns one vector of float32 as two of float64.
func (m *machine) widen(x vec) vec { return append(m.apply(opLowHalf, x), m.apply(opHighHalf, x)...) }

func (m *machine) next(p gpr) vec {
	v := m.get(at(p))
	m.advance(1, p)
	return v
}

func (m *machine) pointwise(name string, f func(z, y vec) vec) string {
	return m.loss(name, func(z row, target gpr, add func(vec)) {
		z.each(func(x vec) { add(f(x, m.next(target))) })
	})
}

func (m *machine) crossEntropy(z row, target gpr, add func(vec)) {
	left, picked, one, zero := m.next(target), m.zeros(1), m.num(1), m.zeros(1)
	z.each(func(x vec) {
		m.update(picked, opSelect, m.apply(opEqual, left, zero), x, picked)
		m.update(left, opSub, left, one)
	})
	most, logSum := z.logSumExp()
	add(m.add(m.sub(most, picked), logSum))
}

func (m *machine) softCrossEntropy(z row, target gpr, add func(vec)) {
	most, logSum := z.logSumExp()
	z.each(func(x vec) { add(m.mul(m.next(target), m.add(m.sub(most, x), logSum))) })
}

func (m *machine) errorRate(z row, target gpr, add func(vec)) {
	most, best, class, one := m.num(math.Inf(-1)), m.zeros(1), m.zeros(1), m.num(1)
	unordered := m.apply(opUnordered, one, one)
	z.each(func(x vec) {
		m.update(best, opSelect, m.apply(opLess, most, x), class, best)
		m.update(most, opMax, most, x)
		m.update(unordered, opEither, unordered, m.apply(opUnordered, x, x))
		m.update(class, opAdd, class, one)
	})
	wrong := m.apply(opSelect, m.apply(opEqual, best, m.next(target)), m.zeros(1), one)
	add(m.apply(opPoison, wrong, unordered))
}
