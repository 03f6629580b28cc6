package flat

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Attention is self-attention over an input [steps, d], like torch.nn.MultiheadAttention. Its
// tensors are in_proj_weight [3d, d], in_proj_bias [3d], out_proj.weight [d, d] and out_proj.bias [d].
type Attention struct {
	Heads  int  // divides d; zero means 1
	Causal bool // no step attends to a later one
	Act    Activation
	Name   string
	From   string
}

func (l Attention) form() form {
	return form{kind: "attention", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "heads", value: countValue{&l.Heads, 1}},
		{key: "causal", value: switchValue{&l.Causal}},
	}}
}

func (l Attention) resolve(in Shape) (Node, error) {
	switch l.Heads = cmp.Or(l.Heads, 1); {
	case len(in) != 2:
		return Node{}, fmt.Errorf("its input is %v; expected [steps, width]", in)
	case l.Heads < 1 || in[1]%l.Heads != 0:
		return Node{}, settingErrorf("heads", "heads is %d; expected a number that divides the width, %d", l.Heads, in[1])
	}
	d := in[1]
	tensors := []Tensor{{Name: "in_proj_weight", Shape: Shape{3 * d, d}}, {Name: "in_proj_bias", Shape: Shape{3 * d}}, {Name: "out_proj.weight", Shape: Shape{d, d}}, {Name: "out_proj.bias", Shape: Shape{d}}}
	return Node{Layer: l, Out: slices.Clone(in), Tensors: tensors}, cmp.Or(Shape{l.Heads, in[0], in[0]}.check("its scores"), Shape{in[0], 3 * d}.check("its projections"))
}

func (l Attention) build(s site) (*graph.Node, error) {
	steps, d := s.x.Shape[0], s.x.Shape[1]
	each, projected := d/l.Heads, s.Contract(s.x, s.tensors[0], s.tensors[1])
	heads := func(part int) *graph.Node { // [step, head, feature]
		return s.View(projected, []int{steps, l.Heads, each}, []int{0, part * d}, []graph.Stride{{Axis: 0, Step: 1}, {Axis: 1, Step: each}, {Axis: 1, Step: 1}})
	}
	const none = graph.NewAxis
	scores := s.Reduce(graph.Dot, 1, s.Arrange(heads(0), 0, 1, none, 2), s.Arrange(heads(1), none, 1, 0, 2)) // [step, head, other step]
	if l.Causal {
		later := s.Map(scalar.Less, s.Arrange(s.Count(steps), 0, none, none), s.Count(steps))
		scores = s.Add(scores, s.Map(scalar.Where, later, s.Number(float32(math.Inf(-1))), s.Number(0)))
	}
	// Dividing the sums of values by that of the weights takes fewer divisions than a softmax.
	weights := s.Map(scalar.Decay, s.Mul(s.Sub(scores, s.Keep(s.Reduce(graph.Max, 1, scores))), s.Number(float32(1/math.Sqrt(float64(each))))))
	scale := s.Div(s.Number(1), s.Reduce(graph.Sum, 1, weights))
	mixed := s.Mul(s.Reduce(graph.Dot, 1, s.Expand(weights, 2), s.Arrange(heads(2), none, 1, 2, 0)), s.Keep(scale))
	return s.Contract(s.Reshape(mixed, s.x.Shape), s.tensors[2], s.tensors[3]), nil
}

func (Attention) initialize(n Node, params []float32, s sampler) {
	s.with(Glorot).weights(n.Tensors[0], params)
	s.weights(n.Tensors[2], params)
}

func (Attention) multiplyAdds(n Node) int64 {
	return int64(n.In.Size()) * int64(4*n.In[1]+2*n.In[0])
}
