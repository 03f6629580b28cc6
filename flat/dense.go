package flat

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Dense is a fully connected layer, like torch.nn.Linear. It acts on the last
// axis of its input. Its tensors are weight [Out, inputs] and bias [Out].
type Dense struct {
	Out    int
	NoBias bool
	Act    Activation
	Name   string
	From   string
}

func (l Dense) form() form {
	return form{kind: "dense", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "out", value: countValue{&l.Out, 0}, required: true},
		{key: "bias", value: negatedValue{&l.NoBias}},
	}}
}

func (l Dense) resolve(in Shape) (Node, error) {
	if err := checkRange("out", l.Out, 1); err != nil {
		return Node{}, err
	}
	last := len(in) - 1
	out := slices.Clone(in)
	out[last] = l.Out
	return Node{Layer: l, Out: out, Tensors: affineTensors(Shape{l.Out, in[last]}, l.NoBias)}, nil
}

func (Dense) build(s site) (*graph.Node, error) { return s.Contract(s.x, s.tensors[0], s.bias()), nil }

func (Dense) initialize(n Node, params []float32, s sampler) { s.weights(n.Tensors[0], params) }

func (Dense) multiplyAdds(n Node) int64 { return affineMultiplyAdds(n) }

// affineTensors returns a weight, whose first axis is the outputs, and its bias.
func affineTensors(weight Shape, noBias bool) []Tensor {
	tensors := []Tensor{{Name: "weight", Shape: weight}}
	if !noBias {
		tensors = append(tensors, Tensor{Name: "bias", Shape: Shape{weight[0]}})
	}
	return tensors
}

// bias returns the second of the affine tensors, or nil.
func (s site) bias() *graph.Node {
	if len(s.tensors) < 2 {
		return nil
	}
	return s.tensors[1]
}

// affineMultiplyAdds counts one row of the weight for each output.
func affineMultiplyAdds(n Node) int64 {
	return int64(n.Out.Size()) * int64(n.Tensors[0].Shape[1:].Size())
}
