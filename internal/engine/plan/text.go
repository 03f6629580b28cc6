package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// String returns the plan with a line for each step, under the heading of the time at which it runs:
//
//	v1 [16 12 12] = contract v0, window 5×5, weights params+0, bias, pool 2/s2×2/s2, ReLU
//
// A step's loops follow it, a line each. A loop lists its operations with their counts, and not each term, so that
// straight code stays short. The steps of a scan have a bar before them, and the repeat that runs them comes last.
// The text is the same on every machine.
func (p *Plan) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "params %d", p.Params)
	if p.Grouped {
		b.WriteString(", grouped by member")
	}
	b.WriteByte('\n')
	hoisted := func(heading string, loops []Loop) {
		if len(loops) > 0 {
			b.WriteString(heading + "\n")
		}
		for _, l := range loops {
			fmt.Fprintf(&b, "  %v\n", l)
		}
	}
	steps := func(heading string, steps []Step) {
		if len(steps) > 0 {
			b.WriteString(heading + "\n")
		}
		for i := range steps {
			p.writeStep(&b, &steps[i])
		}
	}
	first, second := "forward:", "loss:"
	if p.Episode != nil {
		first, second = "start:", fmt.Sprintf("each of %d steps:", p.Episode.Steps)
	}
	hoisted("once:", p.Once)
	hoisted("for each member:", p.PerMember)
	steps(first, p.Steps[:p.Forward])
	steps(second, p.Steps[p.Forward:p.Final])
	hoisted("for each batch:", p.PerBatch)
	steps("after the averages:", p.Steps[p.Final:])
	p.writeResults(&b)
	return b.String()
}

func (p *Plan) writeStep(b *strings.Builder, s *Step) {
	indent := "  "
	if &p.Steps[s.Owner] != s {
		indent = "  | "
	}
	b.WriteString(indent)
	for _, v := range s.Out {
		fmt.Fprintf(b, "%v %v ", Space(v), p.Values[v].Shape)
	}
	if len(s.Out) > 0 {
		b.WriteString("= ")
	}
	phrases := append([]string{s.Op.String() + valueNames(s.In)}, s.details()...)
	b.WriteString(strings.Join(phrases, ", ") + "\n")
	for _, l := range s.Loops {
		fmt.Fprintf(b, "%s    %v\n", indent, l)
	}
}

func (p *Plan) writeResults(b *strings.Builder) {
	if p.Output != None {
		fmt.Fprintln(b, "output", Space(p.Output))
	}
	if p.Loss.Terms > 0 {
		fmt.Fprintln(b, "loss", Space(p.Loss.Value))
	}
	if len(p.Metrics) > 0 {
		fmt.Fprintf(b, "metrics%s\n", valueNames(p.Metrics))
	}
	if len(p.Ports) > 0 {
		fmt.Fprintf(b, "ports%s\n", valueNames(p.Ports))
	}
	if p.Episode == nil {
		return
	}
	if p.Episode.Alive != None {
		fmt.Fprintln(b, "alive", Space(p.Episode.Alive))
	}
	fmt.Fprintln(b, p.Episode.carriedNames())
}

func (s *Scan) carriedNames() string {
	var b strings.Builder
	b.WriteString("carried")
	for _, c := range s.Carried {
		fmt.Fprintf(&b, " %v←%v", Space(c.Now), Space(c.Next))
	}
	return b.String()
}

// valueNames puts a space before each.
func valueNames(values []int) string {
	var b strings.Builder
	for _, v := range values {
		fmt.Fprint(&b, " ", Space(v))
	}
	return b.String()
}

// details returns phrases for the fields that the step's kind uses. Those for what it has taken in are in their order.
func (s *Step) details() (phrases []string) {
	add := func(format string, args ...any) { phrases = append(phrases, fmt.Sprintf(format, args...)) }
	switch s.Op {
	case Load:
		if s.Table == graph.Given {
			add("given")
		} else {
			add("%v+%d", s.Table, s.Offset)
		}
		if s.Mean[0] != 0 || s.Scale[0] != 1 {
			add("less %g, times %g", s.Mean[0], s.Scale[0])
		}
	case Contract:
		if s.AlongW {
			add("by rows")
		} else if s.Y != unit || s.X != unit {
			add("window %v×%v", s.Y, s.X)
		}
		if s.Groups > 1 {
			add("groups %d", s.Groups)
		}
		add("weights %v+%d", s.Weights, s.Weight)
		if s.Bias != None {
			add("bias")
		}
		if s.Normed {
			add("norm")
		}
		if s.Window() > 1 {
			add("pool %v×%v", s.PoolY, s.PoolX)
		}
	case Bands:
		add("weights %v+%d, kept %d", Params, s.Weight, s.Kept)
	case Lookup:
		add("%d rows at %v+%d", s.Rows, s.Weights, s.Weight)
	case Draw:
		if s.Normal {
			add("normal, site %v", s.Start[0])
		} else {
			add("uniform, site %v", s.Start[0])
		}
	case Pick, Put:
		add("from %v", s.Start)
	case Repeat:
		add("%d steps of i%d", s.Scan.Steps, s.Scan.Depth)
		add("%s", s.Scan.carriedNames())
	case Average:
		add("into %v+%d", Hoisted, s.Offset)
	}
	if s.Act != scalar.Identity {
		add("%v", s.Act)
	}
	return phrases
}

// String returns the loop's rows and its operations, in the order of their first use: "over [10]: 2 Sub, max[4]".
func (l Loop) String() string {
	var names []string
	var taps []int
	counts := map[string]int{}
	for _, t := range l.Terms {
		var name string
		switch t.Kind {
		case Begin:
			taps = t.Taps
			continue
		case Apply:
			name = t.Func.String()
		case Fold:
			name = fmt.Sprintf("%v%v", t.Fold, taps)
		default:
			continue
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
		counts[name]++
	}
	for i, name := range names {
		if counts[name] > 1 {
			names[i] = fmt.Sprint(counts[name], " ", name)
		}
	}
	if names == nil {
		names = []string{"copy"}
	}
	if len(l.Rows) == 0 && !slices.ContainsFunc(l.Terms, func(t Term) bool { return t.Kind == Fold }) {
		return "straight: " + strings.Join(names, ", ")
	}
	return fmt.Sprintf("over %v: %s", l.Rows, strings.Join(names, ", "))
}

func (s Space) String() string {
	switch s {
	case Params:
		return "params"
	case Constants:
		return "constants"
	case Hoisted:
		return "hoisted"
	}
	return fmt.Sprint("v", int(s))
}

func (op Op) String() string {
	names := []string{
		Load: "load", Contract: "contract", Bands: "bands", Lookup: "lookup", Reshape: "reshape",
		Draw: "draw", Pick: "pick", Put: "put", Repeat: "repeat", Loops: "loops", Average: "average",
	}
	if op < Load || int(op) >= len(names) {
		return fmt.Sprintf("plan.Op(%d)", int(op))
	}
	return names[op]
}
