package onnx

import (
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

// maxUnrolled is the most nodes that all steps of all loops may have together.
const maxUnrolled = 1 << 16

// branch converts an If whose condition follows from shapes.
func (c *converter) branch(n *node) []*item {
	taken, other := n.attribute("then_branch").GetG(), n.attribute("else_branch").GetG()
	if n.constant(0).all(0) {
		taken = other
	}
	c.include(taken.GetInitializer(), taken.GetNode())
	return c.outputs(taken.GetOutput())
}

// A body is the graph of a loop, whose steps are written out. They share its constants, and the weights that it reads from outside.
type body struct {
	*pb.GraphProto
	constants *scope
	work      []*pb.NodeProto // all other nodes
}

func (c *converter) bodyOf(n *node, inputs, outputs int) body {
	b := body{GraphProto: n.attribute("body").GetG(), constants: newScope(c.scope)}
	if len(b.GetInput()) != inputs || len(b.GetOutput()) != outputs {
		fail("has a body with %d inputs and %d outputs; expected %d and %d", len(b.GetInput()), len(b.GetOutput()), inputs, outputs)
	}
	var literals []*pb.NodeProto
	for _, inner := range b.GetNode() {
		if inner.GetOpType() == "Constant" {
			literals = append(literals, inner)
		} else {
			b.work = append(b.work, inner)
		}
	}
	b.constants.include(b.GetInitializer(), literals)
	return b
}

// expect refuses at once a loop whose known steps are too many, with those of the loops around it. The result ends the loop.
func (c *converter) expect(b body, steps float64) (end func()) {
	before := c.repeats
	if c.repeats = max(1, before) * steps; c.repeats*float64(1+len(b.work)) > maxUnrolled {
		c.repeats = before
		lack("whose steps have over %d nodes in all", maxUnrolled)
	}
	return func() { c.repeats = before }
}

// step returns the body's outputs, or nil if one cannot be had.
func (c *converter) step(b body, inputs []*item) (outputs []*item) {
	if c.unrolled += 1 + len(b.work); c.unrolled > maxUnrolled {
		lack("whose steps have over %d nodes in all", maxUnrolled)
	}
	s := newScope(b.constants)
	s.isStep = true
	s.include(nil, b.work)
	for i, port := range b.GetInput() {
		s.items[port.GetName()] = inputs[i]
	}
	c.within(s, func() { outputs = c.outputs(b.GetOutput()) })
	return outputs
}

// loop converts one whose number of steps follows from constants and shapes.
func (c *converter) loop(n *node) []*item {
	if len(n.in) < 2 || slices.Contains(n.in[2:], nil) || len(n.Output) < len(n.in)-2 {
		fail("has %d inputs and %d outputs; expected a count, a condition, and an input and an output for each state", len(n.in), len(n.Output))
	}
	b, steps := c.bodyOf(n, len(n.in), 1+len(n.Output)), math.Inf(1)
	if n.in[0] != nil {
		steps = n.single(0)
	}
	if n.in[1] == nil {
		defer c.expect(b, steps)()
	}
	goesOn, states, series := n.in[1], n.in[2:], make([][]*item, len(n.Output)-len(n.in)+2)
	for i := 0.0; i < steps; i++ {
		if goesOn != nil && goesOn.value != nil {
			lack("whose number of steps depends on the model's input")
		} else if goesOn != nil && goesOn.all(0) {
			break
		}
		outputs := c.step(b, append([]*item{wholeNumber(i, int64Type), wholeNumber(1, boolType)}, states...))
		if outputs == nil {
			return nil
		}
		checkTensors(outputs[0])
		if goesOn != nil { // Otherwise the body's condition does not count.
			goesOn = outputs[0]
		}
		states = outputs[1 : 1+len(states)]
		for k, x := range outputs[1+len(states):] {
			series[k] = append(series[k], x)
		}
	}
	results := slices.Clone(states)
	for _, parts := range series {
		results = append(results, c.stack(0, parts))
	}
	return results
}

func (c *converter) scan(n *node) []*item {
	if c.opset < 9 {
		lack("of opset 8")
	}
	held := len(n.in) - n.integer("num_scan_inputs", 0)
	if held < 0 || held >= len(n.in) || held > len(n.Output) {
		fail("has %d inputs and %d outputs, of which %d would be states", len(n.in), len(n.Output), held)
	}
	b, states, series := c.bodyOf(n, len(n.in), len(n.Output)), n.in[:held], make([][]*item, len(n.Output)-held)
	axes, backwards := n.integers("scan_input_axes"), n.integers("scan_input_directions")
	steps := n.in[held].dims[axisOf(entry(axes, 0, 0), len(n.in[held].dims))]
	defer c.expect(b, float64(steps))()
	for step := range steps {
		inputs := slices.Clone(states)
		for k, x := range n.in[held:] {
			axis, at := axisOf(entry(axes, k, 0), len(x.dims)), step
			if x.dims[axis] != steps {
				fail("has inputs of %d and %d steps", steps, x.dims[axis])
			} else if entry(backwards, k, 0) != 0 {
				at = steps - 1 - step
			}
			inputs = append(inputs, c.pick(x, axis, at))
		}
		outputs := c.step(b, inputs)
		if outputs == nil {
			return nil
		}
		states = outputs[:held]
		for k, x := range outputs[held:] {
			series[k] = append(series[k], x)
		}
	}
	results := slices.Clone(states)
	axes, backwards = n.integers("scan_output_axes"), n.integers("scan_output_directions")
	for k, parts := range series {
		if entry(backwards, k, 0) != 0 {
			slices.Reverse(parts)
		}
		results = append(results, c.stack(entry(axes, k, 0), parts))
	}
	return results
}

// pick returns one entry of an axis, without that axis.
func (c *converter) pick(x *item, axis, index int) *item {
	part := c.reshaped(c.take(x, axis, []int{index}), without(x.dims, axis))
	part.kind = x.kind
	return part
}

// stack joins tensors along a new axis.
func (c *converter) stack(axis int, parts []*item) *item {
	if len(parts) == 0 {
		lack("that takes no step")
	}
	checkTensors(parts...)
	axis = axisOf(axis, len(parts[0].dims)+1)
	expanded := make([]*item, len(parts))
	for i, x := range parts {
		if !slices.Equal(x.dims, parts[0].dims) {
			fail("gives the shapes %v and %v at different steps", parts[0].dims, x.dims)
		}
		expanded[i] = c.reshaped(x, slices.Insert(slices.Clone(x.dims), axis, 1))
	}
	stacked := c.joined(axis, expanded...)
	stacked.kind = parts[0].kind
	return stacked
}
