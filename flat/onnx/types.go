package onnx

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// All numbers are float32 here. So each result is given its ONNX type, and one of an integer type is truncated and wrapped as that would be.

// A kind is ONNX's number for a type of element.
type kind int32

const (
	floatType = kind(pb.TensorProto_FLOAT)
	int64Type = kind(pb.TensorProto_INT64)
	boolType  = kind(pb.TensorProto_BOOL)
)

// The size of a signed integer is negative.
var (
	floatTypes   = map[kind]floats.Type{floatType: floats.F32, 10: floats.F16, 11: floats.F64, 16: floats.BF16}
	integerSizes = map[kind]int{2: 1, 3: -1, 4: 2, 5: -2, 6: -4, int64Type: -8, boolType: 1, 12: 4, 13: 8}
)

// maxExact is the number up to which float32 holds all whole ones.
const maxExact = 1 << 24

func (k kind) isInteger() bool { return integerSizes[k] != 0 }

// span returns the least of an integer type's values, and their number.
func (k kind) span() (least, count float64) {
	size := integerSizes[k]
	if k == boolType {
		return 0, 2
	} else if size > 0 {
		return 0, math.Exp2(8 * float64(size))
	}
	count = math.Exp2(-8 * float64(size))
	return -count / 2, count
}

func kindOf(port *pb.ValueInfoProto) kind { return kind(port.GetType().GetTensorType().GetElemType()) }

// resultKind returns the type of one of a node's results.
func resultKind(n *node, x *item) kind {
	switch n.op {
	case "Constant", "ConstantOfShape", "If", "Loop", "Scan", "SequenceAt", "SequenceEmpty", "ConcatFromSequence":
		return cmp.Or(x.kind, floatType)
	case "Cast":
		return kind(n.integer("to", 1))
	case "CastLike", "Where":
		return n.in[1].kind
	case "Shape", "Size", "SequenceLength", "ArgMax", "ArgMin":
		return int64Type
	case "Scaler", "Normalizer", "LinearRegressor", "LinearClassifier":
		return floatType
	}
	if functions[n.op].test || n.op == "IsInf" {
		return boolType
	}
	return n.in[0].kind
}

var (
	truncation = unary("trunc($0)", math.Trunc)
	truth      = test("$0 != 0", func(a, _ float64) bool { return a != 0 })

	// Of a larger number, the last digits are lost. So what depends on those is NaN.
	exactOnly = unary(fmt.Sprintf("where(abs($0) < %d, $0, nan)", maxExact), func(a float64) float64 { return a })

	// These operators can give fractions, and these can leave the range of a type.
	fractional  = []string{"Div", "Erf", "Gemm", "Mean", "Pow", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "Resize", "Upsample"}
	overflowing = []string{"Abs", "Add", "CumSum", "Gemm", "MatMul", "Mul", "Neg", "Pow", "PRelu", "ReduceL1", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Sub", "Sum"}
)

// typed returns a node's result as its type would hold it.
func (c *converter) typed(n *node, x *item) *item {
	k := resultKind(n, x)
	if k.isInteger() && slices.Contains(fractional, n.op) {
		x = c.each(truncation, x)
	}
	if k.isInteger() && slices.Contains(overflowing, n.op) {
		x = c.wrapped(x, k, n.op == "Sub" || n.op == "Neg")
	}
	x = new(*x)
	x.kind, x.integer = k, k.isInteger()
	return x
}

// wrapped brings whole numbers into the range of a type. Only negative ones can leave that of 32 or 64 bits, as far as float32 can tell.
func (c *converter) wrapped(x *item, k kind, perhapsNegative bool) *item {
	least, count := k.span()
	wrap := unary(fmt.Sprintf("($0 + %g) %% %g - %g", 0-least, count, 0-least), func(a float64) float64 { return a - count*math.Floor((a-least)/count) })
	switch {
	case count <= maxExact:
		return c.each(wrap, c.each(exactOnly, x))
	case least < 0 || !perhapsNegative:
		return x
	case x.value != nil:
		lack("of unsigned integers of 32 or 64 bits, which float32 cannot wrap around")
	}
	return c.each(wrap, x)
}

// checkExact refuses arithmetic on integers whose constants show that float32 would round it.
func checkExact(n *node) {
	limit := map[string]float64{"Add": maxExact, "Sub": maxExact, "Sum": maxExact, "Div": maxExact, "Mod": maxExact, "Equal": maxExact, "Mul": 1 << 16}[n.op]
	if limit == 0 || !slices.ContainsFunc(n.in, func(x *item) bool { return x.value != nil }) {
		return
	}
	for _, x := range n.in {
		if i := slices.IndexFunc(x.data, func(v float64) bool { return math.Abs(v) > limit }); x.integer && i >= 0 {
			lack("of integers with the constant %.0f, since float32 is exact only up to %d", x.data[i], maxExact)
		}
	}
}

// cast converts Cast and CastLike. Among the floats, only half precision would round a value.
func (c *converter) cast(n *node) *item {
	x, to := n.in[0], resultKind(n, nil)
	format, isFloat := floatTypes[to]
	least, count := to.span()
	fromLeast, fromCount := x.kind.span()
	switch {
	case isFloat && format.Size() < 4 && x.value != nil, !isFloat && !to.isInteger():
		lack("to ONNX's data type %d", to)
	case isFloat, x.integer && fromLeast >= least && fromLeast+fromCount <= least+count:
		return x
	case to == boolType:
		return c.each(truth, x)
	case !x.integer:
		return c.wrapped(c.each(truncation, x), to, false)
	}
	return c.wrapped(x, to, fromLeast < 0)
}

// wholePower raises integers to a power. A result that should be whole may be a little below that, so it is rounded.
func (c *converter) wholePower(base, exponent *item) *item {
	if len(exponent.dims) <= len(base.dims) && len(exponent.data) == 1 && exponent.all(0.5) {
		return c.do("Sqrt", base)
	}
	if !exponent.integer && (exponent.value != nil || slices.ContainsFunc(exponent.data, func(v float64) bool { return v != math.Trunc(v) })) {
		lack("of integers with an exponent that is not whole")
	}
	return c.each(infix("where($1 < 0, $0 ** $1, round($0 ** $1))", math.Pow), base, exponent)
}

// jumps reports whether a value can change by much when an input changes in its last digit.
func (v *value) jumps() bool {
	switch l := v.layer.(type) {
	case flat.Activate:
		return l.Act == flat.Step
	case flat.Embedding:
		return true
	}
	return jumping.MatchString(v.code)
}

var jumping = regexp.MustCompile(`(floor|ceil|round|trunc|sign|argmax)\(| [%<>] | [<>=!]= `)

// divideExactly makes formulas of the divisions that come before a jump. A
// normalize layer multiplies by the reciprocal, and would make floor(41 / 41) zero.
func divideExactly(values []*value) {
	sensitive := map[*value]bool{}
	for _, v := range slices.Backward(values) {
		for _, input := range v.inputs {
			sensitive[input] = sensitive[input] || sensitive[v] || v.jumps()
		}
		if v.divisors != nil && sensitive[v] {
			shape := append([]int{len(v.divisors)}, slices.Repeat([]int{1}, len(v.shape)-1)...)
			v.layer, v.code = nil, fmt.Sprintf("$0 / reshape(%s, %s)", numbers(v.divisors), listOf(shape))
		}
	}
}
