package main

import (
	"fmt"
	"math"
	"strings"
)

// The polynomials are minimax fits in relative error on the ranges given.

// rounder, added to a number below 2²², rounds it and leaves the integer in the lowest bits.
const rounder = 3 << 22

// expParts returns s and p such that exp(x) = s·(1 + p), for x ≤ 0. Below −87.7, s is zero.
func (m *machine) expParts(x vec) (s, p vec) {
	x = m.apply(opMax, m.num(-88), x)
	t := m.mulAdd(x, m.num(math.Log2E), m.num(rounder+127))
	n := m.sub(t, m.num(rounder+127))
	m.update(x, opAccumulate, n, m.num(-0.6931472))
	m.update(x, opAccumulate, n, m.num(1.9046542e-09))
	p = m.poly(x, 1, 0.49999997, 0.16666543, 0.0416672, 0.008366519, 0.0013882521) // |x| ≤ ln(2)/2
	return m.shifted(opShiftLeft, t, 23), m.mul(p, x)
}

// exp takes x ≤ 0.
func (m *machine) exp(x vec) vec {
	s, p := m.expParts(x)
	return m.update(p, opHorner, s, s)
}

// log1p takes −0.3 ≤ x ≤ 1, and computes 2·atanh(x/(2+x)).
func (m *machine) log1p(x vec) vec {
	s := m.div(x, m.add(x, m.num(2)))
	return m.mul(s, m.poly(m.mul(s, s), 2, 0.66666675, 0.39998877, 0.28616884, 0.21427658, 0.24300931))
}

// log takes a positive, normal x.
func (m *machine) log(x vec) vec {
	exponent := m.shifted(opShiftRightSigned, m.apply(opSubInt, x, m.num(math.Sqrt2/2)), 23)
	fraction := m.apply(opSubInt, x, m.shifted(opShiftLeft, exponent, 23))
	y := m.log1p(m.sub(fraction, m.num(1)))
	return m.update(y, opAccumulate, m.apply(opToFloat, exponent), m.num(math.Ln2))
}

// smallSin takes |x| ≤ 1.75 and its square.
func (m *machine) smallSin(x, square vec) vec {
	return m.mul(x, m.poly(square, 1, -0.16666667, 0.008333328, -0.00019840494, 2.750795e-06, -2.3609182e-08))
}

// smallCos takes the square of |x| ≤ π/2.
func (m *machine) smallCos(square vec) vec {
	return m.poly(square, 1, -0.5, 0.04166664, -0.0013888404, 2.4761886e-05, -2.6077106e-07)
}

// sin is accurate for |x| < 10⁶, and bounded beyond.
func (m *machine) sin(x vec) vec {
	t := m.mulAdd(x, m.num(1/math.Pi), m.num(rounder))
	n := m.sub(t, m.num(rounder))
	r := m.mulAdd(n, m.num(-3.1415927), x)
	m.update(r, opAccumulate, n, m.num(8.742278e-08))
	m.update(r, opAccumulate, n, m.num(3.430249e-15))
	r = m.clamp(r, 1.75)
	return m.apply(opXor, m.smallSin(r, m.mul(r, r)), m.shifted(opShiftLeft, t, 31))
}

func (m *machine) tanh(x vec) vec {
	x = m.clamp(x, 8)
	square := m.mul(x, x)
	p := m.mul(x, m.poly(square, 1, 0.13446794, 0.0035743131, 2.193912e-05, 1.5292455e-08))
	return m.div(p, m.poly(square, 1, 0.46780124, 0.026174802, 0.0003415718, 8.547692e-07))
}

func (m *machine) sigmoid(x vec) vec {
	e, one := m.exp(m.negAbs(x)), m.num(1)
	return m.div(m.apply(opSelect, m.apply(opLess, x, m.zeros(1)), e, one), m.add(e, one))
}

func (m *machine) softplus(x vec) vec {
	tail := m.log1p(m.exp(m.negAbs(x)))
	return m.add(m.relu(x), tail)
}

func (m *machine) elu(x vec) vec {
	s, p := m.expParts(m.apply(opMin, m.zeros(1), x))
	m.update(p, opHorner, s, m.sub(s, m.num(1)))
	return m.add(m.relu(x), p)
}

// gelu is max(x, 0) − |x|·Φ(−|x|), with Φ(−a) = t·P(t)·exp(−a²/2) and t = 1/(1 + 0.3a).
func (m *machine) gelu(x vec) vec {
	a := m.apply(opMin, m.num(14), m.abs(x))
	bell := m.mul(a, m.exp(m.mul(m.mul(a, a), m.num(-0.5))))
	t := m.div(m.num(1), m.mulAdd(a, m.num(0.3), m.num(1)))
	p := m.poly(t, 0.11963195, 0.12074803, 0.09975643, 0.12963553, -0.056612395, 0.21036807, -0.15994565, 0.03641805)
	return m.sub(m.relu(x), m.mul(m.mul(p, t), bell))
}

func (m *machine) step(x vec) vec {
	zero := m.zeros(1)
	y := m.apply(opSelect, m.apply(opLess, zero, x), m.num(1), zero)
	return m.apply(opPoison, y, m.apply(opUnordered, x, x))
}

type activation struct {
	name string
	ways int // how many vectors fit in sixteen registers
	f    func(vec) vec
}

func (m *machine) activationTable() []activation {
	return []activation{
		{"relu", 8, m.relu},
		{"leaky-relu", 4, func(x vec) vec { return m.apply(opMax, m.mul(x, m.num(0.01)), x) }},
		{"elu", 3, m.elu},
		{"gelu", 2, m.gelu},
		{"silu", 3, func(x vec) vec { return m.mul(x, m.sigmoid(x)) }},
		{"sigmoid", 3, m.sigmoid},
		{"softplus", 3, m.softplus},
		{"tanh", 4, m.tanh},
		{"sin", 3, m.sin},
		{"step", 4, m.step},
	}
}

func (m *machine) activations() string {
	lines := "Activate: map[string]MapFunc{\n"
	for _, a := range m.activationTable() {
		lines += m.entry(a.name, "MapFunc", func() {
			dst, src, n := m.arg("dst"), m.arg("src"), m.length("dst")
			for _, ways := range []int{a.ways, 1} {
				m.while(n, ways*m.lanes(), func() {
					m.storeN(at(dst), a.f(m.loadN(at(src), ways)))
					m.advance(ways, dst, src)
				})
			}
		})
	}
	return lines + "},\n"
}

// perActivation emits a kernel for each activation and for none, and returns the Set's field of that name.
func (m *machine) perActivation(field string, body func(activation)) string {
	lines := fmt.Sprintf("%s: map[string]%[1]sFunc{\n", field)
	for _, a := range append(m.activationTable(), activation{"identity", 8, func(x vec) vec { return x }}) {
		lines += fmt.Sprintf("%q: %s,\n", a.name, m.kernel(strings.ToLower(field)+a.name, field+"Func", func() { body(a) }))
	}
	return lines + "},\n"
}
