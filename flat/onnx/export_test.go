package onnx

import (
	"bytes"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func exported(t testing.TB, model *flat.Model, params []float32) []byte {
	var file bytes.Buffer
	cases.Must(0, Export(&file, model, params))(t)
	return file.Bytes()
}

// stepped returns the outputs after taking the inputs at two steps.
func stepped(t testing.TB, model *flat.Model, params, inputs []float32) []float32 {
	rows := len(inputs) / model.Input().Size()
	network, outputs, state := cases.Must(eval.NewNetwork(model))(t), make([]float32, rows*model.Output().Size()), make([]float32, rows*model.StateSize())
	for range 2 {
		network.Step(outputs, state, params, inputs)
	}
	return outputs
}

// checkRoundTrip passes over a model whose output ignores its input, and one whose loops are too long to write out. The importer refuses those.
func checkRoundTrip(t *testing.T, model *flat.Model, params, inputs []float32, tolerance float64) {
	t.Helper()
	file := exported(t, model, params)
	back, err := convert(file, nil, Options{})
	if err != nil && (strings.Contains(err.Error(), "does not depend on its input") || strings.Contains(t.Name(), "scan-table")) {
		return
	} else if err != nil {
		t.Fatalf("%v, for\n%s", err, cases.Must(model.MarshalText())(t))
	}
	again := cases.Must(flat.Parse(cases.Must(back.Model.MarshalText())(t)))(t)
	got, want := stepped(t, again, back.Params, inputs), stepped(t, model, params, inputs)
	for i := range want {
		if math.IsNaN(float64(want[i])) && math.IsNaN(float64(got[i])) {
			got[i], want[i] = 0, 0
		}
	}
	if cases.Close(t, "outputs", got, want, tolerance); t.Failed() || again.Output().String() != model.Output().String() {
		t.Fatalf("%s\ncame back as\n%s", cases.Must(model.MarshalText())(t), cases.Must(again.MarshalText())(t))
	}
}

func TestRandomModelsGoOutAndComeBack(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 30))
		model := naive.Graph(r)
		params, inputs := naive.Params(r, model), naive.Values(r, 3*model.Input().Size(), 1)
		checkRoundTrip(t, model, params, inputs, 3*naive.Tolerance(model, params, inputs))
	}
}

func TestStoredCasesGoOutAndComeBack(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		inputs := c.Data.Head(3).Inputs().Float32s()
		checkRoundTrip(t, c.Model, c.Row(0), inputs, 1e-3)
	})
}

// formulas hold what random models lack. Each reads x [6] and the parameter w [6].
var formulas = []string{
	"concat([x % w, -x % 0.3, atan2(x, w), atan2(0 * x, x), log1p(1e-6 * x) * 1e6, log1p(abs(x) * 9), abs(x) ** w, x != w, where(floor(x), 1, w)])",
	"concat([lgamma(x), erf(x), asinh(x), sort(x), cumprod(x), prod(x), median(x), x[::-2], diag(outer(x, w))])",
	"concat([w[floor(3 * x)], x[floor(3 * x)], reshape(outer(x, w)[floor(2 * abs(x[:2]))], -1), w[argmax(w)] * x])",
	"solve(outer(x, w) + 9 * eye(6), x)",
	"conv(conv(x[None], w[None, None, :3], pad=2), w[None, None, :3], stride=2, dilation=2)",
	"h = zeros(40)\nfor i in range(900):\n  h[i % 40] = 0.5 * h[(i + 7) % 40] + x[i // 150] * w[i % 6]\nh",
	"H = zeros([300, 2])\ns = x[:2]\nfor i in range(300):\n  s = tanh(s[::-1] * w[:2] + 0.01 * i)\n  H[i] = s\nH",
	"H = x[0] + zeros([200, 4])\nfor i in range(198):\n  H[i:i + 2, 1:3] = sin(H[i + 1:i + 3, :2] + w[:2])\nH",
	"s = x\nfor i in range(20):\n  for j in range(40):\n    s = 0.9 * sin(s) + w[(i + j) % 6]\ns",
}

func TestFormulasGoOutAndComeBack(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for _, code := range formulas {
		model := cases.Must(flat.New(flat.Shape{6}, flat.Formula{Code: code, Params: []flat.Param{{Name: "w", Shape: flat.Shape{6}}}}))(t)
		checkRoundTrip(t, model, naive.Values(r, 6, 1), naive.Values(r, 30, 1), 1e-4)
	}
}

func TestWhatCannotGoOutIsRefusedByName(t *testing.T) {
	dense := cases.Must(flat.New(flat.Shape{1}, flat.Dense{Out: 1}))(t)
	simulator := cases.Must(flat.Parse([]byte("simulator: {steps: 1, params: {a: {init: 0}}, step: loss = a}")))(t)
	for want, err := range map[string]error{
		"NaN in dense1.bias": Export(io.Discard, dense, []float32{0, float32(math.NaN())}),
		"has 2 parameters":   Export(io.Discard, dense, nil),
		"simulator":          Export(io.Discard, simulator, []float32{0}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}
