package formula

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// planOf returns the verified plan of code that reads a sample x of so many values.
func planOf(t *testing.T, code string, width int) *plan.Plan {
	t.Helper()
	b := new(graph.Builder)
	result, err := Build(b, code, Options{Scope: scope{"x": b.Input([]int{width})}})
	if err != nil {
		t.Fatalf("%v, in\n%s", err, code)
	}
	g := graph.Graph{Output: b.ForEachSample(result.Node)}
	if err := g.Verify(); err != nil {
		t.Fatalf("%v, in\n%s", err, code)
	}
	p := plan.Of(g)
	sizes := slices.Repeat([]int{1}, len(p.Values))
	offsets, total := p.Place(sizes, p.LastReaders())
	for _, err := range []error{p.Verify(), p.VerifyPlacement(sizes, offsets, total)} {
		if err != nil {
			t.Fatalf("%v, in\n%s\n%v", err, code, p)
		}
	}
	return p
}

// outputs returns the code's result for each sample of so many values.
func outputs(t *testing.T, code string, width int, samples []float32) []float32 {
	t.Helper()
	g, err := cpu.Compile(planOf(t, code, width), kernel.Must())
	if err != nil {
		t.Fatal(err)
	}
	n := len(samples) / width
	a, table, out := g.NewArena(), g.FloatTable(samples, n), make([]float32, n*g.OutputSize())
	a.NewVector()
	for first := 0; first < n; first += g.Tile() {
		a.Forward(nil, &table, first, n)
		a.Outputs(out[first*g.OutputSize():])
	}
	return out
}

// scanning makes a scan of every loop that can be one, or else of none, until the test ends.
func scanning(t *testing.T, all bool) {
	own, shared := scanWork, sharedScanWork
	t.Cleanup(func() { scanWork, sharedScanWork = own, shared })
	scanWork, sharedScanWork = math.MaxInt, math.MaxInt
	if all {
		scanWork, sharedScanWork = 0, 0
	}
}

