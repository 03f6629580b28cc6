package main

import (
	"fmt"
	"math"
)

// A function is the one definition of a scalar.Func. From it come the
// interpreter's instructions, the kernels that apply it, plain Go and CUDA C.
type function struct {
	name, doc string
	arity     int
	f         func(x ...vec) vec // which may overwrite its first argument

	// Ways is how many vectors go through at once in sixteen registers, and beside
	// how many in the eight that the interpreter's accumulator leaves. If that is none, ways must divide eight.
	ways, beside int

	direct op   // the one operation that computes it, if there is one
	dense  bool // it has a dense kernel of its own
	usual  *usual
}

// A usual is a shorter way to a long function's bits, for the arguments that it nearly always gets.
// It needs so few registers that the interpreter's accumulator can stay in its own.
type usual struct {
	fails  func(x vec) vec // returns one mask, with a lane set if any of the vectors needs the long way
	f      func(x vec)     // in place
	beside int
}

// anyOperands reports whether the interpreter has the function for every kind and order of operands.
func (f function) anyOperands() bool { return f.beside > 0 }

func (m *machine) functions() []function {
	unary := func(name, doc string, ways, beside int, f func(vec) vec) function {
		return function{name: name, doc: doc, arity: 1, ways: ways, beside: beside, f: func(x ...vec) vec { return f(x[0]) }}
	}
	activation := func(name, doc string, ways, beside int, f func(vec) vec) function {
		a := unary(name, doc, ways, beside, f)
		a.dense = true
		return a
	}
	mostly := func(f function, u usual) function {
		f.usual = &u
		return f
	}
	binary := func(name, doc string, beside int, f func(a, b vec) vec) function {
		return function{name: name, doc: doc, arity: 2, ways: 1, beside: beside, f: func(x ...vec) vec { return f(x[0], x[1]) }}
	}
	direct := func(name, doc string, arity int, o op) function {
		return function{name: name, doc: doc, arity: arity, ways: 8, beside: 2, direct: o, f: func(x ...vec) vec { return m.apply(o, x...) }}
	}
	test := func(name, doc string, o op, yes, no float64) function {
		return binary(name, doc, 2, func(a, b vec) vec { return m.choose(m.apply(o, a, b), m.num(yes), m.num(no)) })
	}
	extreme := func(o op) func(a, b vec) vec {
		return func(a, b vec) vec { return m.apply(opPoison, m.apply(o, a, b), m.apply(opUnordered, a, a)) }
	}
	return []function{
		activation("Identity", "a", 8, 8, func(x vec) vec { return x }),
		direct("Add", "a + b", 2, opAdd),
		direct("Sub", "a − b", 2, opSub),
		direct("Mul", "a·b", 2, opMul),
		direct("Div", "a/b", 2, opDiv),
		{name: "MulAdd", doc: "a·b + c, rounded once", arity: 3, beside: 4, direct: opHorner, f: func(x ...vec) vec { return m.mulAdd(x[0], x[1], x[2]) }},
		binary("Max", "a if a > b or a is NaN, else b", 2, extreme(opMax)),
		binary("Min", "a if a < b or a is NaN, else b", 2, extreme(opMin)),
		test("Less", "1 if a < b, else 0", opLess, 1, 0),
		test("LessEqual", "1 if a ≤ b, else 0", opLessEqual, 1, 0),
		test("Equal", "1 if a = b, else 0", opEqual, 1, 0),
		test("NotEqual", "0 if a = b, else 1", opEqual, 0, 1),
		{name: "Where", doc: "c if a = 0, else b", arity: 3, beside: 1, f: func(x ...vec) vec { return m.choose(m.equal(x[0], m.zeros(1)), x[2], x[1]) }},
		binary("Mod", "the remainder of a/b, with the sign of b", 0, m.mod),
		binary("Pow", "a to the power b", 0, m.pow),
		binary("Atan2", "the angle of the point (b, a)", 0, m.atan2),
		unary("Neg", "−a", 4, 4, func(x vec) vec { return m.apply(opXor, x, m.bits(signBit)) }),
		unary("Abs", "|a|", 4, 4, m.abs),
		unary("Square", "a·a", 4, 4, func(x vec) vec { return m.mul(x, x) }),
		direct("Sqrt", "√a", 1, opSqrt),
		direct("Floor", "the whole number at or below a", 1, opFloor),
		direct("Round", "the nearest whole number, and the even one of two", 1, opRound),
		unary("Sign", "−1, 0 or 1", 2, 1, m.sign),
		mostly(unary("Exp", "exp(a)", 4, 0, m.exp), usual{m.outside(86), m.usualExp, 3}),
		unary("Decay", "exp(a) for a ≤ 0, and zero below −87.7, which spares later steps subnormal numbers", 3, 2, m.decay),
		mostly(unary("Log", "log(a)", 2, 0, m.log), usual{m.notNormal, m.usualLog, 2}),
		unary("Log1p", "log(1 + a)", 2, 1, m.log1p),
		mostly(unary("Sin", "sin(a)", 2, 0, m.sin), usual{m.outside(farthest), m.usualSin, 1}),
		mostly(unary("Cos", "cos(a)", 2, 0, m.cos), usual{m.outside(farthest), m.usualCos, 1}),
		activation("Tanh", "tanh(a)", 4, 3, m.tanh),
		activation("Sigmoid", "1/(1 + exp(−a))", 3, 2, m.sigmoid),
		activation("Softplus", "log(1 + exp(a))", 3, 2, m.softplus),
		activation("ReLU", "0 if a < 0, else a", 8, 4, m.relu),
		activation("LeakyReLU", "0.01·a if a < 0, else a", 4, 4, func(x vec) vec { return m.apply(opMax, m.mul(x, m.num(0.01)), x) }),
		activation("ELU", "exp(a) − 1 if a < 0, else a", 3, 2, m.elu),
		activation("GELU", "a·(1 + erf(a/√2))/2", 2, 1, m.gelu),
		activation("SiLU", "a/(1 + exp(−a))", 3, 2, func(x vec) vec { return m.mul(x, m.sigmoid(x)) }),
		activation("Step", "1 if a > 0, NaN if a is, else 0", 4, 2, m.step),
	}
}

