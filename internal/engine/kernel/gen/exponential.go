package main

import "math"

// The polynomials are minimax fits in relative error on the ranges given.

// rounder, added to a number below 2²², rounds it and leaves the integer in the lowest bits.
const rounder = 3 << 22

// expReduce turns x into x − n·ln 2, for the nearest whole n, and returns n + rounder + 127.
func (m *machine) expReduce(x vec) vec {
	t := m.mulAdd(x, m.num(math.Log2E), m.num(rounder+127))
	n := m.sub(t, m.num(rounder+127))
	m.update(x, opAccumulate, n, m.num(-0.6931472))
	m.update(x, opAccumulate, n, m.num(1.9046542e-09))
	return t
}

// smallExpm1 takes |x| ≤ ln(2)/2.
func (m *machine) smallExpm1(x vec) vec { return m.mul(m.smallExpm1Ratio(x), x) }

func (m *machine) smallExpm1Ratio(x vec) vec {
	return m.poly(x, 1, 0.49999997, 0.16666543, 0.0416672, 0.008366519, 0.0013882521)
}

// decayParts returns s and p such that exp(x) = s·(1 + p), for x ≤ 0. Below −87.7, s is zero.
func (m *machine) decayParts(x vec) (s, p vec) {
	x = m.apply(opMax, m.num(-88), x)
	t := m.expReduce(x)
	p = m.smallExpm1(x)
	return m.shifted(opShiftLeft, t, 23), p
}

func (m *machine) decay(x vec) vec {
	s, p := m.decayParts(x)
	return m.update(p, opHorner, s, s)
}

func (m *machine) exp(x vec) vec { return m.expOfSum(x, nil) }

func (m *machine) usualExp(x vec) {
	t := m.expReduce(x)
	m.update(x, opMul, m.smallExpm1Ratio(x), x)
	m.update(x, opAdd, x, m.num(1))
	m.update(x, opMul, x, m.shifted(opShiftLeft, t, 23))
}

// expOfSum takes x and a small correction of it, which may be nil.
func (m *machine) expOfSum(x, correction vec) vec {
	m.update(x, opMax, m.num(-104), x)
	m.update(x, opMin, m.num(89), x)
	t := m.expReduce(x)
	if correction != nil {
		x = m.add(x, correction)
	}
	y := m.smallExpm1(x)
	m.update(y, opAdd, y, m.num(1))
	for i := range y {
		y, t := y[i:i+1], t[i:i+1]
		// A power of two that would itself overflow, or be subnormal, goes in two halves.
		m.rarely(m.less(m.num(125), m.abs(m.sub(t, m.num(rounder+127)))), func(int) {
			half := m.shifted(opShiftRightSigned, m.apply(opSubInt, t, m.num(rounder+127)), 1)
			m.update(y, opMul, y, m.apply(opAddInt, m.shifted(opShiftLeft, half, 23), m.num(1)))
			m.update(t, opSubInt, t, half)
		})
	}
	return m.update(y, opMul, y, m.shifted(opShiftLeft, t, 23))
}

// smallLog1p takes −0.3 ≤ x ≤ 1, and computes 2·atanh(x/(2+x)).
func (m *machine) smallLog1p(x vec) vec {
	s := m.div(x, m.add(x, m.num(2)))
	return m.mul(s, m.poly(m.mul(s, s), 2, 0.66666675, 0.39998877, 0.28616884, 0.21427658, 0.24300931))
}

// splitNormal returns a positive, normal x as fraction·2^exponent, with the fraction between √½ and √2.
func (m *machine) splitNormal(x vec) (fraction, exponent vec) {
	exponent = m.shifted(opShiftRightSigned, m.apply(opSubInt, x, m.num(math.Sqrt2/2)), 23)
	fraction = m.apply(opSubInt, x, m.shifted(opShiftLeft, exponent, 23))
	return fraction, m.apply(opToFloat, exponent)
}

// split is splitNormal for subnormal numbers too.
func (m *machine) split(x vec) (fraction, exponent vec) {
	tiny := m.less(x, m.num(0x1p-126))
	fraction, exponent = m.splitNormal(m.choose(tiny, m.mul(x, m.num(1<<23)), x))
	return fraction, m.choose(tiny, m.sub(exponent, m.num(23)), exponent)
}

func (m *machine) logOfParts(fraction, exponent vec) vec {
	return m.update(m.smallLog1p(m.sub(fraction, m.num(1))), opAccumulate, exponent, m.num(math.Ln2))
}

