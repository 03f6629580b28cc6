// Package graph describes what a model computes for one sample, as immutable
// nodes in static single assignment form. Layers, losses and formulas build it;
// package plan decides how it runs.
package graph

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// Graph is a model and its loss.
type Graph struct {
	Params int   // the length of the parameter vector
	Output *Node // varies with the sample, and is no View

	// Loss is a Total, or nil. SoftLoss replaces it, if it is not nil, for
	// labels that have the shape of the output where Loss takes classes.
	Loss, SoftLoss *Node
	Scale, L1, L2  float64

	// TinyLoss says that the loss, once it is scaled, is too small for float32.
	TinyLoss bool

	// Memories are the states of layers that take one step. Now is zeros, and Next is no node of
	// that kind, but the value itself. Only [Builder.Unroll] hands them on.
	Memories []Carry

	Episode *Episode // of a simulator, which has no Loss, and perhaps no Output

	// Metrics are computed beside the loss. Only [WithMetrics] gives a model's, so that nothing else pays for them.
	Metrics []Metric

	// Ports make the graph a part of a larger computation, with no Output or Loss. They are the nodes that it is
	// given, and those that it computes, in any order. Each varies with the sample, and is no View.
	Ports []*Node
}

// A Metric is one number for each sample.
type Metric struct {
	Name             string
	Total, SoftTotal *Node // as the graph's Loss and SoftLoss
	Last             Carry // in place of those, in an episode: a state, whose last value counts
}

// ForLabels returns the graph with only the loss that [Graph.LossFor] picks, and the metrics that go with it.
func (g Graph) ForLabels(labels int) Graph {
	g.Metrics = slices.Clone(g.Metrics)
	for i := range g.Metrics {
		m := &g.Metrics[i]
		if g.takesSoft(labels) {
			m.Total = m.SoftTotal
		}
		m.SoftTotal = nil
	}
	g.Loss, g.SoftLoss = g.LossFor(labels), nil
	return g
}

// LossFor returns the loss for labels of that many values each. Zero stands for the usual kind.
func (g Graph) LossFor(labels int) *Node {
	if g.takesSoft(labels) {
		return g.SoftLoss
	}
	return g.Loss
}

func (g Graph) takesSoft(labels int) bool { return g.SoftLoss != nil && labels == g.Output.Size() }

// Holder lets a public type embed its graph and export nothing of it.
type Holder struct{ held *Graph }

// A Source is a type that embeds a [Holder].
type Source interface{ graph() *Graph }

func (h Holder) graph() *Graph { return h.held }

// Hold returns a Holder of g.
func Hold(g Graph) Holder { return Holder{&g} }

// Of returns the graph that s holds, without its metrics.
func Of(s Source) Graph {
	g := WithMetrics(s)
	g.Metrics = nil
	return g
}

// WithMetrics returns all of the graph that s holds.
func WithMetrics(s Source) Graph { return *s.graph() }

// Varies is the set of things that a value depends on.
type Varies uint8

// What a value can vary with. One that varies with none is a constant.
const (
	Member Varies = 1 << iota // the parameter vector
	Sample
	Batch  // all the samples together, through an Average
	Time   // the step of an episode
	Frozen // parameters that are the same in all members of a population
)

// Op is a kind of node.
type Op int

// The kinds of node, with the fields that they use.
const (
	Input     Op = iota + 1 // the sample's row of a Table
	Parameter               // the part of the vector from Offset on
	Constant                // Values
	Draw                    // see [Builder.Draw]

	Map       // Func of the Args, which all have the node's shape
	Reduce    // Fold over the last Axes axes of the Args
	Contract  // see [Builder.Contract] and [Builder.Convolve]
	Diagonals // see [Builder.Diagonals]
	Lookup    // see [Builder.Lookup]

	View    // the elements at Origin plus each index times its Stride; never of a View
	Reshape // the same elements in row-major order
	Concat  // the Args, joined along Axis
	Share   // see [Builder.ShareOfMember]

	// These make loops; see scan.go.
	Begin // of so many Steps, at a Depth from 1
	State
	Next
	Scan
	Result // of the Scan's Next whose number is Offset
	Pick   // the part that has the node's shape, from Start on
	Place  // the first argument, with the second in it from Start on

	Average // the mean over the samples of the batch
	Total   // the sum of all elements in row-major order, in float64; it stands for Terms terms of a mean
)

// A Table has a row for each sample.
type Table int

// The tables.
const (
	Inputs Table = iota
	Labels
	Members // each sample's own parameter vector; see [Pair]
	Picked  // the Inputs, where the Offset moves on by the node's size for each member; see [Builder.Feature]
	Given   // none: the caller stores the values; see [Builder.Given]
)

// Fold is a way to reduce numbers, which it takes in row-major order.
type Fold int

// The folds. Max and Min pass on NaN.
const (
	Sum     Fold = iota + 1
	WideSum      // in float64, rounded at the end
	Product
	Max
	Min
	Dot // the sum of the products of two Args, by fused multiply-adds from zero
)

// Node is an array of float32 values.
type Node struct {
	ID     int // larger than those of the Args
	Op     Op
	Shape  []int // empty for a single number
	Varies Varies
	Args   []*Node
	Within *Node // the Begin of the innermost scan that it lies within, or nil
	starts []int // of the parts of a Concat
	serial int   // if not zero, sets it apart from all other nodes

	Table        Table
	Normal       bool
	Offset       int
	Values       []float32
	Func         scalar.Func
	Fold         Fold
	Axes         int
	Windows      []Window
	Groups       int
	Kept         int
	Softness     float64
	Origin       []int    // by axis of the argument
	Strides      []Stride // by axis of the View
	Axis         int
	Terms        int
	Tokens       bool
	Start        []Index // by axis
	Steps, Depth int
}

// Stride says that an axis of a View moves Step at a time along an Axis of its argument. A Step of zero repeats.
type Stride struct{ Axis, Step int }

// Window is how a convolution or a pool slides along one axis.
type Window struct{ Kernel, Stride, Pad, Dilation int }

// Outputs returns the number of windows that fit an axis of that length.
func (w Window) Outputs(length int) int {
	return (length+2*w.Pad-(w.Kernel-1)*w.Dilation-1)/w.Stride + 1
}

// Size returns the number of elements.
func (n *Node) Size() int { return Size(n.Shape) }

// PerSample reports whether the node varies with the sample.
func (n *Node) PerSample() bool { return n.Varies&Sample != 0 }

// Taps returns the lengths of the axes that a Reduce, a Contract or a Total sums over.
func (n *Node) Taps() []int {
	switch n.Op {
	case Reduce:
		return n.Args[0].Shape[len(n.Shape):]
	case Contract:
		return n.Args[1].Shape[1:]
	}
	return n.Args[0].Shape
}

// Size returns the number of elements in an array of that shape.
func Size(shape []int) int {
	size := 1
	for _, n := range shape {
		size *= n
	}
	return size
}

// Limits on the arrays that users ask for, under which every offset fits an int32.
const (
	MaxValues = 1 << 26
	MaxRank   = 8
)

// Exceeds reports whether the size of a shape is above limit, even where [Size]
// would overflow. Every length must be positive.
func Exceeds(shape []int, limit int) bool {
	for _, n := range shape {
		limit /= n
	}
	return limit < 1
}
