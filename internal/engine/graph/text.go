package graph

import (
	"fmt"
	"strings"
)

// String returns the graph with a line for each node, after its arguments:
//
//	n3 [32] = contract n0 n1 n2 (member sample)
//
// A line has the node's shape, its operation, and what it varies with. Nodes are numbered by their lines.
// The last lines name the results.
func (g Graph) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "params %d\n", g.Params)
	names := map[*Node]string{}
	list := func(nodes ...*Node) string {
		var words []string
		for _, n := range nodes {
			if n != nil {
				words = append(words, " "+names[n])
			}
		}
		return strings.Join(words, "")
	}
	for i, n := range Needed(g.roots()...) {
		names[n] = fmt.Sprint("n", i)
		fmt.Fprintf(&b, "%s %v = %s%s%s", names[n], n.Shape, n.operation(), list(n.Args...), n.details())
		if n.Varies != 0 {
			fmt.Fprintf(&b, " (%v)", n.Varies)
		}
		b.WriteByte('\n')
	}
	result := func(label string, nodes ...*Node) {
		if text := list(nodes...); text != "" {
			fmt.Fprintf(&b, "%s%s\n", label, text)
		}
	}
	for _, m := range g.Metrics {
		result("metric "+m.Name, m.Total, m.SoftTotal, m.Last.Now, m.Last.Next)
	}
	if e := g.Episode; e != nil {
		fmt.Fprintf(&b, "episode of %d steps\n", e.Steps)
		result("loss", e.Loss.Now, e.Loss.Next)
		result("alive", e.Alive.Now, e.Alive.Next)
		for _, c := range e.States {
			result(strings.TrimSpace("state "+c.Name), c.Now, c.Next)
		}
		return b.String()
	}
	result("output", g.Output)
	result("loss", g.Loss)
	result("soft loss", g.SoftLoss)
	result("ports", g.Ports...)
	return b.String()
}

// operation names what the node does.
func (n *Node) operation() string {
	switch n.Op {
	case Input:
		return n.Table.String()
	case Map:
		return n.Func.String()
	case Reduce:
		return n.Fold.String()
	}
	return n.Op.String()
}

// details returns the fields that the node's kind uses, after a space, or nothing.
func (n *Node) details() string {
	const mostShown = 4 // values of a constant
	switch {
	case n.Op == Parameter, n.Op == Input && n.Offset != 0:
		return fmt.Sprint(" at ", n.Offset)
	case n.Op == Constant && len(n.Values) <= mostShown:
		return fmt.Sprint(" ", n.Values)
	case n.Op == Draw && n.Normal:
		return fmt.Sprint(" normal, site ", n.Start[0])
	case n.Op == Draw:
		return fmt.Sprint(" uniform, site ", n.Start[0])
	case n.Op == Contract && n.Windows != nil:
		return fmt.Sprintf(" windows %v, groups %d", n.Windows, n.Groups)
	case n.Op == Diagonals:
		return fmt.Sprintf(" kept %d, softness %g", n.Kept, n.Softness)
	case n.Op == View:
		return fmt.Sprintf(" from %v by %v", n.Origin, n.Strides)
	case n.Op == Begin:
		return fmt.Sprintf(" i%d, of %d steps", n.Depth, n.Steps)
	case n.Op == Result:
		return fmt.Sprint(" number ", n.Offset)
	case n.Op == Pick, n.Op == Place:
		return fmt.Sprint(" from ", n.Start)
	case n.Op == Concat:
		return fmt.Sprint(" axis ", n.Axis)
	case n.Op == Total:
		return fmt.Sprint(" terms ", n.Terms)
	}
	return ""
}

// String returns the kernel's length, and those of the other fields that are not the usual: 3/s2/p1/d2.
func (w Window) String() string {
	text := fmt.Sprint(w.Kernel)
	if w.Stride != 1 {
		text += fmt.Sprint("/s", w.Stride)
	}
	if w.Pad != 0 {
		text += fmt.Sprint("/p", w.Pad)
	}
	if w.Dilation != 1 {
		text += fmt.Sprint("/d", w.Dilation)
	}
	return text
}

// String returns the step and the argument's axis, as in 2@1, or 0 for a stride that repeats.
func (s Stride) String() string {
	if s.Step == 0 {
		return "0"
	}
	return fmt.Sprintf("%d@%d", s.Step, s.Axis)
}

func (v Varies) String() string {
	var words []string
	for i, word := range []string{"member", "sample", "batch", "time", "frozen"} {
		if v&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

func (op Op) String() string {
	return nameOf(op, []string{
		Input: "input", Parameter: "parameter", Constant: "constant", Draw: "draw",
		Map: "map", Reduce: "reduce", Contract: "contract", Diagonals: "diagonals", Lookup: "lookup",
		View: "view", Reshape: "reshape", Concat: "concat", Share: "share", Average: "average", Total: "total",
		Begin: "begin", State: "state", Next: "next", Scan: "scan", Result: "result", Pick: "pick", Place: "place",
	})
}

func (t Table) String() string {
	return nameOf(t, []string{Inputs: "inputs", Labels: "labels", Members: "members", Picked: "picked", Given: "given"})
}

func (f Fold) String() string {
	return nameOf(f, []string{Sum: "sum", WideSum: "widesum", Product: "product", Max: "max", Min: "min", Dot: "dot"})
}

// nameOf falls back on the number, so that a malformed graph can be reported.
func nameOf[T ~int](value T, names []string) string {
	if value < 0 || int(value) >= len(names) || names[value] == "" {
		return fmt.Sprintf("%T(%d)", value, int(value))
	}
	return names[value]
}
