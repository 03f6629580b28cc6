package formula

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

type scope map[string]*graph.Node

func (s scope) Value(name string) *graph.Node { return s[name] }
func (s scope) Names() []string               { return slices.Sorted(maps.Keys(s)) }

const inputs, params = 4, 18

// buildLoss returns a graph whose loss is the code.
func buildLoss(code string, averages bool) (graph.Holder, error) {
	b := new(graph.Builder)
	x := b.Input([]int{inputs})
	known := scope{"x": x, "W": b.Parameter([]int{3, 5}, 0), "bias": b.Parameter([]int{3}, 15)}
	result, err := Build(b, code, Options{Scope: known, Averages: averages})
	if err != nil {
		return graph.Holder{}, err
	}
	return graph.Hold(graph.Graph{Params: params, Output: x, Loss: b.Total(result.Node, 1), Scale: 1}), nil
}

// doubling returns code of 40 lines, each of which uses the one before twice.
func doubling(line, first, last string) string {
	for i := range 40 {
		first += fmt.Sprintf(line, i+1, i)
	}
	return first + last
}

var faults = []struct {
	code string
	line int
	want string
}{
	{"", 1, "the code is empty"},
	{"# nothing\n\n", 1, "the code is empty"},
	{"a = x\ntahn(a)", 2, `in "tahn(a)": unknown function "tahn"; did you mean "tanh"?`},
	{"x + baise", 1, `in "x + baise": unknown name "baise"; expected one of W, bias, x, pi`},
	{"x + bais", 1, `did you mean "bias"?`},
	{"w @ x", 1, `unknown name "w"; did you mean "W"?`},
	{"q", 1, `unknown name "q"; expected one of`},
	{"a = b + 1\nb = x", 1, `in "a = b + 1": b is used before it is assigned`},
	{"a += 1", 1, "a is used before it is assigned"},
	{"tanh + 1", 1, "tanh is a function; write tanh(x)"},
	{"a = x\n\n1 + W @ a", 3, `in "W @ a": @ cannot multiply the shapes [3, 5] and [4], since their inner lengths 5 and 4 differ`},
	{"transpose(W, (0, 0))", 1, "each axis of the shape [3, 5] once"},
	{"pad(W, [(1, 1)])", 1, "(before, after) for each axis"},
	{"pad(x, [(1, -1)])", 1, "not negative"},
	{"arange(0)", 1, "the length is 0"},
	{"2 @ x", 1, "write * for a single number"},
	{"[W, W] @ [W.T, W.T, W.T]", 1, "leading axes do not broadcast"},
	{"W.T @ bias + x", 1, "the shapes [5] and [4] do not broadcast"},
	{"(x +\n 1) > bias", 1, `in "(x + 1) > bias": the shapes [4] and [3] do not broadcast`},
	{"[x, bias]", 1, "do not broadcast"},
	{"x\na = (x + 1\nx", 2, `in "a = (x + 1": this ( is never closed`},
	{"x)", 1, "closes no bracket"},
	{"x[(0]", 1, "( is closed by ]"},
	{"x +\n1", 1, "the line ends too soon"},
	{"2 x", 1, `found "x"; expected an operator`},
	{"x − 1", 1, `found "−"`},
	{"a = x**2\n  + abs(x)", 2, "is indented"},
	{"max(1 - x, 0)", 1, "write maximum(a, b)"},
	{"gelu(x)", 1, "act: gelu"},
	{"x ^ 2", 1, "write ** for a power"},
	{"(x > 0) & (x < 1)", 1, `write "and"`},
	{"0 < x < 1", 1, "do not chain"},
	{"if x[0] > 0:\n  x = -x", 1, "write where(test, a, b)"},
	{"x if x > 0 else 0", 1, "write where(test, a, b)"},
	{"[v for v in x]", 1, "the only loop is for i in range(n)"},
	{"return x", 1, "the last line is the result"},
	{"np.exp(x)", 1, "write exp(...)"},
	{"x.shape", 1, "the only attribute is .T"},
	{"x.T", 1, "the shape is [4]"},
	{"x + 1 = 1", 1, "only a name, or an element of one, can be assigned to"},
	{"W[0][1] = 1", 1, "give all its indices at once"},
	{"x[argmax(x)] = 1", 1, "write where(arange(4) == index, new, old)"},
	{"x[:2] = bias", 1, "x[:2] has the shape [2], which a value of the shape [3] does not fit"},
	{"a, b = x", 1, "an array of shape [4] cannot be assigned to 2 names"},
	{"a, b = 1, 2, 3", 1, "3 values cannot be assigned to 2 names"},
	{"for v in x:\n  v", 1, "a loop counts with one name"},
	{"for i in range(x[0]):\n  x", 1, `a bound of the loop is "x[0]"; expected a whole number`},
	{"for i in range(3):\nx", 1, "expected indented lines"},
	{"for i in range(3):\n    a = x\n  b = a", 3, "indentation is that of no line above"},
	{"for i in range(0):\n  x", 1, "takes no step"},
	{"for i in range(3): x = x + 1\nx * i", 2, `unknown name "i"`},
	{"for i in range(5):\n  x[i]", 2, "index 4 is outside axis 0"},
	{"for i in range(1000000):\n  x[i + 0]", 2, "i + 0 runs to 999999, which is past the end of axis 0"},
	{"h = x\nfor i in range(1000000):\n  h = concat([h, x])", 2, "the shape of h changes from step to step; and the loop has too many steps"},
	{"for i in range(100000000):\n  x", 1, "counts past 16777216"},
	{"for i in range(100000):\n  for j in range(100000):\n    x = sin(x)", 1, "takes over 1073741824 steps"},
	{"def f(v):\n  return g(v)\ndef g(v):\n  return f(v)\nf(x)", 4, "f calls itself"},
	{"def f(g):\n  return g(g)\nf(f)", 2, "no recursion"},
	{"def f(v):\n  return v\n  v\nf(x)", 2, "return can only end a function"},
	{"def f(v, v):\n  v", 1, "a name of its own for each argument"},
	{"f(x)\ndef f(v):\n  v", 1, "f is called before it is defined"},
	{"def f(v):\n  w = v\nf(x) + w", 3, `unknown name "w"`},
	{"def f(v):\n  v + bias\nf(x)", 2, "do not broadcast"},
	{doubling("def f%d(v): return f%d(f%[2]d(v))\n", "def f0(v): return v\n", "f40(x)"), 20, "with its calls written out"},
	{doubling("a%d = a%d, a%[2]d\n", "a0 = x\n", "x"), 20, "operations"},
	{"a = 1\nnormal_lpdf(x, bias, 1)", 2, `in "normal_lpdf(x, bias, 1)": the shapes [4] and [3] do not broadcast`},
	{"poisson(x)", 1, "only a simulator can draw"},
	{"_fma(x, x, x)", 1, "unknown function"},
	{"solve(W, x)", 1, "expected a square one"},
	{"interp(x, x, bias)", 1, "expected vectors of one length"},
	{"conv(x, W)", 1, "expected [channels, length]"},
	{"conv(x[None], x[None, None])", 1, "differ between samples"},
	{"conv(x[None], ones([1, 1, 5]))", 1, "spans more"},
	{"conv(x[None], ones([1, 1, 2]), stride=0)", 1, "stride is 0"},
	{"sigmod(x)", 1, `did you mean "sigmoid"?`},
	{"sinc(x)", 1, "docs/formulas.md lists the functions"},
	{"normal_lcdf(x)", 1, "docs/formulas.md lists the functions"},
	{"erfc(x)", 1, "docs/formulas.md lists the functions"},
	{"(x, x)", 1, "a tuple is no array"},
	{"x + None", 1, `found "None"`},
	{"[]", 1, "the list is empty"},
	{"1e39", 1, "outside the range of float32"},
	{"1e-50", 1, "outside the range of float32"},
	{"1e", 1, "expected a decimal number"},
	{"x[x > 2]", 1, "a mask would choose another number of entries for each sample; write where(x > 2, ..., 0)"},
	{"x[7]", 1, "index 7 is outside axis 0 of the shape [4]; expected -4 to 3"},
	{"x[:, 0]", 1, "no batch axis"},
	{"x[]", 1, "the index is missing"},
	{"x[1 / 2]", 1, `an index is "1 / 2"; expected a whole number`},
	{"x[99999999999999999999]", 1, "below 2^30"},
	{"x[4:]", 1, "4: selects nothing from an axis of length 4"},
	{"x[::0]", 1, "a step cannot be 0"},
	{"W[0, [1, 2]]", 1, "only beside slices"},
	{"sum(x, 1)", 1, "an array of shape [4] has no axis 1"},
	{"sum(W, (0, -2))", 1, "none twice"},
	{"sum(x, dim=0)", 1, `sum(x, axis, keepdims) has no argument "dim"`},
	{"max(x, x)", 1, "write maximum(a, b)"},
	{"max(0, x)", 1, "write maximum(a, b)"},
	{"tanh(x, x)", 1, "too many arguments for tanh(x)"},
	{"clip(x, 0)", 1, "lacks its argument high"},
	{"clamp(x, 0, 1)", 1, "write clip"},
	{"concat(x, x)", 1, "concat takes a list"},
	{"concat([x, W])", 1, "the shapes [4] and [3, 5] may differ only"},
	{"reshape(x, [3, -1])", 1, "the 4 values of the shape [4] do not fill the shape [3, -1]"},
	{"reshape(x, [-1, -1])", 1, "do not fill"},
	{"average(x - average(x))", 1, "an average cannot depend on another"},
	{"x[None, None, None, None, None, None, None, None]", 1, "9 axes; the limit is 8"},
	{strings.Repeat("x = reshape(x[:, None] * x, [-1])\n", 6), 4, "[65536, 65536] is too large"},
	{strings.Repeat("(", 200) + "x" + strings.Repeat(")", 200), 1, "nested more than 100 deep"},
	{strings.Repeat("-", 200) + "x", 1, "nested more than 100 deep"},
	{strings.Repeat("x**", 200) + "x", 1, "nested more than 100 deep"},
	{strings.Repeat("x+", 40_000) + "x", 1, "the limit is 65536"},
}

