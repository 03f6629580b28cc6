package onnx

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// These operators move elements. Each works on constants and on values.

func (c *converter) reshaped(x *item, dims []int) *item {
	if sizeOf(dims) != sizeOf(x.dims) {
		fail("would give a tensor %v the shape %v", x.dims, dims)
	}
	result := *x
	if result.dims = dims; x.value == nil {
		return &result
	}
	if x.exists() {
		inner := x.within * sizeOf(x.dims[x.axis+1:])
		for result.axis = 0; sizeOf(dims[result.axis+1:]) > inner; {
			result.axis++
		}
		stride := sizeOf(dims[result.axis+1:])
		if result.within = inner / stride; inner%stride != 0 || dims[result.axis]%(result.within*c.batch) != 0 {
			lack("that mixes the samples of a batch")
		}
	}
	return c.holding(result, x.value)
}

func (c *converter) reshape(n *node) *item {
	x, dims := n.in[0], n.list("shape", 1)
	allowZero, free := n.integer("allowzero", 0) != 0, slices.Index(dims, -1)
	for i := range dims {
		if dims[i] == 0 && !allowZero {
			dims[i] = x.dims[axisOf(i, len(x.dims))]
		}
	}
	if free >= 0 {
		dims[free] = 1
		dims[free] = sizeOf(x.dims) / max(1, sizeOf(dims))
	}
	return c.reshaped(x, dims)
}

func (c *converter) flatten(n *node) *item {
	x, axis := n.in[0], n.integer("axis", 1)
	if axis != len(x.dims) {
		axis = axisOf(axis, len(x.dims))
	}
	return c.reshaped(x, []int{sizeOf(x.dims[:axis]), sizeOf(x.dims[axis:])})
}

// axesOf resolves a list of axes, and sorts it.
func axesOf(list []int, n int) (axes []int) {
	for _, axis := range list {
		axes = append(axes, axisOf(axis, n))
	}
	slices.Sort(axes)
	return slices.Compact(axes)
}

func (c *converter) squeeze(n *node) *item {
	x, dims := n.in[0], []int{}
	axes := axesOf(n.list("axes", 1), len(x.dims))
	for axis, length := range x.dims {
		if length != 1 || axes != nil && !slices.Contains(axes, axis) {
			dims = append(dims, length)
		}
	}
	if x.avoidBatch(axes...); axes != nil && len(dims)+len(axes) != len(x.dims) {
		fail("would remove the axes %v of the shape %v", axes, x.dims)
	}
	return c.reshaped(x, dims)
}

func (c *converter) unsqueeze(n *node) *item {
	list, dims := n.list("axes", 1), slices.Clone(n.in[0].dims)
	axes := axesOf(list, len(dims)+len(list))
	if len(axes) < len(list) {
		fail("has the axes %.20v, of which two are the same", list)
	}
	for _, axis := range axes {
		dims = slices.Insert(dims, axis, 1)
	}
	return c.reshaped(n.in[0], dims)
}

func count(from, n, step int) (list []int) {
	for i := range sizeOf([]int{n}) {
		list = append(list, from+i*step)
	}
	return list
}

func (c *converter) transpose(n *node) *item {
	order := n.integers("perm")
	if rank := len(n.in[0].dims); order == nil {
		order = count(rank-1, rank, -1)
	}
	return c.transposed(n.in[0], order...)
}

func (c *converter) transposed(x *item, order ...int) *item {
	if !slices.Equal(slices.Sorted(slices.Values(order)), count(0, len(x.dims), 1)) {
		fail("has the order %.20v for the shape %v", order, x.dims)
	}
	result, own := item{integer: x.integer, place: place{slices.Index(order, x.axis), x.within}}, c.own(x)
	for _, axis := range order {
		result.dims = append(result.dims, x.dims[axis])
	}
	if x.value == nil {
		from := make([]int, len(order))
		moved := c.tabulate(result.dims, x.integer, func(index []int) float64 {
			for i, axis := range order {
				from[axis] = index[i]
			}
			return x.at(from)
		})
		if moved.stored = x.stored; slices.Equal(order, []int{1, 0}) && (slices.Equal(x.shape, x.dims) && !x.turned || slices.Equal(x.shape, result.dims) && x.turned) {
			moved.origin, moved.turned = x.origin, !x.turned
		}
		return moved
	}
	// Axes of length 1 are left out, so that moving only those moves nothing.
	kept := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return own[axis] == 1 })
	if slices.IsSorted(kept) {
		return c.holding(result, x.value)
	}
	d, sorted := c.draft(), slices.Sorted(slices.Values(kept))
	for i, axis := range kept {
		kept[i] = slices.Index(sorted, axis)
	}
	return d.finish(result, "transpose(%s, %s)", d.arg(x, slices.DeleteFunc(own, func(n int) bool { return n == 1 }), false), listOf(kept))
}

