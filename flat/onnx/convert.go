package onnx

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// maxNodes is ample for the most layers that a model may have.
const maxNodes = 1 << 17

// A value is a tensor that depends on the input: a layer applied to its parent.
// Values form a tree, and the model is the path from its root to the output.
type value struct {
	parent *value
	depth  int
	shape  flat.Shape // of one sample

	layer          flat.Layer
	weights        [][]float32
	body, shortcut *value // of a Residual: the ends of two paths from parent
	emitted        bool
}

// converter works back from the output. A pattern of several nodes is thus seen before its parts.
type converter struct {
	*graph
	read      external
	batch     int64 // the input's first length, or zero
	producers map[string]*node
	values    map[string]*value
	constants map[string]*tensor // nil for what is known not to be one
	folded    map[string]bool    // see checkFoldedBias
	lacks     []string
	failure   error
}

func convert(file []byte, read external) (*flat.Model, []float32, error) {
	g, err := parse(file)
	if err != nil {
		return nil, nil, err
	}
	c := &converter{
		graph: g, read: read, lacks: lacking(g), folded: map[string]bool{},
		producers: map[string]*node{}, values: map[string]*value{}, constants: map[string]*tensor{},
	}
	var output *value
	if err = c.start(); err == nil {
		output = c.value(g.outputs[0].name)
	}
	switch slices.Sort(c.lacks); {
	case len(c.lacks) > 0:
		return nil, nil, fmt.Errorf("uses what nograd lacks: %s", strings.Join(slices.Compact(c.lacks), "; "))
	case err != nil || c.failure != nil:
		return nil, nil, errors.Join(err, c.failure)
	}
	return assemble(output)
}

// start makes the root. It requires the nodes in order, as ONNX does, which rules out cycles.
func (c *converter) start() error {
	inputs := slices.DeleteFunc(c.inputs, func(p port) bool { return c.initializers[p.name] != nil })
	switch {
	case c.opset < oldestOpset:
		return fmt.Errorf("has opset %d; expected %d or later", c.opset, oldestOpset)
	case len(c.nodes) > maxNodes:
		return fmt.Errorf("has %d nodes; the limit is %d", len(c.nodes), maxNodes)
	case len(inputs) != 1 || len(c.outputs) != 1:
		return fmt.Errorf("has %d inputs and %d outputs; expected one of each", len(inputs), len(c.outputs))
	}
	input, root := inputs[0], new(value)
	if len(input.shape) < 2 || slices.Min(input.shape[1:]) < 1 || slices.Max(input.shape[1:]) > maxValues {
		return fmt.Errorf("its input has the shape %.80s; expected a batch axis, and then fixed lengths (0 stands for a name)", fmt.Sprint(input.shape))
	}
	for _, n := range input.shape[1:] {
		root.shape = append(root.shape, int(n))
	}
	if _, err := flat.New(root.shape, flat.Flatten{}); err != nil {
		return err
	}
	c.batch, c.values[input.name], c.constants[input.name] = input.shape[0], root, nil
	defined := func(name string) bool {
		return c.producers[name] != nil || c.initializers[name] != nil || name == input.name
	}
	for _, n := range c.nodes {
		if i := slices.IndexFunc(n.inputs, func(name string) bool { return name != "" && !defined(name) }); i >= 0 {
			return fmt.Errorf("%s reads %.60q, which nothing before it makes", n, n.inputs[i])
		}
		for _, name := range n.outputs {
			if defined(name) {
				return fmt.Errorf("%s makes %.60q again", n, name)
			} else if name != "" {
				c.producers[name] = n
			}
		}
	}
	return nil
}

func (n *node) String() string { return fmt.Sprintf("%s %.60q", clip(n.op), n.name) }

// lack notes a use of an operator that we cannot express. Its value is nil, as are all that depend on it.
func (c *converter) lack(n *node, format string, args ...any) *value {
	c.lacks = append(c.lacks, n.op+" "+fmt.Sprintf(format, args...))
	return nil
}

func (c *converter) fail(err error) {
	if c.failure == nil {
		c.failure = err
	}
}

func (c *converter) value(name string) *value {
	v, ok := c.values[name]
	if ok {
		return v
	}
	switch n := c.producers[name]; {
	case n == nil || c.constant(name) != nil:
		c.fail(fmt.Errorf("%.60q does not depend on the input; expected a tensor that does", name))
	case n.outputs[0] != name && supported[n.op] != nil:
		c.lack(n, "with a second output in use")
	default:
		v = c.node(n)
	}
	c.values[name] = v
	return v
}

// apply returns the value of a layer on x, after checking the shapes of its weights.
func (c *converter) apply(n *node, x *value, layer flat.Layer, weights ...[]float32) *value {
	model, err := flat.New(x.shape, layer)
	if err != nil {
		c.fail(fmt.Errorf("%s: %w", n, err))
		return nil
	}
	for i, t := range model.Tensors() {
		if len(weights[i]) != t.Shape.Size() {
			c.fail(fmt.Errorf("%s: has a tensor of %d values; expected %v, for its input %v", n, len(weights[i]), t.Shape, x.shape))
			return nil
		}
	}
	return &value{parent: x, depth: x.depth + 1, shape: model.Output(), layer: layer, weights: weights[:len(model.Tensors())]}
}

// residual returns a + b, as two paths from where they part.
func (c *converter) residual(n *node, a, b *value) *value {
	if !slices.Equal(a.shape, b.shape) {
		return c.lack(n, "of branches with the shapes %v and %v", a.shape, b.shape)
	}
	if b.depth > a.depth {
		a, b = b, a
	}
	fork, other := a, b
	for fork != other {
		if fork.depth >= other.depth {
			fork = fork.parent
		} else {
			other = other.parent
		}
	}
	return &value{parent: fork, depth: fork.depth + 1, shape: a.shape, layer: flat.Residual{}, body: a, shortcut: b}
}
