package onnx

import (
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/flat"
)

// batchLength stands for the length of the batch axis in the arithmetic of shapes.
const batchLength = math.MinInt64 + 1

// These bound the lists that the arithmetic of shapes, and Expand, may build.
const maxShapeLength, maxExpansion = 64, 1 << 14

// constant returns nil for a tensor that depends on the input's values, or is absent.
func (c *converter) constant(name string) *tensor {
	t, ok := c.constants[name]
	if ok {
		return t
	}
	if message := c.initializers[name]; message != nil {
		t = c.decode(name, message)
	} else if n := c.producers[name]; n != nil {
		t = c.fold(n)
	}
	c.constants[name] = t
	return t
}

func (c *converter) decode(name string, message []byte) *tensor {
	t, err := decodeTensor(message, c.read)
	if err != nil {
		c.fail(fmt.Errorf("tensor %.60q: %w", name, err))
		return nil
	}
	return t
}

// list returns integers that are an attribute in older opsets, and the i'th input in newer ones.
func (c *converter) list(n *node, attribute string, i int) (values []int64, known bool) {
	if n.input(i) == "" {
		return n.attributes[attribute].ints, true
	}
	t := c.constant(n.input(i))
	if t == nil || t.ints == nil {
		return nil, false
	}
	return t.ints, true
}

// fold computes what exporters do with constants and shapes.
func (c *converter) fold(n *node) *tensor {
	switch n.op {
	case "Constant":
		for name, a := range n.attributes {
			if name == "value" {
				return c.decode(n.name, a.tensor)
			}
			t := &tensor{ints: a.ints, floats: a.floats}
			if name[len(name)-min(1, len(name)):] == "s" {
				t.shape = flat.Shape{len(a.ints) + len(a.floats)}
			}
			if (a.ints == nil) != (a.floats == nil) && t.shape.Size() == len(a.ints)+len(a.floats) {
				return t
			}
		}
		return nil
	case "Shape":
		var shape []int64
		var lengths flat.Shape
		if t := c.constant(n.input(0)); t != nil {
			lengths = t.shape
		} else if x := c.value(n.input(0)); x != nil {
			shape, lengths = []int64{batchLength}, x.shape
		} else {
			return nil
		}
		for _, length := range lengths {
			shape = append(shape, int64(length))
		}
		return slice(shape, n.integer("start", 0), n.integer("end", math.MaxInt64))
	}
	t := c.constant(n.input(0))
	if t == nil {
		return nil
	}
	switch n.op {
	case "Identity":
		return t
	case "Cast", "CastLike":
		if _, toFloat := floatTypes[n.integer("to", 1)]; toFloat && t.ints != nil && !slices.Contains(t.ints, batchLength) {
			t = &tensor{shape: t.shape, floats: make([]float32, len(t.ints))}
			for i, v := range c.constant(n.input(0)).ints {
				t.floats[i] = float32(v)
			}
		} else if toFloat == (t.ints != nil) {
			return nil
		}
		return t
	case "Transpose":
		if perm := n.attributes["perm"].ints; len(t.shape) == 2 && t.floats != nil && (perm == nil || slices.Equal(perm, []int64{1, 0})) {
			return t.transposed()
		}
	case "Unsqueeze", "Squeeze", "Reshape":
		if shape := c.reshaped(n, t.shape, -1); shape != nil && shape.Size() == t.shape.Size() {
			return &tensor{shape, t.ints, t.floats}
		}
	case "Expand": // of a number to a list, which is how a bias of zeros may be written
		if to, _ := c.list(n, "", 1); len(to) == 1 && len(t.shape) <= 1 && len(t.ints)+len(t.floats) == 1 && to[0] >= 1 && to[0] <= maxExpansion {
			out := &tensor{shape: flat.Shape{int(to[0])}}
			if t.ints != nil {
				out.ints = slices.Repeat(t.ints, int(to[0]))
			} else {
				out.floats = slices.Repeat(t.floats, int(to[0]))
			}
			return out
		}
	case "Sqrt":
		if len(t.floats) == 1 {
			return &tensor{shape: t.shape, floats: []float32{float32(math.Sqrt(float64(t.floats[0])))}}
		}
	}
	if t.ints == nil || len(t.shape) > 1 {
		return nil
	}
	return c.foldIntegers(n, t)
}

