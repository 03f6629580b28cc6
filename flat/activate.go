package flat

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Activate applies Act and nothing else. Its type in a model file is "activation".
type Activate struct {
	Act  Activation
	Name string
	From string
}

func (l Activate) form() form {
	return form{kind: "activation", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true}
}

func (l Activate) resolve(in Shape) (Node, error) {
	return Node{Layer: l, Out: slices.Clone(in)}, nil
}

func (Activate) build(s site) (*graph.Node, error) { return s.x, nil }

// Softmax turns the last axis of its input into probabilities. It does not
// belong before [CrossEntropy], which takes logits.
type Softmax struct {
	Act  Activation
	Name string
	From string
}

func (l Softmax) form() form {
	return form{kind: "softmax", layer: &l, name: &l.Name, from: &l.From, act: &l.Act}
}

func (l Softmax) resolve(in Shape) (Node, error) {
	return Node{Layer: l, Out: slices.Clone(in)}, nil
}

func (Softmax) build(s site) (*graph.Node, error) { return s.Softmax(s.x, graph.Sum), nil }
