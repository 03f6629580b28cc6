package main

import "math"

// normal makes three passes, whose chains are short enough to overlap. The first leaves random bits in dst: a stripe has sixteen
// first words, and then their second words. The next turns the first words into squared radii, and the last the pairs into normal values.
// Each pass takes so many stripes at a time, in falling order down to one.
func (m *machine) normal(dst, n gpr, stripes ...int) {
	var p gpr
	half := m.sixteen()
	place := func(word, way int) addr { return at(p).plus(128*(way/half) + 64*word + way%half*m.bytes()) }
	load := func(word, ways int) vec { return m.fresh(ways, func(i int, v vreg) { m.load(v, place(word, i)) }) }
	store := func(word int, v vec) {
		for i := range v {
			m.store(place(word, i), v[i])
		}
	}
	pass := func(body func(ways int)) {
		p = m.address(at(dst))
		left := m.address(at(n))
		for _, count := range stripes {
			m.while(left, 32*count, func() {
				body(count * half)
				m.advance(2*count*half, p)
			})
		}
	}
	counter := m.apply(opAddInt, vec{m.laneNumbers(0)}, m.scalar("counter"))
	keys := [3]vec{m.scalar("key0"), m.scalar("key1")}
	keys[2] = m.apply(opXor, m.apply(opXor, keys[0], keys[1]), m.bits(0x1bd11bda))
	pass(func(ways int) {
		var x vec
		for range ways {
			x = append(x, m.apply(opAddInt, counter, keys[0])...)
			m.update(counter, opAddInt, counter, m.bits(uint32(m.lanes())))
		}
		x, y := m.threefry(keys, x, m.apply(opAddInt, m.scalar("stream"), keys[1]))
		store(0, x)
		store(1, y)
	})
	pass(func(ways int) {
		x := m.apply(opOr, m.shifted(opShiftRight, load(0, ways), 1), m.bits(1))
		fraction, exponent := m.splitNormal(m.mul(m.apply(opToFloat, x), m.num(0x1p-31)))
		store(0, exponent) // which has no registers to wait in
		log := m.smallLog1p(m.sub(fraction, m.num(1)))
		m.update(log, opAccumulate, load(0, ways), m.num(math.Ln2))
		store(0, m.mul(log, m.num(-2)))
	})
	pass(func(ways int) {
		store(0, m.apply(opXor, m.apply(opSqrt, load(0, ways)), m.apply(opAnd, load(1, ways), m.bits(signBit))))
		angle := m.mul(m.apply(opToFloat, m.shifted(opShiftLeft, load(1, ways), 1)), m.num(math.Pi*0x1p-32))
		square := m.mul(angle, angle)
		sin, cos := m.smallSin(angle, square), m.smallCos(square)
		for i := range sin {
			radius := m.get(place(0, i))
			m.storeN(place(0, i), m.mul(radius, cos[i:i+1]))
			m.storeN(place(1, i), m.mul(radius, sin[i:i+1]))
		}
	})
}

// threefry takes words to which the first two keys have been added.
func (m *machine) threefry(keys [3]vec, x, y vec) (_, _ vec) {
	rotations := [8]int{13, 15, 26, 6, 17, 29, 16, 24}
	for round := range 13 {
		if n := round / 4; round%4 == 0 && n > 0 {
			x = m.apply(opAddInt, x, keys[n%3])
			y = m.apply(opAddInt, y, m.apply(opAddInt, keys[(n+1)%3], m.bits(uint32(n))))
		}
		x = m.apply(opAddInt, x, y)
		y = m.apply(opXor, m.shifted(opRotateLeft, y, rotations[round%8]), x)
	}
	return x, y
}
