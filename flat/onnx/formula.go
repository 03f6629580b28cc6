package onnx

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// maxWritten is the most numbers that a formula spells out. A larger constant becomes a parameter, unless it is a mask.
const maxWritten = 2048

// A draft is the formula for one operator. Its text is always one that can be an argument of a function.
type draft struct {
	*converter
	value
}

func (c *converter) draft() *draft { return &draft{converter: c} }

// arg returns the text of a tensor's elements in a shape. If loose, leading axes of length 1 do not matter.
func (d *draft) arg(x *item, shape []int, loose bool) string {
	var text string
	var has []int
	if v := x.value; v != nil {
		for isReshape(v) && !slices.Equal(v.shape, shape) {
			v = v.inputs[0]
		}
		text, has, d.inputs = fmt.Sprint("$", len(d.inputs)), v.shape, append(d.inputs, v)
	} else {
		text, has = d.constant(x, shape)
	}
	if loose {
		has, shape = stripped(has), stripped(shape)
	}
	if slices.Equal(has, shape) {
		return text
	}
	return fmt.Sprintf("reshape(%s, %s)", text, listOf(shape))
}

func isReshape(v *value) bool {
	_, reshape := v.layer.(flat.Reshape)
	_, flatten := v.layer.(flat.Flatten)
	return reshape || flatten
}

func stripped(dims []int) []int {
	for len(dims) > 0 && dims[0] == 1 {
		dims = dims[1:]
	}
	return dims
}

// constant returns a parameter for what may have been learnt, and else numbers.
func (d *draft) constant(x *item, shape []int) (text string, has []int) {
	n, finite := len(x.data), isFinite(x.data)
	if n == 0 {
		lack("of an empty tensor")
	}
	mask := x.integer || len(stripped(shape)) > 1 && isMask(x.data)
	learnt := !mask && (x.looksLearnt() || x.stored && len(stripped(shape)) > 1 && !twoValued(x.data))
	if last := stripped(shape); len(last) == 2 && !learnt && twoValued(x.data) {
		if below, above := x.data[0], x.data[n-1-(last[0]-1)*last[1]]; isTriangle(x.data, last[1], below, above) {
			return fmt.Sprintf("where(arange(%d)[:, None] >= arange(%d), %s, %s)", last[0], last[1], number(below), number(above)), last
		}
	}
	switch {
	case finite && (learnt || n > maxWritten && !mask):
		kept := *x
		if kept.dims = stripped(shape); x.shape != nil && sizeOf(x.shape) == n && !x.turned && len(x.shape) <= graph.MaxRank {
			kept.dims = x.shape
		}
		d.weights = append(d.weights, &kept)
		return fmt.Sprint("#", len(d.weights)-1), kept.dims
	case n == 1:
		return number(x.data[0]), nil
	}
	return numbers(x.data), []int{n}
}

func numbers(values []float64) string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = number(v)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// looksLearnt leaves out the single numbers that TensorFlow stores under long names.
func (x *item) looksLearnt() bool {
	return x.stored && !x.integer && x.named() && (len(x.data) > 1 || !strings.ContainsAny(x.name, "/:"))
}

// isMask reports whether the numbers are zeros beside ones, or beside a number that a softmax ignores.
func isMask(data []float64) bool {
	low, high := slices.Min(data), slices.Max(data)
	return twoValued(data) && (low == 0 && high == 1 || low <= -1e3 && high == 0)
}

func twoValued(data []float64) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(data)))) <= 2
}

func isTriangle(data []float64, columns int, below, above float64) bool {
	for i, v := range data {
		if onOrBelow := i/columns >= i%columns; onOrBelow && v != below || !onOrBelow && v != above {
			return false
		}
	}
	return true
}

func number(v float64) string {
	text := strconv.FormatFloat(float64(float32(v)), 'g', -1, 32)
	switch {
	case math.IsNaN(v):
		return "(0 / 0)"
	case math.IsInf(float64(float32(v)), 0):
		return fmt.Sprintf("(%g / 0)", math.Copysign(1, v))
	case math.Abs(v) == math.MaxFloat32: // whose shortest text is larger
		text = strconv.FormatFloat(v, 'g', -1, 64)
	}
	if v < 0 {
		return "(" + text + ")"
	}
	return text
}

func listOf(numbers []int) string { return strings.ReplaceAll(fmt.Sprint(numbers), " ", ", ") }

var placeholder = regexp.MustCompile(`[$#]\d+`)

// expand replaces the placeholders in code.
func expand(code string, input, weight func(i int) string) string {
	return placeholder.ReplaceAllStringFunc(code, func(text string) string {
		i, _ := strconv.Atoi(text[1:]) // It is digits.
		if text[0] == '$' {
			return input(i)
		}
		return weight(i)
	})
}

// finish returns the tensor like x that the code computes. It builds the formula once, to learn its shape.
func (d *draft) finish(x item, format string, args ...any) *item {
	var b graph.Builder
	names := operands{}
	name := func(n *graph.Node) string {
		key := fmt.Sprint("v", len(names))
		names[key] = n
		return key
	}
	input := func(i int) string {
		if v := d.inputs[i]; v.shared {
			return name(b.Parameter(v.shape, 0))
		}
		return name(b.Input(d.inputs[i].shape))
	}
	d.code = fmt.Sprintf(format, args...)
	code := expand(d.code, input, func(i int) string { return name(b.Parameter(d.weights[i].dims, 0)) })
	result, err := formula.Build(&b, code, formula.Options{Scope: names})
	if err != nil {
		lack("that a formula cannot hold (%v)", err)
	}
	if d.shape = result.Node.Shape; len(d.shape) == 0 {
		d.code, d.shape = "("+d.code+")[None]", flat.Shape{1}
	}
	return d.holding(x, d.newValue(d.value))
}

type operands map[string]*graph.Node

func (s operands) Value(name string) *graph.Node { return s[name] }
func (s operands) Names() []string               { return nil }

// along returns the text of a value for work along some axes, and what those are called in it.
func (d *draft) along(x *item, axes ...int) (text string, renumbered []int) {
	x.avoidBatch(axes...)
	spare := d.spare(x)
	if slices.Contains(axes, spare) {
		spare = -1
	}
	for _, axis := range axes {
		renumbered = append(renumbered, renumber(axis, spare))
	}
	return d.arg(x, without(d.own(x), spare), false), renumbered
}

func renumber(axis, spare int) int {
	if spare >= 0 && axis > spare {
		return axis - 1
	}
	return axis
}
