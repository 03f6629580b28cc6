package flat

import (
	"cmp"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

const defaultSoftness = 0.01

// Diagonal is a linear layer on the last axis, with no bias, whose matrix is a
// weighted sum of wrapped diagonals. With n the larger of its inputs and outputs
// and m the smaller, its tensors are V [n, m] and alpha [n]. Entry j of diagonal
// d joins index j of the shorter side to index (d + j) mod n of the longer.
//
// The diagonals' weights are the projection of alpha/Softness onto the values
// from 0 to 1 whose sum is [Diagonal.Kept].
type Diagonal struct {
	Out      int
	Sparsity float64 // the share of the matrix to leave out, from 0 to below 1
	Softness float64 // zero means 0.01
	Act      Activation
	Name     string
	From     string
}

// Kept returns the total weight of the diagonals, for that many inputs.
func (l Diagonal) Kept(inputs int) int {
	entries := math.Trunc((1 - l.Sparsity) * (float64(inputs) * float64(l.Out)))
	return int(math.Ceil(entries / float64(min(inputs, l.Out))))
}

func (l Diagonal) form() form {
	return form{kind: "diagonal", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "out", value: countValue{&l.Out, 0}, required: true},
		{key: "sparsity", value: numberValue{&l.Sparsity}, required: true},
		{key: "softness", value: factor{"softness", &l.Softness, defaultSoftness}},
	}}
}

func (l Diagonal) resolve(in Shape) (Node, error) {
	l.Softness = cmp.Or(l.Softness, defaultSoftness)
	if err := cmp.Or(checkRange("out", l.Out, 1), checkPositive("softness", l.Softness)); err != nil {
		return Node{}, err
	}
	inputs, out := in[len(in)-1], slices.Clone(in)
	if !(l.Sparsity >= 0 && l.Sparsity < 1) || l.Kept(inputs) < 1 {
		return Node{}, settingErrorf("sparsity", "sparsity is %v; expected from 0 to below 1, and low enough to keep an entry", l.Sparsity)
	}
	out[len(out)-1] = l.Out
	count, length := max(inputs, l.Out), min(inputs, l.Out)
	return Node{Layer: l, Out: out, Tensors: []Tensor{{Name: "V", Shape: Shape{count, length}}, {Name: "alpha", Shape: Shape{count}}}}, nil
}

func (l Diagonal) build(s site) (*graph.Node, error) {
	return s.Diagonals(s.x, s.tensors[0], s.tensors[1], l.Out, l.Kept(s.x.Shape[len(s.x.Shape)-1]), l.Softness), nil
}

// initialize keeps the variance of the inputs, and lets the scores decide on all but a few diagonals.
func (l Diagonal) initialize(n Node, params []float32, s sampler) {
	gain := 1.0
	if s.scheme == He {
		gain = 2
	}
	s.normals(n.Tensors[0], params, math.Sqrt(gain*float64(n.Out.Size())/float64(l.multiplyAdds(n))))
	s.normals(n.Tensors[1], params, 3*l.Softness)
}

// multiplyAdds counts the fewest diagonals that can be selected.
func (l Diagonal) multiplyAdds(n Node) int64 {
	return int64(n.Out.Size()/l.Out) * int64(l.Kept(n.In[len(n.In)-1])) * int64(n.Tensors[0].Shape[1])
}
