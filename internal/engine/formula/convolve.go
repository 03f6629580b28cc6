package formula

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// convolve is the conv layer's arithmetic, with no bias, for weights that are shared or computed.
func (v *evaluator) convolve(e *expr, args []*expr) *graph.Node {
	x, w, groups := v.value(args[0]), v.value(args[1]), 1
	if args[5] != nil {
		groups = v.whole(args[5], "groups")
	}
	switch rank := len(x.Shape); {
	case rank < 2 || rank > 3 || len(w.Shape) != rank+1:
		v.fail(e.span, "conv has the shapes %s and %s; expected [channels, length] and [out, channels, kernel], or both with one more axis", format(x.Shape), format(w.Shape))
	case groups < 1 || w.Shape[0]%groups != 0 || x.Shape[0] != w.Shape[1]*groups:
		v.fail(e.span, "conv has the shapes %s and %s, whose channels do not fit %d groups", format(x.Shape), format(w.Shape), groups)
	case w.PerSample():
		v.fail(e.span, "conv has weights that differ between samples; expected ones that follow from parameters and numbers alone")
	}
	axes := len(x.Shape) - 1
	strides, pads, dilations := v.perAxis(args[2], "stride", axes, 1), v.perAxis(args[3], "pad", axes, 0), v.perAxis(args[4], "dilation", axes, 1)
	padded, shape, windows := slices.Clone(x.Shape), []int{w.Shape[0]}, []graph.Window(nil)
	for i := range axes {
		window := graph.Window{Kernel: w.Shape[2+i], Stride: strides[i], Pad: pads[i], Dilation: dilations[i]}
		padded[1+i] += 2 * window.Pad
		if int64(window.Kernel-1)*int64(window.Dilation) >= int64(padded[1+i]) {
			v.fail(e.span, "conv has the kernel %s, which spans more than its padded input %s", format(w.Shape[2:]), format(padded))
		}
		shape, windows = append(shape, window.Outputs(x.Shape[1+i])), append(windows, window)
	}
	v.limit(e, padded)
	v.limit(e, shape)
	products := int64(graph.Size(shape)) * int64(graph.Size(w.Shape[1:]))
	if products > maxProducts {
		v.fail(e.span, "conv takes over %d multiplications, which is the limit", int64(maxProducts))
	}
	v.multiplyAdds += products
	return v.Convolve(x, w, nil, windows, groups)
}

// perAxis reads one whole number for all axes, or one for each. The least is also the default.
func (v *evaluator) perAxis(e *expr, noun string, axes, least int) []int {
	if e == nil {
		return slices.Repeat([]int{least}, axes)
	}
	all := v.wholes(e, noun)
	if len(all) == 1 {
		all = slices.Repeat(all, axes)
	}
	if len(all) != axes || slices.Min(all) < least || slices.Max(all) > graph.MaxValues {
		v.fail(e.span, "%s is %s; expected a number from %d to %d, or one for each of the %d spatial axes", noun, v.text(e.span), least, graph.MaxValues, axes)
	}
	return all
}
