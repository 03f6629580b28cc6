package flat

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

func mustNew(t testing.TB, input Shape, layers ...Layer) *Model {
	t.Helper()
	m, err := New(input, layers...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("error is %v\nwant one line with %s", err, want)
	}
}

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
			t.Errorf("panic is %s, want %s", got, want)
		}
	}()
	f()
}

func TestNodesHaveDefaultsFilledIn(t *testing.T) {
	m := mustNew(t, Shape{2, 9, 12},
		Normalize{Std: []float64{255}},
		&Conv{Out: 4, Stride: 2, Axes: []Window{{Kernel: 3, Pad: 1}, {Kernel: 2, Dilation: 3}}, Act: ReLU},
		AvgPool{Axes: []Window{{Kernel: 2}, {Kernel: 1}}},
		Dense{Out: 3, NoBias: true, Name: "mix"},
		Dense{Out: 1})
	want := []Node{{
		Name: "normalize1", In: Shape{2, 9, 12}, Out: Shape{2, 9, 12},
		Layer: Normalize{Mean: []float64{0, 0}, Std: []float64{255, 255}, Name: "normalize1"},
	}, {
		Name: "conv1", Act: ReLU, In: Shape{2, 9, 12}, Out: Shape{4, 5, 5},
		Layer:   Conv{Out: 4, Groups: 1, Axes: []Window{{3, 2, 1, 1}, {2, 2, 0, 3}}, Act: ReLU, Name: "conv1"},
		Tensors: []Tensor{{"conv1.weight", Shape{4, 2, 3, 2}, 0}, {"conv1.bias", Shape{4}, 48}},
	}, {
		Name: "avgpool1", In: Shape{4, 5, 5}, Out: Shape{4, 2, 5},
		Layer: AvgPool{Axes: []Window{{2, 2, 0, 1}, {1, 1, 0, 1}}, Name: "avgpool1"},
	}, {
		Name: "mix", In: Shape{4, 2, 5}, Out: Shape{4, 2, 3},
		Layer:   Dense{Out: 3, NoBias: true, Name: "mix"},
		Tensors: []Tensor{{"mix.weight", Shape{3, 5}, 52}},
	}, {
		Name: "dense2", In: Shape{4, 2, 3}, Out: Shape{4, 2, 1},
		Layer:   Dense{Out: 1, Name: "dense2"},
		Tensors: []Tensor{{"dense2.weight", Shape{1, 3}, 67}, {"dense2.bias", Shape{1}, 70}},
	}}
	if got := m.Nodes(); !reflect.DeepEqual(got, want) {
		t.Errorf("nodes are\n%+v\nwant\n%+v", got, want)
	}
	for i, want := range []int64{0, 100 * 12, 0, 24 * 5, 8 * 3} {
		if got := m.Nodes()[i].MultiplyAdds(); got != want {
			t.Errorf("node %d has %d multiply-adds, want %d", i, got, want)
		}
	}
}

