package formula

import (
	"maps"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// A function has an expression for each of its params, or nil for an optional one that is left out.
type function struct {
	params   []string
	required int
	build    func(v *evaluator, e *expr, args []*expr) *graph.Node
}

var functions map[string]function

func init() { // The table and the evaluator refer to each other.
	functions = map[string]function{
		"abs": elementwise(scalar.Abs), "sign": elementwise(scalar.Sign), "floor": elementwise(scalar.Floor), "round": elementwise(scalar.Round),
		"sqrt": elementwise(scalar.Sqrt), "exp": elementwise(scalar.Exp), "log": elementwise(scalar.Log),
		"sin": elementwise(scalar.Sin), "cos": elementwise(scalar.Cos), "atan2": elementwise(scalar.Atan2),
		"tanh": elementwise(scalar.Tanh), "sigmoid": elementwise(scalar.Sigmoid), "softplus": elementwise(scalar.Softplus), "relu": elementwise(scalar.ReLU),
		"minimum": elementwise(scalar.Min), "maximum": elementwise(scalar.Max), "where": elementwise(scalar.Where),

		"sum": reduction(Sum), "mean": reduction(mean), "max": reduction(largest), "min": reduction(smallest),
		"argmax": reduction(argmax), "logsumexp": reduction(logSumExp),

		"isnan":     {[]string{"x"}, 1, (*evaluator).isNaN},
		"clip":      {[]string{"x", "low", "high"}, 3, (*evaluator).clip},
		"softmax":   {[]string{"x", "axis"}, 1, (*evaluator).softmax},
		"concat":    {[]string{"parts", "axis"}, 1, (*evaluator).concat},
		"reshape":   {[]string{"x", "shape"}, 2, (*evaluator).reshape},
		"transpose": {[]string{"x", "axes"}, 2, (*evaluator).transpose},
		"pad":       {[]string{"x", "widths", "value"}, 2, (*evaluator).pad},
		"arange":    {[]string{"n"}, 1, (*evaluator).arange},
		"erf":       {[]string{"x"}, 1, (*evaluator).erf},
		"average":   {[]string{"x"}, 1, (*evaluator).average},
		"uniform":   {[]string{"low", "high"}, 2, (*evaluator).draw},
		"normal":    {[]string{"mean", "std"}, 2, (*evaluator).draw},
	}
}

// synonyms are other libraries' names, and what to write for them.
var synonyms = map[string]string{
	"concatenate": "concat", "cat": "concat", "stack": "[a, b]", "array": "[a, b]", "clamp": "clip", "arctan2": "atan2",
	"dot": "a @ b", "matmul": "a @ b", "pow": "a ** b", "power": "a ** b", "square": "x ** 2", "permute": "transpose(x, axes)", "ln": "log",
	"tan": "sin(x) / cos(x)", "atan": "atan2(x, 1)", "log1p": "log(1 + x)", "ceil": "-floor(-x)", "log_softmax": "x - logsumexp(x)",
	"gelu": "act: gelu on the layer", "elu": "act: elu on the layer", "silu": "x * sigmoid(x)", "swish": "x * sigmoid(x)",
}

func (f function) usage(name string) string { return name + "(" + strings.Join(f.params, ", ") + ")" }

func (v *evaluator) call(e *expr) *graph.Node {
	f, ok := functions[e.text]
	if called := v.text(span{e.start, e.start + len(e.text)}); synonyms[e.text] != "" {
		v.fail(e.span, "unknown function %q; write %s", called, synonyms[e.text])
	} else if !ok {
		v.fail(e.span, "unknown function %q%s", called, advice(e.text, slices.Sorted(maps.Keys(functions))))
	}
	args := make([]*expr, len(f.params))
	for i, arg := range e.args {
		if arg.kind == keyword {
			if i = slices.Index(f.params, arg.text); i < 0 {
				v.fail(e.span, "%s has no argument %.40q", f.usage(e.text), arg.text)
			}
			arg = arg.args[0]
		}
		if i >= len(args) || args[i] != nil {
			v.fail(e.span, "too many arguments for %s", f.usage(e.text))
		}
		args[i] = arg
	}
	if i := slices.Index(args[:f.required], nil); i >= 0 {
		v.fail(e.span, "%s lacks its argument %s", f.usage(e.text), f.params[i])
	}
	return f.build(v, e, args)
}

func elementwise(f scalar.Func) function {
	params := [][]string{1: {"x"}, 2: {"a", "b"}, 3: {"test", "a", "b"}}[f.Arity()]
	return function{params, len(params), func(v *evaluator, e *expr, args []*expr) *graph.Node { return v.apply(e, f, v.values(args)...) }}
}

func (v *evaluator) isNaN(e *expr, args []*expr) *graph.Node {
	x := v.value(args[0])
	return v.apply(e, scalar.NotEqual, x, x)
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

func (v *evaluator) concat(e *expr, args []*expr) *graph.Node {
	if k := args[0].kind; k != list && k != tuple || len(args[0].args) == 0 {
		v.fail(e.span, "concat takes a list of arrays, as in concat([a, b])")
	}
	parts, axis := v.values(args[0].args), 0
	for i, part := range parts {
		if len(part.Shape) == 0 {
			parts[i] = v.Expand(part, 0)
		}
	}
	shape := slices.Clone(parts[0].Shape)
	if args[1] != nil {
		axis = v.axis(e, v.whole(args[1], "the axis"), shape)
	}
	for _, part := range parts[1:] {
		if s := part.Shape; len(s) != len(shape) || !slices.Equal(s[:axis], shape[:axis]) || !slices.Equal(s[axis+1:], shape[axis+1:]) {
			v.fail(e.span, "the shapes %s and %s may differ only in the length of axis %d", format(parts[0].Shape), format(s), axis)
		}
		shape[axis] += part.Shape[axis]
		v.limit(e, shape)
	}
	return v.Concat(axis, parts...)
}

func (v *evaluator) reshape(e *expr, args []*expr) *graph.Node {
	x, asked := v.value(args[0]), v.wholes(args[1], "a length")
	shape, free := slices.Clone(asked), slices.Index(asked, -1)
	if free >= 0 {
		shape[free] = 1
	}
	fits := !slices.ContainsFunc(shape, func(n int) bool { return n < 1 }) && !graph.Exceeds(shape, x.Size())
	if fits && free >= 0 {
		shape[free] = x.Size() / graph.Size(shape)
	}
	if !fits || graph.Size(shape) != x.Size() {
		v.fail(e.span, "the %d values of the shape %s do not fill the shape %.80s", x.Size(), format(x.Shape), format(asked))
	}
	return v.Reshape(x, shape)
}

func (v *evaluator) average(e *expr, args []*expr) *graph.Node {
	if !v.Averages {
		v.fail(e.span, "average is over the samples of a batch, so only a loss can use it; mean is over one sample's values")
	}
	x := v.value(args[0])
	if x.Varies&graph.Batch != 0 {
		v.fail(e.span, "an average cannot depend on another; for a variance, write average(v**2) - average(v)**2")
	}
	return v.Average(x)
}

func (v *evaluator) draw(e *expr, args []*expr) *graph.Node {
	if v.Options.Draw == nil {
		v.fail(e.span, "only a simulator can draw random numbers")
	}
	from, spread := v.value(args[0]), v.value(args[1])
	shape := v.broadcast(e, from, spread)
	if e.text == "uniform" {
		spread = v.apply(e, scalar.Sub, spread, from)
	}
	return v.Map(scalar.MulAdd, v.Options.Draw(e.text == "normal", shape), spread, from)
}
