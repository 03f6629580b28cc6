package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A function works on each element. Code is a formula in the arguments $0, $1 and so on. Fold, if not nil, computes it for constants.
type function struct {
	code string
	fold func(a, b, c float64) float64
	test bool // its results are truths
}

func (f function) arity() (n int) {
	expand(f.code, func(i int) string { n = max(n, i+1); return "" }, nil)
	return n
}

func unary(code string, f func(float64) float64) function {
	return function{code: code, fold: func(a, _, _ float64) float64 { return f(a) }}
}

func infix(code string, f func(a, b float64) float64) function {
	return function{code: code, fold: func(a, b, _ float64) float64 { return f(a, b) }}
}

func test(code string, f func(a, b float64) bool) function {
	return function{code, func(a, b, _ float64) float64 { return map[bool]float64{true: 1}[f(a, b)] }, true}
}

var functions = map[string]function{
	"Add": infix("$0 + $1", func(a, b float64) float64 { return a + b }),
	"Sub": infix("$0 - $1", func(a, b float64) float64 { return a - b }),
	"Mul": infix("$0 * $1", func(a, b float64) float64 { return a * b }),
	"Div": infix("$0 / $1", func(a, b float64) float64 { return a / b }),
	"Pow": infix("$0 ** $1", math.Pow), "Min": infix("minimum($0, $1)", math.Min), "Max": infix("maximum($0, $1)", math.Max),

	"Equal":          test("$0 == $1", func(a, b float64) bool { return a == b }),
	"Less":           test("$0 < $1", func(a, b float64) bool { return a < b }),
	"LessOrEqual":    test("$0 <= $1", func(a, b float64) bool { return a <= b }),
	"Greater":        test("$0 > $1", func(a, b float64) bool { return a > b }),
	"GreaterOrEqual": test("$0 >= $1", func(a, b float64) bool { return a >= b }),
	"And":            test("$0 and $1", func(a, b float64) bool { return a != 0 && b != 0 }),
	"Or":             test("$0 or $1", func(a, b float64) bool { return a != 0 || b != 0 }),
	"Xor":            test("$0 != $1", func(a, b float64) bool { return a != b }),
	"Not":            test("not $0", func(a, _ float64) bool { return a == 0 }),
	"IsNaN":          test("$0 != $0", func(a, _ float64) bool { return math.IsNaN(a) }),
	"Where":          {code: "where($0, $1, $2)", fold: func(a, b, c float64) float64 { return map[bool]float64{true: b, false: c}[a != 0] }},

	"Neg": unary("-$0", func(a float64) float64 { return -a }), "Reciprocal": unary("1 / $0", func(a float64) float64 { return 1 / a }),
	"Abs": unary("abs($0)", math.Abs), "Sqrt": unary("sqrt($0)", math.Sqrt), "Exp": unary("exp($0)", math.Exp), "Log": unary("log($0)", math.Log),
	"Floor": unary("floor($0)", math.Floor), "Ceil": unary("ceil($0)", math.Ceil), "Round": unary("round($0)", math.RoundToEven),
	"Sin": unary("sin($0)", math.Sin), "Cos": unary("cos($0)", math.Cos), "Tan": unary("tan($0)", math.Tan),
	"Atan": unary("atan($0)", math.Atan), "Asin": unary("asin($0)", math.Asin), "Acos": unary("acos($0)", math.Acos),
	"Sinh": unary("sinh($0)", math.Sinh), "Cosh": unary("cosh($0)", math.Cosh), "Tanh": unary("tanh($0)", math.Tanh),
	"Asinh": unary("asinh($0)", math.Asinh), "Acosh": unary("acosh($0)", math.Acosh),
	"Atanh": unary("atanh($0)", math.Atanh), "Erf": unary("erf($0)", math.Erf),

	"Sign": unary("sign($0)", func(a float64) float64 { return float64(cmp.Compare(a, 0)) }), "Relu": unary("relu($0)", func(a float64) float64 { return max(a, 0) }),
	"Sigmoid":  unary("sigmoid($0)", func(a float64) float64 { return 1 / (1 + math.Exp(-a)) }),
	"Softplus": unary("softplus($0)", func(a float64) float64 { return max(a, 0) + math.Log1p(math.Exp(-math.Abs(a))) }),

	"Softsign": {code: "$0 / (1 + abs($0))"}, "Mish": {code: "$0 * tanh(softplus($0))"}, "HardSwish": {code: "$0 * clip($0 / 6 + 0.5, 0, 1)"},
	"PRelu": {code: "where($0 < 0, $1 * $0, $0)"},
}

var activations = map[string]flat.Activation{"Relu": flat.ReLU, "Sigmoid": flat.Sigmoid, "Softplus": flat.Softplus, "Tanh": flat.Tanh, "Sin": flat.Sin}

// do applies the operator of that name, as a formula.
func (c *converter) do(name string, args ...*item) *item { return c.each(functions[name], args...) }

