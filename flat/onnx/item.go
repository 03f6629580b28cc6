package onnx

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// An item is a tensor of the graph: a constant, or a value that the model computes.
//
// All lengths are known, since a batch of unknown size is taken to have one of [someBatches]. A value is
// one sample's part of the tensor, so an operator that would mix the samples of a batch is refused.
type item struct {
	dims    []int
	integer bool
	kind    kind // of what a node reads or gives; in between, only integer is kept up

	data []float64 // of a constant, in row-major order
	origin

	value *value
	place
	initial *item // the constant that a value stands for, if it is a parameter

	isSequence bool // and then it has only parts
	parts      []*item
}

// A place is where the batch lies in a tensor: index i of an axis belongs to sample i/within modulo the
// size of the batch. An exporter may move that axis, and merge it with others. A batch of one has no place,
// and neither has a value that is the same for all samples.
type place struct{ axis, within int }

func (p place) exists() bool { return p.within > 0 }

// moved returns the place after so many axes have been put before it.
func (p place) moved(by int) place { return place{p.axis + by, p.within} }

// A value is a layer, or a formula, applied to others. The model's input has neither.
type value struct {
	id       int // larger than those of its inputs
	inputs   []*value
	shape    flat.Shape
	computed bool // by way of a formula
	shared   bool // by all samples

	layer   flat.Layer
	code    string  // in which $i is an input, and #i one of the weights
	weights []*item // a layer's tensors, or a formula's parameters

	divisors []float64 // of a normalize layer that stands for a division
	next     *value    // of a memory
}

// own returns the dims of one sample's part.
func (c *converter) own(x *item) []int {
	dims := slices.Clone(x.dims)
	if x.exists() {
		dims[x.axis] /= c.batch
	}
	return dims
}

// spare returns the axis that stands for the batch alone, which nograd's arrays lack, or −1.
func (c *converter) spare(x *item) int {
	axis := 0
	if x.exists() {
		axis = x.axis
	}
	if len(x.dims) == 0 || c.own(x)[axis] != 1 {
		return -1
	}
	return axis
}

func without(dims []int, axis int) []int {
	if axis < 0 {
		return dims
	}
	return slices.Delete(slices.Clone(dims), axis, axis+1)
}

// holding returns a tensor like x, whose sample is v. That gets the shape which layers expect.
func (c *converter) holding(x item, v *value) *item {
	return &item{dims: x.dims, integer: x.integer, place: x.place, value: c.as(v, c.shapeOf(&x))}
}

func (c *converter) shapeOf(x *item) flat.Shape {
	shape := flat.Shape(without(c.own(x), c.spare(x)))
	if sizeOf(x.dims); len(shape) == 0 {
		return flat.Shape{1}
	}
	return shape
}

// as returns a value in another shape.
func (c *converter) as(v *value, shape flat.Shape) *value {
	if _, ok := v.layer.(flat.Reshape); ok && !slices.Equal(shape, v.shape) {
		v = v.inputs[0]
	}
	switch {
	case slices.Equal(shape, v.shape):
		return v
	case slices.Equal(shape, flat.Shape{v.shape.Size()}):
		return c.apply(v, flat.Flatten{})
	}
	return c.apply(v, flat.Reshape{Shape: shape})
}

func (c *converter) newValue(v value) *value {
	c.values++
	v.id, v.weights = c.values, slices.Clone(v.weights)
	for i, w := range v.weights {
		v.weights[i] = new(*w)
		v.weights[i].module = cmp.Or(w.module, strings.ToValidUTF8(c.module, "?"))
	}
	v.computed = v.code != "" || slices.ContainsFunc(v.inputs, func(input *value) bool { return input.computed })
	v.shared = (v.code != "" || v.inputs != nil) && !slices.ContainsFunc(v.inputs, func(input *value) bool { return !input.shared })
	return &v
}

// apply returns the value of a layer on x, after checking the sizes of its weights. It leaves out those that the layer lacks.
func (c *converter) apply(x *value, layer flat.Layer, weights ...*item) *value {
	model, err := flat.New(x.shape, layer)
	if err != nil {
		fail("%w", err)
	}
	for i, t := range model.Tensors() {
		if len(weights[i].data) != t.Shape.Size() {
			fail("has a tensor of %d values; expected %v, for its input %v", len(weights[i].data), t.Shape, x.shape)
		}
	}
	return c.newValue(value{inputs: []*value{x}, shape: model.Output(), layer: layer, weights: weights[:len(model.Tensors())]})
}

// keeping applies a layer that leaves the dims as they are.
func (c *converter) keeping(x *item, layer flat.Layer, weights ...*item) *item {
	return c.holding(item{dims: x.dims, place: x.place}, c.apply(x.value, layer, weights...))
}

// avoidBatch refuses work along the batch's axis.
func (x *item) avoidBatch(axes ...int) {
	if x.exists() && slices.Contains(axes, x.axis) {
		lack("along the batch's axis")
	}
}

// leads reports whether the first axis is the batch alone, as a convolution expects.
func (c *converter) leads(x *item) bool { return x.value != nil && len(x.dims) > 1 && c.spare(x) == 0 }

// oneSample returns one sample's part of a constant that meets the batch at p, among so many axes.
func (c *converter) oneSample(x *item, p place, axes int) *item {
	axis := p.axis - axes + len(x.dims)
	if x.value != nil || !p.exists() || axis < 0 || x.dims[axis] == 1 {
		return x
	}
	first := c.sampleOf(x, axis, p.within)
	if first == nil {
		lack("with a constant that differs between the samples of a batch")
	}
	return first
}

// sampleOf returns the first sample's part of a constant, or nil if another's differs.
func (c *converter) sampleOf(x *item, axis, within int) (first *item) {
	for sample := range c.batch {
		var indices []int
		for i := range x.dims[axis] {
			if i/within%c.batch == sample {
				indices = append(indices, i)
			}
		}
		if part := c.take(x, axis, indices); first == nil {
			first = part
		} else if !slices.Equal(first.data, part.data) {
			return nil
		}
	}
	first.origin = x.origin
	return first
}
