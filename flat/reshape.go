package flat

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Flatten joins all axes of its input into one.
type Flatten struct {
	Act  Activation
	Name string
	From string
}

func (l Flatten) form() form {
	return form{kind: "flatten", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true}
}

func (l Flatten) resolve(in Shape) (Node, error) {
	return Node{Layer: l, Out: Shape{in.Size()}}, nil
}

func (Flatten) build(s site) (*graph.Node, error) { return s.Reshape(s.x, s.node.Out), nil }

// Reshape gives its input another shape of the same size, in row-major order.
type Reshape struct {
	Shape Shape
	Act   Activation
	Name  string
	From  string
}

func (l Reshape) form() form {
	return form{kind: "reshape", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true, settings: []setting{
		{key: "shape", value: shapeValue{&l.Shape}, required: true},
	}}
}

func (l Reshape) resolve(in Shape) (Node, error) {
	if err := l.Shape.check("shape"); err != nil {
		return Node{}, settingError{"shape", err}
	}
	if l.Shape.Size() != in.Size() {
		return Node{}, settingErrorf("shape",
			"shape %v has size %d; expected %d, the size of its input %v", l.Shape, l.Shape.Size(), in.Size(), in)
	}
	l.Shape = slices.Clone(l.Shape)
	return Node{Layer: l, Out: slices.Clone(l.Shape)}, nil
}

func (l Reshape) build(s site) (*graph.Node, error) { return s.Reshape(s.x, l.Shape), nil }
