package flat

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// SympNet is a gradient module of Jin et al., "SympNets" (2020), which is a
// symplectic map for any parameters. A sample is the vector q, then p:
//
//	q += H·Kᵀ(a ⊙ Act(K·p + b))   if Update is Q
//	p −= H·Kᵀ(a ⊙ Act(K·q + b))   if Update is P
//
// Its tensors are K [Width, len(q)], a [Width] and b [Width].
type SympNet struct {
	Update Variable
	H      float64
	Width  int        // zero means len(q)
	Act    Activation // inside the sum, not after the layer; zero means Tanh
	Linear bool       // asks for no activation
	Name   string
	From   string
}

// A Variable is one of the two halves of a point in phase space.
type Variable int

// The positions and the momenta.
const (
	Q Variable = iota + 1
	P
)

var halfNames = []string{"q", "p"}

func (l SympNet) form() form {
	return form{kind: "sympnet", layer: &l, name: &l.Name, from: &l.From, settings: []setting{
		{key: "update", value: halfValue{&l.Update}, required: true},
		{key: "h", value: numberValue{&l.H}, required: true},
		{key: "width", value: countValue{&l.Width, 0}},
		{key: "act", value: innerValue{&l}},
	}}
}

func (l SympNet) resolve(in Shape) (Node, error) {
	if l.Width = cmp.Or(l.Width, in[0]/2); !l.Linear {
		l.Act = cmp.Or(l.Act, Tanh)
	}
	switch {
	case len(in) != 1 || in[0]%2 != 0:
		return Node{}, fmt.Errorf("its input is %v; expected a vector of even length: q, then p", in)
	case l.Update != Q && l.Update != P:
		return Node{}, settingErrorf("update", "update is %d; expected Q or P", l.Update)
	case l.H == 0 || !(math.Abs(l.H) <= math.MaxFloat32):
		return Node{}, settingErrorf("h", "h is %v; expected a number in the range of float32 that is not zero", l.H)
	case !l.Act.valid() || l.Linear && l.Act != Identity:
		return Node{}, settingErrorf("act", "act is %v; expected an activation, or none with Linear", l.Act)
	}
	tensors := []Tensor{{Name: "K", Shape: Shape{l.Width, in[0] / 2}}, {Name: "a", Shape: Shape{l.Width}}, {Name: "b", Shape: Shape{l.Width}}}
	return Node{Layer: l, Out: slices.Clone(in), Tensors: tensors}, checkRange("width", l.Width, 1)
}

func (l SympNet) build(s site) (*graph.Node, error) {
	k, a, b, d := s.tensors[0], s.tensors[1], s.tensors[2], s.x.Size()/2
	halves, changed, h := []*graph.Node{s.Slice(s.x, 0, 0, d), s.Slice(s.x, 0, d, d)}, 0, float32(l.H)
	if l.Update == P {
		changed, h = 1, -h
	}
	force := s.Mul(l.Act.apply(s.Builder, s.Contract(halves[1-changed], k, b)), s.Mul(s.Number(h), a))
	halves[changed] = s.Contract(force, s.Transpose(k), halves[changed])
	return s.Concat(0, halves...), nil
}

func (SympNet) initialize(n Node, params []float32, s sampler) {
	s.weights(n.Tensors[0], params)
	s.normals(n.Tensors[1], params, 1)
}

func (SympNet) multiplyAdds(n Node) int64 { return 2 * int64(n.Tensors[0].Shape.Size()) }

type halfValue struct{ half *Variable }

func (v halfValue) decode(key string, n *yaml.Node) error {
	i, err := decodeName(key, n, key, halfNames)
	*v.half = Q + Variable(i)
	return err
}

func (v halfValue) encode() *yaml.Node { return encodePlain(halfNames[*v.half-Q]) }

// An innerValue is an activation whose default is not the identity.
type innerValue struct{ layer *SympNet }

func (v innerValue) decode(key string, n *yaml.Node) error {
	err := activationValue{&v.layer.Act}.decode(key, n)
	v.layer.Linear = v.layer.Act == Identity
	return err
}

func (v innerValue) encode() *yaml.Node { return encodePlain(v.layer.Act.String()) }