// each applies a function to tensors that broadcast.
func (c *converter) each(f function, args ...*item) *item {
	args = c.meet(args...)
	result := c.broadcast(args...)
	result.integer = result.integer || f.test
	if result.value == nil && (f.fold != nil || slices.Contains(result.dims, 0)) {
		return c.fold(f, &result, args)
	} else if result.value == nil {
		return c.each(f, append([]*item{c.asValue(args[0])}, args[1:]...)...)
	}
	d, texts := c.draft(), []string(nil)
	for _, x := range args {
		texts = append(texts, d.aligned(x, &result, c.spare(&result), true))
	}
	return d.finish(result, "%s", expand(f.code, func(i int) string { return texts[i] }, nil))
}

// fold computes a function of constants. It rounds floats as the model would.
func (c *converter) fold(f function, result *item, args []*item) *item {
	var values [3]float64
	c.fix(args...)
	folded := c.tabulate(result.dims, result.integer, func(index []int) float64 {
		for i, x := range args {
			values[i] = x.at(index)
		}
		v := f.fold(values[0], values[1], values[2])
		if result.integer {
			return v
		}
		return float64(float32(v))
	})
	folded.stored = slices.ContainsFunc(args, func(x *item) bool { return x.stored })
	return folded
}

// fix notes the tensors that may have been learnt, and will not be parameters.
func (c *converter) fix(constants ...*item) {
	for _, x := range constants {
		if x.looksLearnt() && len(c.fixed) < 100 && !slices.Contains(c.fixed, x.name) {
			c.fixed = append(c.fixed, x.name)
		}
	}
}

// aligned returns the text of an argument with the axes of a result, less the spare one.
func (d *draft) aligned(x, result *item, spare int, loose bool) string {
	x = d.oneSample(x, result.place, len(result.dims))
	return d.arg(x, without(slices.Concat(slices.Repeat([]int{1}, len(result.dims)-len(x.dims)), d.own(x)), spare), loose)
}

// broadcast returns what the result of the arguments is like. Its value is that of any of them.
func (c *converter) broadcast(args ...*item) (result item) {
	result.integer = true
	for _, x := range args {
		dims, ok := graph.Broadcast(result.dims, x.dims)
		if !ok {
			fail("has the shapes %v and %v, which do not broadcast", result.dims, x.dims)
		}
		if result.dims, result.integer = dims, result.integer && x.integer; slices.Contains(x.dims, 0) {
			return item{dims: []int{0}, integer: x.integer}
		}
	}
	for _, x := range args {
		if x.value != nil && !result.exists() {
			result.value, result.place = x.value, x.moved(len(result.dims)-len(x.dims))
		}
	}
	for _, x := range args {
		before := len(result.dims) - len(x.dims)
		differs := x.exists() && x.moved(before) != result.place
		spans := !x.exists() && result.exists() && result.axis >= before && x.dims[result.axis-before] > 1
		if x.value != nil && (differs || spans) {
			lack("that mixes the samples of a batch")
		}
	}
	return result
}

func (c *converter) elementwise(n *node) *item {
	args := slices.Clone(n.in)
	if axis := n.attribute("axis"); axis != nil && len(args) == 2 { // as before opset 7
		spare := len(args[0].dims) - axisOf(whole(float64(axis.GetI())), len(args[0].dims)) - len(args[1].dims)
		if spare < 0 {
			fail("has the shapes %v and %v, which do not meet at that axis", args[0].dims, args[1].dims)
		}
		args[1] = c.reshaped(args[1], slices.Concat(args[1].dims, slices.Repeat([]int{1}, spare)))
	}
	if act, ok := activations[n.op]; ok && args[0].value != nil {
		return c.keeping(args[0], flat.Activate{Act: act})
	}
	if layer := c.asLayer(n.op, args); layer != nil {
		return layer
	}
	x := args[0]
	if n.op == "Pow" && x.integer {
		return c.wholePower(x, args[1])
	}
	if n.op != "Min" && n.op != "Max" {
		x, args = c.do(n.op, args...), args[:1]
	}
	for _, next := range args[1:] {
		x = c.do(n.op, x, next)
	}
	return x
}

// asLayer returns a sum of branches, a dense layer's bias, or a normalisation by constants, or nil if the arithmetic is none of those.
func (c *converter) asLayer(op string, args []*item) *item {
	if !slices.Contains([]string{"Add", "Sub", "Mul", "Div"}, op) || len(args) != 2 {
		return nil
	}
	x, t := args[0], args[1]
	if x.value == nil && (op == "Add" || op == "Mul") {
		x, t = t, x
	}
	switch result := c.broadcast(x, t); {
	case x.value == nil || x.value.shared || result.integer || !slices.Equal(result.dims, x.dims):
		return nil
	case t.value != nil && op == "Add" && slices.Equal(t.dims, x.dims) && slices.Equal(t.value.shape, x.value.shape):
		return c.holding(result, c.newValue(value{inputs: []*value{x.value, t.value}, shape: x.value.shape, layer: flat.Residual{}}))
	case t.value != nil || x.exists() && x.axis >= len(x.dims)-len(t.dims) && t.dims[x.axis-len(x.dims)+len(t.dims)] > 1:
		return nil
	}
	dense, isDense := x.value.layer.(flat.Dense)
	if isDense && dense.NoBias && op == "Add" && len(t.dims) > 0 && t.dims[len(t.dims)-1] == dense.Out && len(t.data) == dense.Out {
		weight, bias := nameAffine("", x.value.weights[0].unguessed(t), t)
		return c.holding(*x, c.apply(x.value.inputs[0], flat.Dense{Out: dense.Out}, weight, bias))
	}
	return c.normalize(op, x, t)
}

