package plan

import "slices"

// LastReaders returns, for each value, the last step that reads it. The output, the loss and the metrics are read after every step.
func (p *Plan) LastReaders() []int {
	last := make([]int, len(p.Values))
	for i, s := range p.Steps {
		for _, v := range slices.Concat(s.In, s.Out) {
			last[v] = i
		}
	}
	if p.Output != None {
		last[p.Output] = len(p.Steps)
	}
	for _, v := range slices.Concat(p.Ports, p.Metrics) {
		last[v] = len(p.Steps)
	}
	if p.Loss.Terms > 0 {
		last[p.Loss.Value] = len(p.Steps)
	}
	if p.Episode != nil {
		p.keepForEpisode(last)
	}
	return last
}

// Place packs values of the given sizes into one arena, and returns their offsets and
// its size. A value's room is reused once the step in last has run, but never by that step's own outputs.
func (p *Plan) Place(sizes, last []int) (offsets []int, total int) {
	offsets = make([]int, len(sizes))
	var live []int // in order of offset
	order := make([]int, len(sizes))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return p.Values[a].Step - p.Values[b].Step })
	for _, i := range order {
		size := sizes[i]
		live = slices.DeleteFunc(live, func(v int) bool { return last[v] < p.Values[i].Step })
		gap := 0
		for ; gap < len(live) && offsets[i]+size > offsets[live[gap]]; gap++ {
			offsets[i] = offsets[live[gap]] + sizes[live[gap]]
		}
		live = slices.Insert(live, gap, i)
		total = max(total, offsets[i]+size)
	}
	return offsets, total
}
