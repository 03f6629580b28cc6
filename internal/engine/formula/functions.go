package formula

import (
	_ "embed"
	"strings"
	"sync"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// libraryCode defines the functions that can be written as formulas. Being made of other nodes, they have the same bits on every back end.
//
//go:embed library.formula
var libraryCode source

// functions returns all that formulas can call, by name.
var functions func() map[string]*function

func init() { // The table and the evaluator refer to each other.
	functions = sync.OnceValue(func() map[string]*function {
		all := map[string]*function{}
		for name, f := range writtenInGo() {
			f.name, all[name] = name, &f
		}
		library := &frame{source: libraryCode}
		for _, s := range parse(libraryCode) {
			f := newDefinition(libraryCode, s)
			f.outer, all[f.name] = library, f
		}
		return all
	})
}

func writtenInGo() map[string]function {
	return map[string]function{
		"abs": elementwise(scalar.Abs), "sign": elementwise(scalar.Sign), "floor": elementwise(scalar.Floor), "round": elementwise(scalar.Round),
		"sqrt": elementwise(scalar.Sqrt), "exp": elementwise(scalar.Exp), "log": elementwise(scalar.Log), "log1p": elementwise(scalar.Log1p),
		"sin": elementwise(scalar.Sin), "cos": elementwise(scalar.Cos), "atan2": elementwise(scalar.Atan2),
		"tanh": elementwise(scalar.Tanh), "sigmoid": elementwise(scalar.Sigmoid), "softplus": elementwise(scalar.Softplus), "relu": elementwise(scalar.ReLU),
		"minimum": elementwise(scalar.Min), "maximum": elementwise(scalar.Max), "where": elementwise(scalar.Where),
		"_fma": elementwise(scalar.MulAdd), "_decay": elementwise(scalar.Decay),
		"clip":    signature((*evaluator).clip, 3, "x", "low", "high"),
		"polyval": signature((*evaluator).polyval, 2, "p", "x"),

		"sum": reduction(Sum), "mean": reduction(mean), "prod": reduction(product), "max": reduction(largest), "min": reduction(smallest),
		"argmax": reduction(argmax), "argmin": reduction(argmin), "logsumexp": reduction(logSumExp), "norm": reduction(norm),
		"any": reduction(anyTrue), "all": reduction(allTrue), "median": reduction(median),
		"var":     signature((*evaluator).variance, 1, "x", "axis", "keepdims", "ddof"),
		"std":     signature((*evaluator).deviation, 1, "x", "axis", "keepdims", "ddof"),
		"average": signature((*evaluator).average, 1, "x"),

		"softmax": alongAxis(softmax), "log_softmax": alongAxis(logSoftmax), "sort": alongAxis(sorted),
		"cumsum": alongAxis(cumulative(scalar.Add)), "cumprod": alongAxis(cumulative(scalar.Mul)),

		"zeros": filled(0), "ones": filled(1), "zeros_like": filledLike(0), "ones_like": filledLike(1),
		"eye":      signature((*evaluator).eye, 1, "n"),
		"arange":   signature((*evaluator).arange, 1, "start", "stop", "step"),
		"linspace": signature((*evaluator).linspace, 3, "start", "stop", "num"),
		"len":      signature((*evaluator).length, 1, "x"),

		"concat":    signature((*evaluator).concat, 1, "parts", "axis"),
		"stack":     signature((*evaluator).stack, 1, "parts", "axis"),
		"reshape":   signature((*evaluator).reshape, 2, "x", "shape"),
		"transpose": signature((*evaluator).transpose, 2, "x", "axes"),
		"pad":       signature((*evaluator).pad, 2, "x", "widths", "value"),
		"flip":      signature((*evaluator).flip, 1, "x", "axis"),
		"roll":      signature((*evaluator).roll, 2, "x", "shift", "axis"),
		"diff":      signature((*evaluator).diff, 1, "x", "n", "axis"),

		"solve":    signature((*evaluator).solve, 2, "A", "b"),
		"inv":      signature((*evaluator).inverse, 1, "A"),
		"cholesky": signature((*evaluator).cholesky, 1, "A"),
		"diag":     signature((*evaluator).diag, 1, "x"),
		"cross":    signature((*evaluator).cross, 2, "a", "b"),
		"interp":   signature((*evaluator).interp, 3, "x", "xp", "fp"),
		"conv":     signature((*evaluator).convolve, 2, "x", "w", "stride", "pad", "dilation", "groups"),

		"uniform":     signature((*evaluator).uniform, 2, "low", "high"),
		"normal":      signature((*evaluator).normal, 2, "mean", "std"),
		"categorical": signature((*evaluator).categorical, 1, "logits"),
	}
}

// synonyms are other libraries' names, and what to write for them.
var synonyms = map[string]string{
	"concatenate": "concat", "cat": "concat", "array": "[a, b]", "clamp": "clip", "ln": "log", "gammaln": "lgamma", "expit": "sigmoid",
	"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2", "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh",
	"conv1d": "conv", "conv2d": "conv", "dot": "a @ b", "matmul": "a @ b", "pow": "a ** b", "power": "a ** b", "exp2": "2 ** x", "permute": "transpose(x, axes)",
	"amax": "max", "amin": "min", "trace": "sum(diag(A))", "gamma": "exp(lgamma(x))", "full": "value * ones(shape)", "mod": "a % b",
	"range": "arange(n), or else for i in range(n)", "bernoulli": "uniform(0, 1) < p", "bernoulli_lpmf": "binomial_lpmf(y, 1, p)",
	"gelu": "act: gelu on the layer", "elu": "act: elu on the layer", "silu": "x * sigmoid(x)", "swish": "x * sigmoid(x)",
}

func signature(build func(*evaluator, *expr, []*expr) *graph.Node, required int, params ...string) function {
	return function{params: params, required: required, build: build}
}

// isPrivate reports whether only the library may call a function.
func isPrivate(name string) bool { return strings.HasPrefix(name, "_") }

// builtIn returns nil if the present code has no such function.
func (v *evaluator) builtIn(name string) *function {
	if isPrivate(name) && v.source != libraryCode {
		return nil
	}
	return functions()[name]
}

// library calls one of the functions of library.formula on behalf of an expression.
func (v *evaluator) library(e *expr, name string, args ...*graph.Node) *graph.Node {
	values := make([]value, len(args))
	for i, arg := range args {
		values[i].node = arg
	}
	return v.enter(functions()[name], e, values).node
}

func elementwise(f scalar.Func) function {
	params := [][]string{1: {"x"}, 2: {"a", "b"}, 3: {"test", "a", "b"}}[f.Arity()]
	return signature(func(v *evaluator, e *expr, args []*expr) *graph.Node { return v.apply(e, f, v.values(args)...) }, len(params), params...)
}

func (v *evaluator) clip(e *expr, args []*expr) *graph.Node {
	x := v.value(args[0])
	for i, f := range []scalar.Func{scalar.Max, scalar.Min} {
		if bound := args[1+i]; !isNone(bound) {
			x = v.apply(e, f, x, v.value(bound))
		}
	}
	return x
}

// polyval takes the coefficients from the highest power down, by Horner's rule.
func (v *evaluator) polyval(e *expr, args []*expr) *graph.Node {
	p, x := v.value(args[0]), v.value(args[1])
	if len(p.Shape) != 1 {
		v.fail(e.span, "the coefficients have the shape %s; expected a vector", format(p.Shape))
	}
	v.spend(e.span, 8*p.Size())
	sum := v.Broadcast(v.entry(p, 0), x.Shape)
	for i := 1; i < p.Size(); i++ {
		sum = v.apply(e, scalar.MulAdd, sum, x, v.entry(p, i))
	}
	return sum
}

// entry returns one of a vector, as a constant if it is one.
func (v *evaluator) entry(vector *graph.Node, i int) *graph.Node {
	if vector.Op == graph.Constant {
		return v.Number(vector.Values[i])
	}
	return v.Drop(v.Slice(vector, 0, i, 1), 0)
}
