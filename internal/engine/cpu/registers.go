package cpu

import (
	"slices"
	"sort"

	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A lifetime is the terms from the one that makes a result to the last that takes it.
type lifetime struct {
	term, first, last int
	saving            int // of keeping it in a register, in loads; a store costs two
}

// allotRegisters writes the code once without registers, to see which results go to slots.
// It then gives each register the results that save most, among those whose lifetimes do not overlap.
func (c *coder) allotRegisters() {
	if c.set.Registers == 0 {
		return
	}
	trial := *c
	trial.write()
	waiting := trial.lifetimes()
	c.registers = map[int]int{}
	for i := range c.set.Registers {
		for _, term := range bestDisjoint(waiting) {
			c.registers[term] = kernel.RegisterA + i
		}
		waiting = slices.DeleteFunc(waiting, func(l lifetime) bool { return c.registers[l.term] != 0 })
	}
}

// lifetimes returns those of the stashed results that every reader can take from a register, in the order of their ends.
func (c *coder) lifetimes() (all []lifetime) {
	uses, needsSlot := make([]int, len(c.terms)), make([]bool, len(c.terms))
	first, begin := make([]int, len(c.terms)), 0
	for i, t := range c.terms {
		first[i] = i
		switch t.Kind {
		case plan.Begin:
			begin = i
		case plan.Fold: // Its result so far is kept from the start.
			first[i] = begin
		}
		for _, arg := range t.Args {
			uses[arg]++
			needsSlot[arg] = needsSlot[arg] || t.Kind == plan.Apply && len(t.Args) > 1 && !kernel.Takes(t.Func, 0, kernel.RegisterA)
		}
	}
	slices.Sort(c.stashed)
	for _, term := range slices.Compact(c.stashed) {
		if !needsSlot[term] {
			all = append(all, lifetime{term, first[term], c.last[term], 2 + uses[term]})
		}
	}
	slices.SortStableFunc(all, func(a, b lifetime) int { return a.last - b.last })
	return all
}

// bestDisjoint solves weighted interval scheduling, and returns the chosen terms. One may begin where another ends.
func bestDisjoint(all []lifetime) (terms []int) {
	before := func(i int) int { return sort.Search(i, func(k int) bool { return all[k].last > all[i].first }) }
	best := make([]int, len(all)+1) // the saving from the first so many
	for i, l := range all {
		best[i+1] = max(best[i], l.saving+best[before(i)])
	}
	for n := len(all); n > 0; {
		if best[n] == best[n-1] {
			n--
		} else {
			terms, n = append(terms, all[n-1].term), before(n-1)
		}
	}
	return terms
}
