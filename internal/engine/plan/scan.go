package plan

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// A Scan is a loop over the steps that come just before its [Repeat]. Those from Start on set its states, and those
// from Body on run so many times. They run only when the Repeat does, which stands for them all: it lists what
// they read from earlier steps, and its outputs are the states.
type Scan struct {
	Start, Body int
	Steps       int
	Depth       int // of its counter
	Carried     []Carry
}

// A Carry is two values of one shape, which change places after each step. They are one value if it is changed in place.
type Carry struct{ Now, Next int }

// needs returns the nodes that must be computed if n is. A State needs its Next, which is no argument of it.
func (s *scheduler) needs(n *graph.Node) []*graph.Node {
	switch n.Op {
	case graph.Scan:
		for _, next := range n.Args[1:] {
			s.nexts[next.Carried()] = next
		}
		return nil
	case graph.Result:
		return []*graph.Node{n.Args[0], n.Carried()}
	case graph.State:
		return []*graph.Node{n.Args[0], s.nexts[n]}
	}
	return n.Operands()
}

// decideCarried schedules the nodes that make a loop. It reports false for a State or a Next that is left to be
// computed as a copy of its argument.
func (s *scheduler) decideCarried(n *graph.Node, d *demand) bool {
	switch arg := n.Args[0]; {
	case n.Op == graph.Scan:
		s.start(n, nil).stored = nil
	case n.Op == graph.Result:
		d.alias = n.Carried()
		s.store(arg, nil)
	case n.Op == graph.Next && arg.Op != graph.View && s.stage(arg) == s.stage(n) && !s.nodes[arg].aliased:
		value := s.nodes[arg]
		d.alias, value.aliased = arg, true
		value.several, value.shared = true, true
		value.extend(n.Shape)
	case n.Op == graph.State && arg.Op != graph.View && arg.Repeats() && n.Size() > maxSmall:
		s.start(n, &fusion{core: n}) // As a step of its own, the copy may be elided.
		s.store(arg, arg.Shape)
	default:
		return false
	}
	return true
}

// decideIndexed gives a step to a node that finds its numbers by an index.
func (s *scheduler) decideIndexed(n *graph.Node, d *demand) {
	d.ends = n.Shape
	stage, operands := s.stage(n), n.Operands()
	if n.Op == graph.Pick && picksRows(n) {
		operands = nil
	}
	jobs := s.ahead
	for _, arg := range operands {
		s.store(arg, arg.Shape)
		// A Place goes as late as it can, so that it finds its array no longer needed.
		if s.stage(arg) == stage || n.Op == graph.Place || n.Op == graph.Lookup {
			jobs = s.jobs
		}
	}
	jobs[stage] = append(jobs[stage], &job{root: n, fused: &fusion{core: n}, stored: []*graph.Node{n}})
}

// picksRows reports whether a Pick can read the samples' table itself, so that no workspace need hold a whole series.
func picksRows(n *graph.Node) bool {
	x := n.Args[0]
	return n.Varies&graph.Time != 0 && x.Op == graph.Input && x.Table == graph.Inputs && slices.Equal(n.Shape[1:], x.Shape[1:])
}

func (j *job) scans() bool { return j.root != nil && j.root.Op == graph.Scan }

func (s *scheduler) lowerScan(n *graph.Node) {
	begin := n.Args[0]
	scan := &Scan{Start: len(s.Steps), Steps: begin.Steps, Depth: begin.Depth, Carried: s.carried(n.Args[1:])}
	s.lowerStage(stage{scanStart, begin})
	scan.Body = len(s.Steps)
	s.lowerStage(stage{scanBody, begin})
	s.Steps = append(s.Steps, Step{Op: Repeat, Scan: scan, Varies: n.Varies})
}

// carried returns the values of those of the Next nodes that are needed.
func (s *scheduler) carried(nexts []*graph.Node) (carried []Carry) {
	for _, next := range nexts {
		if s.nodes[next] != nil {
			carried = append(carried, Carry{s.value(next.Carried()), s.value(next)})
		}
	}
	return carried
}

// lowerPlace copies the whole array, and writes the part into the copy. See [Plan.elideCopies].
func (s *scheduler) lowerPlace(n *graph.Node) {
	old, part, out := s.value(n.Args[0]), s.value(n.Args[1]), s.value(n)
	dims := s.Values[out].Dims
	s.Steps = append(s.Steps,
		Step{Op: Reshape, In: []int{old}, Out: []int{out}, Dims: dims, Varies: n.Varies},
		Step{Op: Put, In: []int{out, part}, Out: []int{out}, Dims: dims, Varies: n.Varies, Start: n.Start})
}

// link fills in what follows from the order of the steps: when each value needs its room, and what each scan stands for.
func (p *Plan) link() {
	for i, s := range slices.Backward(p.Steps) {
		p.Steps[i].Owner, p.Steps[i].Times = i, 1
		for _, v := range s.Out {
			p.Values[v].Step = i
		}
	}
	for i := range p.Steps {
		if p.Steps[i].Op == Repeat {
			p.linkScan(i)
		}
	}
	for _, v := range p.Ports {
		p.Values[v].Step = None
	}
	if p.Episode != nil {
		for _, c := range p.Episode.Carried {
			p.Values[c.Now].Step, p.Values[c.Next].Step = None, None
		}
	}
}

func (p *Plan) linkScan(at int) {
	repeat := &p.Steps[at]
	scan := repeat.Scan
	for i := scan.Start; i < at; i++ {
		s := &p.Steps[i]
		s.Owner, s.ByChannel = at, false
		if i >= scan.Body {
			s.Times *= int64(scan.Steps)
		}
		for _, v := range s.In {
			if p.Values[v].Step < scan.Start {
				repeat.In = append(repeat.In, v)
			}
		}
		repeat.Reads = append(repeat.Reads, s.Reads...)
	}
	for _, c := range scan.Carried {
		repeat.Out = append(repeat.Out, c.Now, c.Next)
		next := &p.Values[c.Next]
		next.Step = min(next.Step, scan.Body) // Its room holds the state at every other step.
	}
	repeat.Out = slices.Compact(repeat.Out)
	repeat.Dims = p.Values[repeat.Out[0]].Dims
	repeat.dropRepeats()
}

// Maker returns the step that makes a value, or the Repeat that stands for that step. The value must not need its room throughout.
func (p *Plan) Maker(value int) int { return p.Steps[p.Values[value].Step].Owner }
