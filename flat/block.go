package flat

import (
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Repeat applies its layers Times over, each time with parameters of their own.
// A layer in it that has a Name gets the number of the repetition appended: name-1, name-2.
type Repeat struct {
	Times  int
	Layers []Layer
	Act    Activation
	Name   string
	From   string
}

func (l Repeat) form() form {
	return form{kind: "repeat", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "times", value: countValue{&l.Times, 0}, required: true},
		{key: "layers", value: layersValue{&l.Layers}, required: true},
	}}
}

func (l Repeat) resolve(Shape) (Node, error) {
	if len(l.Layers) == 0 {
		return Node{}, errNoLayers
	}
	return Node{Layer: l}, checkRange("times", l.Times, 1)
}

func (l Repeat) build(s site) (*graph.Node, error) {
	b := s.chain
	outer := b.suffix
	defer func() { b.suffix = outer }()
	for i := range l.Times {
		if l.Times > 1 {
			b.suffix = fmt.Sprintf("%s-%d", outer, i+1)
		}
		nodes, err := b.extend(l.Layers)
		if s.node.Body = append(s.node.Body, nodes...); err != nil {
			return nil, err
		}
	}
	return b.last, nil
}

func (l Repeat) around(body, _ []Layer) Layer {
	l.Times, l.Layers = 1, body
	return l
}

// Residual adds the output of its Layers to that of its Shortcut, or to its own
// input if there is no Shortcut. The tensors of Layers come first.
type Residual struct {
	Layers   []Layer
	Shortcut []Layer
	Act      Activation
	Name     string
	From     string
}

func (l Residual) form() form {
	return form{kind: "residual", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "layers", value: layersValue{&l.Layers}, required: true},
		{key: "shortcut", value: layersValue{&l.Shortcut}, nullable: true},
	}}
}

func (l Residual) resolve(Shape) (Node, error) {
	if len(l.Layers) == 0 {
		return Node{}, errNoLayers
	}
	return Node{Layer: l}, nil
}

func (l Residual) build(s site) (_ *graph.Node, err error) {
	b := s.chain
	if s.node.Body, err = b.extend(l.Layers); err != nil {
		return nil, err
	}
	body := b.last
	b.last = s.x
	if s.node.Shortcut, err = b.extend(l.Shortcut); err != nil {
		return nil, err
	}
	if !slices.Equal(body.Shape, b.last.Shape) {
		return nil, fmt.Errorf("its layers give %v, but its shortcut gives %v; expected the same shape", Shape(body.Shape), Shape(b.last.Shape))
	}
	return s.Add(b.last, body), nil
}

func (l Residual) around(body, shortcut []Layer) Layer {
	l.Layers, l.Shortcut = body, shortcut
	return l
}

var errNoLayers = settingError{"layers", errors.New("layers is empty; expected at least one")}

// A block is a layer made of others. Its build sets the node's Body and Shortcut.
type block interface {
	// around returns the resolved block, given its resolved layers.
	around(body, shortcut []Layer) Layer
}

func layersOf(nodes []Node) (layers []Layer) {
	for _, n := range nodes {
		layers = append(layers, n.Layer)
	}
	return layers
}

// A layersValue is a list of layers within a layer.
type layersValue struct{ layers *[]Layer }

func (v layersValue) decode(key string, n *yaml.Node) (err error) {
	*v.layers, err = decodeLayers(key, n)
	return err
}

// encode leaves the list to encodeNodes, which knows the default names.
func (layersValue) encode() *yaml.Node { return nil }
