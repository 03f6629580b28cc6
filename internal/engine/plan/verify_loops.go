package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// loops checks those of a step, and that they store as many elements as its values have.
func (v *verifier) loops(s *Step) error {
	stored := map[Space]int{}
	for i := range s.Loops {
		l := &s.Loops[i]
		if err := v.loop(l, s); err != nil {
			return fmt.Errorf("loop %d: %w", i, err)
		}
		for _, t := range l.Terms {
			if t.Kind == Write {
				stored[t.At.Space] += graph.Size(l.Rows) * t.width()
			}
		}
	}
	for _, out := range s.Out {
		if size := v.Values[out].Size(); stored[Space(out)] != size {
			return fmt.Errorf("it stores %d of the %d elements of %v", stored[Space(out)], size, Space(out))
		}
	}
	return nil
}

// width returns the floats that a term's access takes.
func (t Term) width() int {
	if t.Wide {
		return 2
	}
	return 1
}

// loop checks a loop of a step, or with no step a hoisted one.
func (v *verifier) loop(l *Loop, s *Step) error {
	c := loopCheck{verifier: v, Loop: l, step: s, begin: None, usable: make([]bool, len(l.Terms))}
	for i := range l.Terms {
		if err := c.term(i); err != nil {
			return fmt.Errorf("term %d: %w", i, err)
		}
	}
	if c.begin != None {
		return fmt.Errorf("the fold that term %d begins never ends", c.begin)
	}
	return nil
}

// A loopCheck follows a loop's terms in order.
type loopCheck struct {
	*verifier
	*Loop
	step   *Step
	begin  int    // the term that began the open fold, or None
	usable []bool // by term, whether it holds a number that later terms may take
}

// taps returns those of the open fold, if there is one.
func (c *loopCheck) taps() []int {
	if c.begin == None {
		return nil
	}
	return c.Terms[c.begin].Taps
}

func (c *loopCheck) term(i int) error {
	t := c.Terms[i]
	if err := c.arguments(i); err != nil {
		return err
	}
	c.usable[i] = t.Kind != Begin && t.Kind != Write
	switch t.Kind {
	case Read:
		span, err := c.extent(t)
		if err != nil {
			return err
		}
		return c.read(c.step, t.At.Space, span)
	case Begin:
		if c.begin != None {
			return errors.New("it begins a fold within a fold")
		}
		c.begin = i
	case Fold:
		if c.begin == None || c.Terms[c.begin].Fold != t.Fold {
			return fmt.Errorf("it ends a %v that has not begun", t.Fold)
		}
		if graph.Size(c.taps()) > 1 {
			clear(c.usable[c.begin:i])
		}
		c.begin = None
	case Write:
		return c.write(t)
	}
	return nil
}

func (c *loopCheck) arguments(i int) error {
	t, want := c.Terms[i], 0
	switch {
	case t.Kind == Apply && t.Func >= 0 && t.Func < scalar.Count:
		want = t.Func.Arity()
	case t.Kind == Fold && t.Fold == graph.Dot:
		want = 2
	case t.Kind == Fold, t.Kind == Write:
		want = 1
	case t.Kind != Read && t.Kind != Begin:
		return errors.New("its kind or its function is unknown")
	}
	if len(t.Args) != want {
		return fmt.Errorf("it has %d arguments, and needs %d", len(t.Args), want)
	}
	first := 0
	if graph.Size(c.taps()) > 1 {
		first = c.begin
	}
	for _, arg := range t.Args {
		if arg < first || arg >= i || !c.usable[arg] {
			return fmt.Errorf("it takes term %d, which holds no number there", arg)
		}
	}
	return nil
}

func (c *loopCheck) write(t Term) error {
	space := t.At.Space
	allowed := space == Hoisted
	if c.step != nil {
		allowed = slices.Contains(c.step.Out, int(space))
	}
	if !allowed || c.begin != None {
		return fmt.Errorf("it writes within a fold, or to %v, which is not among its outputs", space)
	}
	span, err := c.extent(t)
	if err != nil {
		return err
	}
	if err := c.within(space, span); err != nil {
		return err
	}
	if space == Hoisted {
		c.fill(span)
	}
	return nil
}

// extent returns the least span that holds all that a term accesses.
func (c *loopCheck) extent(t Term) (Span, error) {
	indices := slices.Concat(c.Rows, c.taps())
	if len(t.At.Strides) > len(indices) {
		return Span{}, fmt.Errorf("it has %d strides for %d indices", len(t.At.Strides), len(indices))
	}
	low, high := t.At.Offset, t.At.Offset
	for i, stride := range t.At.Strides {
		reach := (indices[i] - 1) * stride
		low += min(0, reach)
		high += max(0, reach)
	}
	return Span{low, high - low + t.width()}, nil
}
