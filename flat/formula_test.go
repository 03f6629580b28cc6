package flat

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const formulas = `input: [4]
layers:
  - {type: dense, out: 3, name: h}
  - type: repeat
    times: 2
    layers:
      - {type: formula, code: "concat([h, input])"}
      - {type: dense, out: 2, name: h}
      - {type: activation, from: h}
  - type: formula
    params: {W: [5, 2], w: {shape: [5], init: 1.5}, s: [], n: {shape: [5, 1], init: 0}}
    reads: {first: h-1}
    code: |
      # W and w differ.
      a = W @ (x + first)

      sum(a * w + s + n.T)
loss:
  type: formula
  targets: 2
  code: |
    gap = out - y[0]
    y[1] * gap**2
`

func editFormulas(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(formulas) }

func mustParse(t *testing.T, text string) *Model {
	t.Helper()
	m, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNamesInARepeatMeanTheLatestRepetition(t *testing.T) {
	m := mustParse(t, formulas)
	body := m.Nodes()[1].Body
	if !slices.Equal(body[0].Out, Shape{7}) || !slices.Equal(body[3].Out, Shape{6}) || body[2].From != "h-1" || body[5].From != "h-2" {
		t.Errorf("the repeat has the nodes %+v", body)
	}
	roundTrip(t, m)
	var layers []Layer
	for _, n := range m.Nodes() {
		layers = append(layers, n.Layer)
	}
	if again, err := mustNew(t, m.Input(), layers...).WithLoss(m.Loss()); err != nil || !reflect.DeepEqual(again, m) {
		t.Errorf("its own layers make another model, or the error %v", err)
	}
}

func TestAFormulasTensorsAndTheirStart(t *testing.T) {
	m := mustParse(t, formulas)
	last, params := m.Nodes()[2], m.Init(1)
	at := m.Len() - 21
	want := []Tensor{{"formula3.W", Shape{5, 2}, at}, {"formula3.w", Shape{5}, at + 10}, {"formula3.s", Shape{}, at + 15}, {"formula3.n", Shape{5, 1}, at + 16}}
	if !reflect.DeepEqual(last.Tensors, want) || !slices.Equal(last.Out, Shape{1}) || last.MultiplyAdds() != 10 {
		t.Errorf("got %+v", last)
	}
	if slices.Contains(params[at:at+10], 0) || !slices.Equal(params[at+10:], []float32{1.5, 1.5, 1.5, 1.5, 1.5, 0, 0, 0, 0, 0, 0}) {
		t.Errorf("the parameters start as %v", params[at:])
	}
}

func TestSchemesOfParams(t *testing.T) {
	for scheme, want := range map[Scheme]float64{0: 2.0 / 500, Glorot: 2.0 / 500, He: 2.0 / 100, Normal: 1} {
		m, variance := mustNew(t, Shape{1}, Formula{Code: "x", Params: []Param{{Name: "W", Shape: Shape{400, 100}, Init: scheme}}}), 0.0
		for _, w := range m.Init(1) {
			variance += float64(w*w) / float64(m.Len())
		}
		if roundTrip(t, m); math.Abs(variance/want-1) > 0.03 {
			t.Errorf("scheme %d has the variance %g, want %g", scheme, variance, want)
		}
	}
}

func TestWhichNameHidesWhich(t *testing.T) {
	earlier := []Layer{Dense{Out: 2, Name: "input"}, Dense{Out: 3, Name: "x"}, Dense{Out: 4, Name: "pi"}, Dense{Out: 5}}
	own := func(name string) []Param { return []Param{{Name: name, Shape: Shape{6}}} }
	for _, c := range []struct {
		layer Layer
		want  int
	}{
		{Formula{Code: "input"}, 7}, {Formula{Code: "x"}, 5}, {Formula{Code: "pi"}, 4}, {Formula{Code: "dense4"}, 5},
		{Formula{Code: "x", Params: own("x")}, 6}, {Formula{Code: "input", Params: own("input")}, 6},
		{Formula{Code: "x", From: "x"}, 3}, {Activate{From: "input"}, 7},
	} {
		m := mustNew(t, Shape{7}, append(earlier, c.layer)...)
		if roundTrip(t, m); m.Output()[0] != c.want {
			t.Errorf("%+v gives %v, want [%d]", c.layer, m.Output(), c.want)
		}
	}
}

var formulaFaults = []struct{ text, want string }{
	{editFormulas("sum(a", "summ(a"), `line 17: layer 9 (formula3): in "summ(a * w + s + n.T)": unknown function`},
	{editFormulas("h, input", "h, inptu"), `line 7: layer 3 (formula1): in "concat([h, inptu])": unknown name "inptu"; did you mean "input"?`},
	{editFormulas("y[1]", "y[2]"), `line 23: the loss: in "y[2]": index 2`},
	{"input: 1\nlayers: [{type: dense, out: 1}]\nloss: {type: formula, params: {a: []}, code: (a - 3)**2}", "the loss is the same for all data"},
	{editFormulas("y[1] * gap**2", "2 * 3"), "the loss is the same for every vector"},
	{editFormulas("from: h", "from: formula3"), `line 9: layer 5 (activation1): from must name the input or an earlier layer`},
	{editFormulas("h-1", "h-3"), "line 12: layer 9 (formula3): reads must name"},
	{editFormulas("{first", "{not"), `reads gives the name "not"`},
	{editFormulas("s: []", "s: 1"), "line 11: the parameter s is 1; expected a shape such as"},
	{editFormulas("s: []", "a-b: []"), `line 11: a parameter is named "a-b"`},
	{editFormulas("s: []", "W: []"), `line 11: duplicate key "W"`},
	{editFormulas("[5, 2]", "[5, 0]"), "line 11: an entry of the shape of the parameter W is 0"},
	{editFormulas("1.5", "ones"), `line 11: init is "ones"; expected a number, a list of numbers, he, glorot or normal`},
	{editFormulas("1.5", "1e40"), "line 11: the parameter w starts at 1e+40"},
	{editFormulas("targets: 2", "targets: class"), `line 20: targets is "class"`},
	{editFormulas(`"concat([h, input])"`, "maximum(h, 0)"), "line 7: YAML ends the code at its first comma"},
	{editFormulas(`"concat([h, input])"`, "[h, h]"), "put quotes around code that starts with ["},
	{editFormulas(`, code: "concat([h, input])"`, ""), "line 7: code is missing"},
	{"input: 1\nlayers: [flatten]\nloss: formula", "line 3: a formula loss needs code"},
	{"input: 1\nlayers: [{type: repeat, times: 999, layers: [{type: formula, code: x" + strings.Repeat(" ", 9999) + "+1}]}]", "too much code"},
}

func TestFaultsInFormulasGiveTheirLineInTheFile(t *testing.T) {
	for _, c := range formulaFaults {
		for _, text := range []string{c.text, strings.ReplaceAll(c.text, "\n", "\r\n")} {
			_, err := Parse([]byte(text))
			wantError(t, err, c.want)
		}
	}
}

func TestTooManyOperationsAreRefused(t *testing.T) {
	_, err := New(Shape{1}, Repeat{Times: 999, Layers: []Layer{Formula{Code: strings.Repeat("x+", 999) + "x"}}})
	wantError(t, err, "over 262144 operations")
}
