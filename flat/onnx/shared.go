package onnx

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A stored tensor is usually a constant until the one layer that uses it makes it a parameter. One that
// several layers share, or that the graph computes with, becomes a value instead. That has no batch.

// parameter returns a constant as the output of a formula whose parameter it is. It makes only one for each.
func (c *converter) parameter(x *item) *item {
	if x.value != nil || len(x.data) == 0 || len(x.dims) > graph.MaxRank {
		return x
	}
	if c.parameters[x] == nil {
		d := c.draft()
		d.weights = []*item{x}
		p := d.finish(item{dims: x.dims}, "#0")
		p.kind, p.initial = x.kind, x
		c.parameters[x] = p
	}
	return c.parameters[x]
}

// isWeight reports whether a constant would become a parameter of whatever uses it.
func (x *item) isWeight() bool {
	switch {
	case x.value != nil || x.integer || len(x.data) == 0 || !isFinite(x.data):
		return false
	case len(stripped(x.dims)) > 1 && twoValued(x.data): // a mask, or a state of zeros
		return x.looksLearnt() && (!isMask(x.data) || x.all(x.data[0]))
	}
	return x.looksLearnt() || x.stored && len(x.data) > 1 || len(stripped(x.dims)) > 1
}

// asValue returns a constant as the output of a formula.
func (c *converter) asValue(x *item) *item {
	if x.value != nil {
		return x
	}
	d := c.draft()
	return d.finish(item{dims: x.dims, integer: x.integer}, "%s", d.arg(x, x.dims, false))
}

// spread gives each sample a value that has no batch. The axis has length 1, and becomes the batch's.
//
// The caller has only that length to go by. If it is mistaken, some later operator seems to mix samples, and another size of batch is tried.
func (c *converter) spread(x *item, axis int) *item {
	dims := slices.Clone(x.dims)
	dims[axis], c.guessed = c.batch, true
	return c.holding(item{dims: dims, integer: x.integer, place: c.placeAt(axis)}, x.value)
}

// leading returns a constant as a value, for an operator that takes its first axis for the batch. It passes on any other tensor.
func (c *converter) leading(x *item) *item {
	if x.value != nil || len(x.dims) == 0 || x.dims[0] != c.batch {
		return x
	}
	return c.spread(c.asValue(c.oneSample(x, c.placeAt(0), len(x.dims))), 0)
}

// meet prepares the arguments of an operator. If only values with no batch meet a constant
// that is the same for each sample, such as a first state of zeros, it says where the batch lies.
func (c *converter) meet(args ...*item) []*item {
	isValue := func(x *item) bool { return x.value != nil }
	if c.batch == 1 || !slices.ContainsFunc(args, isValue) || slices.ContainsFunc(args, (*item).exists) {
		return args
	}
	args = slices.Clone(args)
	for i, x := range args {
		if axis := slices.Index(x.dims, c.batch); x.value == nil && axis >= 0 {
			if one := c.sampleOf(x, axis, 1); one != nil {
				args[i] = c.spread(c.asValue(one), axis)
			}
		}
	}
	return args
}