// withEdges returns the logarithm y of x, put right where x is zero, infinite or NaN.
func (m *machine) withEdges(y, x vec) vec {
	y = m.choose(m.less(x, m.num(math.Inf(1))), y, x)
	return m.choose(m.equal(x, m.zeros(1)), m.num(math.Inf(-1)), y)
}

// log has a short way for positive, normal numbers. The bits of all others make an exponent of over 125 either way.
func (m *machine) log(x vec) vec {
	fraction, exponent := m.splitNormal(x)
	y := m.logOfParts(fraction, exponent)
	m.rarely(m.less(m.num(125), m.abs(exponent)), func(i int) {
		odd := x[i : i+1]
		m.update(y[i:i+1], opPoison, m.withEdges(m.logOfParts(m.split(odd)), odd), m.less(odd, m.zeros(1)))
	})
	return y
}

// notNormal tests whether any number is NaN, or lies outside 2⁻¹²⁴ to 2¹²⁴. Their sum shows NaN and what is too large.
func (m *machine) notNormal(x vec) vec {
	least, sum := m.apply(opMove, x[:1]), m.apply(opMove, x[:1])
	for i := range x[1:] {
		m.update(least, opMin, least, x[1+i:][:1])
		m.update(sum, opAdd, sum, x[1+i:][:1])
	}
	return m.apply(opLessEqual, m.choose(m.less(sum, m.num(0x1p124)), least, m.zeros(1)), m.num(0x1p-124))
}

func (m *machine) usualLog(x vec) { m.update(x, opMove, m.logOfParts(m.splitNormal(x))) }

func (m *machine) log1p(x vec) vec {
	large := m.log(m.add(x, m.num(1)))
	small := m.smallLog1p(x)
	return m.choose(m.less(m.num(0.65), m.abs(m.sub(x, m.num(0.35)))), large, small)
}

// twoSum returns a + b, and what rounding took from it (Knuth).
func (m *machine) twoSum(a, b vec) (sum, lost vec) {
	sum = m.add(a, b)
	fromB := m.sub(sum, a)
	return sum, m.add(m.sub(a, m.sub(sum, fromB)), m.sub(b, fromB))
}

// twoProduct returns a·b, and what rounding took from it.
func (m *machine) twoProduct(a, b vec) (product, lost vec) {
	product = m.mul(a, b)
	return product, m.mulAdd(a, b, m.apply(opXor, product, m.bits(signBit)))
}

// longLog returns log x as a sum of two numbers, to about 30 bits, by the series of 2·atanh.
func (m *machine) longLog(x vec) (high, low vec) {
	const ln2High = 0.693145751953125 // short enough for exact products
	fraction, exponent := m.split(x)
	above, below := m.sub(m.num(1), fraction), m.add(fraction, m.num(1))
	s := m.div(above, m.apply(opXor, below, m.bits(signBit)))
	// What the division and its divisor lost, negated.
	rest := m.update(m.mulAdd(s, below, above), opAccumulate, s, m.sub(fraction, m.sub(below, m.num(1))))
	rest = m.div(rest, below)
	square := m.mul(s, s)
	low = m.mul(m.mul(s, square), m.poly(square, 2./3, 2./5, 2./7, 2./9, 2./11))
	m.update(low, opAccumulate, rest, m.poly(square, -2, -2))
	m.update(low, opAccumulate, exponent, m.num(math.Ln2-ln2High))
	high, lost := m.twoSum(m.mul(exponent, m.num(ln2High)), m.add(s, s))
	return m.twoSum(high, m.add(low, lost))
}

func (m *machine) pow(a, b vec) vec {
	x := m.abs(a)
	high, low := m.longLog(x)
	z, lost := m.twoProduct(b, m.withEdges(high, x))
	m.update(lost, opAccumulate, b, low)
	y := m.expOfSum(z, m.choose(m.less(m.abs(z), m.num(200)), lost, m.zeros(1)))
	y = m.choose(m.equal(x, m.num(1)), x, y)

	whole := func(v vec) vec { return m.equal(m.apply(opFloor, v), v) }
	signed := m.choose(whole(m.mul(b, m.num(0.5))), y, m.apply(opXor, y, m.apply(opAnd, a, m.bits(signBit))))
	root := m.choose(m.less(x, m.num(math.Inf(1))), m.apply(opPoison, y, m.less(a, m.zeros(1))), y)
	return m.choose(m.equal(b, m.zeros(1)), m.num(1), m.choose(whole(b), signed, root))
}
