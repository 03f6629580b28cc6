package onnx

import (
	"slices"
)

// resize converts Resize and Upsample, by the nearest neighbour or linearly, one axis after another.
func (c *converter) resize(n *node) *item {
	for _, name := range []string{"cubic_coeff_a", "exclude_outside", "extrapolation_value"} {
		n.attribute(name)
	}
	n.require("antialias", 0)
	x, mode := n.in[0], n.text("mode", "nearest")
	switch {
	case mode != "nearest" && mode != "linear":
		lack("with mode=%s", clip(mode))
	case n.text("keep_aspect_ratio_policy", "stretch") != "stretch":
		lack("that keeps the aspect ratio")
	}
	stretches := c.stretches(n)
	if !slices.ContainsFunc(stretches, func(s stretch) bool { return s.to != s.from }) { // ONNX Runtime and PyTorch then copy, whatever the scales.
		return x
	}
	for _, s := range stretches {
		if s.scale == 1 {
			continue
		}
		c.spend(sizeOf([]int{s.to}))
		below, above, shares := make([]int, s.to), make([]int, s.to), make([]float32, s.to)
		for i := range s.to {
			at := min(float32(s.from-1), max(0, s.source(i)))
			below[i], above[i], shares[i] = int(at), min(s.from-1, int(at)+1), at-float32(int(at))
			if mode == "nearest" && s.roundsUp(shares[i]) {
				below[i] = above[i]
			}
		}
		left := c.take(x, s.axis, below)
		if mode == "linear" {
			share := c.reshaped(vector(shares, false), append([]int{s.to}, slices.Repeat([]int{1}, len(x.dims)-1-s.axis)...))
			left = c.each(function{code: "$0 + ($1 - $0) * $2"}, left, c.take(x, s.axis, above), share)
		}
		x = left
	}
	return x
}

// A stretch is what a Resize does to one axis. Its arithmetic is in float32, as ONNX Runtime's is.
type stretch struct {
	axis, from, to        int
	scale                 float32
	coordinates, rounding string
}

func (c *converter) stretches(n *node) (all []stretch) {
	x, scales, sizes := n.in[0], n.constant(2), n.list("", 3)
	like := stretch{coordinates: n.text("coordinate_transformation_mode", "half_pixel"), rounding: n.text("nearest_mode", "round_prefer_floor")}
	if n.op == "Upsample" || c.opset < 11 {
		like, scales = stretch{coordinates: "asymmetric"}, n.constant(1)
	}
	if scales == nil {
		scales = n.floats("scales")
	}
	axes := n.integers("axes")
	if axes == nil {
		axes = count(0, len(x.dims), 1)
	}
	if len(sizes) != len(axes) && (sizes != nil || len(scales.data) != len(axes)) {
		fail("has %d scales and %d sizes; expected %d of one or the other", len(scales.data), len(sizes), len(axes))
	}
	for i, axis := range axes {
		s := like
		s.axis = axisOf(axis, len(x.dims))
		s.from = x.dims[s.axis]
		if sizes != nil {
			s.to, s.scale = sizes[i], float32(sizes[i])/float32(s.from)
		} else {
			s.scale = float32(scales.data[i])
			s.to = whole(float64(s.scale * float32(s.from)))
		}
		if s.to < 1 || len(axesOf(axes, len(x.dims))) < len(axes) {
			fail("would give the axes %.16v the length %d", axes, s.to)
		}
		all = append(all, s)
	}
	return all
}

// source returns where in the input an element of the output lies.
func (s stretch) source(i int) float32 {
	switch at := float32(i); s.coordinates {
	case "asymmetric":
		return at / s.scale
	case "tf_half_pixel_for_nn":
		return (at + 0.5) / s.scale
	case "align_corners":
		return at * float32(s.from-1) / float32(max(1, s.to-1))
	case "pytorch_half_pixel":
		if s.to == 1 {
			return 0
		}
	case "half_pixel":
	default:
		lack("with coordinate_transformation_mode=%s", clip(s.coordinates))
	}
	return (float32(i)+0.5)/s.scale - 0.5
}

// roundsUp takes the fraction of a place in the input.
func (s stretch) roundsUp(fraction float32) bool {
	switch s.rounding {
	case "": // as before opset 11
		return s.scale < 1 && fraction > 0
	case "ceil":
		return fraction > 0
	case "round_prefer_floor":
		return fraction > 0.5
	case "round_prefer_ceil":
		return fraction >= 0.5
	case "floor":
	default:
		lack("with nearest_mode=%s", clip(s.rounding))
	}
	return false
}
