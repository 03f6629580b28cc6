package formula

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Axes, shapes and the bounds of loops and slices are whole numbers that are known when the formula is built.
// An index may also follow from the counters of scans, and is then a [graph.Index].

const (
	maxWhole    = 1 << 30
	maxCounters = 16 // in one index
)

func isNone(e *expr) bool { return e == nil || e.kind == word && e.text == "None" }

// truth reads True or False as 1 or 0.
func (v *evaluator) truth(e *expr, expected string) float32 {
	if e.kind != word || e.text != "True" && e.text != "False" {
		v.fail(v.lineAround(e.span), "found %q; expected %s", v.text(e.span), expected)
	}
	if e.text == "True" {
		return 1
	}
	return 0
}

// wholeOf returns the whole number that a node is, or nil if it is no such constant.
func wholeOf(n *graph.Node) *graph.Index {
	if x, ok := numbers(n); ok && x[0] == float32(math.Floor(float64(x[0]))) && max(x[0], -x[0]) <= maxSteps {
		return &graph.Index{Offset: int(x[0])}
	}
	return nil
}

// literal returns the whole number that is written, exactly, or nil.
func literal(e *expr) *graph.Index {
	n, err := strconv.ParseInt(strings.ReplaceAll(e.text, "_", ""), 10, 31)
	if err != nil {
		return nil
	}
	return &graph.Index{Offset: int(n)}
}

// combine returns the result of an operator on whole numbers, or nil if it is none that an Index can hold.
func combine(operator string, a, b *graph.Index) *graph.Index {
	if a == nil || b == nil {
		return nil
	}
	if operator == "*" && a.Fixed() {
		a, b = b, a
	}
	var x graph.Index
	switch divides := b.Fixed() && b.Offset != 0; {
	case operator == "+":
		x = a.Plus(*b)
	case operator == "-":
		x = a.Plus(b.Times(-1))
	case operator == "*" && b.Fixed():
		x = a.Times(b.Offset)
	case operator == "//" && divides:
		x = a.Over(b.Offset)
	case operator == "%" && divides:
		x = a.Modulo(b.Offset)
	default:
		return nil
	}
	large := func(t graph.Term) bool { return max(t.Factor, -t.Factor) > maxWhole }
	if low, high := x.Range(); max(-low, high) >= maxWhole || slices.ContainsFunc(x.Terms, large) || len(x.Depths()) > maxCounters {
		return nil
	}
	return &x
}

// index reads a whole number that may follow from counters. The error calls it by the noun.
func (v *evaluator) index(e *expr, noun string) graph.Index {
	var x value
	if e.kind != word && e.kind != keyword {
		x = v.evaluate(e)
	}
	if x.whole == nil {
		v.fail(v.lineAround(e.span), "%s is %q; expected a whole number below 2^30 that follows from written numbers and the counters of loops", noun, v.text(e.span))
	}
	return *x.whole
}

// whole reads a whole number that is the same at every step.
func (v *evaluator) whole(e *expr, noun string) int {
	x := v.index(e, noun)
	if !x.Fixed() {
		v.fail(v.lineAround(e.span), "%s is %q, which changes from step to step; expected one number throughout", noun, v.text(e.span))
	}
	return x.Offset
}

// wholes reads a whole number, or a list or a tuple of them.
func (v *evaluator) wholes(e *expr, noun string) (all []int) {
	if e.kind != list && e.kind != tuple {
		return []int{v.whole(e, noun)}
	}
	for _, item := range e.args {
		all = append(all, v.whole(item, noun))
	}
	return all
}

// axis returns the number from zero of an axis that may be counted from the end.
func (v *evaluator) axis(e *expr, axis int, shape []int) int {
	if axis < -len(shape) || axis >= len(shape) {
		v.fail(e.span, "an array of shape %s has no axis %d", format(shape), axis)
	}
	return (axis + len(shape)) % len(shape)
}

// axisOr is axis for an argument, with a fallback if that is left out.
func (v *evaluator) axisOr(e, arg *expr, fallback int, shape []int) int {
	if arg != nil {
		fallback = v.whole(arg, "the axis")
	}
	return v.axis(e, fallback, shape)
}
