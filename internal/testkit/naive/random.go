package naive

import (
	"math/rand/v2"

	"github.com/nograd-go/nograd/flat"
)

// Model returns a small random model. It has no step activation, which would magnify rounding.
func Model(r *rand.Rand) *flat.Model { return randomModel(r, 0) }

// Graph is like [Model], but half of its layers are formulas, and some read earlier layers.
func Graph(r *rand.Rand) *flat.Model { return randomModel(r, 0.5) }

func randomModel(r *rand.Rand, formulas float64) *flat.Model {
	input := flat.Shape{1 + r.IntN(6)}
	for range r.IntN(3) {
		input = append(input, 1+r.IntN(13))
	}
	var layers []flat.Layer
	var model *flat.Model
	earlier := []flat.Node{{Name: "input", Out: input}}
	for depth := 1 + r.IntN(6); len(layers) < depth; {
		last, other := earlier[len(earlier)-1], earlier[r.IntN(len(earlier))]
		layer, mustFit := randomLayer(r, last.Out), false
		switch draw := r.Float64(); {
		case draw < formulas:
			layer, mustFit = randomFormula(r, last.Out, earlier), true
		case draw < 1.2*formulas:
			layer = flat.Dense{Out: 1 + r.IntN(20), From: other.Name}
		case draw < 1.3*formulas:
			layer = flat.Residual{Layers: []flat.Layer{randomLayer(r, other.Out)}, From: other.Name}
		}
		// Another layer that does not fit is drawn again.
		next, err := flat.New(input, append(layers, layer)...)
		if err != nil && mustFit {
			panic(err)
		}
		if err == nil && next.Output().Size() < maxElements {
			model, layers, earlier = next, append(layers, layer), append(earlier, next.Nodes()[len(layers)])
		}
	}
	return model
}

func randomLayer(r *rand.Rand, in flat.Shape) flat.Layer {
	act := []flat.Activation{flat.Identity, flat.ReLU, flat.Activation(r.IntN(int(flat.Step)))}[r.IntN(3)]
	axes := func(dilations int) (windows []flat.Window) {
		for range in[1:] {
			windows = append(windows, flat.Window{Kernel: 1 + r.IntN(3), Stride: 1 + r.IntN(3), Pad: r.IntN(1 + dilations), Dilation: 1 + r.IntN(dilations)})
		}
		return windows
	}
	switch r.IntN(31) {
	case 28, 29:
		cell := flat.RNN{Out: 1 + r.IntN(40), Act: []flat.Activation{act, flat.GELUTanh}[r.IntN(2)]}
		return []flat.Layer{cell, flat.GRU(cell), flat.LSTM(cell)}[r.IntN(3)]
	case 30:
		return flat.Attention{Heads: 1 + r.IntN(3), Causal: r.IntN(2) == 0, Act: act}
	case 10, 11:
		return flat.BatchNorm{Mean: widen(Values(r, in[0], 1)), Var: []float64{0.5 + r.Float64()}, Act: act}
	case 12:
		return flat.LayerNorm{Eps: 0.1, Act: act}
	case 13:
		return flat.Diagonal{Out: 1 + r.IntN(20), Sparsity: r.Float64(), Softness: 0.1, Act: act}
	case 14, 15:
		kick := flat.SympNet{Update: flat.Q + flat.Variable(r.IntN(2)), H: r.Float64() - 0.5, Width: r.IntN(4), Act: act, Linear: act == flat.Identity}
		return flat.Repeat{Times: 1 + r.IntN(2), Layers: []flat.Layer{kick, flat.SympNet{Update: flat.Q + flat.P - kick.Update, H: 0.3}}}
	case 16, 17, 18:
		residual := flat.Residual{Layers: []flat.Layer{randomLayer(r, in), flat.BatchNorm{}}[:1+r.IntN(2)], Act: act}
		if r.IntN(2) == 0 {
			residual.Shortcut = residual.Layers[:1]
		}
		return residual
	case 19:
		same := flat.Conv{Out: in[0], Kernel: 3, Pad: 1, Act: act}
		return flat.Residual{Layers: []flat.Layer{same, flat.BatchNorm{}}, Shortcut: []flat.Layer{flat.MaxPool{Kernel: 3, Stride: 1, Pad: 1}}[:r.IntN(2)]}
	case 0, 1:
		return flat.Dense{Out: 1 + r.IntN(20), NoBias: r.IntN(4) == 0, Act: act}
	case 2, 3:
		return flat.MaxPool{Kernel: 2, Act: act}
	case 4:
		return flat.MaxPool{Axes: axes(1), Act: act}
	case 5:
		return flat.AvgPool{Axes: axes(1), Act: act}
	case 6:
		return []flat.Layer{flat.GlobalAvgPool{Act: act}, flat.Softmax{Act: act}, flat.Activate{Act: act}}[r.IntN(3)]
	case 7:
		return flat.Flatten{Act: act}
	case 8:
		a, b := 1+r.IntN(4), 1+r.IntN(4)
		return flat.Reshape{Shape: []flat.Shape{{a, in.Size() / a}, {a, b, in.Size() / a / b}, {a, b, 1, in.Size() / a / b}}[r.IntN(3)], Act: act}
	case 9:
		mean := widen(Values(r, []int{1, in[0]}[r.IntN(2)], 1))
		return flat.Normalize{Mean: mean, Std: []float64{0.5 + r.Float64()}, Act: act}
	}
	groups := 1 + r.IntN(3)
	return flat.Conv{Out: groups * (1 + r.IntN(14/groups)), Groups: groups, Axes: axes(2), NoBias: r.IntN(4) == 0, Act: act}
}

// Values returns n normal values of that deviation.
func Values(r *rand.Rand, n int, deviation float64) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = float32(deviation * r.NormFloat64())
	}
	return x
}

// Params returns a vector of a usual size, none of whose values is zero.
func Params(r *rand.Rand, model *flat.Model) []float32 {
	params := model.Init(r.Uint64())
	for i, v := range Values(r, len(params), 0.05) {
		params[i] += v
	}
	return params
}
