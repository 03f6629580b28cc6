package onnx

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxPorts is the most inputs, and the most outputs, that a graph may have beside its initializers.
const maxPorts = 256

// ports are a graph's inputs and outputs. Several inputs become one, flattened and joined in order, and so do several outputs.
type ports struct {
	inputs, outputs []*pb.ValueInfoProto
	states          []state
	guessed         bool // the states
	batch           int  // or 0 if it has any size
}

// portsOf leaves out inputs that have a default, and outputs that are labels, unless all are.
func portsOf(g *pb.GraphProto, o Options) (p ports, err error) {
	defaults := map[string]*pb.TensorProto{}
	for _, t := range g.Initializer {
		defaults[t.GetName()] = t
	}
	hasDefault := func(port *pb.ValueInfoProto) bool { return defaults[port.GetName()] != nil }
	p.inputs, p.outputs = slices.DeleteFunc(slices.Clone(g.Input), hasDefault), slices.Clone(g.Output)
	if len(p.inputs) > maxPorts || len(p.outputs) > maxPorts {
		return p, fmt.Errorf("has %d inputs and %d outputs; the limit is %d of each", len(p.inputs), len(p.outputs), maxPorts)
	}
	isLabel := func(port *pb.ValueInfoProto) bool {
		return kindOf(port).isInteger() || kindOf(port) == kind(pb.TensorProto_STRING)
	}
	optional := slices.DeleteFunc(slices.Clone(g.Input), func(port *pb.ValueInfoProto) bool {
		return !hasDefault(port) || !slices.Contains(dimsOf(port), 0) || !isZeros(defaults[port.GetName()])
	})
	if err := p.takeStates(g, slices.Concat(p.inputs, optional[:min(len(optional), maxPorts)]), o.States); err != nil {
		return p, err
	}
	if scores := slices.DeleteFunc(slices.Clone(p.outputs), isLabel); len(scores) > 0 && !o.AllOutputs {
		p.outputs = scores
	}
	return p, p.checkInputs()
}

func isZeros(t *pb.TensorProto) bool {
	return len(t.ExternalData)+len(t.DoubleData)+len(t.Int32Data)+len(t.Int64Data) == 0 &&
		!slices.ContainsFunc(t.RawData, func(b byte) bool { return b != 0 }) && !slices.ContainsFunc(t.FloatData, func(x float32) bool { return x != 0 })
}

// dimsOf returns a port's lengths, with 0 for one that is left open.
func dimsOf(port *pb.ValueInfoProto) (dims []int) {
	for _, dim := range port.GetType().GetTensorType().GetShape().GetDim() {
		dims = append(dims, max(0, whole(float64(dim.GetDimValue()))))
	}
	return dims
}

// checkInputs also finds the size of the batch. A sample that is a single number needs an open batch, or else its axis would be ambiguous.
func (p *ports) checkInputs() error {
	const mostBatch = 1 << 16
	if len(p.inputs) == 0 {
		return errors.New("has no input; expected one whose first axis is the batch")
	}
	for _, port := range p.inputs {
		dims := dimsOf(port)
		if len(dims) == 0 || len(dims) == 1 && dims[0] > 1 || slices.Contains(dims[1:], 0) || dims[0] > mostBatch || dims[0] > 0 && p.batch > 0 && dims[0] != p.batch {
			return fmt.Errorf("its input %.60q has the shape %.80s; expected a batch axis, and then fixed lengths (0 stands for a name)", port.GetName(), flat.Shape(dims))
		}
		if _, err := flat.New(sampleShape(dims), flat.Flatten{}); err != nil {
			return err
		}
		p.batch = max(p.batch, dims[0])
	}
	return nil
}

func sampleShape(dims []int) flat.Shape {
	if len(dims) == 1 {
		return flat.Shape{1}
	}
	return dims[1:]
}

