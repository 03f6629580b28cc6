package flat

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// maxTokens keeps every token exact in float32.
const maxTokens = 1 << 24

// Embedding replaces each input, a whole number below Count, by that row of
// its tensor weight [Count, Out], like torch.nn.Embedding. Any other number gives NaN.
type Embedding struct {
	Count, Out int
	Act        Activation
	Name       string
	From       string
}

func (l Embedding) form() form {
	return form{kind: "embedding", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "count", value: countValue{&l.Count, 0}, required: true},
		{key: "out", value: countValue{&l.Out, 0}, required: true},
	}}
}

func (l Embedding) resolve(in Shape) (Node, error) {
	if l.Count < 1 || l.Count > maxTokens {
		return Node{}, settingErrorf("count", "count is %d; expected 1 to %d", l.Count, maxTokens)
	}
	return Node{Layer: l, Out: append(slices.Clone(in), l.Out), Tensors: affineTensors(Shape{l.Count, l.Out}, true)}, checkRange("out", l.Out, 1)
}

func (Embedding) build(s site) (*graph.Node, error)              { return s.Embed(s.x, s.tensors[0]), nil }
func (Embedding) initialize(n Node, params []float32, s sampler) { s.normals(n.Tensors[0], params, 1) }
func (Embedding) multiplyAdds(Node) int64                        { return 0 }
