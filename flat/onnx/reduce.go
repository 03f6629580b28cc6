package onnx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// A reduction's code has the array as %[1]s, and the arguments that name its axes as %[2]s.
var reductions = map[string]string{
	"ReduceSum": "sum(%s, %s)", "ReduceMean": "mean(%s, %s)", "ReduceMax": "max(%s, %s)", "ReduceMin": "min(%s, %s)",
	"ReduceL1": "sum(abs(%s), %s)", "ReduceL2": "sqrt(sum(%s**2, %s))", "ReduceSumSquare": "sum(%s**2, %s)",
	"ReduceProd": "prod(%s, %s)", "ReduceLogSum": "log(sum(%s, %s))", "ReduceLogSumExp": "logsumexp(%s, %s)", "ArgMax": "argmax(%s, %s)", "ArgMin": "argmax(-%s, %s)",
}

// folds serve the arithmetic of shapes.
var folds = map[string]string{"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMax": "Max", "ReduceMin": "Min"}

func (c *converter) reduce(n *node) *item {
	x, list, keep := n.in[0], n.list("axes", 1), n.integer("keepdims", 1) != 0
	switch noop := n.integer("noop_with_empty_axes", 0) != 0; {
	case strings.HasPrefix(n.op, "Arg"):
		n.require("select_last_index", 0)
		list = []int{n.integer("axis", 0)}
	case list == nil && noop:
		return x
	case list == nil:
		list = count(0, len(x.dims), 1)
	}
	return c.reduced(n.op, x, axesOf(list, len(x.dims)), keep)
}

func (c *converter) runningSum(n *node) *item {
	n.require("exclusive", 0)
	n.require("reverse", 0)
	x, d := c.asValue(c.leading(n.in[0])), c.draft()
	text, axes := d.along(x, axisOf(whole(n.single(1)), len(x.dims)))
	return d.finish(*x, "cumsum(%s, %d)", text, axes[0])
}

func (c *converter) globalPool(n *node) *item {
	return c.reduced(map[string]string{"GlobalAveragePool": "ReduceMean", "GlobalMaxPool": "ReduceMax"}[n.op], n.ranked(0, 2, maxAxes), count(2, len(n.in[0].dims)-2, 1), true)
}

func (c *converter) reduced(op string, x *item, axes []int, keep bool) *item {
	result := item{dims: slices.Clone(x.dims), place: x.place}
	for _, axis := range slices.Backward(axes) {
		if result.dims[axis] = 1; !keep {
			if result.dims = without(result.dims, axis); axis < result.axis {
				result.axis--
			}
		}
	}
	switch {
	case len(axes) == 0:
		return x
	case x.value == nil && folds[op] != "":
		return c.reshaped(c.foldEach(folds[op], x, axes), result.dims)
	case x.value == nil && op == "ReduceMean":
		return c.do("Div", c.reduced("ReduceSum", x, axes, keep), scalar(float64(sizeOf(x.dims)/sizeOf(result.dims))))
	case x.value == nil && op == "ReduceL2":
		return c.do("Sqrt", c.reduced("ReduceSum", c.do("Mul", x, x), axes, keep))
	case x.value == nil:
		x = c.asValue(x)
	case op == "ReduceMean" && c.leads(x) && !x.integer && slices.Equal(axes, count(2, len(x.dims)-2, 1)) && x.value.code == "":
		return c.holding(result, c.apply(x.value, flat.GlobalAvgPool{}))
	}
	d := c.draft()
	text, axes := d.along(x, axes...)
	arguments := "axis=" + listOf(axes)
	if len(axes) == 1 {
		arguments = fmt.Sprint("axis=", axes[0])
	}
	if keep {
		arguments += ", keepdims=True"
	}
	return d.finish(result, reductions[op], text, arguments)
}

// foldEach combines the entries of those axes one by one.
func (c *converter) foldEach(op string, x *item, axes []int) *item {
	fold, from := functions[op].fold, make([]int, len(x.dims))
	c.fix(x)
	for _, axis := range axes {
		c.spend(len(x.data))
		terms, dims := x, slices.Clone(x.dims)
		dims[axis] = 1
		x = c.tabulate(dims, x.integer, func(index []int) float64 {
			copy(from, index)
			total := terms.at(from)
			for from[axis] = 1; from[axis] < terms.dims[axis]; from[axis]++ {
				total = fold(total, terms.at(from), 0)
			}
			return total
		})
		x.stored = terms.stored
	}
	return x
}

// softmax also converts LogSoftmax. Before opset 13, both took all the axes from theirs on.
func (c *converter) softmax(n *node) *item {
	x := n.in[0]
	axis := axisOf(n.integer("axis", map[bool]int{true: 1, false: -1}[c.opset < 13]), len(x.dims))
	if c.opset < 13 {
		x = c.reshaped(x, append(slices.Clone(x.dims[:axis]), sizeOf(x.dims[axis:])))
	}
	if n.op == "LogSoftmax" {
		return c.reshaped(c.do("Sub", x, c.reduced("ReduceLogSumExp", x, []int{axis}, true)), n.in[0].dims)
	}
	return c.reshaped(c.softened(x, axis), n.in[0].dims)
}

// A softmaxOf describes a softmax along the first of a sample's axes that is longer than 1.
type softmaxOf struct {
	logits  *value
	classes int
}

func (c *converter) softened(x *item, axis int) (result *item) {
	if x.value == nil {
		e := c.do("Exp", c.do("Sub", x, c.reduced("ReduceMax", x, []int{axis}, true)))
		return c.do("Div", e, c.reduced("ReduceSum", e, []int{axis}, true))
	}
	x.avoidBatch(axis)
	if d := c.draft(); axis == len(x.dims)-1 && x.value.shape[len(x.value.shape)-1] == x.dims[axis] {
		result = c.keeping(x, flat.Softmax{})
	} else {
		text, axes := d.along(x, axis)
		result = d.finish(*x, "softmax(%s, %d)", text, axes[0])
	}
	if c.leads(x) && sizeOf(x.dims[1:max(1, axis)]) == 1 {
		c.logits[result.value] = softmaxOf{x.value, x.dims[axis]}
	}
	return result
}
