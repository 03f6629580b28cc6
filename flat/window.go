package flat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Window is how a convolution or a pool slides along one spatial axis.
//
// A layer takes each of these settings either in a field of its own, for all
// axes, or in Axes, which then has one Window for each spatial axis.
type Window struct {
	Kernel   int // inputs read for each output
	Stride   int // distance between windows
	Pad      int // border at each end of the axis
	Dilation int // distance between the inputs of one window
}

// A windowField is one of the settings in a Window.
type windowField struct {
	key   string
	least int
	in    func(*Window) *int
}

var (
	kernelField   = windowField{"kernel", 1, func(w *Window) *int { return &w.Kernel }}
	strideField   = windowField{"stride", 1, func(w *Window) *int { return &w.Stride }}
	padField      = windowField{"pad", 0, func(w *Window) *int { return &w.Pad }}
	dilationField = windowField{"dilation", 1, func(w *Window) *int { return &w.Dilation }}

	windowFields = []windowField{kernelField, strideField, padField, dilationField}
)

// mergeWindows returns a Window for each spatial axis of in, from the settings
// for all axes and those for each. The default stride is left to the caller.
func mergeWindows(all Window, each []Window, in Shape) ([]Window, error) {
	spatial := len(in) - 1
	if spatial != 1 && spatial != 2 {
		return nil, fmt.Errorf("its input is %v; expected [channels, length] or [channels, height, width]", in)
	}
	if len(each) != 0 && len(each) != spatial {
		return nil, fmt.Errorf("its settings are %d-D, but its input %v is %d-D after the channels", len(each), in, spatial)
	}
	axes := make([]Window, spatial)
	copy(axes, each)
	for i := range axes {
		for _, f := range windowFields {
			shared, own := *f.in(&all), f.in(&axes[i])
			if shared != 0 && *own != 0 {
				return nil, fmt.Errorf("%s is set both in Axes and in its own field; expected one of the two", f.key)
			}
			*own = cmp.Or(*own, shared)
		}
		axes[i].Dilation = cmp.Or(axes[i].Dilation, 1)
	}
	return axes, nil
}

// slide returns the shape that the windows make of in, with its channels kept.
func slide(axes []Window, in Shape) (Shape, error) {
	padded, out := slices.Clone(in), slices.Clone(in)
	for i, w := range axes {
		for _, f := range windowFields {
			if err := checkRange(f.key, *f.in(&w), f.least); err != nil {
				return nil, err
			}
		}
		length := in[i+1] + 2*w.Pad
		span := int64(w.Kernel-1)*int64(w.Dilation) + 1
		if span > int64(length) {
			kernel := fmt.Sprintf("kernel %d", w.Kernel)
			if w.Dilation > 1 {
				kernel += fmt.Sprintf(", which spans %d at dilation %d,", span, w.Dilation)
			}
			return nil, settingErrorf("kernel",
				"%s is larger than its input %v; with pad %d, at most %d fits", kernel, in, w.Pad, length)
		}
		padded[i+1], out[i+1] = length, (length-int(span))/w.Stride+1
	}
	return out, padded.check("the padded input")
}

func graphWindows(axes []Window) (windows []graph.Window) {
	for _, w := range axes {
		windows = append(windows, graph.Window(w))
	}
	return windows
}
