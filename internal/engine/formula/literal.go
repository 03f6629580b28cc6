package formula

import (
	"strconv"
	"strings"
)

// Indices, axes and shapes are written out in the code, and never computed.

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

// whole reads a whole number, which the error calls by the noun.
func (v *evaluator) whole(e *expr, noun string) int {
	digits, sign := e, ""
	if e.kind == unary {
		digits, sign = e.args[0], e.text
	}
	n, err := strconv.ParseInt(sign+strings.ReplaceAll(digits.text, "_", ""), 10, 31)
	if digits.kind != number || err != nil {
		v.fail(v.lineAround(e.span), "%s is %q; expected a whole number below 2^30, written out", noun, v.text(e.span))
	}
	return int(n)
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
