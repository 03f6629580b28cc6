package flat

import (
	"cmp"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// MaxPool takes the largest value in each window of each channel, like
// torch.nn.MaxPool1d and MaxPool2d. Padding is never the largest.
type MaxPool struct {
	Kernel int
	Stride int      // zero means Kernel
	Pad    int      // at most Kernel/2
	Axes   []Window // for settings that differ between the spatial axes; no dilation
	Act    Activation
	Name   string
	From   string
}

func (l MaxPool) form() form { return (*pool)(&l).formOf("maxpool", &l) }

func (l MaxPool) resolve(in Shape) (Node, error) {
	p, out, err := pool(l).fit(in)
	return Node{Layer: MaxPool(p), Out: out}, err
}

func (l MaxPool) build(s site) (*graph.Node, error) {
	return s.Reduce(graph.Max, len(l.Axes), s.Windows(s.x, graphWindows(l.Axes), float32(math.Inf(-1)))), nil
}

// AvgPool takes the mean of each window of each channel, like
// torch.nn.AvgPool1d and AvgPool2d. Padding counts as zeros.
type AvgPool struct {
	Kernel int
	Stride int      // zero means Kernel
	Pad    int      // at most Kernel/2
	Axes   []Window // for settings that differ between the spatial axes; no dilation
	Act    Activation
	Name   string
	From   string
}

func (l AvgPool) form() form { return (*pool)(&l).formOf("avgpool", &l) }

func (l AvgPool) resolve(in Shape) (Node, error) {
	p, out, err := pool(l).fit(in)
	return Node{Layer: AvgPool(p), Out: out}, err
}

func (l AvgPool) build(s site) (*graph.Node, error) {
	return s.pooled(s.Windows(s.x, graphWindows(l.Axes), 0), len(l.Axes)), nil
}

// pooled returns the mean over the last so many axes. It divides, so that equal numbers have themselves as their mean.
func (s site) pooled(x *graph.Node, axes int) *graph.Node {
	sum := s.Reduce(graph.WideSum, axes, x)
	return s.Div(sum, s.Number(float32(graph.Size(sum.Taps()))))
}

// A pool is a MaxPool or an AvgPool.
type pool MaxPool

func (p *pool) formOf(kind string, layer Layer) form {
	return form{kind: kind, layer: layer, name: &p.Name, from: &p.From, act: &p.Act, transparent: true, settings: []setting{
		{key: "kernel", value: axisValue{kernelField, &p.Kernel, &p.Axes, 0}, required: true},
		{key: "stride", value: axisValue{strideField, &p.Stride, &p.Axes, 0}, nullable: true},
		{key: "pad", value: axisValue{padField, &p.Pad, &p.Axes, 0}},
	}}
}

// fit returns the pool with its defaults filled in, and its output's shape.
func (p pool) fit(in Shape) (pool, Shape, error) {
	axes, err := mergeWindows(Window{Kernel: p.Kernel, Stride: p.Stride, Pad: p.Pad}, p.Axes, in)
	if err != nil {
		return pool{}, nil, err
	}
	for i, w := range axes {
		if w.Dilation != 1 {
			return pool{}, nil, fmt.Errorf("dilation is %d, but a pool has none", w.Dilation)
		}
		// PyTorch's rule, which leaves no window wholly in the padding.
		if w.Kernel > 0 && w.Pad > w.Kernel/2 {
			return pool{}, nil, settingErrorf("pad", "pad is %d; expected at most half of kernel %d", w.Pad, w.Kernel)
		}
		axes[i].Stride = cmp.Or(w.Stride, w.Kernel)
	}
	out, err := slide(axes, in)
	return pool{Axes: axes, Act: p.Act, Name: p.Name, From: p.From}, out, err
}

// GlobalAvgPool takes the mean of each channel: [channels, ...] becomes [channels].
type GlobalAvgPool struct {
	Act  Activation
	Name string
	From string
}

func (l GlobalAvgPool) form() form {
	return form{kind: "globalavgpool", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, transparent: true}
}

func (l GlobalAvgPool) resolve(in Shape) (Node, error) {
	if len(in) < 2 {
		return Node{}, fmt.Errorf("its input is %v; expected channels and at least one more axis", in)
	}
	return Node{Layer: l, Out: Shape{in[0]}}, nil
}

func (GlobalAvgPool) build(s site) (*graph.Node, error) { return s.pooled(s.x, len(s.x.Shape)-1), nil }
