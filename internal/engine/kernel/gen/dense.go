package main

import "fmt"

// denses emits the kernels for each register block.
func (m *machine) denses() string {
	lines := "Dense: [DenseBlocks][scalar.Count]DenseFunc{\n"
	for block := range m.goConstant("DenseBlocks") {
		vectors := 1 << block
		lines += m.perFunction(fmt.Sprint("dense", vectors), "DenseFunc", func(f function) bool { return f.dense }, func(f function) {
			m.dense(f, m.goConstant("DenseSums")/vectors, vectors)
		})
	}
	return lines + "},\n"
}

// dense has no tables and no flags, so a block costs little more than its
// arithmetic, and the start of one overlaps the activation of the last.
func (m *machine) dense(a function, outputs, vectors int) {
	inAt, outAt, weightsAt, biasesAt := m.spill(m.arg("in")), m.spill(m.arg("out")), m.spill(m.arg("weights")), m.spill(m.arg("biases"))
	m.repeat(m.spill(m.arg("vectors")), -vectors, func() {
		biases, inputs := m.fetch(biasesAt), m.arg("inputs")
		rows, rowPointers := m.strided(m.fetch(weightsAt), inputs, outputs)
		outs, outPointers := m.strided(m.fetch(outAt), m.arg("outStride"), vectors)
		m.repeat(m.spill(m.length("biases")), -outputs, func() {
			sums := m.fresh(outputs*vectors, func(i int, dst vreg) { m.splat(dst, at(biases).plus(4*(i/vectors))) })
			ins, inPointers := m.strided(m.fetch(inAt), m.arg("inStride"), vectors)
			k := m.address(at(inputs))
			m.align()
			m.repeat(k, -1, func() {
				m.multiply(sums, rows, ins)
				m.advance(1, inPointers...)
				for _, p := range rowPointers {
					m.addImmediate(p, 4)
				}
			})
			rest := m.scale(inputs, 4*(outputs-1))
			for _, p := range rowPointers {
				m.addRegister(p, rest)
			}
			m.activateAndStore(a, sums, func(i int) addr { return outs[i%vectors].plus(i / vectors * m.bytes()) })
			m.advance(outputs, outPointers...)
			m.addImmediate(biases, 4*outputs)
		})
		m.addToSlot(inAt, m.scale(m.arg("inStride"), 4*vectors))
		m.addToSlot(outAt, m.scale(m.arg("outStride"), 4*vectors))
		step := m.scale(m.arg("step"), 4)
		m.addToSlot(weightsAt, step)
		m.addToSlot(biasesAt, step)
	})
}

// multiply adds each weight times each input to the sums, which are by weight. It holds the fewer of the two in registers.
func (m *machine) multiply(sums vec, weights, inputs []addr) {
	var held vec
	if len(weights) < len(inputs) {
		for _, w := range weights {
			held = append(held, m.broadcast(w)...)
		}
		for v, in := range inputs {
			m.update(vec{sums[v], sums[len(inputs)+v]}, opAccumulate, held, m.get(in))
		}
		return
	}
	for _, in := range inputs {
		held = append(held, m.get(in)...)
	}
	for c, w := range weights {
		m.update(sums[c*len(held):][:len(held)], opAccumulate, m.broadcast(w), held)
	}
}

// strided returns so many addresses that lie stride apart from first
// on, and the registers that move them all.
func (m *machine) strided(first, stride gpr, n int) (places []addr, pointers []gpr) {
	for p := first; len(places) < n; {
		if len(places) > 0 {
			p = m.address(addr{base: m.address(addr{base: p, index: stride}), index: stride})
		}
		places, pointers = append(places, at(p), addr{base: p, index: stride}), append(pointers, p)
	}
	return places[:n], pointers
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
