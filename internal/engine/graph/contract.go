package graph

import (
	"math"
	"slices"
)

// Contract returns start + x·wᵀ, for x [..., k] and w [n, k]. Each sum begins
// with start, which may be nil, and takes its products in order, by fused
// multiply-adds. x must vary with the sample, and w must not.
func (b *Builder) Contract(x, w, start *Node) *Node {
	shape := slices.Clone(x.Shape)
	shape[len(shape)-1] = w.Shape[0]
	return b.contract(Node{Shape: shape, Groups: 1}, x, w, start)
}

// Convolve is Contract for x [channels, spatial...], with zeros around it, and
// w [n, channels/groups, kernel...]. The bias is [n], or nil.
func (b *Builder) Convolve(x, w, bias *Node, windows []Window, groups int) *Node {
	shape := []int{w.Shape[0]}
	for i, window := range windows {
		shape = append(shape, window.Outputs(x.Shape[1+i]))
	}
	return b.contract(Node{Shape: shape, Windows: windows, Groups: groups}, x, w, bias)
}

// contract gives the node the Args x and w, and perhaps a third. That is either
// a bias [n], which is a Parameter only if w is one, or an array of each sample's own.
func (b *Builder) contract(n Node, x, w, start *Node) *Node {
	computed := func(x *Node) *Node {
		if x.Op == Parameter || x.Op == Constant {
			return b.copyOf(x, 0)
		}
		return b.whole(x)
	}
	if w.Op != Parameter {
		w = computed(w)
	}
	n.Op, n.Args = Contract, []*Node{b.ForEachSample(x), w}
	if start == nil {
		return b.add(n)
	}
	switch isBias := !start.PerSample() && len(start.Shape) <= 1; {
	case isBias && w.Op != Parameter:
		start = computed(b.Broadcast(start, w.Shape[:1]))
	case !isBias || start.Op != Parameter || start.Size() != w.Shape[0] || len(start.Shape) == 0:
		start = b.ForEachSample(b.Broadcast(start, n.Shape))
	}
	n.Args = append(n.Args, start)
	return b.add(n)
}

// Diagonals multiplies the last axis of x by a matrix of wrapped diagonals, for
// that many outputs. Row d of the Parameter v is diagonal d. Their weights are
// the projection of the Parameter scores, over softness, onto the values from 0 to 1
// whose sum is kept. That needs a sort, so it cannot be said with other nodes.
func (b *Builder) Diagonals(x, v, scores *Node, outputs, kept int, softness float64) *Node {
	shape := slices.Clone(x.Shape)
	shape[len(shape)-1] = outputs
	return b.add(Node{Op: Diagonals, Shape: shape, Args: []*Node{b.ForEachSample(x), v, scores}, Kept: kept, Softness: softness})
}

// Threshold returns, for [Builder.Diagonals], the t for which Σ clamp(score − t, 0, 1) is kept. The scores must be in ascending order.
//
// As t falls, that sum rises piecewise linearly: a score's term starts to grow at
// the score, and stops one below it. This walks down those corners.
func Threshold(scores []float64, kept float64) float64 {
	n := len(scores)
	if ends := scores[0] + scores[n-1]; ends-ends != 0 { // A NaN sorts first.
		return math.NaN()
	}
	t, sum := scores[n-1], 0.0
	for waiting, growing := n, n; growing > 0; { // scores[waiting:growing] have growing terms
		corner, slope := scores[growing-1]-1, float64(growing-waiting)
		if waiting > 0 && scores[waiting-1] >= corner {
			waiting--
			corner = scores[waiting]
		} else {
			growing--
		}
		next := sum + float64(slope*(t-corner))
		if next >= kept {
			return t - (kept-sum)/slope
		}
		t, sum = corner, next
	}
	return t
}

// Lookup returns, for each number in x, that entry of the table's first axis. It gives NaN for a number that is no entry's.
func (b *Builder) Lookup(x, table *Node) *Node { return b.lookUp(x, table, false) }

// Embed is Lookup for a matrix of parameters. Its numbers are Tokens, so data that names no row is at fault.
func (b *Builder) Embed(x, table *Node) *Node { return b.lookUp(x, table, true) }

func (b *Builder) lookUp(x, table *Node, tokens bool) *Node {
	shape := slices.Concat(x.Shape, table.Shape[1:])
	return b.add(Node{Op: Lookup, Shape: shape, Args: []*Node{b.ForEachSample(x), b.whole(table)}, Tokens: tokens})
}

// Row returns the row that a number stands for in a table of so many.
func Row(x float32, rows int) (row int, ok bool) {
	if !(x >= 0 && x < float32(rows)) {
		return 0, false
	}
	return int(x), float32(int(x)) == x
}
