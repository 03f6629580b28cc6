package graph

import "github.com/nograd-go/nograd/internal/engine/scalar"

// These are made of other nodes, for layers, losses and formulas to share. Each works along the last axis.

// Keep gives a reduction its axis back, with length 1.
func (b *Builder) Keep(x *Node) *Node { return b.Expand(x, len(x.Shape)) }

// Softmax returns exp(x) over its sum, which it takes with that fold.
func (b *Builder) Softmax(x *Node, sum Fold) *Node {
	e := b.Map(scalar.Decay, b.Sub(x, b.Keep(b.Reduce(Max, 1, x))))
	return b.Div(e, b.Keep(b.Reduce(sum, 1, e)))
}

// LogSumExp returns log Σ exp(x) in two parts: the largest x, and the rest.
func (b *Builder) LogSumExp(x *Node, sum Fold) (most, rest *Node) {
	most = b.Reduce(Max, 1, x)
	e, one := b.Map(scalar.Decay, b.Sub(x, b.Keep(most))), b.Number(1)
	// Terms of exactly one are counted apart, so that they do not swamp the small ones of a confident sample.
	whole := b.Map(scalar.Equal, e, one)
	others := b.Add(b.Reduce(sum, 1, b.Sub(e, whole)), b.Sub(b.Reduce(sum, 1, whole), one))
	return most, b.Map(scalar.Log1p, others)
}

// Argmax returns the index of the first largest element, or NaN if there is a NaN.
func (b *Builder) Argmax(x *Node) *Node {
	n, most := x.Shape[len(x.Shape)-1], b.Reduce(Max, 1, x)
	first := b.Reduce(Min, 1, b.Map(scalar.Where, b.Map(scalar.Equal, x, b.Keep(most)), b.Count(n), b.Number(float32(n))))
	return b.Map(scalar.Where, b.Map(scalar.Equal, most, most), first, most)
}

// OneHot returns, for each class number in x, n values that are 1 at that number and 0 elsewhere.
func (b *Builder) OneHot(x *Node, n int) *Node { return b.Map(scalar.Equal, b.Keep(x), b.Count(n)) }

// Cumulate returns the running sums or products, for f of Add or Mul. A long axis takes
// log₂ n passes (Hillis and Steele, 1986), which also keeps rounding errors from piling up.
func (b *Builder) Cumulate(f scalar.Func, x *Node) *Node {
	const mostInTurn = 32
	last := len(x.Shape) - 1
	n := x.Shape[last]
	if n <= mostInTurn {
		parts := []*Node{b.Slice(x, last, 0, 1)}
		for i := 1; i < n; i++ {
			parts = append(parts, b.Map(f, parts[i-1], b.Slice(x, last, i, 1)))
		}
		return b.Concat(last, parts...)
	}
	for shift := 1; shift < n; shift *= 2 {
		later := b.Map(f, b.Slice(x, last, 0, n-shift), b.Slice(x, last, shift, n-shift))
		x = b.Concat(last, b.Slice(x, last, 0, shift), later)
	}
	return x
}
