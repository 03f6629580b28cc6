package formula

import (
	"math"
	"math/bits"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// sorted orders the last axis, and puts NaN last as NumPy does.
func sorted(b *graph.Builder, x *graph.Node) *graph.Node {
	shape, n := x.Shape, x.Shape[len(x.Shape)-1]
	infinity := b.Number(float32(math.Inf(1)))
	x = b.Reshape(x, []int{x.Size() / n, n})
	isNumber := b.Map(scalar.Equal, x, x)
	x = b.Map(scalar.Where, isNumber, x, infinity)
	if spare := 1<<bits.Len(uint(n-1)) - n; spare > 0 {
		x = b.Concat(1, x, b.Broadcast(infinity, []int{x.Shape[0], spare}))
	}
	x = b.Slice(bitonic(b, x), 1, 0, n)
	early := b.Map(scalar.Less, b.Count(n), b.Keep(Sum(b, isNumber, 1)))
	return b.Reshape(b.Map(scalar.Where, early, x, b.Number(constants["nan"])), shape)
}

// bitonic sorts rows whose length is a power of two by Batcher's network (1968), which compares the same pairs whatever they hold.
func bitonic(b *graph.Builder, x *graph.Node) *graph.Node {
	shape := x.Shape
	for block := 1; block < shape[1]; block *= 2 {
		for half := block; half >= 1; half /= 2 {
			pairs := b.Reshape(x, []int{x.Size() / (2 * half), 2, half})
			turn := func(x *graph.Node) *graph.Node {
				if half == block { // Two sorted runs meet head to tail.
					return reversed(b, x, 2)
				}
				return x
			}
			first, second := b.Slice(pairs, 1, 0, 1), turn(b.Slice(pairs, 1, 1, 1))
			x = b.Concat(1, b.Map(scalar.Min, first, second), turn(b.Map(scalar.Max, first, second)))
		}
	}
	return b.Reshape(x, shape)
}

func reversed(b *graph.Builder, x *graph.Node, axis int) *graph.Node {
	origin, strides := make([]int, len(x.Shape)), make([]graph.Stride, len(x.Shape))
	for i := range strides {
		strides[i] = graph.Stride{Axis: i, Step: 1}
	}
	origin[axis], strides[axis].Step = x.Shape[axis]-1, -1
	return b.View(x, slices.Clone(x.Shape), origin, strides)
}

// median is NaN if any element is.
func median(b *graph.Builder, x *graph.Node, axes int) *graph.Node {
	x = sorted(b, joined(b, x, axes))
	last := len(x.Shape) - 1
	n := x.Shape[last]
	entry := func(i int) *graph.Node { return b.Drop(b.Slice(x, last, i, 1), last) }
	middle, half := entry(n/2), b.Number(0.5)
	if n%2 == 0 {
		middle = b.Map(scalar.MulAdd, middle, half, b.Mul(entry(n/2-1), half))
	}
	return b.Map(scalar.Where, b.Map(scalar.Equal, entry(n-1), entry(n-1)), middle, entry(n-1))
}