// The expected values are NumPy's, but for computed indices out of range.
var meanings = []struct{ code, want string }{
	{"s = 0\nfor i in range(4): s = 10 * s + x[i]\ns", "3142"},
	{"s = 0\nfor i in range(3, -1, -1):\n  s = 10 * s + x[i]", "2413"},
	{"s = 5\nfor i in range(0):\n  s = 0\ns", "5"},
	{"n = len(x) + 1\nh = zeros(n)\nfor i in range(n): h[i] = h[i - 1] + i\nh", "0 1 3 6 10"},
	{"s = 0\nfor i in range(4):\n  for j in range(i):\n    s += x[j]\ns", "15"},
	{"s = 0\nfor i in range(1, 5): s += sum(x[:i])\ns", "25"},
	{"s = 0\nfor i in range(9): s += x[i // 3] * x[i % 4]\ns", "66"},
	{"h = x[:1]\nfor i in range(5): h = concat([h, h[-1] + 1])\nh", "3 4 5 6 7 8"},
	{"a, b = 0, 1\nfor _ in range(10): a, b = b, a + b\na", "55"},
	{"h = x\nh[0] = 9\n[h[0], x[0]]", "9 3"},
	{"h = zeros([2, 3])\nh[:, ::2] = [[1], [2]]\nh[1, 1] -= 7\nh", "1 0 1 2 -7 2"},
	{"h = x\nh[[3, 0, 3]] = [7, 8, 9]\nh[::-2] += [10, 20]\nh", "8 21 4 19"},
	{"h = x\nh[0], h[1] = h[1], h[0]\nh", "1 3 4 2"},
	{"def f(a, by=2):\n  a = a * by\n  return a, a + k\nk = 1\np, q = f(x[0])\n[p, q, f(1, by=5)[1]]", "6 7 6"},
	{"def twice(f, v): return f(f(v))\ndef g(v): v + 1\n[twice(g, 1), twice(sqrt, 16)]", "3 2"},
	{"def outer_one(a):\n  def inner(b): return a - b\n  return inner(1)\nouter_one(x)", "2 0 3 1"},
	{"(a, b), c = reshape(x, [2, 2])\nconcat([b, a, c])", "1 3 4 2"},
	{"norm = 2\ndef log(v): return 7\n[norm * norm([3, 4]), log(1), log2(8)]", "10 7 3"},
	{"h, k, j = zeros(12), 0, 0\nfor i in range(6):\n  h[k] = x[j]\n  k += 2\n  j = (j + i) % 4\nh[k - 1] = k\nh", "3 0 3 0 1 0 2 0 4 0 4 12"},
	{"s = 0\nfor i in range(9): s += x[(2 * i) % 4 + 1] + x[i - i // 4 * 4]\ns", "36"},
	{"x[x]", "2 1 NaN 4"},
	{"k = -1\n[x[k], x[-1], x[x[0] / 2], x[x[0] * nan]]", "NaN 2 NaN NaN"},
	{"(2 * arange(100))[x * 30]", "180 60 NaN 120"},
	{"outer(arange(20), x)[x[:2]]", "9 3 12 6 3 1 4 2"},
	{"T = reshape(arange(12), [3, 4])\nconcat([T[x[1], x[0]], T[:, x[3]], T[x[1], x[2]], T[x[1:] // 2, 1]])", "7 2 6 10 NaN 1 9 5"},
	{"[7 // 2, -7 // 2, x[0] // 0.1, ceil(-x[0] / 2), trunc(-x[0] / 2)]", "3 -4 29 -1 -1"},
	{"concat([argmin(x), prod(x), var(x), std(x[:2]), var(x[:2], ddof=1), median(x), median(x[:3])])", "1 24 1.25 1 2 2.5 3"},
	{"[any(x > 3), all(x > 3), isinf(x[0] / 0), isfinite(nan * x[0]), median(concat([x, nan]))]", "1 0 1 0 NaN"},
	{"concat([cumsum(x), cumprod(x), cumsum(x[0] + zeros(70))[[0, 33, 69]]])", "3 4 8 10 3 3 12 24 3 102 210"},
	{"sort(concat([x, nan, inf, -x[1]]))", "-1 1 2 3 4 +Inf NaN"},
	{"sort([x, 5 - x], axis=0)", "2 1 1 2 3 4 4 3"},
	{"concat([diff(x), diff(x, 2), roll(x, 1), flip(x)])", "-2 3 -2 5 -5 2 3 1 4 2 4 1 3"},
	{"roll(reshape(x, [2, 2]), -1) + stack([x[:2], x[2:]], axis=1)", "4 8 3 5"},
	{"concat([arange(2, 9, 3), linspace(0, x[0], 4), diag(outer(x, x)), sum(diag(x), axis=0), eye(2)[1]])", "2 5 8 0 1 2 3 9 1 16 4 3 1 4 2 0 1"},
	{"concat([cross(x[:3], [1, 0, 0]), polyval(x, 10), interp([-5, 0.5, 2, 3, 9, nan], arange(4), x)])", "0 4 -1 3142 3 2 4 2 2 NaN"},
	{"[[1, 0, -1, 0], [0, 0, 0, 0], [0, 2, 0, 3]] @ x + [1, 2, 3]", "0 2 11"},
	{"M = [[1, 0], [0, -1], [2, 3]]\n[M @ reshape(x, [2, 2]), (reshape(x, [2, 2]) @ M.T).T]", "3 1 -4 -2 18 8 3 4 -1 -2 9 14"},
	{"solve([[0, 2], [4, 0]], reshape(x, [2, 2]))", "1 0.5 1.5 0.5"},
	{"conv(x[None], [[[1, 10]], [[0, -1]]], stride=2, pad=1)", "30 41 2 -3 -4 0"},
	{"inv([[[x[2]]], [[x[3]]]])", "0.25 0.5"},
	{"cholesky([[x[2], 99], [x[3], 10]])", "2 0 1 3"},
}

func TestWhatCodeMeans(t *testing.T) {
	for _, all := range []bool{false, true} {
		scanning(t, all)
		for _, c := range meanings {
			if got := strings.Trim(fmt.Sprint(outputs(t, c.code, 4, []float32{3, 1, 4, 2})), "[]"); got != c.want {
				t.Errorf("%s\ngives %s with scans %t; want %s", c.code, got, all, c.want)
			}
		}
	}
}

