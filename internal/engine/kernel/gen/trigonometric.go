package main

import "math"

// π as a sum of three float32 values.
const pi1, pi2, pi3 = 3.1415927, -8.742278e-08, -3.430249e-15

// smallSin takes |x| ≤ 1.75 and its square.
func (m *machine) smallSin(x, square vec) vec {
	return m.mul(x, m.poly(square, 1, -0.16666667, 0.008333328, -0.00019840494, 2.750795e-06, -2.3609182e-08))
}

// smallCos takes the square of |x| ≤ π/2.
func (m *machine) smallCos(square vec) vec {
	return m.poly(square, 1, -0.5, 0.04166664, -0.0013888404, 2.4761886e-05, -2.6077106e-07)
}

// farthest is the size of an argument beyond which three parts of π are too few.
const farthest = 1e6

func (m *machine) sin(x vec) vec  { return m.sinOf(x, true) }
func (m *machine) cos(x vec) vec  { return m.cosOf(x, true) }
func (m *machine) usualSin(x vec) { m.update(x, opMove, m.sinOf(x, false)) }
func (m *machine) usualCos(x vec) { m.update(x, opMove, m.cosOf(x, false)) }

func (m *machine) sinOf(x vec, mayBeFar bool) vec {
	t := m.mulAdd(x, m.num(1/math.Pi), m.num(rounder))
	y := m.sinFrom(x, m.sub(t, m.num(rounder)), t, 0, mayBeFar)
	return m.choose(m.equal(x, m.zeros(1)), x, y)
}

func (m *machine) cosOf(x vec, mayBeFar bool) vec {
	t := m.add(m.mulAdd(x, m.num(1/math.Pi), m.num(0.5)), m.num(rounder))
	y := m.sinFrom(x, m.sub(m.sub(t, m.num(rounder)), m.num(0.5)), t, 0.5, mayBeFar)
	return m.choose(m.less(m.abs(x), m.num(0x1p-12)), m.num(1), y)
}

// sinFrom returns sin(x + phase·π), given the nearest of its zeros as n·π, and t, whose lowest bit says that it falls there.
func (m *machine) sinFrom(x, n, t vec, phase float64, mayBeFar bool) vec {
	r := m.mulAdd(n, m.num(-pi1), x)
	m.update(r, opAccumulate, n, m.num(-pi2))
	m.update(r, opAccumulate, n, m.num(-pi3))
	r = m.apply(opXor, r, m.shifted(opShiftLeft, t, 31))
	if mayBeFar {
		isFar := func(x vec) vec { return m.less(m.num(farthest), m.abs(x)) }
		m.rarely(isFar(x), func(i int) {
			far := m.farAngle(x[i:i+1], phase)
			m.update(r[i:i+1], opSelect, isFar(x[i:i+1]), far, r[i:i+1])
		})
	}
	return m.clamp(m.smallSin(r, m.mul(r, r)), 1)
}

// farAngle returns the angle within ±π/2 that has the sine of x + phase·π, for a large x.
// It multiplies x exactly by 192 bits of 1/π, and drops whole turns as it goes (Payne and Hanek).
func (m *machine) farAngle(x vec, phase float64) vec {
	x = m.mul(x, m.num(0x1p-64))
	turns, high, low := m.zeros(1), m.apply(opMove, m.num(phase)), m.zeros(1)
	for i, digits := range []float64{0x517cc1, 0xb72722, 0x0a94fe, 0x13abe8, 0xfa9a6e, 0xe06db1, 0x4acc9e, 0x21c820} {
		product, rest := m.twoProduct(x, m.num(math.Ldexp(digits, 40-24*i)))
		for _, term := range []vec{product, rest} {
			m.update(term, opAccumulate, m.apply(opRound, m.mul(term, m.num(0.5))), m.num(-2))
			sum, lost := m.twoSum(high, term)
			high, low = sum, m.add(low, lost)
		}
		whole := m.apply(opRound, high)
		turns = m.add(turns, whole)
		high, low = m.twoSum(m.sub(high, whole), low)
	}
	r := m.mulAdd(high, m.num(pi1), m.mulAdd(high, m.num(pi2), m.mul(low, m.num(pi1))))
	return m.apply(opXor, r, m.shifted(opShiftLeft, m.add(turns, m.num(rounder)), 31))
}

func (m *machine) atan2(y, x vec) vec {
	width, height := m.abs(x), m.abs(y)
	least, most := m.apply(opMin, width, height), m.apply(opMax, width, height)
	t := m.choose(m.equal(least, most), m.step(most), m.div(least, most))
	square := m.mul(t, t)
	p := m.poly(square, -0.333333, 0.19998549, -0.14264242, 0.10952186, -0.084034495, 0.057957582, -0.031177832, 0.010914598, -0.0017936197) // t ≤ 1
	angle := m.mulAdd(m.mul(t, square), p, t)
	angle = m.choose(m.less(width, height), m.sub(m.num(math.Pi/2), angle), angle)
	behind := m.less(m.apply(opOr, m.apply(opAnd, x, m.bits(signBit)), m.num(1)), m.zeros(1)) // −0 too
	angle = m.choose(behind, m.sub(m.num(math.Pi), angle), angle)
	return m.apply(opPoison, m.apply(opOr, angle, m.apply(opAnd, y, m.bits(signBit))), m.apply(opUnordered, x, y))
}
