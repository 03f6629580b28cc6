package formula

import (
	"maps"
	"math"
	"strconv"
)

// float32 keeps fewer than three digits of a number below leastSize.
const leastSize = 1e-42

// CheckSizes finds a product, a quotient or a power that float32 cannot hold, among those of numbers and of names whose
// values are given. It returns those values, with the ones that the code assigns in this way. Its error is an [*Error].
func CheckSizes(code string, given map[string]float64) (known map[string]float64, err error) {
	c := sizeCheck{source: source(code), known: map[string]float64{}, assignments: map[string]int{}}
	maps.Copy(c.known, given)
	if failure := attempt(func() {
		lines := parse(c.source)
		c.count(lines)
		c.block(lines)
	}); failure != nil {
		return nil, failure
	}
	return c.known, nil
}

// A sizeCheck knows a name only if that has one value throughout the code.
type sizeCheck struct {
	source
	known       map[string]float64
	assignments map[string]int
}

// count forgets the given names that the code assigns, or that are arguments of its functions.
func (c sizeCheck) count(lines []*statement) {
	note := func(name string, times int) {
		if _, given := c.known[name]; given {
			times++
		}
		c.assignments[name] += times
		delete(c.known, name)
	}
	assigns(lines, func(name string, _ *statement) { note(name, 1) })
	for _, s := range definitions(lines) {
		for _, arg := range s.value.args {
			note(arg.text, 2)
		}
		c.count(s.body)
	}
}

func (c sizeCheck) block(lines []*statement) {
	for _, s := range lines {
		x := c.value(s.value)
		if s.form == assignment && s.target.kind == name && c.assignments[s.target.text] == 1 && !math.IsNaN(x) {
			c.known[s.target.text] = x
		}
		c.block(s.body)
	}
}

// value computes an expression in float64. It returns NaN for one that is not known.
func (c sizeCheck) value(e *expr) float64 {
	if e == nil {
		return math.NaN()
	}
	var args []float64
	for _, arg := range e.args {
		args = append(args, c.value(arg))
	}
	switch x, isKnown := c.known[e.text]; {
	case e.kind == name && isKnown:
		return x
	case e.kind == name && e.text == "pi":
		return math.Pi
	case e.kind == number:
		x, _ = strconv.ParseFloat(e.text, 64) // Build refuses a malformed one.
		return x
	case e.kind == unary && e.text == "-":
		return -args[0]
	case e.kind == binary && args[0] != 0 && args[1] != 0:
		return c.operate(e, args[0], args[1])
	}
	return math.NaN()
}

func (c sizeCheck) operate(e *expr, a, b float64) (x float64) {
	switch e.text {
	case "*":
		x = a * b
	case "/":
		x = a / b
	case "**":
		x = math.Pow(a, b)
	default:
		return math.NaN()
	}
	if size := math.Abs(x); size < leastSize || size > math.MaxFloat32 {
		c.fail(e.span, "this is about %.1g, but float32 holds only sizes from 1e-38 to 3e38; regroup the factors, or choose other units", x)
	}
	return x
}
