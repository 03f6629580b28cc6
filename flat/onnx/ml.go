package onnx

import "github.com/nograd-go/nograd/flat"

// These are operators of the domain ai.onnx.ml, which skl2onnx writes.

func (n *node) floats(name string) *item { return vector(n.attribute(name).GetFloats(), false) }

func (c *converter) scaler(n *node) *item {
	x := n.in[0]
	for i, t := range []*item{n.floats("offset"), n.floats("scale")} {
		if op := []string{"Sub", "Mul"}[i]; len(t.data) > 0 {
			if layer := c.asLayer(op, []*item{x, t}); layer != nil {
				x = layer
			} else {
				x = c.do(op, x, t)
			}
		}
	}
	return x
}

func (c *converter) normalizer(n *node) *item {
	x, op := n.ranked(0, 1, 2), map[string]string{"L1": "ReduceL1", "L2": "ReduceL2"}[n.text("norm", "MAX")]
	if op == "ReduceL1" && x.value != nil && len(x.dims) == 2 {
		if _, ok := c.logits[x.value]; ok { // Its sum is 1 already.
			return x
		}
		if l, ok := x.value.layer.(flat.Activate); ok && l.Act == flat.Sigmoid { // As a softmax, a loss can leave it out.
			return c.softened(c.each(function{code: "-softplus(-$0)"}, c.holding(*x, x.value.inputs[0])), 1)
		}
	}
	return c.overNorm(x, op, len(x.dims)-1)
}

// zipMap only names the classes.
func (c *converter) zipMap(n *node) *item {
	clear(n.unread)
	return n.in[0]
}

// linearModel converts LinearRegressor and LinearClassifier, whose first output is the labels.
func (c *converter) linearModel(n *node) []*item {
	x, weight, bias := c.asValue(n.ranked(0, 1, 2)), n.floats("coefficients"), n.floats("intercepts")
	for _, name := range []string{"targets", "multi_class", "classlabels_ints", "classlabels_strings"} {
		n.attribute(name)
	}
	width := x.dims[len(x.dims)-1]
	if len(bias.data) == 0 {
		bias = nil
	}
	switch x = c.dense(n, x, c.reshaped(weight, []int{len(weight.data) / width, width}), bias); n.text("post_transform", "NONE") {
	case "NONE":
	case "SOFTMAX":
		x = c.softened(x, len(x.dims)-1)
	case "LOGISTIC":
		x = c.keeping(x, flat.Activate{Act: flat.Sigmoid})
	default:
		lack("with post_transform=%s", clip(n.text("post_transform", "")))
	}
	if n.op == "LinearRegressor" {
		return []*item{x}
	} else if len(weight.data) == width {
		lack("with one score for two classes")
	}
	return []*item{nil, x}
}
