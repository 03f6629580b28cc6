package graph

import (
	"fmt"
	"slices"
)

// View returns the array of that shape whose element i is that of x at origin plus each index times its stride.
func (b *Builder) View(x *Node, shape, origin []int, strides []Stride) *Node {
	origin, strides = append([]int{}, origin...), append([]Stride{}, strides...)
	if x.Op == View {
		outer := slices.Clone(x.Origin)
		for axis, s := range x.Strides {
			if s.Step != 0 {
				outer[s.Axis] += origin[axis] * s.Step
			}
		}
		for i, s := range strides {
			if s.Step != 0 {
				strides[i] = Stride{x.Strides[s.Axis].Axis, x.Strides[s.Axis].Step * s.Step}
			}
		}
		x, origin = x.Args[0], outer
	}
	if x.Op == Concat { // A view within one part needs no others.
		low, high := origin[x.Axis], origin[x.Axis]
		for i, s := range strides {
			if s.Axis == x.Axis {
				low, high = low+min(0, (shape[i]-1)*s.Step), high+max(0, (shape[i]-1)*s.Step)
			}
		}
		if part, start := x.Part(low); high < start+part.Shape[x.Axis] {
			origin[x.Axis] -= start
			return b.View(part, shape, origin, strides)
		}
	}
	same := slices.Equal(shape, x.Shape)
	for i := 0; same && i < len(shape); i++ {
		same = shape[i] == 1 || strides[i] == Stride{i, 1}
	}
	if same {
		return x
	}
	return b.add(Node{Op: View, Shape: shape, Args: []*Node{x}, Origin: origin, Strides: strides})
}

// Base returns the argument of a View, and any other node itself.
func (n *Node) Base() *Node {
	if n.Op == View {
		return n.Args[0]
	}
	return n
}

// Source returns which element of its [Node.Base] a node's i'th is. Both are counted in row-major order.
func (n *Node) Source(i int) (at int) {
	if n.Op != View {
		return i
	}
	shape := n.Args[0].Shape
	for axis, length := range shape {
		at = at*length + n.Origin[axis]
	}
	for axis, s := range slices.Backward(n.Strides) {
		if s.Step != 0 {
			at += i % n.Shape[axis] * s.Step * Size(shape[s.Axis+1:])
		}
		i /= n.Shape[axis]
	}
	return at
}

// Part returns the argument of a Concat that holds index i of its axis, and where that starts.
func (n *Node) Part(i int) (part *Node, start int) {
	at, _ := slices.BinarySearch(n.starts, i+1)
	at = max(0, at-1)
	return n.Args[at], n.starts[at]
}

// NewAxis stands, in [Builder.Arrange], for an axis of length 1.
const NewAxis = -1

// Arrange returns x with its axes in the order given. One that is left out stays at its first index.
func (b *Builder) Arrange(x *Node, axes ...int) *Node {
	shape, strides := slices.Repeat([]int{1}, len(axes)), make([]Stride, len(axes))
	for i, axis := range axes {
		if axis != NewAxis {
			shape[i], strides[i] = x.Shape[axis], Stride{axis, 1}
		}
	}
	return b.View(x, shape, make([]int, len(x.Shape)), strides)
}

