package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Verify returns the first fault of a malformed plan, or nil. It follows the work in the order in which it runs, and
// checks what the back ends take for granted: that each value is made once and before it is read, that shapes fit,
// and that no access leaves its array. It is for tests, and no evaluation calls it.
func (p *Plan) Verify() error {
	if p.Forward < 0 || p.Forward > p.Final || p.Final > len(p.Steps) {
		return fmt.Errorf("the stages end at steps %d and %d of %d", p.Forward, p.Final, len(p.Steps))
	}
	for i, value := range p.Values {
		if value.Dims != dimsOf(value.Shape) || value.Size() < 1 {
			return fmt.Errorf("%v has the shape %v and the extent %v", Space(i), value.Shape, value.Dims)
		}
	}
	v := verifier{Plan: p, made: make([]bool, len(p.Values)), filled: make([]bool, p.HoistedSize)}
	// The arguments are evaluated in order, and each check is safe after one that has failed.
	return cmp.Or(
		v.hoisted("the loops that run once", p.Once),
		v.hoisted("the loops for each member", p.PerMember),
		v.steps(0, p.Final),
		v.hoisted("the loops for each batch", p.PerBatch),
		v.steps(p.Final, len(p.Steps)),
		v.results(),
	)
}

// A verifier knows what the work so far has written.
type verifier struct {
	*Plan
	made   []bool // by value
	filled []bool // by hoisted number
}

func (v *verifier) isMade(value int) bool { return value >= 0 && value < len(v.made) && v.made[value] }

func (v *verifier) hoisted(what string, loops []Loop) error {
	for i := range loops {
		if err := v.loop(&loops[i], nil); err != nil {
			return fmt.Errorf("%s: loop %d: %w", what, i, err)
		}
	}
	return nil
}

func (v *verifier) steps(first, end int) error {
	var means []Span // which are known only once all samples have been through these steps
	for i := first; i < end; i++ {
		s := &v.Steps[i]
		if err := v.step(i, s); err != nil {
			return fmt.Errorf("step %d, a %v: %w", i, s.Op, err)
		}
		if s.Op == Average {
			means = append(means, Span{s.Offset, s.Dims.Size()})
		}
	}
	for _, span := range means {
		v.fill(span)
	}
	return nil
}

func (v *verifier) step(i int, s *Step) error {
	for _, in := range s.In {
		if !v.isMade(in) {
			return fmt.Errorf("it reads %v, which no earlier step makes", Space(in))
		}
	}
	for _, out := range s.Out {
		if s.rewrites() && v.isMade(out) {
			continue
		}
		if out < 0 || out >= len(v.Values) || v.made[out] {
			return fmt.Errorf("it makes %v, which does not exist or is made already", Space(out))
		}
		if step := v.Values[out].Step; step > i {
			return fmt.Errorf("it makes %v, whose room is reserved from step %d", Space(out), step)
		}
		v.made[out] = true
	}
	if len(s.Out) > 0 && s.Dims != v.Values[s.Out[0]].Dims {
		return fmt.Errorf("its extent is %v, but that of %v is %v", s.Dims, Space(s.Out[0]), v.Values[s.Out[0]].Dims)
	}
	if !s.hasItsOperands() {
		return fmt.Errorf("it reads %d values and makes %d", len(s.In), len(s.Out))
	}
	if s.Op == Average && (i < v.Forward || i >= v.Final) {
		return errors.New("it lies outside the steps that collect averages")
	}
	for _, span := range s.Reads {
		if err := v.within(Params, span); err != nil {
			return err
		}
	}
	return v.operation(s)
}

// rewrites reports whether the step changes values that earlier steps have made.
func (s *Step) rewrites() bool { return s.Op == Put || s.Op == Repeat }

// hasItsOperands reports whether the step reads and makes as many values as its kind does.
func (s *Step) hasItsOperands() bool {
	in, out := len(s.In), len(s.Out)
	switch s.Op {
	case Load, Draw:
		return in == 0 && out == 1
	case Pick:
		return in <= 1 && out == 1
	case Put:
		return in == 2 && out == 1 && s.In[0] == s.Out[0]
	case Contract, Lookup:
		return (in == 1 || in == 2) && out == 1
	case Loops, Repeat:
		return out > 0
	case Average:
		return in == 1 && out == 0
	}
	return in == 1 && out == 1
}

// operation checks the fields that the step's kind uses.
func (v *verifier) operation(s *Step) error {
	switch s.Op {
	case Load:
		if len(s.Mean) != 1 || len(s.Scale) != 1 {
			return errors.New("it lacks its shift or its scale")
		}
		if s.Table == graph.Members {
			return v.within(Params, Span{s.Offset, s.Dims.Size()})
		}
		return nil
	case Contract:
		return v.contract(s)
	case Bands:
		count, length := v.Diagonals(s)
		return cmp.Or(v.read(s, Params, Span{s.Weight, count * length}), v.read(s, Params, Span{s.Bias, count}))
	case Lookup:
		width := s.Dims.Size() / v.Input(s).Size()
		return v.read(s, s.Weights, Span{s.Weight, s.Rows * width})
	case Reshape:
		return v.sameSize(s)
	case Average:
		return cmp.Or(v.sameSize(s), v.within(Hoisted, Span{s.Offset, s.Dims.Size()}))
	case Draw, Pick:
		if len(s.In) > 0 {
			return v.part(s, s.In[0], s.Out[0])
		}
		if v.Episode == nil {
			return errors.New("it belongs in an episode, but the plan has none")
		}
		return nil
	case Put:
		return v.part(s, s.In[0], s.In[1])
	case Repeat:
		return v.carried(s.Scan)
	case Loops:
		return v.loops(s)
	}
	return errors.New("its kind is unknown")
}

