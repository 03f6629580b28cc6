package formula

import (
	"github.com/nograd-go/nograd/internal/engine/graph"
)

// maxWork bounds the nodes that a graph is asked for, old or new, and the expressions and steps that are evaluated for it.
const maxWork = 8 * maxNodes

// evaluator runs a formula's statements, and gives each expression its node. It checks every shape before the builder sees it.
type evaluator struct {
	*graph.Builder
	Options
	*frame
	top *frame // of the formula itself

	scans   graph.Loops // that are being built
	repeats int         // how often the present statement runs
	calls   int         // under way

	work         int // beside the builder's
	multiplyAdds int64
}

// spent returns the work so far.
func (v *evaluator) spent() int { return v.work + v.Requests() }

func (v *evaluator) spend(at span, work int) {
	if v.work += work; v.Len() > maxNodes || v.spent() > maxWork {
		v.fail(at, "the model has over %d operations, with repeats, calls and short loops written out, which is the limit", maxNodes)
	}
}

func (v *evaluator) block(lines []*statement) {
	for _, s := range lines {
		switch s.form {
		case loop:
			v.loop(s)
		case define:
			v.names[s.target.text] = value{function: v.define(s)}
			v.names[lastLine] = v.names[s.target.text]
		default:
			x := v.evaluate(s.value)
			if s.form == assignment {
				v.assign(s.target, x)
			}
			v.names[lastLine] = x
		}
	}
}

// result returns the value of the last of the lines, which have just been run.
func (v *evaluator) result(lines []*statement) value {
	x, ok := v.names[lastLine]
	if !ok {
		v.fail(lines[len(lines)-1].span, "this loop takes no step, and so gives no result; end with the name of the result")
	}
	return x
}

func (v *evaluator) assign(target *expr, x value) {
	switch target.kind {
	case name:
		x.counts = false
		v.names[target.text] = x
	case subscript:
		v.names[target.args[0].text] = value{node: v.update(target, x.array(v, target.span))}
	default:
		for i, item := range v.unpack(target, x) {
			v.assign(target.args[i], item)
		}
	}
}

// unpack returns the items of a tuple, or the entries of an array's first axis.
func (v *evaluator) unpack(target *expr, x value) []value {
	n := len(target.args)
	if x.items != nil {
		if len(x.items) != n {
			v.fail(v.lineAround(target.span), "%d values cannot be assigned to %d names", len(x.items), n)
		}
		return x.items
	}
	array := x.array(v, target.span)
	if len(array.Shape) == 0 || array.Shape[0] != n {
		v.fail(v.lineAround(target.span), "an array of shape %s cannot be assigned to %d names; expected a first axis of that length", format(array.Shape), n)
	}
	items := make([]value, n)
	for i := range items {
		items[i].node = v.Drop(v.Slice(array, 0, i, 1), 0)
	}
	return items
}
