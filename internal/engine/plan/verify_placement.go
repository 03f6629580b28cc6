package plan

import (
	"fmt"
	"slices"
)

// VerifyPlacement returns an error if values of those sizes, at those offsets, do not fit an arena of that total
// size, or if one takes another's room while that is still needed. The plan must have passed [Plan.Verify].
//
// It follows the steps' reads and writes, and so does not rely on [Plan.LastReaders] and [Plan.Place].
func (p *Plan) VerifyPlacement(sizes, offsets []int, total int) error {
	for v := range p.Values {
		if start, end := offsets[v], offsets[v]+sizes[v]; start < 0 || end > total {
			return fmt.Errorf("%v lies from %d to %d, outside an arena of %d", Space(v), start, end, total)
		}
	}
	a := modelArena{sizes: sizes, offsets: offsets, spoiler: slices.Repeat([]int{None}, len(p.Values))}
	for v, value := range p.Values {
		if value.Step != None {
			continue
		}
		for other := range p.Values {
			if other != v && a.overlap(v, other) {
				return fmt.Errorf("%v takes the room of %v, which needs it throughout", Space(other), Space(v))
			}
		}
	}
	if err := a.run(p.Steps, 0); err != nil {
		return err
	}
	if p.Episode != nil { // The second step of an episode finds the arena as all later ones do.
		if err := a.run(p.Steps, p.Forward); err != nil {
			return err
		}
	}
	return a.read(p.resultValues())
}

// A modelArena knows which values are whole.
type modelArena struct {
	sizes, offsets []int
	whole          []int
	spoiler        []int // by value, the one that has taken its room, or None
}

// run follows the steps from first on, and the body of each scan twice.
func (a *modelArena) run(steps []Step, first int) error {
	for i := first; i < len(steps); i++ {
		s := steps[i]
		if s.Op == Repeat {
			if err := a.run(steps[:i], s.Scan.Body); err != nil {
				return err
			}
		}
		for _, v := range s.Out {
			if !s.rewrites() {
				a.write(v)
			}
		}
		// A step reads while it writes, so its inputs must outlast its outputs' writing, and those each other's.
		if err := a.read(slices.Concat(s.In, s.Out)); err != nil {
			return err
		}
	}
	return nil
}

func (a *modelArena) write(v int) {
	for _, other := range a.whole {
		if other != v && a.overlap(v, other) {
			a.spoiler[other] = v
		}
	}
	a.whole = slices.DeleteFunc(a.whole, func(other int) bool { return other == v || a.spoiler[other] != None })
	a.whole = append(a.whole, v)
	a.spoiler[v] = None
}

func (a *modelArena) overlap(v, w int) bool {
	return max(a.offsets[v], a.offsets[w]) < min(a.offsets[v]+a.sizes[v], a.offsets[w]+a.sizes[w])
}

func (a *modelArena) read(values []int) error {
	for _, v := range values {
		if a.spoiler[v] != None {
			return fmt.Errorf("%v takes the room of %v, which is still needed", Space(a.spoiler[v]), Space(v))
		}
	}
	return nil
}
