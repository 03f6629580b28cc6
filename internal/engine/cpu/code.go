package cpu

import (
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// The first slot is the interpreter's own, and the next two hold a sum in float64.
const wideSlot, fixedSlots = 1, 3

const nothing = -1

// coder turns the terms of a loop into instructions. A result stays in the
// accumulator, and goes to a slot or a register only when it would otherwise be lost.
type coder struct {
	kernel.Code
	terms    []plan.Term
	operands // of the loop

	now     int                    // the term in progress
	held    int                    // the term in the accumulator
	last    []int                  // for each term, the last that takes it
	places  map[int]kernel.Operand // of the terms that are in memory
	used    int                    // slots
	vacated []kernel.Operand

	registers map[int]int // the kind of operand, for terms that go to one
	stashed   []int       // the terms that have gone to a slot or a register

	taps []int // of the fold in progress
	body int
}

func (c *coder) write() {
	c.held, c.used, c.last, c.places = nothing, fixedSlots, make([]int, len(c.terms)), map[int]kernel.Operand{}
	for i, t := range c.terms {
		for _, arg := range t.Args {
			c.last[arg] = i
		}
	}
	for i, t := range c.terms {
		switch c.now = i; t.Kind {
		case plan.Read:
			c.places[i] = c.source(t.At, c.taps)
		case plan.Apply:
			c.apply(t.Func, t.Args)
		case plan.Begin:
			c.begin(t)
		case plan.Fold:
			c.fold(t)
		case plan.Write:
			c.put(t)
		}
		for _, arg := range t.Args {
			if place, ok := c.places[arg]; ok && c.last[arg] == i {
				if delete(c.places, arg); place.Kind == kernel.Slot {
					c.vacated = append(c.vacated, place)
				}
			}
		}
	}
}

func (c *coder) slot(n int) kernel.Operand {
	return kernel.Operand{Kind: kernel.Slot, Offset: n * kernel.Ways * c.set.Lanes}
}

// stash stores the accumulator in its register, or else in a free slot.
func (c *coder) stash() {
	c.stashed = append(c.stashed, c.held)
	if kind, ok := c.registers[c.held]; ok {
		c.places[c.held] = kernel.Operand{Kind: kind}
	} else if n := len(c.vacated) - 1; n >= 0 {
		c.places[c.held], c.vacated = c.vacated[n], c.vacated[:n]
	} else {
		c.places[c.held] = c.slot(c.used)
		c.used++
	}
	c.Store(c.places[c.held])
}

// release lets the accumulator be overwritten, and saves it if a term from that one on takes it.
func (c *coder) release(from int) {
	if _, placed := c.places[c.held]; c.held != nothing && !placed && c.last[c.held] >= from {
		c.stash()
	}
	c.held = nothing
}

func (c *coder) hold(term int) {
	if c.held != term {
		c.release(c.now)
		c.Load(c.places[term])
		c.held = term
	}
}

func (c *coder) apply(f scalar.Func, args []int) {
	if c.startsAfresh(f, args) {
		c.release(c.now)
		c.Apply(f, kernel.Afresh, c.places[args[0]], c.places[args[1]])
		c.held = c.now
		return
	}
	place := 0
	unfit := func(arg int) bool { return !kernel.Takes(f, place, c.places[arg].Kind) }
	if !f.Long() {
		if place = slices.IndexFunc(args, unfit); place < 0 {
			place = max(0, slices.Index(args, c.held))
		}
	}
	var others []kernel.Operand
	for i, arg := range args {
		if i == place {
			continue
		}
		if _, placed := c.places[arg]; !placed || unfit(arg) {
			c.hold(arg)
			c.stash()
		}
		others = append(others, c.places[arg])
	}
	c.hold(args[place])
	c.release(c.now + 1)
	c.Apply(f, place, others...)
	c.held = c.now
}

// startsAfresh reports whether one instruction can take both arguments from memory, where the accumulator has neither.
func (c *coder) startsAfresh(f scalar.Func, args []int) bool {
	return len(args) == 2 && !slices.ContainsFunc(args, func(arg int) bool {
		return arg == c.held || !kernel.Takes(f, kernel.Afresh, c.places[arg].Kind)
	})
}

func (c *coder) begin(t plan.Term) {
	c.release(c.now)
	c.Load(c.source(plan.Start(t.Fold), nil))
	length := slices.IndexFunc(c.terms[c.now:], func(t plan.Term) bool { return t.Kind == plan.Fold })
	switch c.held = c.now + length; {
	case t.Fold == graph.WideSum:
		c.Store(c.slot(wideSlot))
		c.Store(c.slot(wideSlot + 1))
		c.held = nothing
	case t.Fold == graph.Dot && length == 3 && c.readsVectors(c.now+1) && c.readsVectors(c.now+2): // These folds stay in the accumulator.
	case t.Fold != graph.Dot && length == 2:
	default:
		c.stash()
		c.held = nothing
	}
	if c.taps = t.Taps; c.taps != nil {
		c.body = c.Begin(graph.Size(c.taps))
	}
}

func (c *coder) readsVectors(term int) bool {
	return c.terms[term].Kind == plan.Read && c.terms[term].At.Space >= 0
}

func (c *coder) fold(t plan.Term) {
	switch t.Fold {
	case graph.WideSum:
		c.hold(t.Args[0])
		c.release(c.now + 1)
		c.AddWide(c.slot(wideSlot))
	case graph.Dot:
		if _, placed := c.places[c.now]; placed {
			c.apply(scalar.MulAdd, []int{t.Args[0], t.Args[1], c.now})
		} else {
			c.Apply(scalar.MulAdd, 2, c.places[t.Args[0]], c.places[t.Args[1]])
		}
	default:
		if c.held == c.now {
			c.Apply(plan.Combiner(t.Fold), 0, c.places[t.Args[0]])
		} else {
			c.apply(plan.Combiner(t.Fold), []int{c.now, t.Args[0]})
		}
	}
	if place, ok := c.places[c.now]; ok {
		c.Store(place)
	}
	if c.taps != nil {
		c.Next(c.body)
	}
	if c.taps = nil; t.Fold == graph.WideSum && !c.terms[c.now+1].Wide {
		c.Narrow(c.slot(wideSlot))
		c.held = c.now
	}
}

func (c *coder) put(t plan.Term) {
	if !t.Wide {
		c.hold(t.Args[0])
		place := c.tabled(t.At, nil)
		c.Store(place)
		if _, placed := c.places[c.held]; !placed && place.Kind == kernel.Vectors { // Later terms can read it there.
			c.places[c.held] = place
		}
		return
	}
	for half := range 2 {
		c.Load(c.slot(wideSlot + half))
		c.Store(c.tabled(t.At, nil))
		t.At.Offset++
	}
}
