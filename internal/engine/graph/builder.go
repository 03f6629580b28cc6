package graph

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/memory"
)

// A Builder makes nodes, and returns an earlier one if that computes the same.
// It panics on shapes that do not fit, so callers check those that come from
// users. It never changes a rounding. The zero Builder starts a graph.
type Builder struct {
	count, requests int
	known           map[string]*Node
}

// After returns a builder that goes on from a node of a finished graph.
func After(n *Node) *Builder { return &Builder{count: n.ID} }

// Len returns the number of nodes so far.
func (b *Builder) Len() int { return b.count }

// Requests also counts the nodes that were asked for again.
func (b *Builder) Requests() int { return b.requests }

func (b *Builder) add(n Node) *Node {
	b.requests++
	key := fmt.Append(nil, n.Op, n.Shape, n.Varies, n.Table, n.Normal, n.Offset, n.Func, n.Fold, n.Windows, n.Origin, n.Strides, n.Axis, n.Start, n.Tokens, n.serial)
	for _, arg := range n.Args {
		n.Varies |= arg.Varies
		key = fmt.Append(key, " ", arg.ID)
	}
	if len(n.Values) > 0 {
		key = fmt.Append(key, " ", math.Float32bits(n.Values[0]))
	}
	if old := b.known[string(key)]; old != nil && bytes.Equal(memory.Bytes(old.Values), memory.Bytes(n.Values)) && old.Kept == n.Kept && old.Softness == n.Softness {
		return old
	}
	if b.known == nil {
		b.known = map[string]*Node{}
	}
	if n.Op == Average {
		n.Varies = n.Varies&^Sample | Batch
	}
	b.count++
	n.ID, n.Shape, n.Within = b.count, append([]int{}, n.Shape...), n.innermost()
	b.known[string(key)] = &n
	return &n
}

// Input returns the sample.
func (b *Builder) Input(shape []int) *Node {
	return b.add(Node{Op: Input, Shape: shape, Varies: Sample})
}

// Labels returns the sample's labels.
func (b *Builder) Labels(shape []int) *Node {
	return b.add(Node{Op: Input, Shape: shape, Varies: Sample, Table: Labels})
}

// Feature returns the part of the sample that starts at offset. The table is Inputs or Picked.
func (b *Builder) Feature(table Table, shape []int, offset int) *Node {
	return b.add(Node{Op: Input, Shape: shape, Varies: Sample, Table: table, Offset: offset})
}

// ShareOfMember returns a member's own entries of the first axis of x, which holds so many for one member after
// another. No back end computes it: x must become a feature, which is then read from the Picked table.
func (b *Builder) ShareOfMember(x *Node, entries int) *Node {
	shape := slices.Concat([]int{entries}, x.Shape[1:])
	return b.add(Node{Op: Share, Shape: shape, Args: []*Node{b.whole(x)}, Varies: Member})
}

// Given returns an array for each sample, which whoever runs the graph stores there. Each call gives another.
func (b *Builder) Given(shape []int) *Node {
	return b.add(Node{Op: Input, Shape: shape, Varies: Sample | Member, Table: Given, serial: b.count + 1})
}

// Parameter returns the part of the vector that starts at offset.
func (b *Builder) Parameter(shape []int, offset int) *Node {
	return b.add(Node{Op: Parameter, Shape: shape, Varies: Member, Offset: offset})
}

// Constant returns a vector of the values, which it keeps.
func (b *Builder) Constant(values []float32) *Node {
	return b.add(Node{Op: Constant, Shape: []int{len(values)}, Values: values})
}

// Number returns a constant with no axes.
func (b *Builder) Number(x float32) *Node { return b.add(Node{Op: Constant, Values: []float32{x}}) }

// Count returns the vector 0, 1, …, n−1.
func (b *Builder) Count(n int) *Node {
	const most = 1 << 12 // A longer one is computed, so that a graph stays small.
	if rows := (n + most - 1) / most; rows > 1 {
		table := b.Map(scalar.MulAdd, b.Keep(b.Count(rows)), b.Number(most), b.Count(most))
		return b.Slice(b.Reshape(table, []int{rows * most}), 0, 0, n)
	}
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}
	return b.Constant(values)
}

// Map applies f to each element of the arguments, which it broadcasts as NumPy does.
func (b *Builder) Map(f scalar.Func, args ...*Node) *Node {
	if f == scalar.Identity {
		return args[0]
	}
	if f == scalar.Mul && args[0] == args[1] {
		f, args = scalar.Square, args[:1]
	}
	args = b.broadcastAll(args)
	return b.add(Node{Op: Map, Func: f, Shape: args[0].Shape, Args: args})
}

// Add returns x + y.
func (b *Builder) Add(x, y *Node) *Node { return b.Map(scalar.Add, x, y) }

// Sub returns x − y.
func (b *Builder) Sub(x, y *Node) *Node { return b.Map(scalar.Sub, x, y) }

// Mul returns x·y.
func (b *Builder) Mul(x, y *Node) *Node { return b.Map(scalar.Mul, x, y) }

// Div returns x/y.
func (b *Builder) Div(x, y *Node) *Node { return b.Map(scalar.Div, x, y) }

func (b *Builder) copyOf(x *Node, varies Varies) *Node {
	return b.add(Node{Op: Map, Func: scalar.Identity, Shape: x.Shape, Args: []*Node{x}, Varies: varies})
}

// whole returns x as an array of its own, which a View is not.
func (b *Builder) whole(x *Node) *Node {
	if x.Op == View {
		return b.copyOf(x, 0)
	}
	return x
}

// ForEachSample returns x as an array that each sample has to itself.
func (b *Builder) ForEachSample(x *Node) *Node {
	if !x.PerSample() {
		return b.copyOf(x, Sample)
	}
	return b.whole(x)
}

// Reduce folds the last so many axes of the arguments, which it broadcasts.
func (b *Builder) Reduce(fold Fold, axes int, args ...*Node) *Node {
	args = b.broadcastAll(args)
	shape := args[0].Shape
	return b.add(Node{Op: Reduce, Fold: fold, Axes: axes, Shape: shape[:len(shape)-axes], Args: args})
}

// Average returns the mean of x over the samples of the batch. x must hold no Average.
func (b *Builder) Average(x *Node) *Node {
	if !x.PerSample() {
		return x
	}
	return b.add(Node{Op: Average, Shape: x.Shape, Args: []*Node{b.whole(x)}})
}

// Total returns a sample's loss: the sum of x, which counts as that many terms of the mean.
func (b *Builder) Total(x *Node, terms int) *Node {
	return b.add(Node{Op: Total, Args: []*Node{x}, Terms: terms, Varies: Member | Sample})
}
