package onnx

import (
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

func (c *converter) gemm(n *node) *item {
	sides, bias := []*item{n.ranked(0, 2, 2), n.ranked(1, 2, 2)}, n.input(2)
	turned := n.integer("transB", 0) != 0
	if n.integer("transA", 0) != 0 {
		sides[0] = c.transposed(sides[0], 1, 0)
	}
	if alpha := n.number("alpha", 1); alpha != 1 {
		sides[1] = c.do("Mul", sides[1], scalar(alpha))
	}
	if beta := n.number("beta", 1); beta != 1 && bias != nil {
		bias = c.do("Mul", bias, scalar(beta))
	}
	if !isDense(sides[0], sides[1]) {
		if turned {
			sides[1] = c.transposed(sides[1], 1, 0)
		}
		return c.affine(c.product(sides[0], sides[1]), nil, bias)
	}
	if !turned {
		sides[1] = c.transposed(sides[1], 1, 0)
	}
	if out := sides[1].dims[0]; bias != nil && len(bias.data) == 1 && out > 1 {
		bias = c.tabulate([]int{out}, false, func([]int) float64 { return bias.data[0] })
	} else if bias != nil && (len(bias.data) != out || len(bias.dims) > 0 && bias.dims[len(bias.dims)-1] != out) {
		return c.do("Add", c.dense(n, sides[0], sides[1], nil), bias)
	}
	return c.dense(n, sides[0], sides[1], bias)
}

func (c *converter) matMul(n *node) *item {
	if x, w := n.ranked(0, 1, maxAxes), n.ranked(1, 1, maxAxes); isDense(x, w) {
		return c.dense(n, x, c.transposed(w, 1, 0), nil)
	}
	return c.product(n.in[0], n.in[1])
}

func isDense(x, w *item) bool {
	return x.value != nil && !x.value.shared && w.value == nil && len(w.dims) == 2
}

// dense takes weights [outputs, inputs], and a bias that may be nil.
func (c *converter) dense(n *node, x, weight, bias *item) *item {
	last := len(x.dims) - 1
	if x.dims[last] != weight.dims[1] {
		fail("has weights for %d inputs, but its input has the shape %v", weight.dims[1], x.dims)
	}
	x.avoidBatch(last)
	weight, bias = nameAffine(n.module(), weight, bias)
	result := item{dims: append(slices.Clone(x.dims[:last]), weight.dims[0]), place: x.place}
	return c.holding(result, c.apply(x.value, flat.Dense{Out: weight.dims[0], NoBias: bias == nil}, weight, bias))
}

// product follows numpy.matmul.
func (c *converter) product(a, b *item) *item {
	switch {
	case len(a.dims) == 1:
		result := c.product(c.reshaped(a, []int{1, a.dims[0]}), b)
		return c.reshaped(result, without(result.dims, len(result.dims)-min(2, len(b.dims))))
	case len(b.dims) == 1:
		result := c.product(a, c.reshaped(b, []int{b.dims[0], 1}))
		return c.reshaped(result, without(result.dims, len(result.dims)-1))
	case a.dims[len(a.dims)-1] != b.dims[len(b.dims)-2]:
		fail("multiplies the shapes %v and %v", a.dims, b.dims)
	}
	met := c.meet(a, b)
	a, b = met[0], met[1]
	var likes []*item // without the axis that is summed over
	for i, x := range met {
		like, summed := *x, len(x.dims)-1-i
		x.avoidBatch(summed)
		like.dims = slices.Concat(x.dims[:summed], []int{1}, x.dims[summed+1:])
		likes = append(likes, &like)
	}
	result := c.broadcast(likes...)
	if result.value == nil {
		return c.foldProduct(a, b, result.dims)
	}
	d, spare, frame := c.draft(), c.spare(&result), result
	if spare >= len(result.dims)-2 {
		spare = -1
	}
	if frame.axis >= len(result.dims)-2 { // The other side's rows or columns are not the batch's.
		frame.place = place{}
	}
	return d.finish(result, "%s @ %s", d.aligned(a, &frame, spare, false), d.aligned(b, &frame, spare, false))
}

func (c *converter) foldProduct(a, b *item, dims []int) *item {
	terms, last, from := a.dims[len(a.dims)-1], len(dims)-1, make([]int, len(dims))
	c.spend(sizeOf([]int{terms, sizeOf(dims)}))
	return c.tabulate(dims, a.integer, func(index []int) (sum float64) {
		for k := range terms {
			copy(from, index)
			from[last] = k
			left := a.at(from)
			from[last-1], from[last] = k, index[last]
			sum += left * b.at(from)
		}
		return sum
	})
}

// lookUp takes entries of an axis at indices that the model computes.
func (c *converter) lookUp(table, indices *item, axis int) *item {
	if table.value == nil && !table.integer && axis == 0 {
		layer := flat.Embedding{Count: table.dims[0], Out: sizeOf(table.dims[1:])}
		return c.holding(item{dims: slices.Concat(indices.dims, table.dims[1:]), place: indices.place}, c.apply(indices.value, layer, table))
	} else if table.value != nil && !table.value.shared {
		lack("at computed indices from a tensor that depends on the input")
	}
	result := item{dims: slices.Concat(table.dims[:axis], indices.dims, table.dims[axis+1:]), place: indices.moved(axis)}
	return c.indexed(result, table, table.dims, axis, indices)
}

// lookUpOwn is lookUp for a table of each sample's own, with indices whose last axis has length 1.
func (c *converter) lookUpOwn(table, indices *item) *item {
	last := len(indices.dims) - 1
	if !c.leads(table) || !c.leads(indices) || indices.dims[last] != 1 {
		lack("over several axes")
	}
	result := item{dims: slices.Concat(indices.dims[:last], table.dims[2:]), place: indices.place}
	return c.indexed(result, table, table.dims[1:], 0, indices)
}

// indexed takes the table in a shape. A negative index counts from the end.
func (c *converter) indexed(result item, table *item, shape []int, axis int, indices *item) *item {
	d := c.draft()
	entries, at := d.arg(table, shape, false), d.arg(indices, indices.value.shape, false)
	return d.finish(result, "%s[%swhere(%s < 0, %[3]s + %d, %[3]s)]", entries, strings.Repeat(":, ", axis), at, shape[axis])
}