func TestFaultsGiveTheirLineAndCause(t *testing.T) {
	for _, c := range faults {
		_, err := buildLoss(c.code, true)
		if e, ok := errors.AsType[*Error](err); !ok || e.Line != c.line || !strings.Contains(e.Error(), c.want) {
			t.Errorf("%.80q: got %#v\nwant line %d and %s", c.code, err, c.line, c.want)
		}
	}
	if _, err := buildLoss("average(x)", false); err == nil || !strings.Contains(err.Error(), "only a loss") {
		t.Errorf("an average in a layer gives %v", err)
	}
}

func TestWorkIsHoistedAsFarAsItGoes(t *testing.T) {
	model, err := buildLoss("exp(W)[:, :4] @ x * log([1, 2, 3]) / sqrt(average(x[:3]))", true)
	if err != nil {
		t.Fatal(err)
	}
	p, found := plan.WithLoss(model, 0), map[string]string{}
	stages := map[string][]plan.Loop{"once": p.Once, "member": p.PerMember, "batch": p.PerBatch}
	for _, s := range p.Steps {
		stages["sample"] = append(stages["sample"], s.Loops...)
	}
	for stage, loops := range stages {
		for _, l := range loops {
			for _, term := range l.Terms {
				found[term.Func.String()] = stage
			}
		}
	}
	for f, want := range map[string]string{"Log": "once", "Exp": "member", "Sqrt": "batch", "Div": "sample"} {
		if found[f] != want {
			t.Errorf("%s is computed for each %s, want %s", f, found[f], want)
		}
	}
}