// take returns the listed entries of an axis.
func (c *converter) take(x *item, axis int, indices []int) *item {
	if slices.Equal(indices, count(0, x.dims[axis], 1)) {
		return new(*x)
	}
	result := item{dims: slices.Clone(x.dims), integer: x.integer, place: x.place}
	if result.dims[axis] = len(indices); x.value == nil {
		from := make([]int, len(x.dims))
		taken := c.tabulate(result.dims, x.integer, func(index []int) float64 {
			copy(from, index)
			from[axis] = indices[index[axis]]
			return x.at(from)
		})
		taken.stored = x.stored
		return taken
	} else if len(indices) == 0 {
		lack("that selects nothing")
	}
	d := c.draft()
	text, axes := d.along(x, axis)
	return d.finish(result, "%s[%s%s]", text, strings.Repeat(":, ", axes[0]), subscript(indices))
}

// subscript returns a slice if one selects the indices, and else their list.
func subscript(indices []int) string {
	first, last, step := indices[0], indices[len(indices)-1], 1
	if len(indices) > 1 {
		step = indices[1] - first
	}
	switch {
	case step == 0 || !slices.Equal(indices, count(first, len(indices), step)):
		return listOf(indices)
	case step == 1:
		return fmt.Sprintf("%d:%d", first, last+1)
	case last+step < 0:
		return fmt.Sprintf("%d::%d", first, step)
	}
	return fmt.Sprintf("%d:%d:%d", first, last+step, step)
}

func (c *converter) slice(n *node) *item {
	x, starts, ends, axes, steps := n.in[0], n.list("starts", 1), n.list("ends", 2), n.list("axes", 3), n.list("", 4)
	if axes == nil {
		axes = count(0, len(starts), 1)
	}
	if len(starts) != len(axes) || len(ends) != len(axes) || slices.Contains(steps, 0) {
		fail("has %d starts and %d ends for %d axes, or a step of zero", len(starts), len(ends), len(axes))
	}
	for i, axis := range axes {
		axis = axisOf(axis, len(x.dims))
		length, step, bounds := x.dims[axis], entry(steps, i, 1), []int{starts[i], ends[i]}
		least := 0
		if step < 0 {
			least = -1
		}
		for k, at := range bounds {
			if at < 0 {
				at += length
			}
			bounds[k] = min(length+least, max(k*least, at))
		}
		x = c.take(x, axis, count(bounds[0], max(0, int(math.Ceil(float64(bounds[1]-bounds[0])/float64(step)))), step))
	}
	return x
}

func (c *converter) split(n *node) (parts []*item) {
	x, sizes := n.in[0], n.list("split", 1)
	axis, first := axisOf(n.integer("axis", 0), len(x.dims)), 0
	n.require("num_outputs", len(n.Output))
	for i := range n.Output {
		size := min(x.dims[axis]-first, (x.dims[axis]+len(n.Output)-1)/len(n.Output))
		if sizes != nil {
			size = entry(sizes, i, -1)
		}
		if size < 0 || size > x.dims[axis]-first {
			fail("has the sizes %.20v for an axis of length %d", sizes, x.dims[axis])
		}
		parts, first = append(parts, c.take(x, axis, count(first, size, 1))), first+size
	}
	return parts
}

// gather also converts ArrayFeatureExtractor, which takes entries of the last axis, and a GatherND that takes those of the first.
func (c *converter) gather(n *node) *item {
	x, axis := n.in[0], axisOf(n.integer("axis", 0), len(n.in[0].dims))
	if n.in[1].value != nil && n.op == "Gather" && sizeOf(x.dims) > 0 {
		return c.lookUp(x, n.in[1], axis)
	}
	if n.op == "GatherND" && n.integer("batch_dims", 0) == 1 {
		return c.lookUpOwn(c.leading(n.ranked(0, 2, maxAxes)), c.leading(n.ranked(1, 2, maxAxes)))
	}
	indices, dims := n.list("", 1), n.in[1].dims
	switch n.require("batch_dims", 0); n.op {
	case "ArrayFeatureExtractor":
		axis, dims = len(x.dims)-1, []int{len(indices)}
	case "GatherND":
		if dims = dims[:max(0, len(dims)-1)]; sizeOf(dims) != len(indices) {
			lack("over several axes")
		}
	}
	for i := range indices {
		indices[i] = axisOf(indices[i], x.dims[axis])
	}
	return c.reshaped(c.take(x, axis, indices), slices.Concat(x.dims[:axis], dims, x.dims[axis+1:]))
}

