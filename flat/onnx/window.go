package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// windowed converts a convolution or a pool, with the padding that some exporters put before it as a node.
func (c *converter) windowed(n *node) *value {
	source, border := c.padded(n)
	x := c.value(source)
	w, ok := c.weights(n, map[string]int{"Conv": 1}[n.op])
	if x == nil || !ok {
		return nil
	}
	spatial := len(x.shape) - 1
	kernel := n.attributes["kernel_shape"].ints
	if kernel == nil && w[0] != nil && len(w[0].shape) > 2 {
		for _, length := range w[0].shape[2:] {
			kernel = append(kernel, int64(length))
		}
	}
	if spatial < 1 || spatial > 2 || len(kernel) != spatial || border != nil && len(border) != spatial {
		return c.lack(n, "in %d dimensions", len(kernel))
	}
	axes := make([]flat.Window, spatial)
	for i := range axes {
		// Values out of range stay so, for the layer to refuse.
		get := func(values []int64, otherwise int64) int {
			if i < len(values) {
				otherwise = values[i]
			}
			if otherwise < 0 || otherwise > maxValues {
				return -1
			}
			return int(otherwise)
		}
		a, extra := &axes[i], get(border, 0)
		*a = flat.Window{Kernel: get(kernel, 0), Stride: get(n.attributes["strides"].ints, 1), Pad: get(n.attributes["pads"].ints, 0), Dilation: get(n.attributes["dilations"].ints, 1)}
		if a.Stride < 1 || a.Dilation < 1 || a.Pad < 0 {
			return c.lack(n, "with a stride, dilation or padding out of range")
		}
		if mode := n.attributes["auto_pad"].text; strings.HasPrefix(mode, "SAME") {
			total := max(0, (a.Kernel-1)*a.Dilation-(x.shape[1+i]+2*extra-1)%a.Stride)
			if a.Pad = total / 2; total%2 != 0 {
				return c.lack(n, "with auto_pad=%s that pads one side more", mode)
			}
		}
		if n.op == "AveragePool" && a.Pad > 0 && n.integer("count_include_pad", 0) == 0 {
			return c.lack(n, "with count_include_pad=0")
		}
		a.Pad += extra
	}
	switch n.op {
	case "MaxPool":
		return c.apply(n, x, flat.MaxPool{Axes: axes})
	case "AveragePool":
		return c.apply(n, x, flat.AvgPool{Axes: axes})
	}
	groups := n.integer("group", 1)
	if len(w[0].shape) != 2+spatial || groups < 1 || groups > maxValues {
		return c.lack(n, "with the weights %.80s in %d groups", w[0].shape, groups)
	}
	var bias []float32
	if w[1] != nil {
		bias = w[1].floats
		c.checkFoldedBias(n, bias)
	}
	return c.apply(n, x, flat.Conv{Out: w[0].shape[0], Groups: int(groups), Axes: axes, NoBias: w[1] == nil}, w[0].floats, bias)
}

// checkFoldedBias refuses the files that onnxscript 0.5.6 spoils. When it folds a
// batch norm into a convolution, it names the new bias after that one's input, so
// the second of two convolutions on one input overwrites the first one's bias.
func (c *converter) checkFoldedBias(n *node, bias []float32) {
	name := n.input(2)
	if name != n.input(0)+"_bias" || !slices.ContainsFunc(bias, func(v float32) bool { return v != 0 }) {
		return
	}
	if c.folded[name] {
		c.fail(fmt.Errorf("two convolutions have the one bias %.60q, by a fault in PyTorch's ONNX optimiser; export with optimize=False or dynamo=False", name))
	}
	c.folded[name] = true
}

// padded returns what a node reads and, if that is through a Pad that it can take in, the zeros on each spatial axis.
func (c *converter) padded(n *node) (source string, border []int64) {
	pad := c.producers[n.input(0)]
	if pad == nil || pad.op != "Pad" || n.op == "MaxPool" || pad.input(3) != "" {
		return n.input(0), nil
	}
	pads, _ := c.list(pad, "pads", 1)
	fill, half := c.constant(pad.input(2)), len(pads)/2
	zeros := pad.input(2) == "" || fill != nil && slices.Equal(fill.floats, []float32{0})
	if !zeros || half < 3 || !slices.Equal(pads[:half], pads[half:]) || pads[0] != 0 || pads[1] != 0 || slices.Min(pads) < 0 || slices.Max(pads) > maxValues {
		return n.input(0), nil
	}
	return pad.input(0), pads[2:half]
}