// FuzzBuild wants one short line of error, or else a program that runs.
func FuzzBuild(f *testing.F) {
	for _, c := range faults {
		f.Add(c.code[:min(len(c.code), 500)])
	}
	f.Add("h = tanh(W[:, 1:] @ x + bias)\nconcat([softmax(h), x[::-2], argmax(x)]) / average(max(h))")
	f.Add("a = x[:, None] * x; a @= a.T; where(a > 0 or not x, a % 2, [x, 1][0]**-3)[[1, 0], ...]")
	f.Add("logsumexp(reshape([W, W**2], (5, -1)), axis=0, keepdims=True).T * mean(x) + average(x)")
	for _, c := range meanings {
		f.Add(c.code)
	}
	f.Add("h = zeros(400)\nfor i in range(400):\n  h[i] = tanh(h[i - 1] + sum(W[i % 3, i % 2:i % 2 + 4] * x))\npoisson_lpmf(3, exp(h))")
	f.Fuzz(func(t *testing.T, code string) {
		model, err := buildLoss(code, true)
		if e, ok := errors.AsType[*Error](err); ok {
			if text := e.Error(); strings.ContainsAny(text, "\r\n") || len(text) > 2000 || e.Line < 1 || e.Line > 1+strings.Count(code, "\n") {
				t.Errorf("line %d: %q", e.Line, text)
			}
			return
		}
		p := plan.WithLoss(model, 0)
		if err := cmp.Or(graph.Of(model).Verify(), p.Verify()); err != nil {
			t.Fatal(err)
		}
		if g, err := cpu.Measure(p, kernel.Must()); err != nil || g.Cost(1) > 1e5 || g.ArenaBytes() > 1<<24 {
			return
		}
		g, err := cpu.Compile(p, kernel.Plain(8)) // which checks every index
		if err != nil {
			t.Fatal(err)
		}
		a, x := g.NewArena(), g.FloatTable([]float32{1, -2, 0.5, 0}, 1)
		a.NewVector()
		a.Forward(make([]float32, params), &x, 0, 1)
		a.Observe(nil)
		a.Settle(1)
		a.Losses(nil)
	})
}

func TestJoinedLines(t *testing.T) {
	for _, c := range []struct {
		lines  string
		result bool
		want   int
	}{
		{"out = sigmoid(out)|-(y * log(out))", true, 1},
		{"x *= 2|[x[0], x[1]]", true, 1},
		{"x = 2 * (x|+ 1)|-x", true, 2},
		{"x = tanh(x)  # squash|x * 2", true, 1},
		{"a = 1  # first|b = 2", false, 1},
		{"a * x|- b * x", true, -1},
		{"y = a * x|+ b", true, -1},
		{"x = a +|x * b", true, -1},
		{"x = (a|- x)", true, -1},
		{"speed = speed + out[0]|- 0.1 * speed", false, -1},
		{"tanh(x)  # a comment|# that goes on", true, -1},
	} {
		if got := Joined(strings.Split(c.lines, "|"), c.result); got != c.want {
			t.Errorf("%q: got %d, want %d", c.lines, got, c.want)
		}
	}
}
