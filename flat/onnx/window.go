package onnx

import (
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// A sliding is how a convolution or a pool goes along one axis.
type sliding struct {
	flat.Window
	length int    // with any zeros that a Pad has put around it
	border int    // those zeros, on each side
	pads   [2]int // the node's own
	more   int    // at the end, for ceil_mode
}

func (s sliding) outputs() int {
	return (s.length+s.pads[0]+s.pads[1]+s.more-(s.Kernel-1)*s.Dilation-1)/s.Stride + 1
}

// windowed converts a convolution or a pool. Padding that the layer cannot do becomes a formula before it.
func (c *converter) windowed(n *node) *item {
	x, border := c.unpadded(n)
	x = c.leading(x)
	if !c.leads(x) || len(x.dims) < 3 || len(x.dims) > 4 {
		lack("but over one image or signal for each sample")
	}
	result, widths := item{dims: slices.Clone(x.dims), place: x.place}, make([][2]int, len(x.dims))
	var axes []flat.Window
	slidings := c.slidings(n, x, border)
	for i, s := range slidings {
		before, after := s.border+s.pads[0], s.border+s.pads[1]+s.more
		if s.Pad = before; before != after || n.op != "Conv" && before > s.Kernel/2 {
			s.Pad, widths[2+i] = 0, [2]int{before, after}
		}
		axes, result.dims[2+i] = append(axes, s.Window), s.outputs()
	}
	switch n.op {
	case "MaxPool":
		return c.holding(result, c.apply(c.padded(x, widths, negativeInfinity).value, flat.MaxPool{Axes: axes}))
	case "AveragePool":
		return c.recount(n, c.holding(result, c.apply(c.padded(x, widths, 0).value, flat.AvgPool{Axes: axes})), slidings)
	}
	weight, bias := n.in[1], n.input(2)
	result.dims[1] = weight.dims[0]
	if weight.value != nil || bias != nil && bias.value != nil {
		return c.convolved(result, c.padded(x, widths, 0), weight, bias, axes, n.integer("group", 1))
	}
	c.checkFoldedBias(n)
	if bias != nil && (strings.HasPrefix(bias.name, "onnx::Conv") || bias.name == n.inputName(0)+"_bias" && !bias.all(0)) {
		c.foldedNorms, bias = true, new(*bias)
		bias.name = ""
	}
	weight, bias = nameAffine(n.module(), weight, bias)
	return c.holding(result, c.apply(c.padded(x, widths, 0).value, flat.Conv{Out: weight.dims[0], Groups: n.integer("group", 1), Axes: axes, NoBias: bias == nil}, weight, bias))
}

// convolved returns a formula, for tensors that are shared or computed. The bias may be nil.
func (c *converter) convolved(result item, x, weight, bias *item, axes []flat.Window, groups int) *item {
	var strides, pads, dilations []int
	for _, w := range axes {
		strides, pads, dilations = append(strides, w.Stride), append(pads, w.Pad), append(dilations, w.Dilation)
	}
	if weight.value != nil && !weight.value.shared {
		lack("with weights that depend on the model's input")
	}
	d := c.draft()
	image, kernels := d.arg(x, x.value.shape, false), d.arg(c.parameter(weight), weight.dims, false)
	y := d.finish(result, "conv(%s, %s, stride=%s, pad=%s, dilation=%s, groups=%d)", image, kernels, listOf(strides), listOf(pads), listOf(dilations), groups)
	if bias == nil {
		return y
	}
	return c.do("Add", y, c.byChannel(c.parameter(bias), y))
}

func (c *converter) slidings(n *node, x *item, border []int) (all []sliding) {
	kernel, strides, dilations, pads := n.integers("kernel_shape"), n.integers("strides"), n.integers("dilations"), n.integers("pads")
	if n.op == "Conv" {
		kernel = n.ranked(1, 2, maxAxes).dims[2:]
	}
	if len(kernel) != len(x.dims)-2 {
		fail("has the kernel %.16v for the shape %v", kernel, x.dims)
	}
	mode, ceil := n.text("auto_pad", "NOTSET"), n.integer("ceil_mode", 0) != 0
	for i, length := range x.dims[2:] {
		s := sliding{Window: flat.Window{Kernel: kernel[i], Stride: entry(strides, i, 1), Dilation: entry(dilations, i, 1)}, border: entry(border, i, 0)}
		s.length, s.pads = length+2*s.border, [2]int{entry(pads, i, 0), entry(pads, len(kernel)+i, 0)}
		if min(s.Kernel, s.Stride, s.Dilation) < 1 || min(s.pads[0], s.pads[1]) < 0 || s.Dilation > 1 && n.op != "Conv" {
			lack("with that kernel, stride, dilation or padding")
		}
		if total := max(0, (s.Kernel-1)*s.Dilation-(s.length-1)%s.Stride); strings.HasPrefix(mode, "SAME") {
			if s.pads = [2]int{total / 2, total - total/2}; mode == "SAME_LOWER" {
				slices.Reverse(s.pads[:])
			}
		}
		// A last window is added only if it starts before the padding at the end.
		if left := (s.length + s.pads[0] + s.pads[1] - s.Kernel) % s.Stride; ceil && left > 0 && s.outputs()*s.Stride < s.length+s.pads[0] {
			s.more = s.Stride - left
		}
		all = append(all, s)
	}
	return all
}

// recount corrects the means of windows that reach into padding which is not to be counted.
func (c *converter) recount(n *node, x *item, slidings []sliding) *item {
	counted := n.integer("count_include_pad", 0)
	for i, s := range slidings {
		factors := c.tabulate(append([]int{s.outputs()}, slices.Repeat([]int{1}, len(slidings)-1-i)...), false, func(index []int) float64 {
			start := index[0]*s.Stride - s.pads[0]
			return float64(s.Kernel) / float64(min(start+s.Kernel, s.length+counted*s.pads[1])-max(start, -counted*s.pads[0]))
		})
		if !factors.all(1) {
			x = c.do("Mul", x, factors)
		}
	}
	return x
}

// checkFoldedBias refuses the files that onnxscript 0.5.6 spoils. When it folds a
// batch norm into a convolution, it names the new bias after that one's input, so
// the second of two convolutions on one input overwrites the first one's bias.
func (c *converter) checkFoldedBias(n *node) {
	name := n.inputName(2)
	if name != n.inputName(0)+"_bias" || n.in[2].all(0) {
		return
	}
	if c.folded[name] {
		fail("two convolutions have the one bias %.60q, by a fault in PyTorch's ONNX optimiser; export with optimize=False or dynamo=False", name)
	}
	c.folded[name] = true
}

// unpadded returns what a node reads and, if that is through a Pad that it can take in, the zeros on each spatial axis.
func (c *converter) unpadded(n *node) (x *item, border []int) {
	pad := c.producers[n.inputName(0)]
	if pad == nil || pad.op != "Pad" || n.op == "MaxPool" || pad.input(3) != nil || pad.text("mode", "constant") != "constant" {
		return n.in[0], nil
	}
	pads := pad.list("pads", 1)
	half, zeros := len(pads)/2, pad.number("value", 0) == 0 && (pad.input(2) == nil || pad.in[2].all(0))
	if !zeros || half < 3 || half != len(pad.in[0].dims) || !slices.Equal(pads[:half], pads[half:]) || pads[0] != 0 || pads[1] != 0 || slices.Min(pads) < 0 {
		return n.in[0], nil
	}
	return pad.in[0], pads[2:half]
}
