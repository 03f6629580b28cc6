package main

import (
	"fmt"
	"maps"
	"slices"
)

// A virtual is a register that may have no number yet.
type virtual struct {
	vector bool
	number int
	pinned bool // it has its number already
}

// An instruction is a line of assembly with what a register allocator must know of it.
type instruction struct {
	text         func() string // valid once the registers have numbers
	writes       []*virtual
	reads        []*virtual
	label, jumps string
	final        bool // the next instruction does not follow
}

// allocate numbers the registers of a function, from those given, or fails if there are too few.
func allocate(code []instruction, general, vectors []int) error {
	conflicts := map[*virtual]map[*virtual]bool{}
	link := func(a, b *virtual) {
		if conflicts[a] == nil {
			conflicts[a] = map[*virtual]bool{}
		}
		conflicts[a][b] = true
	}
	for i, live := range liveAfter(code) {
		for _, written := range code[i].writes {
			link(written, written)
			for _, other := range slices.Concat(slices.Collect(maps.Keys(live)), code[i].writes) {
				link(written, other)
				link(other, written)
			}
		}
	}
	// Taking registers in the order of their first writes colours straight code optimally.
	done := map[*virtual]bool{}
	for _, in := range code {
		for _, r := range in.writes {
			if done[r] || r.pinned {
				continue
			}
			free := slices.Clone(general)
			if r.vector {
				free = slices.Clone(vectors)
			}
			for other := range conflicts[r] {
				if (done[other] || other.pinned) && other.vector == r.vector {
					free = slices.DeleteFunc(free, func(n int) bool { return n == other.number })
				}
			}
			if len(free) == 0 {
				return fmt.Errorf("out of registers at %s", in.text())
			}
			r.number, done[r] = free[0], true
		}
	}
	return nil
}

// liveAfter returns, for each instruction, the registers whose values are still needed after it.
func liveAfter(code []instruction) []map[*virtual]bool {
	labels := map[string]int{}
	before, after := make([]map[*virtual]bool, len(code)+1), make([]map[*virtual]bool, len(code))
	for i, in := range code {
		labels[in.label], after[i] = i, map[*virtual]bool{}
	}
	for changed := true; changed; {
		changed = false
		for i, in := range slices.Backward(code) {
			if !in.final {
				maps.Copy(after[i], before[i+1])
			}
			if in.jumps != "" {
				maps.Copy(after[i], before[labels[in.jumps]])
			}
			live := maps.Clone(after[i])
			for _, r := range in.writes {
				delete(live, r)
			}
			for _, r := range in.reads {
				live[r] = true
			}
			changed, before[i] = changed || len(live) != len(before[i]), live
		}
	}
	return after
}
