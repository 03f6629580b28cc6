package formula

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// evaluate returns the value of an expression.
func (v *evaluator) evaluate(e *expr) (x value) {
	switch e.kind {
	case number:
		x = value{node: v.Number(v.decimal(e)), whole: literal(e)}
	case name:
		x = v.variable(e)
	case unary:
		x = v.unary(e)
	case binary:
		x = v.binary(e)
	case call:
		x = v.call(e)
	case list:
		x.node = v.list(e, v.values(e.args))
	case subscript:
		x = v.subscript(e)
	case transpose:
		x.node = v.transposed(e)
	case tuple:
		x = v.tuple(e)
	default:
		x.node = v.Number(v.truth(e, "an array or a number"))
	}
	if x.node != nil {
		v.limit(e, x.node.Shape)
		x.whole = cmp.Or(x.whole, wholeOf(x.node))
	}
	v.spend(e.span, 1)
	return x
}

// value is evaluate for an expression that must be an array.
func (v *evaluator) value(e *expr) *graph.Node { return v.evaluate(e).array(v, e.span) }

func (v *evaluator) tuple(e *expr) (x value) {
	x.items = []value{}
	for _, item := range e.args {
		x.items = append(x.items, v.evaluate(item))
	}
	v.spend(e.span, x.size()) // A tuple of tuples may double with each line.
	return x
}

func (v *evaluator) transposed(e *expr) *graph.Node {
	x := v.value(e.args[0])
	if len(x.Shape) < 2 {
		v.fail(e.span, ".T swaps the last two axes, but the shape is %s; [:, None] makes a column of a vector", format(x.Shape))
	}
	return v.Transpose(x)
}

func (v *evaluator) values(exprs []*expr) (nodes []*graph.Node) {
	for _, e := range exprs {
		nodes = append(nodes, v.value(e))
	}
	return nodes
}

// limit refuses an array that is too large.
func (v *evaluator) limit(e *expr, shape []int) {
	if len(shape) > graph.MaxRank {
		v.fail(e.span, "the result has %d axes; the limit is %d", len(shape), graph.MaxRank)
	}
	if graph.Exceeds(shape, graph.MaxValues) {
		v.fail(e.span, "the result %s is too large; the limit is %d values", format(shape), graph.MaxValues)
	}
}

func (v *evaluator) decimal(e *expr) float32 {
	x, err := strconv.ParseFloat(e.text, 64)
	if err != nil && x == 0 {
		v.fail(e.span, "expected a decimal number such as 3, 0.5 or 1e-3")
	}
	if x > math.MaxFloat32 || x != 0 && float32(x) == 0 {
		v.fail(e.span, "the number is outside the range of float32, which is about 1e-45 to 3e38")
	}
	return float32(x)
}

// broadcast returns the common shape of the nodes.
func (v *evaluator) broadcast(e *expr, nodes ...*graph.Node) (shape []int) {
	for _, n := range nodes {
		next, ok := graph.Broadcast(shape, n.Shape)
		if !ok {
			v.fail(e.span, "the shapes %s and %s do not broadcast; from the last axis back, lengths must be equal or 1", format(shape), format(n.Shape))
		}
		shape = next
	}
	v.limit(e, shape)
	return shape
}

// apply maps a function over arrays, or computes it at once if they are constant numbers.
func (v *evaluator) apply(e *expr, f scalar.Func, args ...*graph.Node) *graph.Node {
	if x, ok := numbers(args...); ok {
		x = append(x, 0, 0)
		return v.Number(f.Of(x[0], x[1], x[2]))
	}
	shape := v.broadcast(e, args...)
	if test, ok := numbers(args[0]); ok && f == scalar.Where { // The other side need not be computed.
		if test[0] == 0 {
			return v.Broadcast(args[2], shape)
		}
		return v.Broadcast(args[1], shape)
	}
	return v.Map(f, args...)
}

// numbers returns the values of nodes that are all constants with no axes.
func numbers(nodes ...*graph.Node) (values []float32, ok bool) {
	for _, n := range nodes {
		if n.Op != graph.Constant || len(n.Shape) > 0 {
			return nil, false
		}
		values = append(values, n.Values[0])
	}
	return values, true
}

func (v *evaluator) unary(e *expr) value {
	x := v.evaluate(e.args[0])
	switch array := x.array(v, e.args[0].span); e.text {
	case "-":
		return value{node: v.apply(e, scalar.Neg, array), whole: combine("-", new(graph.Index), x.whole)}
	case "not":
		return value{node: v.apply(e, scalar.Equal, array, v.Number(0))}
	}
	return x
}

var operators = map[string]scalar.Func{
	"+": scalar.Add, "-": scalar.Sub, "*": scalar.Mul, "/": scalar.Div, "%": scalar.Mod,
	"<": scalar.Less, "<=": scalar.LessEqual, ">": scalar.Less, ">=": scalar.LessEqual, "==": scalar.Equal, "!=": scalar.NotEqual,
	"and": scalar.Min, "or": scalar.Max,
}

func (v *evaluator) binary(e *expr) value {
	if sum := v.affine(e); sum != nil {
		return value{node: sum}
	}
	a, b := v.evaluate(e.args[0]), v.evaluate(e.args[1])
	return value{node: v.operate(e, a.array(v, e.args[0].span), b.array(v, e.args[1].span)), whole: combine(e.text, a.whole, b.whole)}
}

func (v *evaluator) operate(e *expr, x, y *graph.Node) *graph.Node {
	switch e.text {
	case "//":
		return v.library(e, "_floor_divide", x, y)
	case "@":
		return v.product(e, x, y, nil)
	case "**":
		return v.power(e, x, y)
	case ">", ">=":
		v.broadcast(e, x, y)
		x, y = y, x
	case "and", "or":
		x, y = v.apply(e, scalar.NotEqual, x, v.Number(0)), v.apply(e, scalar.NotEqual, y, v.Number(0))
	}
	return v.apply(e, operators[e.text], x, y)
}

// power multiplies for small whole exponents, which is many times faster.
func (v *evaluator) power(e *expr, x, y *graph.Node) *graph.Node {
	const maxMultiplied = 8
	exponent, ok := numbers(y)
	if !ok {
		return v.apply(e, scalar.Pow, x, y)
	}
	switch n := exponent[0]; {
	case n == 0.5:
		return v.apply(e, scalar.Sqrt, x)
	case n == 0 || !(n >= -maxMultiplied && n <= maxMultiplied) || n != float32(int(n)):
		return v.apply(e, scalar.Pow, x, y)
	case n < 0:
		return v.apply(e, scalar.Div, v.Number(1), v.power(e, x, v.Number(-n)))
	case n == 1:
		return x
	case int(n)%2 == 1:
		return v.apply(e, scalar.Mul, x, v.power(e, x, v.Number(n-1)))
	default:
		return v.apply(e, scalar.Square, v.power(e, x, v.Number(n/2)))
	}
}

// list gives its items one shape, and joins them along a new first axis.
func (v *evaluator) list(e *expr, items []*graph.Node) *graph.Node {
	if len(items) == 0 {
		v.fail(e.span, "the list is empty")
	}
	if values, ok := numbers(items...); ok {
		return v.Constant(values)
	}
	shape := append([]int{1}, v.broadcast(e, items...)...)
	v.limit(e, append([]int{len(items)}, shape[1:]...))
	for i, item := range items {
		items[i] = v.Broadcast(item, shape)
	}
	return v.Concat(0, items...)
}

func format(shape []int) string { return strings.ReplaceAll(fmt.Sprint(shape), " ", ", ") }