// A loopWriter writes random loops over two long arrays, a short one and two numbers.
type loopWriter struct {
	*rand.Rand
	strings.Builder
	counters []string
}

func (w *loopWriter) oneOf(texts ...string) string { return texts[w.IntN(len(texts))] }

func (w *loopWriter) index() string {
	i, j := w.oneOf(w.counters...), w.oneOf(w.counters...)
	return w.oneOf(i, i+" - 1", "2 * "+i+" + "+j, "-"+i, "("+i+" * 7 + "+j+") % 11", i+" // 2", "0", "-1")
}

func (w *loopWriter) number() string {
	return w.oneOf("p", "q", w.oneOf(w.counters...), "x["+w.index()+"]", "a["+w.index()+"]", "b["+w.index()+"]", "mean(b)", "s[1]", "a[argmax(s)]")
}

func (w *loopWriter) block(depth int) {
	indent, counter := strings.Repeat("  ", depth), fmt.Sprint("i", depth)
	fmt.Fprintf(&w.Builder, "%sfor %s in range(%s):\n", indent, counter, w.oneOf("4", "5", "1, 7", "8, 0, -2"))
	w.counters = append(w.counters, counter)
	for range 1 + w.IntN(4) {
		if depth < 2 && w.IntN(4) == 0 {
			w.block(depth + 1)
			continue
		}
		value := "sin(" + w.number() + " + " + w.number() + ")"
		slice := fmt.Sprintf("[%s:%[1]s + 3]", counter)
		fmt.Fprintf(&w.Builder, "%s  %s\n", indent, w.oneOf(
			"p = "+value, "p, q = q, "+value, "a["+w.index()+"] = "+value, "b["+w.index()+"] += "+value, "a["+w.index()+"] = "+value,
			"a, b = b, a", "b = a", "a = 0.5 * (a + b)", "s = a"+slice+" * "+value, "b"+slice+" = s", "s["+counter+" % 3] = "+value))
	}
	w.counters = w.counters[:depth]
}

func TestAScanHasTheBitsOfItsLoopWrittenOut(t *testing.T) {
	for seed := range uint64(400) {
		w := loopWriter{Rand: rand.New(rand.NewPCG(seed, 0))}
		w.WriteString("a, b, s, p, q = x, zeros(40), x[:3], 0, x[5]\n")
		w.block(0)
		w.WriteString(w.oneOf("concat([a, b, s, p, q])", "a", "b", "p + s"))
		samples := make([]float32, 40*(1+w.IntN(40)))
		for i := range samples {
			samples[i] = w.Float32()
		}
		scanning(t, false)
		want := outputs(t, w.String(), 40, samples)
		scanning(t, true)
		if got := outputs(t, w.String(), 40, samples); !slices.Equal(got, want) {
			t.Fatalf("%s\ngives %v as a scan, and %v written out\n%v", w.String(), got[:3], want[:3], planOf(t, w.String(), 40))
		}
	}
}

func TestALongLoopIsPlannedOnceAndFillsItsArrayInPlace(t *testing.T) {
	const code = "h = zeros([N, N])\nfor i in range(N):\n  for j in range(N):\n    h[i, j] = tanh(h[i - 1, j] + h[i, j - 1] + x[j % 4])\nh[-1]"
	short, long := planOf(t, strings.ReplaceAll(code, "N", "400"), 4), planOf(t, strings.ReplaceAll(code, "N", "4000"), 4)
	if len(long.Steps) != len(short.Steps) || long.SampleWork() > 100*4000*4000 {
		t.Errorf("%d steps become %d, with %d operations:\n%v", len(short.Steps), len(long.Steps), long.SampleWork(), long)
	}
}

func TestFillingAnArrayFromNoSampleBecomesAScanAtAnyLength(t *testing.T) {
	for _, n := range []string{"3000", "6000", "8000", "100000"} {
		code := "h, k = zeros(N), 0\nfor i in range(N):\n  h[k] = sin(0.1 * i)\n  k += 1\nh[x]"
		p := planOf(t, strings.ReplaceAll(code, "N", n), 4)
		if !slices.ContainsFunc(p.Steps, func(s plan.Step) bool { return s.Op == plan.Repeat }) {
			t.Errorf("a loop of %s steps is written out", n)
		}
	}
}