func TestNewRefuses(t *testing.T) {
	image := Shape{4, 8, 8}
	one := func(l Layer) []Layer { return []Layer{l} }
	for _, c := range []struct {
		input  Shape
		layers []Layer
		want   string
	}{
		{nil, one(Flatten{}), "input has 0 axes"},
		{slices.Repeat(Shape{1}, 9), one(Flatten{}), "input has 9 axes"},
		{Shape{3, 0}, one(Flatten{}), "axis of length 0"},
		{Shape{math.MaxInt/2 + 1, 4}, one(Flatten{}), "too large"},
		{image, nil, "no layers"},
		{image, one(nil), "layer 1 is nil"},
		{image, slices.Repeat(one(Flatten{}), maxLayers+1), "too many layers"},
		{image, one(Flatten{Act: 12}), "act is Activation(12)"},
		{image, one(Flatten{Name: "a b"}), `name is "a b"`},
		{image, one(Flatten{Name: "a\xff"}), `name is "a\xff"`},
		{image, one(Flatten{Name: strings.Repeat("a", 129)}), "up to 128 bytes"},
		{image, []Layer{Flatten{Name: "flatten2"}, Flatten{}}, `layer 2: the name "flatten2" is taken by layer 1`},
		{image, one(Dense{}), "layer 1 (dense1): out is 0"},
		{image, one(Dense{Out: maxValues}), "its output [4, 8, 67108864] is too large"},
		{Shape{1 << 15}, one(Dense{Out: 1 << 15}), "its bias [32768] takes the model past the limit"},
		{Shape{1 << 26}, one(Dense{Out: 1 << 26}), "its weight"},
		{image, one(Conv{Out: 1}), "kernel is 0"},
		{image, one(Conv{Out: 1, Kernel: 9}), "kernel 9 is larger than its input [4, 8, 8]"},
		{image, one(Conv{Out: 1, Kernel: 3, Dilation: 4}), "spans 9"},
		{image, one(Conv{Out: 1, Kernel: 1 << 26, Dilation: 1 << 26}), "larger than its input"},
		{image, one(Conv{Out: 1, Kernel: 1, Stride: -1}), "stride is -1"},
		{image, one(Conv{Out: 1, Kernel: 1, Pad: math.MaxInt}), "pad is"},
		{image, one(Conv{Out: 1, Kernel: 1, Pad: 1 << 20, Stride: 1 << 20}), "the padded input"},
		{image, one(Conv{Out: 6, Kernel: 1, Groups: 3}), "groups is 3"},
		{image, one(Conv{Out: 6, Kernel: 1, Groups: 4}), "groups is 4"},
		{image, one(Conv{Out: 1, Axes: []Window{{Kernel: 1}}}), "settings are 1-D"},
		{image, one(Conv{Out: 1, Kernel: 1, Axes: []Window{{}, {Kernel: 2}}}), "kernel is set both"},
		{Shape{8}, one(Conv{Out: 1, Kernel: 1}), "its input is [8]"},
		{Shape{1, 2, 2, 2}, one(MaxPool{Kernel: 1}), "its input is [1, 2, 2, 2]"},
		{image, one(MaxPool{Kernel: 3, Pad: 2}), "pad is 2"},
		{image, one(MaxPool{Kernel: -2}), "kernel is -2"},
		{image, one(AvgPool{Kernel: 2, Axes: []Window{{Dilation: 2}, {}}}), "a pool has none"},
		{Shape{8}, one(GlobalAvgPool{}), "its input is [8]"},
		{image, one(Reshape{Shape: Shape{255}}), "size 255; expected 256"},
		{image, one(Reshape{Shape: Shape{-16, -16}}), "length -16"},
		{image, one(Normalize{Mean: []float64{1, 2}}), "mean has 2 values"},
		{image, one(Normalize{Mean: []float64{math.NaN()}}), "mean is NaN"},
		{image, one(Normalize{Std: []float64{0}}), "std is 0"},
		{image, one(Normalize{Std: []float64{1e-60}}), "std is 1e-60"},
		{Shape{1 << 26}, one(Normalize{}), "too long"},
		{Shape{1 << 16}, slices.Repeat(one(Normalize{}), 65), "layer 65 (normalize65): too many means"},
	} {
		_, err := New(c.input, c.layers...)
		wantError(t, err, c.want)
	}
}

func TestNewAcceptsModelsAtTheLimits(t *testing.T) {
	if m := mustNew(t, Shape{1 << 15}, Dense{Out: 1 << 15, NoBias: true}); m.Len() != maxParameters {
		t.Errorf("Len is %d, want %d", m.Len(), maxParameters)
	}
	m := mustNew(t, Shape{maxValues}, slices.Repeat([]Layer{Softmax{}}, maxLayers)...)
	if m.Len() != 0 || len(m.Init(1)) != 0 || len(m.Tensors()) != 0 {
		t.Errorf("softmax layers have %d parameters", m.Len())
	}
	roundTrip(t, m)
}

