package main

func (m *machine) band() {
	width, rows, out, runs := m.goConstant("BandWidth"), m.goConstant("BandRows"), m.arg("out"), m.arg("runs")
	in := m.address(addr{base: m.arg("in"), index: m.arg("origin")})
	m.while(m.length("runs"), 3, func() {
		sums, taps, weights := m.loadN(at(out), width*rows), m.lookup(m.arg("taps"), runs, 0), m.lookup(m.arg("weights"), runs, 2)
		m.while(m.loadInt32(at(runs).plus(4)), 1, func() {
			x := at(m.lookup(in, taps, 0))
			for i := range width {
				m.update(sums[i*rows:][:rows], opAccumulate, m.broadcast(at(weights).plus(4*i)), m.loadN(x.plus(i*rows*m.bytes()), rows))
			}
			m.addImmediate(taps, 4)
			m.addImmediate(weights, 4*width)
		})
		m.storeN(at(out), sums)
		m.advance(width*rows, in, out)
		m.addImmediate(runs, 12)
	})
}

// dot has eight lanes everywhere, since its sums depend on their number. So AVX-512 borrows it.
func (m *machine) dot() string {
	width := m.goConstant("DotWidth")
	if m.lanes() != width {
		return "Dot: dotAVX2,\n"
	}
	return m.field("Dot", "DotFunc", func() {
		dst, table, x := m.arg("dst"), m.arg("rows"), m.address(addr{base: m.arg("x"), index: m.length("x")})
		m.repeat(m.spill(m.length("rows")), -width, func() {
			sums, rows, ends := m.zeros(width), []gpr(nil), m.address(addr{base: m.arg("weights"), index: m.length("x")})
			for i := range sums {
				rows = append(rows, m.lookup(ends, table, i))
			}
			k := m.scale(m.length("x"), -1)
			m.repeat(k, width, func() {
				values := m.get(addr{base: x, index: k})
				for i, row := range rows {
					m.update(sums[i:i+1], opAccumulate, m.get(addr{base: row, index: k}), values)
				}
			})
			for _, o := range []op{opPairs, opPairs, opFold} {
				for i := 0; i < len(sums); i += 2 {
					sums[i/2] = m.apply(o, sums[i:i+1], sums[i+1:i+2])[0]
				}
				sums = sums[:len(sums)/2]
			}
			m.storeN(at(dst), m.add(m.get(at(dst)), sums))
			m.advance(1, dst, table)
		})
	})
}

func (m *machine) cross() {
	lefts, rights, blocks := m.goConstant("CrossLefts"), m.goConstant("CrossRights"), m.arg("blocks")
	m.repeat(m.spill(m.length("blocks")), -3, func() {
		left, leftPointers := m.strided(m.lookup(m.arg("left"), blocks, 0), m.arg("c.Left"), lefts)
		right, rightPointers := m.strided(m.lookup(m.arg("right"), blocks, 1), m.arg("c.Right"), rights)
		sums, leftTap, rightTap := m.zeros(lefts*rights), m.scale(m.arg("c.LeftTap"), 4), m.scale(m.arg("c.RightTap"), 4)
		m.repeat(m.arg("taps"), -1, func() {
			var held vec
			for _, r := range right {
				held = append(held, m.get(r)...)
			}
			for i, l := range left {
				m.update(sums[i*rights:][:rights], opAccumulate, m.get(l), held)
			}
			for _, p := range leftPointers {
				m.addRegister(p, leftTap)
			}
			m.addRegister(rightPointers[0], rightTap)
		})
		out, across, down := m.lookup(m.arg("out"), blocks, 2), m.arg("c.OutRight"), m.scale(m.arg("c.OutLeft"), 4)
		for i := range lefts {
			m.store(at(out), sums[i*rights])
			m.store(addr{base: out, index: across}, sums[i*rights+1])
			m.addRegister(out, down)
		}
		m.addImmediate(blocks, 12)
	})
}
