package flat

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const nested = `input: [4]
layers:
  - type: repeat
    times: 2
    act: tanh
    layers:
      - {type: sympnet, update: p, h: -0.1, width: 3, act: identity}
      - type: residual
        name: block
        layers:
          - {type: layernorm, eps: 0.001}
          - type: repeat
            times: 2
            layers:
              - {type: dense, out: 4, bias: false, name: mix}
        shortcut:
          - type: batchnorm
            mean: [1, 2, 3, 4]
            var: 0.5
  - {type: sympnet, update: q, h: 1}
  - {type: diagonal, out: 6, sparsity: 0.5, softness: 0.1}
`

func editNested(oldNew ...string) string { return strings.NewReplacer(oldNew...).Replace(nested) }

func nestedLayers() []Layer {
	return []Layer{
		Repeat{Times: 2, Act: Tanh, Layers: []Layer{
			SympNet{Update: P, H: -0.1, Width: 3, Linear: true},
			Residual{
				Name:     "block",
				Layers:   []Layer{LayerNorm{Eps: 0.001}, Repeat{Times: 2, Layers: []Layer{Dense{Out: 4, NoBias: true, Name: "mix"}}}},
				Shortcut: []Layer{BatchNorm{Mean: []float64{1, 2, 3, 4}, Var: []float64{0.5}}},
			},
		}},
		SympNet{Update: Q, H: 1},
		Diagonal{Out: 6, Sparsity: 0.5, Softness: 0.1},
	}
}

func TestNestedBlocksInAFile(t *testing.T) {
	want := mustNew(t, Shape{4}, nestedLayers()...)
	if got, err := Parse([]byte(nested)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	roundTrip(t, want)
}

func TestTensorsInBlocks(t *testing.T) {
	var got []string
	for _, tensor := range mustNew(t, Shape{4}, nestedLayers()...).Tensors() {
		got = append(got, fmt.Sprint(tensor.Name, tensor.Shape))
	}
	want := []string{
		"sympnet1.K[3, 2]", "sympnet1.a[3]", "sympnet1.b[3]", "layernorm1.weight[4]", "layernorm1.bias[4]",
		"mix-1-1.weight[4, 4]", "mix-1-2.weight[4, 4]", "batchnorm1.weight[4]", "batchnorm1.bias[4]",
		"sympnet2.K[3, 2]", "sympnet2.a[3]", "sympnet2.b[3]", "layernorm2.weight[4]", "layernorm2.bias[4]",
		"mix-2-1.weight[4, 4]", "mix-2-2.weight[4, 4]", "batchnorm2.weight[4]", "batchnorm2.bias[4]",
		"sympnet3.K[2, 2]", "sympnet3.a[2]", "sympnet3.b[2]", "diagonal1.V[6, 4]", "diagonal1.alpha[6]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestBlocksAreImmutable(t *testing.T) {
	layers := nestedLayers()
	m := mustNew(t, Shape{4}, layers...)
	for _, exposed := range []any{layers, m.Nodes(), m.Tensors()} {
		clearSlices(reflect.ValueOf(exposed))
	}
	if !reflect.DeepEqual(m, mustNew(t, Shape{4}, nestedLayers()...)) {
		t.Errorf("the model changed to %+v", m)
	}
}

var nestedFaults = []struct{ text, want string }{
	{editNested("bias", "bais"), `line 15: unknown dense key "bais"; did you mean "bias"?`},
	{editNested("shortcut", "shortcat"), `line 16: unknown residual key "shortcat"; did you mean "shortcut"?`},
	{editNested("out: 4", "out: 5"), "line 8: layer 3 (block-1): its layers give [5], but its shortcut gives [4]"},
	{editNested("2, 3, 4", "2"), "line 18: layer 8 (batchnorm1): mean has 2 values"},
	{editNested("var: 0.5", "var: -1"), "line 19: layer 8 (batchnorm1): var is -1"},
	{editNested("var: 0.5", "name: block"), `line 19: layer 8: the name "block-1" is taken by layer 3`},
	{editNested("eps: 0.001", "eps: 0"), "line 11: eps is 0; expected a positive number"},
	{editNested("            times: 2", "            times: 0"), "line 13: times is 0"},
	{editNested("            times: 2\n", ""), "line 12: times is missing"},
	{editNested("[4]", "[5]"), "line 7: layer 2 (sympnet1): its input is [5]; expected a vector of even length"},
	{editNested("update: p", "update: both"), `line 7: unknown update "both"; expected one of q, p`},
	{editNested("h: -0.1", "h: 0"), "line 7: layer 2 (sympnet1): h is 0"},
	{editNested("sparsity: 0.5", "sparsity: 90"), "line 21: layer 17 (diagonal1): sparsity is 90"},
	{editNested("sparsity: 0.5", "sparsity: 0.99"), "low enough to keep an entry"},
	{"input: 1\nlayers:\n- type: residual\n  layers: []", "line 4: layer 1 (residual1): layers is empty"},
	{"input: 1\nlayers:\n- type: residual\n  layers: {type: flatten}", "line 4: layers is a mapping; expected a list"},
	{"input: 1\nlayers: &a [{type: residual, layers: *a}]", "line 2: nested more than 64 deep"},
	// Only the second repetition does not fit.
	{"input: [1, 3]\nlayers:\n- type: repeat\n  times: 2\n  layers:\n  - {type: maxpool, kernel: 2}", "line 6: layer 3 (maxpool2): kernel 2"},
}

func TestFaultsInBlocksGiveTheirLine(t *testing.T) {
	for _, c := range nestedFaults {
		_, err := Parse([]byte(c.text))
		wantError(t, err, c.want)
	}
}

// repeats returns a file with one layer in that many repeats.
func repeats(depth, times int) []byte {
	open := fmt.Sprintf("{type: repeat, times: %d, layers: [", times)
	return []byte("input: 2\nlayers: [" + strings.Repeat(open, depth) + "layernorm" + strings.Repeat("]}", depth) + "]")
}

func TestRepeatsPastTheLimitsCostNoMoreThanThoseWithin(t *testing.T) {
	parse := func(text []byte) (bytes uint64, err error) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = Parse(text)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc, err
	}
	if _, err := Parse(repeats(maxDepth-1, 1)); err != nil {
		t.Error(err)
	}
	most, err := parse(repeats(1, maxLayers-1))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		depth, times int
		want         string
	}{
		{1, maxLayers, "too many layers; the limit is 16384"},
		{1, 10_000_000, "too many layers"},
		{4, 1000, "too many layers"},
		{maxDepth - 1, maxValues, "too many layers"},
		{maxDepth, 1, "nested too deep; the limit is 16"},
	} {
		bytes, err := parse(repeats(c.depth, c.times))
		if wantError(t, err, c.want); bytes > 2*most {
			t.Errorf("%d repeats of %d times took %d bytes; the largest that is accepted takes %d", c.depth, c.times, bytes, most)
		}
	}
}

func TestABlockThatHoldsItselfIsRefused(t *testing.T) {
	layers := make([]Layer, 1)
	layers[0] = Residual{Layers: layers}
	_, err := New(Shape{1}, layers...)
	wantError(t, err, "nested too deep")
}
