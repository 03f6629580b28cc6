package onnx

import (
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/floats"
)

var activations = map[string]flat.Activation{
	"Relu": flat.ReLU, "LeakyRelu": flat.LeakyReLU, "Elu": flat.ELU, "Gelu": flat.GELU, "Swish": flat.SiLU,
	"Sigmoid": flat.Sigmoid, "Softplus": flat.Softplus, "Tanh": flat.Tanh, "Sin": flat.Sin,
}

// node converts a node that depends on the input.
func (c *converter) node(n *node) *value {
	if v, found := c.recognize(n); found {
		return v
	}
	switch n.op {
	case "Add", "Sub", "Mul", "Div":
		return c.arithmetic(n)
	case "Conv", "AveragePool", "MaxPool":
		return c.windowed(n)
	case "Erf", "Sqrt", "Pow", "Where", "Greater", "Gather", "Concat", "Slice", "Transpose", "Expand":
		c.upstream(n)
		return c.lack(n, "on activations")
	}
	if _, ok := supported[n.op]; !ok {
		c.upstream(n)
		return nil
	}
	x := c.value(n.input(0))
	if x == nil {
		return nil
	}
	if act, ok := activations[n.op]; ok {
		return c.apply(n, x, flat.Activate{Act: act})
	}
	switch n.op {
	case "Gemm", "MatMul":
		return c.dense(n, x)
	case "BatchNormalization":
		return c.batchNorm(n, x)
	case "LayerNormalization":
		if !isLast(n.integer("axis", -1), x) {
			return c.lack(n, "over more than the last axis")
		}
		return c.layerNorm(n, x, n.number("epsilon", 1e-5), n.input(1), n.input(2))
	case "Softmax":
		otherwise := int64(-1)
		if c.opset < 13 {
			otherwise = 1
		}
		if !isLast(n.integer("axis", otherwise), x) {
			return c.lack(n, "on another axis than the last")
		}
		return c.apply(n, x, flat.Softmax{})
	case "GlobalAveragePool", "ReduceMean":
		return c.mean(n, x)
	case "Flatten", "Reshape", "Squeeze", "Unsqueeze":
		return c.reshape(n, x)
	}
	return c.passThrough(n, x)
}

// upstream converts what leads to a node that we lack, so that what else we lack is listed too.
func (c *converter) upstream(n *node) {
	for _, name := range n.inputs {
		if c.producers[name] != nil && c.constant(name) == nil {
			c.value(name)
		}
	}
}

func isLast(axis int64, x *value) bool { return axis == -1 || axis == int64(len(x.shape)) }

// passThrough takes the nodes that change nothing, if they are set so.
func (c *converter) passThrough(n *node, x *value) *value {
	switch n.op {
	case "Dropout":
		if mode, known := c.list(n, "", 2); !known || slices.Contains(mode, 1) {
			return c.lack(n, "in training mode")
		}
	case "Cast":
		if to := floatTypes[n.integer("to", 0)]; to != floats.F32 && to != floats.F64 {
			return c.lack(n, "of activations to integers or half precision")
		}
	case "Pad":
		if pads, known := c.list(n, "pads", 1); !known || slices.ContainsFunc(pads, func(p int64) bool { return p != 0 }) {
			return c.lack(n, "but with zeros, on both sides, before a convolution or an average")
		}
	case "Identity":
	default:
		return c.lack(n, "on activations")
	}
	return x
}

// weights returns the node's inputs from the second on, which must be constant floats. An absent one is nil.
func (c *converter) weights(n *node, required int) ([]*tensor, bool) {
	tensors := make([]*tensor, 4)
	for i := range tensors {
		if name := n.input(1 + i); name != "" || i < required {
			if tensors[i] = c.constant(name); tensors[i] == nil || tensors[i].floats == nil {
				c.lack(n, "with weights that are not constant")
				return nil, false
			}
		}
	}
	return tensors, true
}

