package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// arity returns the bounds on the number of the node's arguments.
func (n *Node) arity() (least, most int) {
	switch {
	case n.Op == Input, n.Op == Parameter, n.Op == Constant:
		return 0, 0
	case n.Op == Draw, n.Op == Begin:
		return 0, 1
	case n.Op == State, n.Op == Pick:
		return 1, 2
	case n.Op == Map && n.Func >= 0 && n.Func < scalar.Count:
		return n.Func.Arity(), n.Func.Arity()
	case n.Op == Reduce && n.Fold == Dot, n.Op == Lookup, n.Op == Next:
		return 2, 2
	case n.Op == Contract, n.Op == Place:
		return 2, 3
	case n.Op == Diagonals:
		return 3, 3
	case n.Op == Concat, n.Op == Scan:
		return 2, math.MaxInt
	}
	return 1, 1
}

// inferShape returns the shape that the node's arguments and fields give it, or why they do not fit together.
// Where they leave the shape open, it returns the node's own.
func (n *Node) inferShape(params int) ([]int, error) {
	switch n.Op {
	case Input:
		return n.Shape, require(n.Table >= Inputs && n.Table <= Given && n.Offset >= 0, "it lies in no table")
	case Parameter:
		return n.Shape, require(n.Offset >= 0 && n.Offset+n.Size() <= params, "it lies outside the vector")
	case Constant:
		return n.Shape, require(len(n.Values) == n.Size(), "it has another number of values")
	case Draw:
		return n.Shape, nil
	case State:
		return n.Args[0].Shape, nil
	case Begin:
		return nil, require(n.Steps > 0 && n.Depth > 0 && n.Depth <= MaxDepth, "it has no steps, or lies too deep")
	case Next:
		return n.Args[0].Shape, require(n.Carried().Op == State && slices.Equal(n.Carried().Shape, n.Shape), "it is of no state of its shape")
	case Scan:
		foreign := func(next *Node) bool { return next.Op != Next || next.Within != n.Args[0] }
		return nil, require(!slices.ContainsFunc(n.Args[1:], foreign), "it hands on a value that is not its own")
	case Result:
		if scan := n.Args[0]; scan.Op != Scan || n.Offset < 0 || n.Offset >= len(scan.Args)-1 {
			return nil, errors.New("it is of no state of a scan")
		}
		return n.Carried().Shape, nil
	case Pick:
		return n.Shape, n.verifyPart(n.Args[0], n)
	case Place:
		return n.Args[0].Shape, n.verifyPart(n.Args[0], n.Args[1])
	case Map:
		if n.Func < 0 || n.Func >= scalar.Count {
			return nil, errors.New("its function is unknown")
		}
		return n.commonShape()
	case Reduce:
		return n.reducedShape()
	case Contract:
		return n.contractedShape()
	case Diagonals:
		return n.diagonalsShape()
	case Lookup:
		x, table := n.Args[0], n.Args[1]
		if !x.isOwnArray() || table.Op == View || len(table.Shape) == 0 {
			return nil, errors.New("it needs each sample's own numbers, and a whole table")
		}
		return slices.Concat(x.Shape, table.Shape[1:]), nil
	case View:
		return n.Shape, n.verifyView()
	case Reshape:
		return n.Shape, require(n.Args[0].Op != View && n.Args[0].Size() == n.Size(), "it is of a view, or of another size")
	case Concat:
		return n.joinedShape()
	case Share:
		return n.Shape, nil
	case Average:
		x := n.Args[0]
		return x.Shape, require(x.isOwnArray() && x.Varies&Batch == 0, "it is of an average, or of no sample's own array")
	case Total:
		return nil, require(n.Terms > 0, "it stands for no terms")
	}
	return nil, errors.New("its kind is unknown")
}

func require(ok bool, fault string) error {
	if !ok {
		return errors.New(fault)
	}
	return nil
}

// withLength returns a copy of the shape with another length for one axis.
func withLength(shape []int, axis, length int) ([]int, error) {
	if axis < 0 || axis >= len(shape) {
		return nil, fmt.Errorf("%v has no axis %d", shape, axis)
	}
	shape = slices.Clone(shape)
	shape[axis] = length
	return shape, nil
}

func (n *Node) commonShape() ([]int, error) {
	shape := n.Args[0].Shape
	for _, arg := range n.Args[1:] {
		if !slices.Equal(arg.Shape, shape) {
			return nil, fmt.Errorf("its arguments have the shapes %v and %v", shape, arg.Shape)
		}
	}
	return shape, nil
}

func (n *Node) reducedShape() ([]int, error) {
	shape, err := n.commonShape()
	if err != nil {
		return nil, err
	}
	if n.Fold < Sum || n.Fold > Dot || n.Axes < 0 || n.Axes > len(shape) {
		return nil, fmt.Errorf("it takes the %v of %d axes of %v", n.Fold, n.Axes, shape)
	}
	return shape[:len(shape)-n.Axes], nil
}

