package flat

import (
	"cmp"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Conv is a convolution with zero padding, like torch.nn.Conv1d for an input
// [channels, length] and torch.nn.Conv2d for [channels, height, width]. Its
// tensors are weight [Out, channels/Groups, kernel...] and bias [Out].
type Conv struct {
	Out      int // output channels
	Kernel   int
	Stride   int // zero means 1
	Pad      int
	Dilation int      // zero means 1
	Groups   int      // zero means 1
	Axes     []Window // for settings that differ between the spatial axes
	NoBias   bool
	Act      Activation
	Name     string
	From     string
}

func (l Conv) form() form {
	return form{kind: "conv", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "out", value: countValue{&l.Out, 0}, required: true},
		{key: "kernel", value: axisValue{kernelField, &l.Kernel, &l.Axes, 0}, required: true},
		{key: "stride", value: axisValue{strideField, &l.Stride, &l.Axes, 1}},
		{key: "pad", value: axisValue{padField, &l.Pad, &l.Axes, 0}},
		{key: "dilation", value: axisValue{dilationField, &l.Dilation, &l.Axes, 1}},
		{key: "groups", value: countValue{&l.Groups, 1}},
		{key: "bias", value: negatedValue{&l.NoBias}},
	}}
}

func (l Conv) resolve(in Shape) (Node, error) {
	groups := cmp.Or(l.Groups, 1)
	if err := cmp.Or(checkRange("out", l.Out, 1), checkRange("groups", groups, 1)); err != nil {
		return Node{}, err
	}
	axes, err := mergeWindows(Window{l.Kernel, l.Stride, l.Pad, l.Dilation}, l.Axes, in)
	if err != nil {
		return Node{}, err
	}
	if in[0]%groups != 0 || l.Out%groups != 0 {
		return Node{}, settingErrorf("groups",
			"groups is %d; expected a divisor of both the %d input and the %d output channels", groups, in[0], l.Out)
	}
	weight := Shape{l.Out, in[0] / groups}
	for i := range axes {
		axes[i].Stride = cmp.Or(axes[i].Stride, 1)
		weight = append(weight, axes[i].Kernel)
	}
	out, err := slide(axes, in)
	if err != nil {
		return Node{}, err
	}
	out[0] = l.Out
	l = Conv{Out: l.Out, Groups: groups, Axes: axes, NoBias: l.NoBias, Act: l.Act, Name: l.Name, From: l.From}
	return Node{Layer: l, Out: out, Tensors: affineTensors(weight, l.NoBias)}, nil
}

func (l Conv) build(s site) (*graph.Node, error) {
	return s.Convolve(s.x, s.tensors[0], s.bias(), graphWindows(l.Axes), l.Groups), nil
}

func (Conv) initialize(n Node, params []float32, s sampler) { s.weights(n.Tensors[0], params) }

func (Conv) multiplyAdds(n Node) int64 { return affineMultiplyAdds(n) }