func (c *converter) dense(n *node, x *value) *value {
	w, ok := c.weights(n, 1)
	if !ok {
		return nil
	}
	if len(w[0].shape) != 2 {
		return c.lack(n, "with weights that are not a matrix")
	}
	if n.integer("transB", 0) == 0 {
		w[0] = w[0].transposed()
	}
	layer, bias := flat.Dense{Out: w[0].shape[0], NoBias: w[1] == nil}, []float32(nil)
	if w[1] != nil {
		if bias = w[1].scaled(n.number("beta", 1)); len(bias) == 1 {
			bias = slices.Repeat(bias, min(layer.Out, len(w[0].floats)))
		} else if w[1].shape[len(w[1].shape)-1] != len(bias) {
			return c.lack(n, "with a bias for each sample")
		}
	}
	return c.apply(n, x, layer, w[0].scaled(n.number("alpha", 1)), bias)
}

func (c *converter) batchNorm(n *node, x *value) *value {
	w, ok := c.weights(n, 4)
	if !ok {
		return nil
	}
	if len(n.outputs) > 1 && n.outputs[1] != "" {
		return c.lack(n, "in training mode")
	}
	layer := flat.BatchNorm{Mean: w[2].decimals(), Var: w[3].decimals(), Eps: epsilonOf(n.number("epsilon", 1e-5))}
	return c.apply(n, x, layer, w[0].floats, w[1].floats)
}

// epsilonOf keeps a zero from standing for the default.
func epsilonOf(eps float32) float64 {
	if eps == 0 {
		return 0x1p-126
	}
	return floats.Shortest(eps)
}

// layerNorm gives a weight or a bias that is absent its neutral value.
func (c *converter) layerNorm(n *node, x *value, eps float32, weight, bias string) *value {
	w, ok := c.weights(&node{op: n.op, inputs: []string{"", weight, bias}}, 0)
	if !ok {
		return nil
	}
	width := x.shape[len(x.shape)-1]
	values := [][]float32{slices.Repeat([]float32{1}, width), make([]float32, width)}
	for i, t := range w[:2] {
		if t != nil && (len(t.shape) == 0 || t.shape[len(t.shape)-1] != len(t.floats)) {
			return c.lack(n, "with a layer norm's weights on another axis than the last")
		} else if t != nil {
			values[i] = t.floats
		}
	}
	return c.apply(n, x, flat.LayerNorm{Eps: epsilonOf(eps)}, values...)
}

func (c *converter) mean(n *node, x *value) *value {
	if axes, _ := c.list(n, "axes", 1); n.op == "ReduceMean" {
		seen := map[int]bool{}
		for _, axis := range axes {
			if i, ok := axisOf(axis, 1+len(x.shape)); ok && i >= 2 {
				seen[i] = true
			}
		}
		if len(seen) != len(axes) || len(axes) != len(x.shape)-1 || len(axes) == 0 {
			return c.lack(n, "over other axes than all the spatial ones")
		}
	}
	v := c.apply(n, x, flat.GlobalAvgPool{})
	if v == nil || n.integer("keepdims", 1) == 0 {
		return v
	}
	return c.apply(n, v, flat.Reshape{Shape: append(flat.Shape{x.shape[0]}, slices.Repeat([]int{1}, len(x.shape)-1)...)})
}

func (c *converter) reshape(n *node, x *value) *value {
	shape := flat.Shape{1, x.shape.Size()}
	if n.op != "Flatten" {
		shape = c.reshaped(n, append(flat.Shape{1}, x.shape...), max(0, c.batch))
	} else if axis, _ := axisOf(n.integer("axis", 1), 1+len(x.shape)); axis != 1 {
		shape = nil
	}
	if slices.Equal(shape, flat.Shape{1}) && n.outputs[0] == c.outputs[0].name {
		shape = flat.Shape{1, 1} // One number for each sample keeps an axis.
	}
	if len(shape) < 2 || shape[0] != 1 {
		return c.lack(n, "that does not keep the batch axis first")
	}
	if _, ok := x.layer.(flat.Reshape); ok {
		x = x.parent
	}
	switch shape = shape[1:]; {
	case slices.Equal(shape, x.shape):
		return x
	case slices.Equal(shape, flat.Shape{x.shape.Size()}):
		return c.apply(n, x, flat.Flatten{})
	}
	return c.apply(n, x, flat.Reshape{Shape: shape})
}