func TestModelIsImmutable(t *testing.T) {
	build := func() (Shape, []Layer) {
		return Shape{2, 4}, []Layer{
			Normalize{Mean: []float64{1, 2}, Std: []float64{3, 4}},
			Conv{Out: 2, Axes: []Window{{Kernel: 1}}},
			MaxPool{Axes: []Window{{Kernel: 2}}},
			Reshape{Shape: Shape{4}},
		}
	}
	input, layers := build()
	m := mustNew(t, input, layers...)
	for _, exposed := range []any{input, layers, m.Input(), m.Output(), m.Nodes(), m.Tensors()} {
		clearSlices(reflect.ValueOf(exposed))
	}
	if _, err := m.WithLoss(Loss{Kind: MSE}); err != nil {
		t.Fatal(err)
	}
	input, layers = build()
	if !reflect.DeepEqual(m, mustNew(t, input, layers...)) {
		t.Errorf("the model changed to %+v", m)
	}
}

func clearSlices(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		clearSlices(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			clearSlices(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			clearSlices(v.Index(i))
		}
		v.Clear()
	}
}

func TestView(t *testing.T) {
	m := mustNew(t, Shape{2}, Dense{Out: 2}, Dense{Out: 1})
	params := []float32{0, 1, 2, 3, 4, 5, 6, 7, 8}
	if got := m.View(params, "dense1.bias"); &got[0] != &params[4] || len(got) != 2 || cap(got) != 2 {
		t.Errorf("view is %v with capacity %d, want params[4:6:6]", got, cap(got))
	}
	if n := testing.AllocsPerRun(10, func() { m.View(params, "dense2.weight")[0]++ }); n != 0 {
		t.Errorf("View allocates %v times", n)
	}
	wantPanic(t, "length 8, but the model has 9", func() { m.View(params[1:], "dense1.bias") })
	wantPanic(t, `did you mean "dense2.weight"`, func() { m.View(params, "dense2.wieght") })
}

func TestLossResolve(t *testing.T) {
	got, err := Loss{Kind: Huber, L1: 2}.resolve()
	if want := (Loss{Kind: Huber, Scale: 1, L1: 2, Delta: 1}); !reflect.DeepEqual(got, want) || err != nil {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for want, loss := range map[string]Loss{
		"the loss is none":         {},
		"the loss is LossKind(99)": {Kind: 99},
		"needs code":               {Kind: FormulaLoss},
		"takes no code":            {Kind: MSE, Code: "out"},
		"takes no targets":         {Kind: MSE, Classes: true},
		"both Classes and Targets": {Code: "out", Classes: true, Targets: 1},
		"scale is -1":              {Kind: MSE, Scale: -1},
		"l1 is NaN":                {Kind: MSE, L1: math.NaN()},
		"l2 is +Inf":               {Kind: MSE, L2: math.Inf(1)},
		"only huber":               {Kind: MSE, Delta: 2},
	} {
		_, err := mustNew(t, Shape{1}, Flatten{}).WithLoss(loss)
		wantError(t, err, want)
	}
}

func TestOutputLengthCountsTheWindowsThatFit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		length, w := rapid.IntRange(1, 12).Draw(t, "length"), drawWindow(t)
		want := 0
		for first := -w.Pad; first+(w.Kernel-1)*w.Dilation < length+w.Pad; first += w.Stride {
			want++
		}
		got := 0
		if m, err := New(Shape{1, length}, Conv{Out: 1, Axes: []Window{w}}); err == nil {
			got = m.Output()[1]
		}
		if got != want {
			t.Fatalf("%d outputs, want %d", got, want)
		}
	})
}

func TestRandomModels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t)
		end := 0
		for _, tensor := range m.Tensors() {
			if tensor.Offset != end {
				t.Fatalf("%s is at %d, want %d", tensor.Name, tensor.Offset, end)
			}
			end += tensor.Shape.Size()
		}
		if end != m.Len() {
			t.Fatalf("the tensors end at %d, want %d", end, m.Len())
		}
		var layers []Layer
		for _, n := range m.Nodes() {
			layers = append(layers, n.Layer)
		}
		if again, err := New(m.Input(), layers...); err != nil || !reflect.DeepEqual(again.nodes, m.nodes) {
			t.Fatalf("its own layers make %+v, %v; want %+v", again, err, m)
		}
		roundTrip(t, m)
	})
}

func drawWindow(t *rapid.T) Window {
	small := rapid.IntRange(1, 4)
	return Window{small.Draw(t, "kernel"), small.Draw(t, "stride"), small.Draw(t, "pad") - 1, small.Draw(t, "dilation")}
}

