package flat

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A Model is a chain of layers and the layout of their parameters in one
// vector. It is immutable: it keeps no slice that it is given, returns only
// copies of its own, and is safe for concurrent use.
type Model struct {
	holder // of the graph, for the back ends

	input     Shape
	nodes     []Node // at least one, unless there is a simulator
	tensors   map[string]Tensor
	length    int
	loss      Loss
	sample    *graph.Node // the input, for the loss to read
	ownOfLoss Node        // holds the loss's tensors

	residualGain float64 // see WithTargetSize; zero means 1

	simulation *simulation // or nil
	sources    map[string]string
	logPrior   string
	metrics    string
}

type holder = graph.Holder

// A Node is a layer in its place in a model.
type Node struct {
	Name string
	From string // the earlier layer that it reads, or "input"; empty for the one before

	// Layer is a value, never a pointer, with its name and all defaults filled
	// in. A convolution or pool has its windows in Axes alone, and a
	// [Normalize] has a Mean and a Std for each entry of In's first axis.
	Layer Layer

	Act     Activation // applied to the outputs; a SympNet has none
	In, Out Shape
	Tensors []Tensor // weight before bias; a block has none of its own

	// The layers of a [Residual], or those of a [Repeat], unrolled: its Layer has Times 1.
	Body, Shortcut []Node

	products int64 // the multiply-adds of a formula
}

// A Tensor is a row-major array within the parameter vector.
type Tensor struct {
	Name   string // such as "conv1.weight"
	Shape  Shape
	Offset int // the index of its first value
}

// New returns the model that passes a sample of the given shape through the
// layers in turn. It has no loss; see [Model.WithLoss].
func New(input Shape, layers ...Layer) (*Model, error) {
	b, err := newBuilder(input)
	if err != nil {
		return nil, err
	}
	return b.build(layers)
}

// Input returns the shape of one sample.
func (m *Model) Input() Shape { return slices.Clone(m.input) }

// Output returns the shape of the output for one sample.
// It is nil, as is the input, for a simulator with no layers.
func (m *Model) Output() Shape {
	if len(m.nodes) == 0 {
		return nil
	}
	return slices.Clone(m.nodes[len(m.nodes)-1].Out)
}

// StateSize returns the number of values that the layers hand from step to step: those
// of each [Memory], and of each recurrent layer that takes one step at a time.
func (m *Model) StateSize() int {
	if m.Policy() == nil {
		return 0
	}
	return graph.Of(m.Policy()).StateSize()
}

// Len returns the number of parameters, which may be zero.
func (m *Model) Len() int { return m.length }

// Nodes returns the outermost layers, from input to output.
func (m *Model) Nodes() []Node { return cloneNodes(m.nodes) }

// AllNodes returns the layers at every depth in the order of the vector, each block before those in it.
// The tensors of a simulator or of a loss come last, as a [Formula] named "simulator" or "loss" with no code.
func (m *Model) AllNodes() []Node { return flatten(nil, cloneNodes(m.owners())) }

// owners returns the outermost nodes that may have tensors.
func (m *Model) owners() []Node {
	own := m.ownOfLoss
	if m.simulation != nil {
		own = m.simulation.own
	}
	if len(own.Tensors) == 0 {
		return m.nodes
	}
	return append(slices.Clip(m.nodes), own)
}

func flatten(all, nodes []Node) []Node {
	for _, n := range nodes {
		all = flatten(flatten(append(all, n), n.Body), n.Shortcut)
	}
	return all
}

func cloneNodes(nodes []Node) (clones []Node) {
	for _, n := range nodes {
		clones = append(clones, n.clone())
	}
	return clones
}

// Tensors returns all tensors in the order of the vector, which they fill
// without gaps.
func (m *Model) Tensors() []Tensor {
	var tensors []Tensor
	for _, n := range flatten(nil, m.owners()) {
		tensors = append(tensors, cloneTensors(n.Tensors)...)
	}
	return tensors
}

// View returns the part of params that holds the named tensor. It copies and
// allocates nothing. It panics if params is not [Model.Len] long or if the
// model has no such tensor.
func (m *Model) View(params []float32, name string) []float32 {
	if len(params) != m.length {
		panic(fmt.Sprintf("flat: params has length %d, but the model has %d parameters", len(params), m.length))
	}
	t, ok := m.tensors[name]
	if !ok {
		var names []string
		for _, t := range m.Tensors() {
			names = append(names, t.Name)
		}
		panic("flat: " + spelling.Unknown("tensor", name, names).Error())
	}
	return t.in(params)
}

// Loss returns the model's loss with its defaults filled in, or the zero Loss
// if it has none.
func (m *Model) Loss() Loss {
	loss := m.loss
	if loss.Params != nil {
		loss.Params = m.ownOfLoss.clone().Layer.(Formula).Params
	}
	return loss
}

// WithLoss returns the same model with another loss, whose Params replace those of the old one at the end of the vector.
// It checks that its numbers are
// finite and not negative, that only Huber has a Delta, and that a formula suits the output.
func (m *Model) WithLoss(loss Loss) (*Model, error) {
	if m.simulation != nil {
		return nil, errSimulatorAndLoss
	}
	loss, err := loss.resolve()
	if err != nil {
		return nil, err
	}
	changed := *m
	if err := changed.setLoss(loss); err != nil {
		return nil, err
	}
	g, err := changed.lossGraph()
	if err != nil {
		return nil, err
	}
	changed.holder = graph.Hold(g)
	return &changed, nil
}

// MultiplyAdds returns the number of products of a weight and an input that
// define the node's output for one sample, those with padding included.
// A block has none of its own.
func (n Node) MultiplyAdds() int64 {
	if l, ok := n.Layer.(trainable); ok {
		return l.multiplyAdds(n)
	}
	return 0
}

func (n Node) clone() Node {
	if l, ok := n.Layer.(block); ok {
		n.Body, n.Shortcut, n.In, n.Out = cloneNodes(n.Body), cloneNodes(n.Shortcut), slices.Clone(n.In), slices.Clone(n.Out)
		n.Layer = l.around(layersOf(n.Body), layersOf(n.Shortcut))
		return n
	}
	// Resolving a resolved layer copies it.
	fresh, err := n.Layer.resolve(n.In)
	if err != nil {
		panic("flat: a resolved layer does not resolve: " + err.Error())
	}
	n.Layer, n.In, n.Out, n.Tensors = fresh.Layer, slices.Clone(n.In), slices.Clone(n.Out), cloneTensors(n.Tensors)
	return n
}

func cloneTensors(tensors []Tensor) []Tensor {
	tensors = slices.Clone(tensors)
	for i := range tensors {
		tensors[i].Shape = slices.Clone(tensors[i].Shape)
	}
	return tensors
}

// in returns the tensor's values, with no capacity to grow into its neighbour.
func (t Tensor) in(params []float32) []float32 {
	end := t.Offset + t.Shape.Size()
	return params[t.Offset:end:end]
}