// outside returns a test of whether any number is larger than the limit in size. NaN is not.
func (m *machine) outside(limit float64) func(x vec) vec {
	return func(x vec) vec {
		sizeBits, most := m.bits(signBit-1), m.zeros(min(2, len(x)))
		for i := range x {
			half := most[i%len(most):][:1]
			m.update(half, opMax, m.apply(opAnd, x[i:i+1], sizeBits), half)
		}
		return m.less(m.num(limit), m.apply(opMax, most[:1], most[len(most)-1:]))
	}
}

func (m *machine) tanh(x vec) vec {
	m.update(x, opMax, m.num(-8), x) // It works in place, since every move shows in a chain of small layers.
	m.update(x, opMin, m.num(8), x)
	square := m.mul(x, x)
	m.update(x, opMul, x, m.poly(square, 1, 0.13446794, 0.0035743131, 2.193912e-05, 1.5292455e-08))
	return m.update(x, opDiv, x, m.poly(square, 1, 0.46780124, 0.026174802, 0.0003415718, 8.547692e-07))
}

func (m *machine) sigmoid(x vec) vec {
	e, one := m.decay(m.negAbs(x)), m.num(1)
	return m.div(m.choose(m.less(x, m.zeros(1)), e, one), m.add(e, one))
}

func (m *machine) softplus(x vec) vec {
	tail := m.smallLog1p(m.decay(m.negAbs(x)))
	return m.add(m.relu(x), tail)
}

func (m *machine) elu(x vec) vec {
	s, p := m.decayParts(m.apply(opMin, m.zeros(1), x))
	m.update(p, opHorner, s, m.sub(s, m.num(1)))
	return m.add(m.relu(x), p)
}

// gelu is max(x, 0) − |x|·Φ(−|x|), with Φ(−a) = t·P(t)·exp(−a²/2) and t = 1/(1 + 0.3a).
func (m *machine) gelu(x vec) vec {
	a := m.apply(opMin, m.num(14), m.abs(x))
	bell := m.mul(a, m.decay(m.mul(m.mul(a, a), m.num(-0.5))))
	t := m.div(m.num(1), m.mulAdd(a, m.num(0.3), m.num(1)))
	p := m.poly(t, 0.11963195, 0.12074803, 0.09975643, 0.12963553, -0.056612395, 0.21036807, -0.15994565, 0.03641805)
	return m.sub(m.relu(x), m.mul(m.mul(p, t), bell))
}

func (m *machine) step(x vec) vec {
	zero := m.zeros(1)
	y := m.choose(m.less(zero, x), m.num(1), zero)
	return m.apply(opPoison, y, m.apply(opUnordered, x, x))
}

func (m *machine) sign(x vec) vec {
	return m.choose(m.less(x, m.zeros(1)), m.num(-1), m.step(x))
}

// mod is exact, but for the last addition that gives it the sign of b.
func (m *machine) mod(a, b vec) vec {
	// Each remainder is exact, and at least 23 bits shorter than the last, until it is below the divisor.
	shorten := func(r, divisor vec) vec {
		next := m.mulAdd(m.apply(opRound, m.div(r, divisor)), m.apply(opXor, divisor, m.bits(signBit)), r)
		return m.choose(m.less(m.abs(r), m.abs(divisor)), r, next)
	}
	r := shorten(a, b)
	m.rarely(m.less(m.mul(m.abs(b), m.num(1<<22)), m.abs(a)), func(int) {
		large, far := m.mul(b, m.num(math.Exp2(100))), a
		for _, divisor := range []vec{m.mul(large, m.num(math.Exp2(100))), large, b} { // so that no quotient overflows
			for range 5 {
				far = shorten(far, divisor)
			}
		}
		m.update(r, opMove, far)
	})
	sign := m.apply(opAnd, b, m.bits(signBit))
	r = m.choose(m.less(m.apply(opXor, r, sign), m.zeros(1)), m.add(r, b), r)
	return m.apply(opOr, m.abs(r), sign)
}

// applies emits a kernel for each function of one argument.
func (m *machine) applies() string {
	return "Apply: [scalar.Count]ApplyFunc" + m.perFunction("apply", "ApplyFunc", func(f function) bool { return f.arity == 1 && f.name != "Identity" }, func(f function) {
		dst, src, n := m.arg("dst"), m.arg("src"), m.length("dst")
		for _, ways := range []int{f.ways, 1} {
			m.while(n, ways*m.lanes(), func() {
				m.storeN(at(dst), f.f(m.loadN(at(src), ways)))
				m.advance(ways, dst, src)
			})
		}
	})
}

// perFunction emits a kernel for each function that has one, and returns the braces that list them.
func (m *machine) perFunction(prefix, signature string, has func(function) bool, body func(function)) string {
	lines := "{\n"
	for _, f := range m.functions() {
		if has(f) {
			lines += fmt.Sprintf("scalar.%s: %s,\n", f.name, m.kernel(prefix+f.name, signature, func() { body(f) }))
		}
	}
	return lines + "},\n"
}
