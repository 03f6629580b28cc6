package formula

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/spelling"
)

// evaluator gives each expression its node. It checks every shape before the builder sees it.
type evaluator struct {
	*graph.Builder
	Options
	source
	lines        []statement
	assigned     map[string]*graph.Node
	multiplyAdds int64
}

func (v *evaluator) run() (last *graph.Node) {
	for _, line := range v.lines {
		if last = v.value(line.value); line.target != "" {
			v.assigned[line.target] = last
		}
	}
	return last
}

func (v *evaluator) value(e *expr) (n *graph.Node) {
	switch e.kind {
	case number:
		n = v.Number(v.decimal(e))
	case name:
		n = v.variable(e)
	case unary:
		n = v.unary(e)
	case binary:
		n = v.binary(e)
	case call:
		n = v.call(e)
	case list:
		n = v.stack(e)
	case subscript:
		n = v.subscript(e)
	case transpose:
		if n = v.value(e.args[0]); len(n.Shape) < 2 {
			v.fail(e.span, ".T swaps the last two axes, but the shape is %s; [:, None] makes a column of a vector", format(n.Shape))
		}
		n = v.Transpose(n)
	case tuple:
		v.fail(e.span, "a tuple is no array; write [ ] around the values")
	default:
		n = v.Number(v.truth(e, "an array or a number"))
	}
	if v.limit(e, n.Shape); v.Len() > maxNodes || v.Requests() > 4*maxNodes {
		v.fail(e.span, "the model has over %d operations, with repeats unrolled, which is the limit", maxNodes)
	}
	return n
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

func (v *evaluator) variable(e *expr) *graph.Node {
	if n := v.assigned[e.text]; n != nil {
		return n
	}
	if n := v.Scope.Value(e.text); n != nil {
		return n
	}
	if e.text == "pi" {
		return v.Number(math.Pi)
	}
	if slices.ContainsFunc(v.lines, func(s statement) bool { return s.target == e.text }) {
		v.fail(v.lineAround(e.span), "%s is used before it is assigned", v.text(e.span))
	}
	if f, ok := functions[e.text]; ok {
		v.fail(v.lineAround(e.span), "%s is a function; write %s", e.text, f.usage(e.text))
	}
	known := slices.Concat(slices.Sorted(maps.Keys(v.assigned)), v.Scope.Names(), []string{"pi"})
	v.fail(v.lineAround(e.span), "unknown name %q%s", v.text(e.span), advice(e.text, known))
	return nil
}

// advice suggests one of the names for a word that is none of them.
func advice(word string, names []string) string {
	const maxListed = 40
	// Any name of one letter is one slip from any other, so that says nothing.
	if name, ok := spelling.Nearest(word, names); ok && (len(word) > 1 || strings.EqualFold(word, name)) {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	if len(names) > maxListed {
		return ""
	}
	return "; expected one of " + strings.Join(names, ", ")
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
	v.broadcast(e, args...)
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

func (v *evaluator) unary(e *expr) *graph.Node {
	switch x := v.value(e.args[0]); e.text {
	case "-":
		return v.apply(e, scalar.Neg, x)
	case "not":
		return v.apply(e, scalar.Equal, x, v.Number(0))
	default:
		return x
	}
}

var operators = map[string]scalar.Func{
	"+": scalar.Add, "-": scalar.Sub, "*": scalar.Mul, "/": scalar.Div, "%": scalar.Mod,
	"<": scalar.Less, "<=": scalar.LessEqual, ">": scalar.Less, ">=": scalar.LessEqual, "==": scalar.Equal, "!=": scalar.NotEqual,
	"and": scalar.Min, "or": scalar.Max,
}

func (v *evaluator) binary(e *expr) *graph.Node {
	if sum := v.affine(e); sum != nil {
		return sum
	}
	x, y := v.value(e.args[0]), v.value(e.args[1])
	switch e.text {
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

// stack gives the items of a list one shape, and joins them along a new first axis.
func (v *evaluator) stack(e *expr) *graph.Node {
	items := v.values(e.args)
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
