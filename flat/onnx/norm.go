package onnx

import (
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// epsilonOf keeps a zero from standing for the default.
func epsilonOf(eps float64) float64 {
	if eps == 0 {
		return 0x1p-126
	}
	return floats.Shortest(float32(eps))
}

// byChannel returns a vector in the shape that meets the second axis of x.
func (c *converter) byChannel(vector, x *item) *item {
	return c.reshaped(vector, append([]int{sizeOf(vector.dims)}, slices.Repeat([]int{1}, len(x.dims)-2)...))
}

func (c *converter) batchNorm(n *node) *item {
	n.require("training_mode", 0)
	n.require("is_test", 1)
	n.require("spatial", 1)
	if len(n.Output) > 1 && n.Output[1] != "" {
		lack("in training mode")
	}
	x, weight, bias, mean, variance, eps := n.in[0], n.owned(1, ".weight"), n.owned(2, ".bias"), n.constant(3), n.constant(4), n.number("epsilon", 1e-5)
	if len(x.dims) < 2 || len(mean.data) != x.dims[1] {
		fail("has %d channels, but its input has the shape %v, whose second axis they must be", len(mean.data), x.dims)
	}
	if c.leads(x) && weight.value == nil && bias.value == nil {
		return c.keeping(x, flat.BatchNorm{Mean: mean.decimals(), Var: variance.decimals(), Eps: epsilonOf(eps)}, weight, bias)
	}
	fixed := func(t *item) *item { return c.byChannel(&item{dims: t.dims, data: t.data}, x) }
	x = c.do("Div", c.do("Sub", x, fixed(mean)), c.do("Sqrt", c.do("Add", fixed(variance), scalar(eps))))
	return c.affine(x, c.byChannel(weight, x), c.byChannel(bias, x))
}

// affine leaves out a weight or a bias that is nil.
func (c *converter) affine(x, weight, bias *item) *item {
	if weight != nil {
		x = c.do("Mul", x, weight)
	}
	if bias != nil {
		x = c.do("Add", x, bias)
	}
	return x
}

// overSize divides by the root mean square along some axes.
func (c *converter) overSize(x *item, axes []int, eps float64) *item {
	return c.do("Div", x, c.do("Sqrt", c.do("Add", c.reduced("ReduceMean", c.do("Pow", x, scalar(2)), axes, true), scalar(eps))))
}

func (c *converter) standardized(x *item, axes []int, eps float64) *item {
	return c.overSize(c.do("Sub", x, c.reduced("ReduceMean", x, axes, true)), axes, eps)
}

// layerNorm also converts RMSNormalization.
func (c *converter) layerNorm(n *node) *item {
	x, eps := n.in[0], n.number("epsilon", 1e-5)
	axis := axisOf(n.integer("axis", -1), len(x.dims))
	if n.op == "RMSNormalization" {
		return c.affine(c.overSize(x, count(axis, len(x.dims)-axis, 1), eps), n.input(1), nil)
	}
	return c.layerNormed(x, axis, eps, n.owned(1, ".weight"), n.owned(2, ".bias"))
}

// layerNormed gives a weight or a bias that is absent its neutral value, if the result is a layer.
func (c *converter) layerNormed(x *item, axis int, eps float64, weight, bias *item) *item {
	width, tensors := x.dims[axis], []*item{weight, bias}
	fits := x.value != nil && axis == len(x.dims)-1 && x.value.shape[len(x.value.shape)-1] == width
	for i, t := range tensors {
		if t == nil {
			tensors[i] = c.tabulate([]int{width}, false, func([]int) float64 { return float64(1 - i) })
		}
		fits = fits && (t == nil || len(t.data) == width && len(t.dims) > 0 && t.dims[len(t.dims)-1] == width)
	}
	if x.avoidBatch(axis); fits {
		return c.keeping(x, flat.LayerNorm{Eps: epsilonOf(eps)}, tensors...)
	}
	return c.affine(c.standardized(x, count(axis, len(x.dims)-axis, 1), eps), weight, bias)
}

// groupNorm also converts InstanceNormalization, which has a group for each channel.
func (c *converter) groupNorm(n *node) *item {
	x, weight, bias := n.ranked(0, 2, maxAxes), n.in[1], n.in[2]
	groups := n.integer("num_groups", x.dims[1])
	if groups < 1 || x.dims[1]%groups != 0 {
		fail("has %d groups of %d channels", groups, x.dims[1])
	}
	y := c.standardized(c.reshaped(x, []int{x.dims[0], groups, sizeOf(x.dims[1:]) / groups}), []int{2}, n.number("epsilon", 1e-5))
	perGroup := sizeOf(weight.dims) != x.dims[1] // as before opset 21
	if !perGroup {
		y = c.reshaped(y, x.dims)
	}
	if weight.named() || !weight.all(1) || !bias.all(0) {
		y = c.affine(y, c.byChannel(weight, y), c.byChannel(bias, y))
	}
	return c.reshaped(y, x.dims)
}

func (c *converter) lpNorm(n *node) *item {
	x, op := n.in[0], map[int]string{1: "ReduceL1", 2: "ReduceL2"}[n.integer("p", 2)]
	return c.overNorm(x, op, axisOf(n.integer("axis", -1), len(x.dims)))
}

// overNorm leaves zeros as they are.
func (c *converter) overNorm(x *item, op string, axis int) *item {
	if op == "" {
		lack("with that norm")
	}
	return c.each(function{code: "$0 / where($1, $1, 1)"}, x, c.reduced(op, x, []int{axis}, true))
}