// enter makes the items of the inputs and the states, and returns the model's input.
func (c *converter) enter(p ports) *value {
	shape, total := sampleShape(dimsOf(p.inputs[0])), 0
	for _, port := range p.inputs {
		total += sizeOf(dimsOf(port)[1:])
	}
	if len(p.inputs) > 1 {
		shape = flat.Shape{total}
	}
	input := c.newValue(value{shape: shape})
	all, start := &item{dims: append([]int{c.batch}, shape...), value: input, place: c.placeAt(0)}, 0
	for _, port := range p.inputs {
		x, dims := all, dimsOf(port)[1:]
		if len(p.inputs) > 1 {
			x = c.take(all, 1, count(start, sizeOf(dims), 1))
		}
		c.define(port, c.reshaped(x, append([]int{c.batch}, dims...)))
		start += sizeOf(dims)
	}
	for _, s := range p.states {
		c.define(s.now, c.memory(s.now, p.batch))
	}
	return input
}

func (c *converter) define(port *pb.ValueInfoProto, x *item) {
	_, isFloat := floatTypes[kindOf(port)]
	x.kind, x.integer = kindOf(port), !isFloat
	c.items[port.GetName()] = x
}

func (c *converter) placeAt(axis int) place {
	if c.batch == 1 {
		return place{}
	}
	return place{axis, 1}
}

// memory returns a state's input. The batch is its open axis, or else one of the batch's length: the second of three, as for an LSTM.
func (c *converter) memory(port *pb.ValueInfoProto, batch int) *item {
	dims := dimsOf(port)
	axis := slices.Index(dims, 0)
	if axis < 0 && len(dims) == 3 && dims[1] == batch {
		axis = 1
	} else if axis < 0 {
		axis = slices.Index(dims, c.batch)
	}
	x := item{dims: dims}
	if axis >= 0 {
		x.dims[axis], x.place = c.batch, c.placeAt(axis)
	}
	if axis < 0 && c.batch > 1 || sizeOf(dims) == 0 {
		fail("has the state %.60q of the shape %.80s; expected one batch axis, and fixed lengths (0 stands for a name)", port.GetName(), flat.Shape(dimsOf(port)))
	}
	shape := c.shapeOf(&x)
	return c.holding(x, c.newValue(value{shape: shape, layer: flat.Memory{Shape: shape}}))
}

// leave returns the model's output, and notes each memory's next value. It returns nil if one of them cannot be had.
func (c *converter) leave(p ports) *value {
	ports := slices.Clone(p.outputs)
	for _, s := range p.states {
		ports = append(ports, s.next)
	}
	results := c.outputs(ports)
	if results == nil {
		return nil
	}
	checkTensors(results...)
	for i, s := range p.states {
		now, next := c.items[s.now.GetName()], results[len(p.outputs)+i]
		if !slices.Equal(now.dims, next.dims) || next.exists() && next.place != now.place {
			fail("has the state %.60q of the shape %v, whose next value %.60q has the shape %v", s.now.GetName(), now.dims, s.next.GetName(), next.dims)
		}
		now.value.next = c.asValue(c.oneSample(next, now.place, len(now.dims))).value
		c.memories = append(c.memories, now.value)
	}
	if len(p.outputs) == 1 {
		return c.asValue(results[0]).value
	}
	d, texts, total := c.draft(), []string(nil), 0
	for _, y := range results[:len(p.outputs)] {
		if y.value == nil && len(y.dims) > 1 && y.dims[0] == c.batch {
			y = c.oneSample(y, c.placeAt(0), len(y.dims))
		}
		size := sizeOf(c.own(y))
		texts, total = append(texts, d.arg(c.asValue(y), []int{size}, false)), total+size
	}
	return d.finish(item{dims: []int{total}}, "concat([%s])", strings.Join(texts, ", ")).value
}

// notes say what has become of the ports, if there are several.
func (p ports) notes() (notes []string) {
	if len(p.inputs) > 1 {
		notes = append(notes, "the model's input is "+array.List(pb.Names(p.inputs))+", flattened and joined in that order")
	}
	if len(p.outputs) > 1 {
		notes = append(notes, "the model's output is "+array.List(pb.Names(p.outputs))+", flattened and joined in that order")
	}
	for _, s := range p.states {
		notes = append(notes, fmt.Sprintf("the input %.60q is a state, which starts as zeros and then takes the output %.60q", s.now.GetName(), s.next.GetName()))
	}
	if p.guessed && (p.states != nil || len(p.inputs) > 1 && len(p.outputs) > 1) {
		notes = append(notes, "to say yourself which inputs are recurrent states, import the file with the option states, such as h=h_next or none")
	}
	return notes
}
