package writer

import (
	"math"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// operators are the functions that ONNX has, with its default attributes.
var operators = map[scalar.Func]string{
	scalar.Add: "Add", scalar.Sub: "Sub", scalar.Mul: "Mul", scalar.Div: "Div", scalar.Max: "Max", scalar.Min: "Min", scalar.Pow: "Pow",
	scalar.Neg: "Neg", scalar.Abs: "Abs", scalar.Sqrt: "Sqrt", scalar.Floor: "Floor", scalar.Round: "Round", scalar.Sign: "Sign",
	scalar.Exp: "Exp", scalar.Decay: "Exp", scalar.Log: "Log", scalar.Sin: "Sin", scalar.Cos: "Cos", scalar.Tanh: "Tanh",
	scalar.Softplus: "Softplus", scalar.ReLU: "Relu", scalar.LeakyReLU: "LeakyRelu", scalar.ELU: "Elu",
}

var comparisons = map[scalar.Func]string{scalar.Less: "Less", scalar.LessEqual: "LessOrEqual", scalar.Equal: "Equal", scalar.NotEqual: "Equal"}

func (w *writer) mapped(n *graph.Node) tensor {
	args, names := make([]tensor, len(n.Args)), make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = w.tensor(arg)
		names[i] = args[i].name
	}
	switch f := n.Func; {
	case f == scalar.Identity:
		return args[0]
	case f == scalar.Where && args[0].truth != "":
		return joint(w.op("Where", args[0].truth, names[1], names[2]), args...)
	case comparisons[f] != "":
		truth := w.op(comparisons[f], names...)
		if f == scalar.NotEqual {
			truth = w.op("Not", truth)
		}
		t := joint(w.cast(truth, pb.TensorProto_FLOAT), args...)
		t.truth = truth
		return t
	case operators[f] != "":
		return joint(w.op(operators[f], names...), args...)
	}
	return joint(w.composed(n.Func, names), args...)
}

// composed writes a function for which ONNX has no operator.
func (w *writer) composed(f scalar.Func, args []string) string {
	a, zero, one := args[0], w.number(0), w.number(1)
	switch f {
	case scalar.MulAdd:
		return w.op("Add", w.op("Mul", a, args[1]), args[2])
	case scalar.Square:
		return w.op("Mul", a, a)
	case scalar.Where:
		return w.op("Where", w.op("Equal", a, zero), args[2], args[1])
	case scalar.Mod:
		return w.modulo(a, args[1])
	case scalar.Atan2:
		return w.angle(a, args[1])
	case scalar.Log1p: // The factor undoes the rounding of the sum (Goldberg, 1991).
		sum := w.op("Add", a, one)
		small := w.op("Mul", w.op("Log", sum), w.op("Div", a, w.op("Sub", sum, one)))
		return w.op("Where", w.op("Equal", sum, one), a, w.op("Where", w.op("Greater", a, one), w.op("Log", sum), small))
	case scalar.GELU:
		return w.op("Mul", w.op("Mul", a, w.op("Add", w.op("Erf", w.op("Div", a, w.number(math.Sqrt2))), one)), w.number(0.5))
	case scalar.Sigmoid: // ONNX Runtime's own loses small values.
		return w.op("Reciprocal", w.op("Add", w.op("Exp", w.op("Neg", a)), one))
	case scalar.SiLU:
		return w.op("Mul", a, w.op("Sigmoid", a))
	case scalar.Step:
		return w.op("Where", w.op("IsNaN", a), a, w.cast(w.op("Greater", a, zero), pb.TensorProto_FLOAT))
	}
	panic("writer: the function " + f.String() + " has no spelling in ONNX")
}

// modulo has the sign of b. That of ONNX has the sign of a, for floats.
func (w *writer) modulo(a, b string) string {
	rest := w.opWith("Mod", []string{a, b}, integer("fmod", 1))
	opposed := w.op("Less", w.op("Mul", rest, w.op("Sign", b)), w.number(0))
	return w.op("Where", opposed, w.op("Add", rest, b), rest)
}

// angle is atan2(y, x).
func (w *writer) angle(y, x string) string {
	zero := w.number(0)
	isNegative := func(v string) string { // which minus zero is too
		return w.op("Or", w.op("Less", v, zero), w.op("Less", w.op("Reciprocal", v), zero))
	}
	slope := w.op("Atan", w.op("Div", y, w.op("Where", w.op("And", w.op("Equal", y, zero), w.op("Equal", x, zero)), w.number(1), x)))
	turn := w.op("Where", isNegative(y), w.number(-math.Pi), w.number(math.Pi))
	return w.op("Where", isNegative(x), w.op("Add", slope, turn), slope)
}
