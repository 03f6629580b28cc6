package plan

import "slices"

// LastReaders returns, for each value, the last step that reads it. The output is read after every step.
func (p *Plan) LastReaders() []int {
	last := make([]int, len(p.Steps))
	for i, s := range p.Steps {
		for _, in := range s.In {
			last[in] = i
		}
	}
	last[len(last)-1] = len(last)
	return last
}

// Place packs values of the given sizes into one arena, and returns their
// offsets and its size. A value's room is reused once its last reader has run,
// but never by that reader's own output.
func (p *Plan) Place(sizes []int) (offsets []int, total int) {
	last := p.LastReaders()
	offsets = make([]int, len(sizes))
	var live []int // in order of offset
	for i, size := range sizes {
		live = slices.DeleteFunc(live, func(v int) bool { return last[v] < i })
		gap := 0
		for ; gap < len(live) && offsets[i]+size > offsets[live[gap]]; gap++ {
			offsets[i] = offsets[live[gap]] + sizes[live[gap]]
		}
		live = slices.Insert(live, gap, i)
		total = max(total, offsets[i]+size)
	}
	return offsets, total
}