// normalize returns nil unless t is a number or has one for each channel, and x is not in the middle of a formula.
func (c *converter) normalize(op string, x, t *item) *item {
	values, channels := t.decimals(), len(t.dims)-len(x.dims)+1
	if !c.leads(x) || x.value.code != "" || (x.value.computed || c.allNamed) && t.stored && t.named() || len(values) > 1 && (channels < 0 || t.dims[channels] != len(values)) {
		return nil
	}
	for i, v := range values {
		switch {
		case v-v != 0 || (op == "Mul" || op == "Div") && !(v > 1e-37 && v < 1e37):
			return nil
		case op == "Add":
			values[i] = -v
		case op == "Mul":
			values[i] = 1 / v
		}
	}
	c.fix(t)
	if op == "Add" || op == "Sub" {
		return c.keeping(x, flat.Normalize{Mean: values})
	}
	result := c.keeping(x, flat.Normalize{Std: values})
	if op == "Div" {
		result.value.divisors = values
	}
	return result
}

// activation converts those that have attributes.
func (c *converter) activation(n *node) *item {
	x := n.in[0]
	alpha := n.number("alpha", map[string]float32{"LeakyRelu": 0.01, "HardSigmoid": 0.2, "Selu": 1.67326319217681884765625, "Elu": 1, "Celu": 1, "Swish": 1, "ThresholdedRelu": 1}[n.op])
	a, code := number(alpha), ""
	if act, ok := map[string]flat.Activation{"LeakyRelu 0.01": flat.LeakyReLU, "Elu 1": flat.ELU, "Celu 1": flat.ELU, "Swish 1": flat.SiLU, "Gelu 0": flat.GELU}[n.op+" "+a]; ok && x.value != nil {
		if n.text("approximate", "none") == "tanh" {
			act = flat.GELUTanh
		}
		return c.keeping(x, flat.Activate{Act: act})
	}
	switch n.op {
	case "LeakyRelu":
		code = "where($0 < 0, " + a + " * $0, $0)"
	case "Elu":
		code = "where($0 < 0, " + a + " * expm1($0), $0)"
	case "Celu":
		code = fmt.Sprintf("where($0 < 0, %s * expm1($0 / %[1]s), $0)", a)
	case "Selu":
		code = fmt.Sprintf("%s * where($0 < 0, %s * expm1($0), $0)", number(n.number("gamma", 1.05070102214813232421875)), a)
	case "Swish":
		code = "$0 * sigmoid(" + a + " * $0)"
	case "HardSigmoid":
		code = fmt.Sprintf("clip(%s * $0 + %s, 0, 1)", a, number(n.number("beta", 0.5)))
	case "ThresholdedRelu":
		code = "where($0 > " + a + ", $0, 0)"
	}
	return c.each(function{code: code}, x)
}

func (c *converter) clipped(n *node) *item {
	x := n.in[0]
	for i, side := range []string{"min", "max"} {
		bound := n.input(1 + i)
		if a := n.attribute(side); a != nil {
			bound = scalar(float64(a.GetF()))
		}
		if bound != nil {
			x = c.do([]string{"Max", "Min"}[i], x, bound)
		}
	}
	return x
}

func (c *converter) infinite(n *node) *item {
	x := n.in[0]
	if n.integer("detect_negative", 1) == 0 {
		x = c.do("Max", x, scalar(0))
	}
	if n.integer("detect_positive", 1) == 0 {
		x = c.do("Min", x, scalar(0))
	}
	return c.each(test("isinf($0)", func(a, _ float64) bool { return math.IsInf(a, 0) }), x)
}

func (c *converter) mod(n *node) *item {
	x := n.in[0]
	if x.integer {
		x = c.each(exactOnly, x)
	}
	if n.integer("fmod", 0) != 0 {
		return c.each(infix("sign($0) * (abs($0) % abs($1))", math.Mod), x, n.in[1])
	}
	return c.each(infix("$0 % $1", func(a, b float64) float64 { return a - b*math.Floor(a/b) }), x, n.in[1])
}

// sum converts Sum and Mean.
func (c *converter) sum(n *node) *item {
	x := n.in[0]
	for _, next := range n.in[1:] {
		x = c.do("Add", x, next)
	}
	if n.op == "Mean" {
		return c.do("Div", x, scalar(float64(len(n.in))))
	}
	return x
}
