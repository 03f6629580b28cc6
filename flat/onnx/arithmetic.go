package onnx

import (
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// arithmetic converts a sum of branches, a dense layer's bias, or a normalisation by constants.
func (c *converter) arithmetic(n *node) *value {
	operand, t := n.input(0), c.constant(n.input(1))
	if t == nil && (n.op == "Add" || n.op == "Mul") && c.constant(operand) != nil {
		operand, t = n.input(1), c.constant(operand)
	}
	if t == nil && n.op != "Add" || t != nil && t.floats == nil {
		c.upstream(n)
		return c.lack(n, "but by a constant")
	}
	x := c.value(operand)
	if t == nil {
		if y := c.value(n.input(1)); x != nil && y != nil {
			return c.residual(n, x, y)
		}
		return nil
	}
	if x == nil {
		return nil
	}

	axis, ok := varyingAxis(n, t, x)
	if dense, isDense := x.layer.(flat.Dense); ok && isDense && dense.NoBias && n.op == "Add" && axis == len(x.shape)-1 {
		return c.apply(n, x.parent, flat.Dense{Out: dense.Out}, x.weights[0], t.floats)
	}
	if !ok || axis > 0 {
		return c.lack(n, "by a constant that varies along another axis than the channels")
	}
	values := t.decimals()
	if (n.op == "Mul" || n.op == "Div") && !(slices.Min(values) > 0) {
		return c.lack(n, "by a constant that is not positive")
	}
	for i, v := range values {
		switch n.op {
		case "Add":
			values[i] = -v
		case "Mul":
			values[i] = 1 / v
		}
	}
	if n.op == "Add" || n.op == "Sub" {
		return c.apply(n, x, flat.Normalize{Mean: values})
	}
	return c.apply(n, x, flat.Normalize{Std: values})
}

// varyingAxis returns the one axis of a sample along which a broadcast constant varies, or −1 if it is a scalar.
func varyingAxis(n *node, t *tensor, x *value) (axis int, ok bool) {
	if len(t.shape) > 1+len(x.shape) || len(t.floats) == 0 {
		return 0, false
	}
	first := n.integer("axis", int64(1+len(x.shape)-len(t.shape))) - 1
	i := slices.Index(t.shape, len(t.floats))
	if len(t.floats) == 1 {
		if len(t.shape) > 0 && x.shape[len(x.shape)-1] == 1 && len(x.shape) == 1 {
			return 0, true
		}
		return -1, true
	}
	at := first + int64(i)
	return int(at), i >= 0 && at >= 0 && at < int64(len(x.shape)) && x.shape[at] == len(t.floats)
}
