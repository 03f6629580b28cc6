package onnx

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// A pattern is a tree of operators that an exporter writes for one layer.
type pattern func(m *matcher, name string) bool

// matcher binds the variables of a pattern to the names of tensors.
type matcher struct {
	*converter
	bound [4]string
}

// The variables: the layer's input, and its constants.
const (
	input = iota
	epsilon
	weight
	bias
)

func variable(i int) pattern {
	return func(m *matcher, name string) bool {
		if m.bound[i] == "" && m.items[name] != nil && (m.items[name].value != nil) == (i == input) {
			m.bound[i] = name
		}
		return name != "" && m.bound[i] == name
	}
}

// near matches a scalar that is want, as rounded to half precision or better.
func near(want float64) pattern {
	return func(m *matcher, name string) bool {
		t := m.items[name]
		return t != nil && len(t.data) == 1 && math.Abs(t.data[0]-want) <= 2e-4*want
	}
}

func op(kind string, operands ...pattern) pattern {
	return func(m *matcher, name string) bool {
		n := m.producers[name]
		if n == nil || n.op != kind || len(n.Input) < len(operands) {
			return false
		}
		try := func(names ...string) bool {
			saved := m.bound
			for i, operand := range operands {
				if !operand(m, names[i]) {
					m.bound = saved
					return false
				}
			}
			return true
		}
		return try(n.Input...) || (kind == "Add" || kind == "Mul") && try(n.Input[1], n.Input[0])
	}
}

func either(choices ...pattern) pattern {
	return func(m *matcher, name string) bool {
		return slices.ContainsFunc(choices, func(p pattern) bool { return p(m, name) })
	}
}

// product matches a·b·c, however it is bracketed.
func product(a, b, c pattern) pattern {
	return either(op("Mul", op("Mul", a, b), c), op("Mul", op("Mul", a, c), b), op("Mul", op("Mul", b, c), a))
}

func lastMean(of pattern) pattern {
	return func(m *matcher, name string) bool {
		if !op("ReduceMean", of)(m, name) {
			return false
		}
		n := m.producers[name]
		return slices.Equal(n.list("axes", 1), []int{-1}) && n.integer("keepdims", 1) == 1
	}
}

type activationPattern struct {
	act flat.Activation
	pattern
}

func activationPatterns() []activationPattern {
	x := variable(input)
	erf := op("Erf", either(op("Div", x, near(math.Sqrt2)), op("Mul", x, near(1/math.Sqrt2))))
	same := either(op("Mul", x, near(1)), x)
	softplus := either(op("Softplus", same), op("Div", op("Softplus", same), near(1)))
	return []activationPattern{
		{flat.SiLU, op("Mul", x, op("Sigmoid", x))},
		{flat.GELU, product(x, op("Add", erf, near(1)), near(0.5))},
		{flat.Softplus, op("Where", op("Greater", same, near(20)), x, softplus)},
		{flat.Step, op("Cast", op("Greater", x, near(0)))},
	}
}

// layerNormPattern is how opsets before 17 spell a layer norm, with and without its parameters.
func layerNormPattern() pattern {
	x := variable(input)
	centred := op("Sub", x, lastMean(x))
	plain := op("Div", centred, op("Sqrt", op("Add", lastMean(op("Pow", centred, near(2))), variable(epsilon))))
	return either(op("Add", op("Mul", plain, variable(weight)), variable(bias)), op("Mul", plain, variable(weight)), plain)
}

// recognize converts the pattern that ends in n, or returns nil.
func (c *converter) recognize(n *node) *item {
	m, name := matcher{converter: c}, n.Output[0]
	if slices.Contains(n.in, nil) {
		return nil
	}
	for _, p := range activationPatterns() {
		if p.pattern(&m, name) && slices.Equal(m.items[m.bound[input]].dims, c.broadcast(n.in...).dims) {
			return c.keeping(m.items[m.bound[input]], flat.Activate{Act: p.act})
		}
		m.bound = [4]string{}
	}
	if layerNormPattern()(&m, name) && len(m.items[m.bound[epsilon]].data) == 1 && !m.items[m.bound[input]].integer {
		x := m.items[m.bound[input]]
		return c.layerNormed(x, len(x.dims)-1, m.items[m.bound[epsilon]].data[0], m.items[m.bound[weight]], m.items[m.bound[bias]])
	}
	// The two classes of a classifier with one logit.
	m.bound = [4]string{}
	if p := op("Sigmoid", variable(input)); op("Concat", op("Sub", near(1), p), p)(&m, name) && len(n.in) == 2 {
		if x := m.items[m.bound[input]]; len(x.dims) == 2 && x.dims[1] == 1 && axisOf(n.integer("axis", 1), 2) == 1 {
			return c.softened(c.padded(x, [][2]int{{}, {1, 0}}, 0), 1)
		}
	}
	return nil
}
