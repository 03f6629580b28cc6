package flat

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

const defaultEps = 1e-5

// BatchNorm computes (x − Mean)/√(Var + Eps)·weight + bias for each entry of its
// input's first axis, like torch.nn.BatchNorm2d in evaluation mode. Its tensors
// are weight and bias [channels]. Mean and Var are fixed, and are given as for [Normalize].
type BatchNorm struct {
	Mean []float64 // 0 by default
	Var  []float64 // 1 by default
	Eps  float64   // zero means 1e-5
	Act  Activation
	Name string
	From string
}

func (l BatchNorm) form() form {
	return form{kind: "batchnorm", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true, settings: []setting{
		{key: "mean", value: numbersValue{&l.Mean, 0}},
		{key: "var", value: numbersValue{&l.Var, 1}},
		{key: "eps", value: factor{"eps", &l.Eps, defaultEps}},
	}}
}

func (l BatchNorm) resolve(in Shape) (Node, error) {
	l.Eps = cmp.Or(l.Eps, defaultEps)
	if err := checkPositive("eps", l.Eps); err != nil {
		return Node{}, err
	}
	for _, x := range l.Var {
		if !(x >= 0 && x <= math.MaxFloat32) {
			return Node{}, settingErrorf("var", "var is %v; expected a number in the range of float32 that is not negative", x)
		}
	}
	centred, err := Normalize{Mean: l.Mean}.resolve(in)
	if err != nil {
		return Node{}, err
	}
	l.Mean = centred.Layer.(Normalize).Mean
	l.Var, err = perChannel("var", l.Var, 1, in)
	return Node{Layer: l, Out: centred.Out, Tensors: affineTensors(Shape{in[0]}, false)}, err
}

func (l BatchNorm) build(s site) (*graph.Node, error) {
	means := narrowed(l.Mean, func(mean float64) float64 { return mean })
	scales := narrowed(l.Var, func(variance float64) float64 { return 1 / math.Sqrt(variance+l.Eps) })
	along := func(vector *graph.Node) *graph.Node { return s.AlongFirst(vector, s.x) }
	standard := s.Mul(s.Sub(s.x, along(s.Constant(means))), along(s.Constant(scales)))
	return s.Map(scalar.MulAdd, standard, along(s.tensors[0]), along(s.tensors[1])), nil
}

func (l BatchNorm) statistics() int                              { return len(l.Mean) + len(l.Var) }
func (BatchNorm) initialize(n Node, params []float32, _ sampler) { fill(n.Tensors[0], params, 1) }
func (BatchNorm) multiplyAdds(Node) int64                        { return 0 }

// LayerNorm gives its input's last axis zero mean and unit variance, and then
// applies weight and bias [last axis], like torch.nn.LayerNorm.
type LayerNorm struct {
	Eps  float64 // added to the variance; zero means 1e-5
	Act  Activation
	Name string
	From string
}

func (l LayerNorm) form() form {
	return form{kind: "layernorm", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true, settings: []setting{
		{key: "eps", value: factor{"eps", &l.Eps, defaultEps}},
	}}
}

func (l LayerNorm) resolve(in Shape) (Node, error) {
	l.Eps = cmp.Or(l.Eps, defaultEps)
	return Node{Layer: l, Out: slices.Clone(in), Tensors: affineTensors(Shape{in[len(in)-1]}, false)}, checkPositive("eps", l.Eps)
}

func (l LayerNorm) build(s site) (*graph.Node, error) {
	mean := s.Keep(s.mean(s.x))
	// Each use of x − mean is a node of its own, which is cheaper to compute twice than to store.
	variance := s.mean(s.Map(scalar.Square, s.Sub(mean, s.x)))
	scale := s.Div(s.Number(1), s.Map(scalar.Sqrt, s.Add(variance, s.Number(float32(l.Eps)))))
	return s.Map(scalar.MulAdd, s.Mul(s.Sub(s.x, mean), s.Keep(scale)), s.tensors[0], s.tensors[1]), nil
}

func (LayerNorm) initialize(n Node, params []float32, _ sampler) { fill(n.Tensors[0], params, 1) }
func (LayerNorm) multiplyAdds(Node) int64                        { return 0 }

func checkPositive(key string, x float64) error {
	if !(x >= minStd && x <= math.MaxFloat32) {
		return settingError{key, fmt.Errorf("%s is %v; expected a positive number in the range of float32", key, x)}
	}
	return nil
}

// mean is over the last axis.
func (s site) mean(x *graph.Node) *graph.Node {
	sum := s.Reduce(graph.WideSum, 1, x)
	return s.Mul(sum, s.Number(1/float32(graph.Size(sum.Taps()))))
}
