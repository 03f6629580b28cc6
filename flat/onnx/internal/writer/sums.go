package writer

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

var reductions = map[graph.Fold]string{
	graph.Sum: "ReduceSum", graph.WideSum: "ReduceSum", graph.Dot: "ReduceSum", graph.Product: "ReduceProd", graph.Max: "ReduceMax", graph.Min: "ReduceMin",
}

func (w *writer) reduce(n *graph.Node) tensor {
	if pooled, ok := w.pool(n); ok {
		return pooled
	}
	kept := len(n.Shape)
	var args []tensor
	for _, arg := range n.Args {
		t := w.tensor(arg)
		args = append(args, w.expand(t, slices.Concat(t.dims[:kept], n.Taps())))
	}
	x := args[0]
	if n.Fold == graph.Dot {
		if product, ok := w.matrixProduct(n, args[0], args[1]); ok {
			return product
		}
		x = joint(w.op("Mul", x.name, args[1].name), args...)
	}
	if n.Axes == 0 {
		return x
	}
	axes := upTo(x.axis(len(x.dims)))[x.axis(kept):]
	return x.with(w.opWith(reductions[n.Fold], []string{x.name, w.list(axes...)}, integer("keepdims", 0)), x.dims[:kept])
}

// matrixProduct takes a sum of products of rows [..., m, 1, k] and columns [..., 1, n, k], which then needs no array of all the products.
func (w *writer) matrixProduct(n *graph.Node, rows, columns tensor) (product tensor, ok bool) {
	last := len(n.Shape) - 1
	if n.Axes != 1 || last < 1 || rows.dims[last] != 1 || columns.dims[last-1] != 1 {
		return product, false
	}
	dims := joint("", rows, columns).dims[:last+1]
	rows, columns = w.reshape(rows, slices.Delete(slices.Clone(rows.dims), last, last+1)), w.reshape(columns, slices.Delete(slices.Clone(columns.dims), last-1, last))
	columns = w.transpose(columns, append(upTo(last-1), last, last-1)...)
	return tensor{name: w.op("MatMul", rows.name, columns.name), dims: dims, batched: rows.batched || columns.batched}, true
}

// pool takes a largest value or a sum over what [graph.Builder.Windows] makes, which then needs no array of all the windows.
func (w *writer) pool(n *graph.Node) (pooled tensor, ok bool) {
	view, axes := n.Args[0], n.Axes
	image := view.Base()
	kind := map[graph.Fold]string{graph.Max: "MaxPool", graph.WideSum: "AveragePool"}[n.Fold]
	if kind == "" || view == image || axes < 1 || axes > 2 || len(image.Shape) != 1+axes || len(n.Shape) != 1+axes ||
		slices.Max(view.Origin) > 0 || view.Strides[0] != (graph.Stride{Step: 1}) || n.Shape[0] != image.Shape[0] {
		return pooled, false
	}
	var strides []int
	for i, kernel := range n.Taps() {
		between, within := view.Strides[1+i], view.Strides[1+axes+i]
		window := graph.Window{Kernel: kernel, Stride: between.Step, Dilation: 1}
		if between.Axis != 1+i || between.Step < 1 || within != (graph.Stride{Axis: 1 + i, Step: 1}) || window.Outputs(image.Shape[1+i]) != n.Shape[1+i] {
			return pooled, false
		}
		strides = append(strides, between.Step)
	}
	x := w.forEachSample(w.full(image))
	name := w.opWith(kind, []string{x.name}, integers("kernel_shape", n.Taps()...), integers("strides", strides...))
	if n.Fold == graph.WideSum {
		name = w.op("Mul", name, w.number(float32(graph.Size(n.Taps()))))
	}
	return x.with(name, n.Shape), true
}

func (w *writer) contract(n *graph.Node) tensor {
	x, weight := w.forEachSample(w.full(n.Args[0])), w.full(n.Args[1])
	inputs, start := []string{x.name, weight.name}, tensor{}
	if len(n.Args) > 2 {
		start = w.full(n.Args[2])
	}
	if isBias := len(start.dims) == 1 && !start.batched; isBias && (n.Windows != nil || len(x.dims) == 1) {
		inputs, start = append(inputs, start.name), tensor{}
	}
	var name string
	switch {
	case n.Windows != nil:
		var strides, pads, dilations []int
		for _, window := range n.Windows {
			strides, pads, dilations = append(strides, window.Stride), append(pads, window.Pad), append(dilations, window.Dilation)
		}
		name = w.opWith("Conv", inputs, integers("kernel_shape", weight.dims[2:]...), integers("strides", strides...),
			integers("pads", slices.Repeat(pads, 2)...), integers("dilations", dilations...), integer("group", n.Groups))
	case len(x.dims) == 1:
		name = w.opWith("Gemm", inputs, integer("transB", 1))
	default:
		name = w.op("MatMul", x.name, w.transpose(weight, 1, 0).name)
	}
	if start.name != "" {
		name = w.op("Add", name, start.name)
	}
	return x.with(name, n.Shape)
}

// diagonals stores the whole matrix, since the vector is fixed.
func (w *writer) diagonals(n *graph.Node) tensor {
	x, v, scores := w.full(n.Args[0]), w.valuesOf(n.Args[1]), w.valuesOf(n.Args[2])
	inputs, outputs := x.dims[len(x.dims)-1], n.Shape[len(n.Shape)-1]
	sorted := make([]float64, len(scores))
	for d, score := range scores {
		sorted[d] = float64(score) / n.Softness
	}
	slices.Sort(sorted)
	threshold, length := graph.Threshold(sorted, float64(n.Kept)), min(inputs, outputs)
	matrix := make([]float32, inputs*outputs)
	for d, score := range scores {
		weight := float32(min(1, max(0, float64(score)/n.Softness-threshold)))
		for j := range length {
			input, output := (d+j)%len(scores), j
			if outputs > inputs {
				input, output = output, input
			}
			matrix[input*outputs+output] = weight * v[d*length+j]
		}
	}
	return x.with(w.op("MatMul", x.name, w.floats([]int{inputs, outputs}, matrix...)), n.Shape)
}