func (n *Node) contractedShape() ([]int, error) {
	x, w := n.Args[0], n.Args[1]
	if !x.isOwnArray() || w.PerSample() || w.Op == View {
		return nil, errors.New("it needs each sample's own inputs, and whole weights that all samples share")
	}
	misfit := fmt.Errorf("weights of shape %v do not suit inputs of shape %v", w.Shape, x.Shape)
	if len(x.Shape) == 0 || len(w.Shape) != 2+len(n.Windows) {
		return nil, misfit
	}
	if len(n.Args) > 2 {
		start, want := n.Args[2], w.Shape[:1]
		if start.PerSample() {
			want = n.Shape
		}
		if !slices.Equal(start.Shape, want) {
			return nil, fmt.Errorf("its sums start from an array of shape %v", start.Shape)
		}
	}
	if n.Windows == nil {
		last := len(x.Shape) - 1
		if n.Groups != 1 || x.Shape[last] != w.Shape[1] {
			return nil, misfit
		}
		return withLength(x.Shape, last, w.Shape[0])
	}
	if len(x.Shape) != 1+len(n.Windows) || x.Shape[0] != n.Groups*w.Shape[1] || w.Shape[0]%n.Groups != 0 {
		return nil, misfit
	}
	shape := []int{w.Shape[0]}
	for i, window := range n.Windows {
		if window.Kernel != w.Shape[2+i] || window.Stride < 1 || window.Dilation < 1 || window.Pad < 0 {
			return nil, fmt.Errorf("the window %v does not suit weights of shape %v", window, w.Shape)
		}
		shape = append(shape, window.Outputs(x.Shape[1+i]))
	}
	return shape, nil
}

func (n *Node) diagonalsShape() ([]int, error) {
	x, v, scores := n.Args[0], n.Args[1], n.Args[2]
	if !x.isOwnArray() || v.Op != Parameter || scores.Op != Parameter || len(x.Shape) == 0 || len(n.Shape) == 0 {
		return nil, errors.New("it needs each sample's own rows, and two parameters")
	}
	inputs, outputs := x.Shape[len(x.Shape)-1], n.Shape[len(n.Shape)-1]
	count := max(inputs, outputs)
	if v.Size() != inputs*outputs || scores.Size() != count || n.Kept < 1 || n.Kept > count {
		return nil, fmt.Errorf("it keeps %d of %d diagonals, given %v and %v", n.Kept, count, v.Shape, scores.Shape)
	}
	return withLength(x.Shape, len(x.Shape)-1, outputs)
}

func (n *Node) verifyView() error {
	x := n.Args[0]
	if x.Op == View || len(n.Origin) != len(x.Shape) || len(n.Strides) != len(n.Shape) {
		return errors.New("it is of a view, or lacks an origin or a stride for some axis")
	}
	low, high := slices.Clone(n.Origin), slices.Clone(n.Origin)
	for i, s := range n.Strides {
		if s.Step == 0 {
			continue
		}
		if s.Axis < 0 || s.Axis >= len(x.Shape) {
			return fmt.Errorf("%v has no axis %d", x.Shape, s.Axis)
		}
		reach := (n.Shape[i] - 1) * s.Step
		low[s.Axis] += min(0, reach)
		high[s.Axis] += max(0, reach)
	}
	for axis, length := range x.Shape {
		if low[axis] < 0 || high[axis] >= length {
			return fmt.Errorf("it reads from %d to %d along axis %d of %v", low[axis], high[axis], axis, x.Shape)
		}
	}
	return nil
}

func (n *Node) joinedShape() ([]int, error) {
	across, err := withLength(n.Args[0].Shape, n.Axis, 0)
	if err != nil {
		return nil, err
	}
	var starts []int
	length := 0
	for _, part := range n.Args {
		if own, _ := withLength(part.Shape, n.Axis, 0); !slices.Equal(own, across) {
			return nil, fmt.Errorf("it joins %v and %v along axis %d", n.Args[0].Shape, part.Shape, n.Axis)
		}
		starts = append(starts, length)
		length += part.Shape[n.Axis]
	}
	if !slices.Equal(starts, n.starts) {
		return nil, fmt.Errorf("its parts start at %v, but it says %v", starts, n.starts)
	}
	return withLength(across, n.Axis, length)
}

// verifyPart checks that the part of a Pick or a Place lies within the whole at every step.
func (n *Node) verifyPart(whole, part *Node) error {
	if !n.Repeats() || !whole.isOwnArray() || !part.isOwnArray() {
		return errors.New("it needs a loop, and each sample's own arrays")
	}
	if len(n.Start) != len(whole.Shape) || len(part.Shape) != len(whole.Shape) {
		return errors.New("it lacks a start or a length for some axis")
	}
	for axis, start := range n.Start {
		if low, high := start.Range(); low < 0 || high+part.Shape[axis] > whole.Shape[axis] {
			return fmt.Errorf("a part of %v from %v leaves %v", part.Shape, n.Start, whole.Shape)
		}
	}
	return nil
}