// part checks that the part of a Pick or a Put lies within the whole at every step.
func (v *verifier) part(s *Step, whole, part int) error {
	for axis, start := range s.Start {
		if low, high := start.Range(); low < 0 || high+v.Values[part].Shape[axis] > v.Values[whole].Shape[axis] {
			return fmt.Errorf("%v from %v leaves %v", Space(part), s.Start, Space(whole))
		}
	}
	return nil
}

func (v *verifier) carried(s *Scan) error {
	for _, c := range s.Carried {
		if v.Values[c.Now].Dims != v.Values[c.Next].Dims {
			return fmt.Errorf("%v and %v change places, but differ in extent", Space(c.Now), Space(c.Next))
		}
	}
	return nil
}

func (v *verifier) sameSize(s *Step) error {
	if in := v.Input(s); in.Size() != s.Dims.Size() {
		return fmt.Errorf("it takes %d elements for %d", in.Size(), s.Dims.Size())
	}
	return nil
}

func (v *verifier) contract(s *Step) error {
	in, width := v.Input(s), s.Width()
	if s.Groups < 1 || in.C%s.Groups != 0 || width%s.Groups != 0 {
		return fmt.Errorf("%d groups do not divide %d inputs and %d outputs", s.Groups, in.C, width)
	}
	if s.Windowed() {
		if h, w := s.Reach(); h > in.H+s.Y.Pad || w > in.W+s.X.Pad {
			return fmt.Errorf("its windows reach over %d × %d of an input of %d × %d", h, w, in.H, in.W)
		}
	} else if in.C != s.Dims.C || in.H != s.Dims.H {
		return fmt.Errorf("the rows of %v are not those of %v", in, s.Dims)
	}
	if s.Resumes() && v.Values[s.In[1]].Size() < s.Dims.Size() {
		return fmt.Errorf("its sums start from %v, which is too small", Space(s.In[1]))
	}
	if s.Weights != Params && s.Weights != Hoisted {
		return fmt.Errorf("its weights lie in %v", s.Weights)
	}
	err := v.read(s, s.Weights, Span{s.Weight, width * v.Taps(s)})
	if s.Bias != None {
		err = cmp.Or(err, v.read(s, s.Weights, Span{s.Bias, width}))
	}
	if err != nil || !s.Normed {
		return err
	}
	if len(s.Mean) != width || len(s.Scale) != width {
		return errors.New("its norm lacks the statistics of some channel")
	}
	return cmp.Or(v.read(s, Params, Span{s.Gamma, width}), v.read(s, Params, Span{s.Beta, width}))
}

// within checks that a span lies in a space, which must exist.
func (v *verifier) within(space Space, span Span) error {
	var size int
	switch space {
	case Params:
		size = v.Params
	case Constants:
		size = len(v.Constants)
	case Hoisted:
		size = v.HoistedSize
	default:
		size = v.Values[space].Size()
	}
	if span.Offset < 0 || span.end() > size {
		return fmt.Errorf("elements %d to %d lie outside the %d of %v", span.Offset, span.end()-1, size, space)
	}
	return nil
}

// read checks that a step may read a span. The step is nil for a hoisted loop.
func (v *verifier) read(s *Step, space Space, span Span) error {
	if space < Hoisted || space >= 0 && (s == nil || !slices.Contains(s.In, int(space))) {
		return fmt.Errorf("it reads %v, which is not among its inputs", space)
	}
	if err := v.within(space, span); err != nil {
		return err
	}
	if space == Hoisted && (!v.filled[span.Offset] || !v.filled[span.end()-1]) {
		return fmt.Errorf("it reads hoisted numbers %d to %d before they are computed", span.Offset, span.end()-1)
	}
	covers := func(listed Span) bool { return listed.cover(span) == listed }
	if space == Params && s != nil && !slices.ContainsFunc(s.Reads, covers) { // A cache would miss their changes.
		return fmt.Errorf("it reads parameters %d to %d, but does not list them", span.Offset, span.end()-1)
	}
	return nil
}

// fill notes that a span of the hoisted numbers has been written.
func (v *verifier) fill(span Span) {
	for i := span.Offset; i < span.end(); i++ {
		v.filled[i] = true
	}
}

func (a Span) end() int { return a.Offset + a.Size }

func (v *verifier) results() error {
	if i := slices.Index(v.made, false); i >= 0 {
		return fmt.Errorf("no step makes %v", Space(i))
	}
	for _, value := range v.resultValues() {
		if !v.isMade(value) {
			return fmt.Errorf("the result %v does not exist", Space(value))
		}
	}
	lasting := slices.Clone(v.Ports)
	if v.Episode != nil {
		if err := v.carried(&v.Episode.Scan); err != nil {
			return err
		}
		for _, c := range v.Episode.Carried {
			lasting = append(lasting, c.Now, c.Next)
		}
	}
	for _, value := range lasting {
		if v.Values[value].Step != None {
			return fmt.Errorf("%v is a port or is carried, but does not keep its room throughout", Space(value))
		}
	}
	return nil
}

// resultValues returns those that a back end reads after the last step.
func (p *Plan) resultValues() []int {
	values := slices.Concat(p.Ports, p.Metrics)
	if p.Output != None {
		values = append(values, p.Output)
	}
	if p.Loss.Terms > 0 {
		values = append(values, p.Loss.Value)
	}
	if e := p.Episode; e != nil {
		values = append(values, e.States...)
		for _, c := range e.Carried {
			values = append(values, c.Now, c.Next)
		}
		if e.Alive != None {
			values = append(values, e.Alive)
		}
	}
	return values
}