// drawModel chains those of some random layers that fit.
func drawModel(t *rapid.T) *Model {
	input := Shape(rapid.SliceOfN(rapid.IntRange(1, 12), 1, 3).Draw(t, "input"))
	layers := []Layer{Activate{}}
	m, _ := New(input, layers...)
	for range rapid.IntRange(0, 8).Draw(t, "layers") {
		f := drawLayer(t, m.Output()).form()
		if f.act != nil {
			*f.act = Activation(rapid.IntRange(0, int(Step)).Draw(t, "act"))
		}
		*f.name = rapid.OneOf(rapid.Just(""), rapid.StringN(1, 4, -1),
			rapid.SampledFrom([]string{"null", "~", "1e3", "<<", "*a", "a:b", `"\`, "conv1"})).Draw(t, "name")
		if longer, err := New(input, append(layers, f.layer)...); err == nil {
			m, layers = longer, append(layers, f.layer)
		}
	}
	factor := rapid.Float64Range(0, math.MaxFloat64)
	if withLoss, err := m.WithLoss(Loss{
		Kind:  LossKind(rapid.IntRange(0, int(ErrorRate)).Draw(t, "loss")),
		Scale: factor.Draw(t, "scale"), L1: factor.Draw(t, "l1"), L2: factor.Draw(t, "l2"),
		Delta: rapid.SampledFrom([]float64{0, 0.7}).Draw(t, "delta"),
	}); err == nil {
		return withLoss
	}
	return m
}

func drawLayer(t *rapid.T, in Shape) Layer {
	switch rapid.IntRange(0, 7).Draw(t, "block") {
	case 6:
		return Repeat{Times: rapid.IntRange(1, 3).Draw(t, "times"), Layers: []Layer{drawLayer(t, in), Activate{Name: "inner"}}}
	case 7:
		layers := []Layer{drawLayer(t, in)}
		return Residual{Layers: layers, Shortcut: layers[:rapid.IntRange(0, 1).Draw(t, "shortcut")]}
	}
	var axes, poolAxes []Window
	for range in[1:] {
		w := drawWindow(t)
		axes, poolAxes = append(axes, w), append(poolAxes, Window{Kernel: w.Kernel, Stride: w.Stride - 1, Pad: w.Pad / 2})
	}
	out, noBias := rapid.IntRange(1, 6).Draw(t, "out"), rapid.Bool().Draw(t, "noBias")
	numbers := rapid.SliceOfN(rapid.Float64Range(minStd, math.MaxFloat32), in[0], in[0])
	return rapid.SampledFrom([]Layer{
		Conv{Out: out, Axes: axes, NoBias: noBias}, Conv{Out: in[0], Groups: in[0], Kernel: 1},
		MaxPool{Axes: poolAxes}, AvgPool{Axes: poolAxes}, Dense{Out: out, NoBias: noBias},
		Normalize{Mean: []float64{-0.1}, Std: numbers.Draw(t, "std")},
		Reshape{Shape: Shape{1, in.Size()}}, GlobalAvgPool{}, Flatten{}, Activate{}, Softmax{},
		BatchNorm{Var: numbers.Draw(t, "var")}, LayerNorm{Eps: float64(out - 1)}, Diagonal{Out: out, Sparsity: float64(out-1) / 7},
		SympNet{Update: Q, H: 1e-7, Linear: noBias}, SympNet{Update: P, H: -2, Width: out, Act: Sin},
	}).Draw(t, "layer")
}

func roundTrip(t rapid.TB, m *Model) {
	t.Helper()
	text, err := m.MarshalText()
	if err != nil {
		t.Fatal(err)
	}
	again, err := Parse(text)
	if err == nil && m.simulation != nil {
		m.simulation.locate, again.simulation.locate = nil, nil // functions are never equal
	}
	if err != nil || !reflect.DeepEqual(withGraphAsText(again), withGraphAsText(m)) {
		t.Fatalf("%s\nparses as %+v, %v\nwant %+v", text, again, err, m)
	}
}

// withGraphAsText lets models be compared whose graphs hold NaN, which equals nothing.
func withGraphAsText(m *Model) []any {
	rest := *m
	rest.holder = holder{}
	return []any{rest, graph.Of(m).String()}
}
