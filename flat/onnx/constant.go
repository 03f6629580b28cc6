package onnx

import (
	"math"
	"slices"
)

// These operators make constants.

func (c *converter) literal(n *node) *item {
	switch {
	case n.attribute("value").GetT() != nil:
		return c.decode(n.attribute("value").GetT())
	case n.attribute("value_float") != nil:
		return scalar(n.number("value_float", 0))
	case n.attribute("value_int") != nil:
		return wholeNumber(float64(n.attribute("value_int").GetI()), int64Type)
	case n.attribute("value_floats") != nil:
		return vector(n.attribute("value_floats").Floats, false)
	case n.attribute("value_ints") == nil:
		lack("that holds no tensor or numbers")
	}
	return vector(n.attribute("value_ints").Ints, true)
}

func (c *converter) dimensions(n *node) *item {
	dims := n.in[0].dims
	if n.op == "Size" {
		return wholeNumber(float64(sizeOf(dims)), int64Type)
	}
	bounds := []int{n.integer("start", 0), n.integer("end", len(dims))}
	for i, at := range bounds {
		if at < 0 {
			at += len(dims)
		}
		bounds[i] = min(len(dims), max(0, at))
	}
	return vector(dims[bounds[0]:slices.Max(bounds)], true)
}

func (c *converter) filled(n *node) *item {
	fill := scalar(0)
	if t := n.attribute("value").GetT(); t != nil {
		fill = c.decode(t)
	}
	if len(fill.data) != 1 {
		fail("has %d values to fill with; expected one", len(fill.data))
	}
	x := c.tabulate(n.list("", 0), fill.integer, func([]int) float64 { return fill.data[0] })
	x.kind = fill.kind
	return x
}

func (c *converter) series(n *node) *item {
	start, limit, step := n.single(0), n.single(1), n.single(2)
	return c.tabulate([]int{max(0, whole(math.Ceil((limit-start)/step)))}, n.in[0].integer, func(index []int) float64 { return start + float64(index[0])*step })
}

func (c *converter) triangle(n *node) *item {
	x, offset, upper := n.ranked(0, 2, maxAxes), append(n.list("", 1), 0)[0], n.integer("upper", 1) != 0
	x.avoidBatch(len(x.dims)-2, len(x.dims)-1)
	mask := c.tabulate(x.dims[len(x.dims)-2:], true, func(index []int) float64 {
		if above := index[1] - index[0] - offset; above == 0 || (above > 0) == upper {
			return 1
		}
		return 0
	})
	return c.do("Where", mask, x, wholeNumber(0, int64Type))
}
