// Package naive is the tests' oracle: random models, and a forward pass in
// float64 that shares no code with the plan or the kernels.
package naive

import (
	"maps"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// Forward returns a model's outputs for samples that lie one after another. It can run no formulas but those of [Graph].
func Forward(model *flat.Model, params, inputs []float32) (outputs []float64) {
	nodes, wide := model.Nodes(), widen(params)
	for sample := range slices.Chunk(inputs, model.Input().Size()) {
		x := widen(sample)
		outputs = append(outputs, chain(nodes, wide, x, names{"input": {model.Input(), x}})...)
	}
	return outputs
}

// Tolerance returns the share of the largest output by which float32 may miss. It is larger for a model that magnifies rounding.
func Tolerance(model *flat.Model, params, inputs []float32) float64 {
	nudged := func(x []float32) []float32 {
		x = slices.Clone(x)
		for i, v := range x {
			x[i] = math.Float32frombits(math.Float32bits(v) ^ 1)
		}
		return x
	}
	exact, largest, moved := Forward(model, params, inputs), 0.01, 0.0
	for i, y := range Forward(model, nudged(params), nudged(inputs)) {
		largest, moved = max(largest, math.Abs(y)), max(moved, math.Abs(y-exact[i]))
	}
	return 2e-4 + 20*moved/largest
}

func widen(x []float32) []float64 {
	y := make([]float64, len(x))
	for i, v := range x {
		y[i] = float64(v)
	}
	return y
}

// chain adds each layer's output to earlier.
func chain(nodes []flat.Node, params, x []float64, earlier names) []float64 {
	for _, node := range nodes {
		if node.From != "" {
			x = earlier[node.From].data
		}
		y := make([]float64, node.Out.Size())
		value := layer(node, params, x, earlier)
		for i := range y {
			y[i] = activate(node.Act, value(i))
		}
		x, earlier[node.Name] = y, &array{node.Out, y}
	}
	return x
}

// layer returns a function that gives a node's i'th output.
func layer(node flat.Node, params, x []float64, earlier names) func(i int) float64 {
	tensor := func(n, i int) float64 {
		if n >= len(node.Tensors) {
			return 0
		}
		return params[node.Tensors[n].Offset+i]
	}
	last, plane, outPlane := node.In[len(node.In)-1], node.In[1:].Size(), node.Out[1:].Size()
	var body, shortcut, selected []float64
	if l, ok := node.Layer.(flat.Diagonal); ok {
		selected = softTopK(params[node.Tensors[1].Offset:][:max(last, l.Out)], l.Softness, float64(l.Kept(last)))
	} else if node.Body != nil {
		body, shortcut = chain(node.Body, params, x, earlier), chain(node.Shortcut, params, x, earlier)
	} else if l, ok := node.Layer.(flat.Formula); ok {
		known := maps.Clone(earlier)
		known["x"] = &array{node.In, x}
		for i, t := range node.Tensors {
			known[l.Params[i].Name] = &array{t.Shape, params[t.Offset:][:t.Shape.Size()]}
		}
		body = run(l.Code, []names{known})[0].data
	}
	switch l := node.Layer.(type) {
	case flat.RNN, flat.GRU, flat.LSTM:
		body = recurrent(node, params, x)
	case flat.Attention:
		body = attend(node, l, params, x)
	}
	return func(i int) (y float64) {
		channel := i / outPlane
		switch l := node.Layer.(type) {
		case flat.Repeat, flat.Formula, flat.RNN, flat.GRU, flat.LSTM, flat.Attention:
			return body[i]
		case flat.Memory:
			return 0
		case flat.Embedding:
			return tensor(0, int(x[i/l.Out])*l.Out+i%l.Out)
		case flat.Residual:
			return body[i] + shortcut[i]
		case flat.BatchNorm:
			return (x[i]-l.Mean[channel])/math.Sqrt(l.Var[channel]+l.Eps)*tensor(0, channel) + tensor(1, channel)
		case flat.LayerNorm:
			var mean, square float64
			for _, v := range x[i/last*last:][:last] {
				mean, square = mean+v/float64(last), square+v*v/float64(last)
			}
			return (x[i]-mean)/math.Sqrt(square-mean*mean+l.Eps)*tensor(0, i%last) + tensor(1, i%last)
		case flat.Diagonal:
			for k := range last {
				long, short := k, i%l.Out
				if l.Out > last {
					long, short = short, long
				}
				d := (long - short + len(selected)) % len(selected)
				y += selected[d] * tensor(0, d*min(last, l.Out)+short) * x[i/l.Out*last+k]
			}
		case flat.SympNet:
			dim := last / 2
			if (i < dim) != (l.Update == flat.Q) {
				return x[i]
			}
			for j := range l.Width {
				sum := tensor(2, j)
				for k, z := range x[dim-i/dim*dim:][:dim] {
					sum += tensor(0, j*dim+k) * z
				}
				y += tensor(0, j*dim+i%dim) * tensor(1, j) * activate(l.Act, sum)
			}
			return x[i] + float64(1-i/dim*2)*l.H*y
		case flat.Dense:
			for k := range last {
				y += tensor(0, i%l.Out*last+k) * x[i/l.Out*last+k]
			}
			return y + tensor(1, i%l.Out)
		case flat.Conv:
			inputs, taps := node.In[0]/l.Groups, node.Tensors[0].Shape[2:].Size()
			for c := range inputs {
				for tap, at := range window(node, l.Axes, i%outPlane) {
					y += tensor(0, (channel*inputs+c)*taps+tap) * x[(channel/(l.Out/l.Groups)*inputs+c)*plane+at]
				}
			}
			return y + tensor(1, channel)
		case flat.MaxPool:
			y = math.Inf(-1)
			for _, at := range window(node, l.Axes, i%outPlane) {
				y = max(y, x[channel*plane+at])
			}
		case flat.AvgPool:
			for _, at := range window(node, l.Axes, i%outPlane) {
				y += x[channel*plane+at]
			}
			for _, axis := range l.Axes {
				y /= float64(axis.Kernel)
			}
		case flat.GlobalAvgPool:
			for _, v := range x[i*plane:][:plane] {
				y += v / float64(plane)
			}
		case flat.Softmax:
			for _, v := range x[i/last*last:][:last] {
				y += math.Exp(v - x[i])
			}
			return 1 / y
		case flat.Normalize:
			return (x[i] - l.Mean[channel]) / l.Std[channel]
		default:
			return x[i]
		}
		return y
	}
}

// softTopK finds the projection by bisection.
func softTopK(scores []float64, softness, kept float64) []float64 {
	weights, low, high := make([]float64, len(scores)), slices.Min(scores)/softness-1, slices.Max(scores)/softness
	for range 100 {
		middle, sum := (low+high)/2, 0.0
		for i, score := range scores {
			weights[i] = min(1, max(0, score/softness-middle))
			sum += weights[i]
		}
		if sum > kept {
			low = middle
		} else {
			high = middle
		}
	}
	return weights
}

// window yields the taps that fall inside the input, with their places in its plane.
func window(node flat.Node, axes []flat.Window, position int) func(func(tap, at int) bool) {
	y, x, height := flat.Window{Kernel: 1}, axes[len(axes)-1], 1
	if len(axes) == 2 {
		y, height = axes[0], node.In[1]
	}
	width, outWidth := node.In[len(axes)], node.Out[len(axes)]
	return func(yield func(tap, at int) bool) {
		for tap := range y.Kernel * x.Kernel {
			row := position/outWidth*y.Stride - y.Pad + tap/x.Kernel*y.Dilation
			col := position%outWidth*x.Stride - x.Pad + tap%x.Kernel*x.Dilation
			if row >= 0 && row < height && col >= 0 && col < width && !yield(tap, row*width+col) {
				return
			}
		}
	}
}

func activate(act flat.Activation, x float64) float64 {
	positive := 0.0
	if x > 0 {
		positive = 1
	}
	switch act {
	case flat.ReLU:
		return x * positive
	case flat.LeakyReLU:
		return x * (0.01 + 0.99*positive)
	case flat.ELU:
		return x*positive + math.Expm1(min(x, 0))
	case flat.GELU:
		return x * (1 + math.Erf(x/math.Sqrt2)) / 2
	case flat.GELUTanh:
		return x * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) / 2
	case flat.SiLU:
		return x / (1 + math.Exp(-x))
	case flat.Sigmoid:
		return 1 / (1 + math.Exp(-x))
	case flat.Softplus:
		return x*positive + math.Log1p(math.Exp(-math.Abs(x)))
	case flat.Tanh:
		return math.Tanh(x)
	case flat.Sin:
		return math.Sin(x)
	case flat.Step:
		return positive
	}
	return x
}