func (c *converter) foldIntegers(n *node, t *tensor) *tensor {
	other := c.constant(n.input(1))
	switch n.op {
	case "Concat":
		var all []int64
		for _, name := range n.inputs {
			part := c.constant(name)
			if part == nil || part.ints == nil || len(all)+len(part.ints) > maxShapeLength {
				return nil
			}
			all = append(all, part.ints...)
		}
		return integers(all...)
	case "Slice":
		starts, _ := c.list(n, "starts", 1)
		ends, _ := c.list(n, "ends", 2)
		if steps, known := c.list(n, "", 4); len(starts) == 1 && len(ends) == 1 && known && (steps == nil || slices.Equal(steps, []int64{1})) {
			return slice(t.ints, starts[0], ends[0])
		}
	case "Gather":
		if other != nil && len(other.ints) == 1 {
			if i, ok := axisOf(other.ints[0], len(t.ints)); ok {
				return &tensor{shape: other.shape, ints: t.ints[i : i+1]}
			}
		}
	case "Mul":
		if other != nil && len(t.ints) == 1 && len(other.ints) == 1 && t.ints[0] != batchLength && other.ints[0] != batchLength {
			return &tensor{shape: t.shape, ints: []int64{t.ints[0] * other.ints[0]}}
		}
	}
	return nil
}

// axisOf resolves an index that may count from the end.
func axisOf(i int64, n int) (int, bool) {
	if i < 0 {
		i += int64(n)
	}
	return int(i), i >= 0 && i < int64(n)
}

func slice(values []int64, start, end int64) *tensor {
	clamp := func(i int64) int64 {
		if i < 0 {
			return max(0, i+int64(len(values)))
		}
		return min(i, int64(len(values)))
	}
	return integers(values[clamp(start):max(clamp(start), clamp(end))]...)
}

// reshaped returns the shape that a Reshape, Squeeze or Unsqueeze makes, or nil.
// Unless batch is negative, the first axis is the batch, which the caller counts as 1.
func (c *converter) reshaped(n *node, shape flat.Shape, batch int64) flat.Shape {
	list, known := c.list(n, "axes", 1)
	if !known || len(list) > maxShapeLength {
		return nil
	}
	out := flat.Shape{}
	if n.op == "Reshape" {
		return resolveShape(list, shape, batch, n.integer("allowzero", 0) != 0)
	}
	rank := len(shape)
	if n.op == "Unsqueeze" {
		rank += len(list)
	}
	listed := make([]bool, rank)
	for _, axis := range list {
		i, ok := axisOf(axis, rank)
		if !ok || listed[i] || i == 0 && batch >= 0 {
			return nil
		}
		listed[i] = true
	}
	for i := range rank {
		switch {
		case n.op == "Unsqueeze" && listed[i]:
			out = append(out, 1)
		case n.op == "Unsqueeze":
			out, shape = append(out, shape[0]), shape[1:]
		case !listed[i] && (len(list) > 0 || shape[i] != 1 || i == 0 && batch >= 0):
			out = append(out, shape[i])
		}
	}
	return out
}

func resolveShape(target []int64, shape flat.Shape, batch int64, allowZero bool) flat.Shape {
	out, free, size := flat.Shape{}, -1, int64(1)
	for i, n := range target {
		switch {
		case i == 0 && batch >= 0 && (n == batchLength || n == batch && n > 0):
			n = 1
		case n == 0 && !allowZero && i < len(shape):
			n = int64(shape[i])
		case i == 0 && batch >= 0 && n != -1:
			return nil
		case n == -1 && free < 0:
			free, n = i, 1
		}
		if size *= n; n < 1 || n > maxValues || size > maxValues {
			return nil
		}
		out = append(out, int(n))
	}
	if free >= 0 {
		out[free] = shape.Size() / int(size)
	}
	return out
}