// repeat converts Expand and Tile.
func (c *converter) repeat(n *node) *item {
	x, list := n.in[0], n.list("", 1)
	if n.op == "Expand" {
		if sizeOf(list) == 0 {
			lack("to an empty tensor")
		}
		list = c.broadcast(&item{dims: x.dims}, &item{dims: list}).dims
		x = c.reshaped(x, slices.Concat(slices.Repeat([]int{1}, max(0, len(list)-len(x.dims))), x.dims))
	}
	if len(list) != len(x.dims) {
		fail("has %d counts for the shape %v", len(list), x.dims)
	} else if slices.Contains(x.dims, 0) {
		lack("of an empty tensor")
	}
	source := x.origin
	for axis, times := range list {
		if n.op == "Expand" {
			times /= x.dims[axis]
		}
		switch {
		case times == 1:
		case times == c.batch && x.value != nil && !x.exists() && x.dims[axis] == 1:
			x = c.spread(x, axis)
		default:
			c.spend(sizeOf([]int{times, x.dims[axis]}))
			x = c.take(x, axis, slices.Repeat(count(0, x.dims[axis], 1), times))
			x.origin = source // for a token that is repeated for each sample
		}
	}
	return x
}

func (c *converter) concat(n *node) *item {
	return c.joined(axisOf(n.integer("axis", 1), len(n.in[0].dims)), n.in...)
}

func (c *converter) joined(axis int, all ...*item) *item {
	parts := slices.DeleteFunc(slices.Clone(all), func(x *item) bool { return slices.Contains(x.dims, 0) })
	if len(parts) < 2 {
		return append(parts, all[0])[0]
	}
	var likes []*item
	var ends []int
	parts, end := c.meet(parts...), 0
	for _, x := range parts {
		if x.avoidBatch(axis); len(x.dims) != len(parts[0].dims) || axis >= len(x.dims) || !slices.Equal(without(x.dims, axis), without(parts[0].dims, axis)) {
			fail("joins the shapes %v and %v", parts[0].dims, x.dims)
		}
		like := *x
		like.dims = slices.Concat(x.dims[:axis], []int{1}, x.dims[axis+1:])
		end += x.dims[axis]
		likes, ends = append(likes, &like), append(ends, end)
	}
	result := c.broadcast(likes...)
	if result.dims[axis] = ends[len(ends)-1]; result.value == nil {
		from := make([]int, len(result.dims))
		joined := c.tabulate(result.dims, result.integer, func(index []int) float64 {
			part, _ := slices.BinarySearch(ends, index[axis]+1)
			copy(from, index)
			from[axis] -= ends[part] - parts[part].dims[axis]
			return parts[part].at(from)
		})
		joined.stored = parts[0].stored
		return joined
	}
	d, texts := c.draft(), []string(nil)
	for _, x := range parts {
		texts = append(texts, d.aligned(x, &result, c.spare(&result), false))
	}
	return d.finish(result, "concat([%s], %d)", strings.Join(texts, ", "), renumber(axis, c.spare(&result)))
}

func (c *converter) pad(n *node) *item {
	x, pads, axes, mode, fill := n.in[0], n.list("pads", 1), n.list("", 3), n.text("mode", "constant"), n.number("value", 0)
	if axes == nil {
		axes = count(0, len(x.dims), 1)
	}
	if given := n.constant(2); given != nil && len(given.data) > 0 {
		fill = given.data[0]
	}
	if len(pads) != 2*len(axes) {
		fail("has %d widths for %d axes", len(pads), len(axes))
	}
	widths := make([][2]int, len(x.dims))
	for i, axis := range axes {
		axis = axisOf(axis, len(x.dims))
		length, before, after := x.dims[axis], pads[i], pads[len(axes)+i]
		if mode == "constant" { // A negative width crops.
			widths[axis], before, after = [2]int{max(0, before), max(0, after)}, min(0, before), min(0, after)
		}
		c.spend(sizeOf([]int{length + before + after}))
		indices := count(-before, length+before+after, 1)
		for k, at := range indices {
			switch period := max(1, 2*length-2); mode {
			case "constant", "edge":
				indices[k] = min(length-1, max(0, at))
			case "reflect":
				at = max(at, -at) % period
				indices[k] = min(at, period-at)
			case "wrap":
				indices[k] = (at%length + length) % length
			default:
				lack("with mode=%s", clip(mode))
			}
		}
		x = c.take(x, axis, indices)
	}
	return c.padded(x, widths, fill)
}

// padded has the widths before and after each axis.
func (c *converter) padded(x *item, widths [][2]int, fill float64) *item {
	result, axes, pairs := item{dims: slices.Clone(x.dims), place: x.place}, []int(nil), []string(nil)
	for axis, w := range widths {
		if result.dims[axis] += w[0] + w[1]; w != [2]int{} {
			axes = append(axes, axis)
		}
		pairs = append(pairs, fmt.Sprintf("(%d, %d)", w[0], w[1]))
	}
	if axes == nil {
		return x
	}
	x = c.asValue(x)
	d := c.draft()
	text, _ := d.along(x, axes...)
	if spare := c.spare(x); spare >= 0 && !slices.Contains(axes, spare) {
		pairs = slices.Delete(pairs, spare, spare+1)
	}
	return d.finish(result, "pad(%s, [%s], %s)", text, strings.Join(pairs, ", "), number(fill))
}