func axesOf(x *Node) []int {
	axes := make([]int, len(x.Shape))
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// MoveAxis returns x with one axis in another place.
func (b *Builder) MoveAxis(x *Node, from, to int) *Node {
	return b.Arrange(x, slices.Insert(slices.Delete(axesOf(x), from, from+1), to, from)...)
}

// Transpose swaps the last two axes.
func (b *Builder) Transpose(x *Node) *Node { return b.MoveAxis(x, len(x.Shape)-2, len(x.Shape)-1) }

// Expand inserts an axis of length 1.
func (b *Builder) Expand(x *Node, axis int) *Node {
	return b.Arrange(x, slices.Insert(axesOf(x), axis, NewAxis)...)
}

// Drop removes an axis of length 1.
func (b *Builder) Drop(x *Node, axis int) *Node {
	return b.Arrange(x, slices.Delete(axesOf(x), axis, axis+1)...)
}

// Slice returns so many entries of an axis, from start on.
func (b *Builder) Slice(x *Node, axis, start, length int) *Node {
	shape, origin, strides := slices.Clone(x.Shape), make([]int, len(x.Shape)), []Stride(nil)
	for i := range shape {
		strides = append(strides, Stride{i, 1})
	}
	shape[axis], origin[axis] = length, start
	return b.View(x, shape, origin, strides)
}

// Broadcast returns the shape that NumPy gives an operation on arrays of two shapes, if there is one.
func Broadcast(a, b []int) (shape []int, ok bool) {
	if len(a) < len(b) {
		a, b = b, a
	}
	shape = slices.Clone(a)
	for i, n := range b {
		at := len(a) - len(b) + i
		if n != 1 && a[at] != 1 && n != a[at] {
			return nil, false
		}
		shape[at] = max(n, a[at])
	}
	return shape, true
}

// Broadcast repeats x to fill a shape.
func (b *Builder) Broadcast(x *Node, shape []int) *Node {
	if full, _ := Broadcast(x.Shape, shape); !slices.Equal(full, shape) {
		panic(fmt.Sprintf("graph: %v does not broadcast to %v", x.Shape, shape))
	}
	strides := make([]Stride, len(shape))
	for axis, n := range x.Shape {
		if at := len(shape) - len(x.Shape) + axis; n == shape[at] {
			strides[at] = Stride{axis, 1}
		}
	}
	return b.View(x, shape, make([]int, len(x.Shape)), strides)
}

func (b *Builder) broadcastAll(args []*Node) (all []*Node) {
	var shape []int
	for _, arg := range args {
		shape, _ = Broadcast(shape, arg.Shape)
	}
	for _, arg := range args {
		all = append(all, b.Broadcast(arg, shape))
	}
	return all
}

// AlongFirst returns a vector with axes of length 1 after it, so that it broadcasts along the first axis of x.
func (b *Builder) AlongFirst(vector, x *Node) *Node {
	return b.Arrange(vector, append([]int{0}, slices.Repeat([]int{NewAxis}, len(x.Shape)-1)...)...)
}

// Reshape gives x another shape of the same size.
func (b *Builder) Reshape(x *Node, shape []int) *Node {
	if x.Op == Reshape {
		x = x.Args[0]
	}
	switch {
	case Size(shape) != x.Size():
		panic(fmt.Sprintf("graph: %v cannot become %v", x.Shape, shape))
	case slices.Equal(shape, x.Shape):
		return x
	case x.Op == Parameter:
		return b.Parameter(shape, x.Offset)
	}
	return b.add(Node{Op: Reshape, Shape: shape, Args: []*Node{b.whole(x)}})
}

// Concat joins arrays that differ in one axis at most.
func (b *Builder) Concat(axis int, parts ...*Node) *Node {
	if len(parts) == 1 {
		return parts[0]
	}
	shape := slices.Clone(parts[0].Shape)
	for _, part := range parts[1:] {
		shape[axis] += part.Shape[axis]
	}
	starts := make([]int, len(parts))
	for i, part := range parts[:len(parts)-1] {
		starts[i+1] = starts[i] + part.Shape[axis]
	}
	return b.add(Node{Op: Concat, Shape: shape, Axis: axis, Args: slices.Clone(parts), starts: starts})
}

// Windows returns x [channels, spatial...], with fill around it, as [channels, outputs..., kernel...].
func (b *Builder) Windows(x *Node, windows []Window, fill float32) *Node {
	shape, strides := []int{x.Shape[0]}, []Stride{{0, 1}}
	for i, w := range windows {
		shape, strides = append(shape, w.Outputs(x.Shape[1+i])), append(strides, Stride{1 + i, w.Stride})
	}
	for i, w := range windows {
		shape, strides = append(shape, w.Kernel), append(strides, Stride{1 + i, w.Dilation})
		if w.Pad > 0 {
			side := slices.Clone(x.Shape)
			side[1+i] = w.Pad
			border := b.Broadcast(b.Number(fill), side)
			x = b.Concat(1+i, border, x, border)
		}
	}
	return b.View(x, shape, make([]int, len(x.Shape)), strides)
}
