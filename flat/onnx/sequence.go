package onnx

import "slices"

// Exporters use ONNX's sequences for Python's lists. Their lengths and positions must follow from constants.

func sequenceOf(parts []*item) *item { return &item{isSequence: true, parts: parts} }

// takesSequence reports whether a node's input may be one, and whether it must.
func (n *node) takesSequence(i int) (may, must bool) {
	must = i == 0 && slices.Contains([]string{"SequenceAt", "SequenceInsert", "SequenceLength", "ConcatFromSequence"}, n.op)
	return must || n.op == "Identity" && i == 0 || n.op == "Loop" && i > 1, must
}

// checkTensors refuses a sequence among some items.
func checkTensors(items ...*item) {
	if slices.ContainsFunc(items, func(x *item) bool { return x.isSequence }) {
		fail("has a sequence where a tensor is expected")
	}
}

func (c *converter) sequence(n *node) *item {
	switch n.op {
	case "SequenceEmpty":
		n.attribute("dtype")
		return sequenceOf(nil)
	case "SequenceConstruct":
		return sequenceOf(n.in)
	case "SequenceLength":
		return wholeNumber(float64(len(n.in[0].parts)), int64Type)
	case "SequenceAt":
		return n.in[0].parts[axisOf(whole(n.single(1)), len(n.in[0].parts))]
	}
	parts := n.in[0].parts
	at := len(parts)
	if n.input(2) != nil && whole(n.single(2)) != at {
		at = axisOf(whole(n.single(2)), len(parts))
	}
	c.spend(len(parts))
	return sequenceOf(slices.Concat(parts[:at], n.in[1:2], parts[at:]))
}

func (c *converter) splitToSequence(n *node) *item {
	x, sizes, keep := n.in[0], n.list("", 1), n.integer("keepdims", 1) != 0
	axis := axisOf(n.integer("axis", 0), len(x.dims))
	var parts []*item
	for i, first := 0, 0; first < x.dims[axis]; i++ {
		size := entry(sizes, i, -1)
		if n.input(1) == nil || len(n.in[1].dims) == 0 {
			size = min(entry(sizes, 0, 1), x.dims[axis]-first)
		}
		if c.unrolled++; size < 1 || size > x.dims[axis]-first || c.unrolled > maxUnrolled {
			fail("has the sizes %.20v for an axis of length %d", sizes, x.dims[axis])
		}
		part := c.take(x, axis, count(first, size, 1))
		if n.input(1) == nil && !keep {
			part = c.reshaped(part, without(part.dims, axis))
		}
		part.kind = x.kind
		parts, first = append(parts, part), first+size
	}
	return sequenceOf(parts)
}

func (c *converter) concatFromSequence(n *node) *item {
	parts, axis := n.in[0].parts, n.integer("axis", 0)
	if n.integer("new_axis", 0) != 0 || len(parts) == 0 {
		return c.stack(axis, parts)
	}
	joined := new(*c.joined(axisOf(axis, len(parts[0].dims)), parts...))
	joined.kind = parts[0].kind
	return joined
}
