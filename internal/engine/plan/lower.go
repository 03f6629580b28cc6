package plan

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// lower gives the nodes their memory, and turns the jobs into steps and loops.
func (s *scheduler) lower(nodes []*graph.Node) {
	for _, n := range nodes {
		s.locate(n)
	}
	for _, phase := range []phase{once, perMember, perBatch, forward, loss, final} {
		s.reserveStage(stage{phase: phase})
	}
	for _, n := range nodes {
		if d := s.nodes[n]; d.alias != nil {
			d.space, d.shape = s.nodes[d.alias].space, n.Shape
		}
	}
	for i, loops := range []*[]Loop{once: &s.Once, perMember: &s.PerMember, perBatch: &s.PerBatch} {
		for _, j := range s.jobs[stage{phase: phase(i)}] {
			*loops = append(*loops, s.step(j).Loops...)
		}
	}
	s.lowerStage(stage{phase: forward})
	s.Forward = len(s.Steps)
	s.lowerStage(stage{phase: loss})
	s.Final = len(s.Steps)
	s.lowerStage(stage{phase: final})
	if s.output != nil {
		s.Output = s.value(s.output)
	}
}

// reserveStage puts a stage's jobs in the order in which they run, and gives memory to what they store.
func (s *scheduler) reserveStage(at stage) {
	jobs := append(s.jobs[at], s.ahead[at]...)
	slices.Reverse(jobs)
	s.jobs[at] = jobs
	for _, j := range jobs {
		if j.scans() {
			s.reserveStage(stage{scanStart, j.root.Args[0]})
			s.reserveStage(stage{scanBody, j.root.Args[0]})
		}
		slices.Reverse(j.stored)
		for _, n := range j.stored {
			s.reserve(n)
		}
	}
}

func (s *scheduler) lowerStage(at stage) {
	for _, j := range s.jobs[at] {
		switch {
		case j.scans():
			s.lowerScan(j.root)
		case j.root != nil && j.root.Op == graph.Place:
			s.lowerPlace(j.root)
		default:
			s.Steps = append(s.Steps, s.step(j))
		}
	}
}

// value returns the one in which a node lies.
func (s *scheduler) value(n *graph.Node) int { return int(s.nodes[n].space) }

// locate says where a leaf lies, and which parameters a node that is not a sample's depends on.
func (s *scheduler) locate(n *graph.Node) {
	d := s.nodes[n]
	switch {
	case n.Op == graph.Parameter:
		d.space, d.offset, d.shape, d.reads = Params, n.Offset, n.Shape, Span{n.Offset, n.Size()}
	case n.Op == graph.Constant && d.ends != nil:
		d.space, d.offset, d.shape = Constants, len(s.Constants), n.Shape
		s.Constants = append(s.Constants, n.Values...)
	case !n.PerSample():
		for _, arg := range n.Args {
			d.reads = d.reads.cover(s.nodes[arg].reads)
		}
	}
}

// cover returns the least span that holds both.
func (a Span) cover(b Span) Span {
	if a.Size == 0 || b.Size == 0 {
		return cmp.Or(a, b)
	}
	start := min(a.Offset, b.Offset)
	return Span{start, max(a.Offset+a.Size, b.Offset+b.Size) - start}
}

func (s *scheduler) reserve(n *graph.Node) {
	d := s.nodes[n]
	if d.shape = d.ends; !n.PerSample() {
		d.space, d.offset = Hoisted, s.HoistedSize
		s.HoistedSize += graph.Size(d.shape)
		return
	}
	v := Value{Dims: dimsOf(d.shape), Shape: d.shape}
	if n.Op == graph.Total { // a float64
		v = Value{Dims: Dims{2, 1, 1}, Shape: []int{2}}
	}
	d.space, s.Values = Space(len(s.Values)), append(s.Values, v)
}

// step lowers a job. One that is hoisted becomes loops alone.
func (s *scheduler) step(j *job) Step {
	step := Step{Op: Loops}
	if j.fused != nil {
		step = s.kernelStep(j.root, j.fused)
	}
	for _, n := range j.stored {
		if step.Varies |= n.Varies; n.PerSample() {
			step.Out = append(step.Out, int(s.nodes[n].space))
		}
	}
	if step.Out != nil {
		step.Dims = s.Values[step.Out[0]].Dims
	}
	for _, l := range j.loops {
		w := writer{scheduler: s, nest: l, step: &step, known: map[elementOf]int{}}
		step.Loops = append(step.Loops, w.write(j))
	}
	if step.Op == Loops {
		step.dropRepeats()
	}
	return step
}

// dropRepeats leaves each of the step's inputs and spans once, in order.
func (s *Step) dropRepeats() {
	slices.Sort(s.In)
	slices.SortFunc(s.Reads, func(a, b Span) int { return cmp.Or(a.Offset-b.Offset, a.Size-b.Size) })
	s.In, s.Reads = slices.Compact(s.In), slices.Compact(s.Reads)
}

// use notes that a step reads a node from memory.
func (s *scheduler) use(step *Step, n *graph.Node) {
	if d := s.nodes[n]; n.PerSample() {
		step.In = append(step.In, int(d.space))
	} else if d.reads.Size > 0 {
		step.Reads = append(step.Reads, d.reads)
	}
}

func (s *scheduler) kernelStep(root *graph.Node, f *fusion) Step {
	n, step := f.core, f.step
	switch n.Op {
	case graph.Input:
		return step
	case graph.Draw:
		return Step{Op: Draw, Normal: n.Normal, Start: n.Start}
	case graph.Pick:
		step = Step{Op: Pick, Start: n.Start, Rows: n.Args[0].Shape[0]}
		if !picksRows(n) {
			s.use(&step, n.Args[0])
		}
		return step
	case graph.Lookup:
		table := s.nodes[n.Args[1]]
		step = Step{Op: Lookup, Weights: table.space, Weight: table.offset, Rows: n.Args[1].Shape[0]}
		s.use(&step, n.Args[0])
		s.use(&step, n.Args[1])
		return step
	case graph.Reshape, graph.Average, graph.State:
		d, arg := s.nodes[root], s.nodes[n.Args[0]]
		if step.Op, step.Offset = Reshape, d.offset; n.Op == graph.Average {
			step.Op, step.Dims = Average, dimsOf(n.Shape)
		} else if !n.PerSample() {
			step.Loops = []Loop{CopyLoop(n.Size(), Access{d.space, d.offset, nil}, Access{arg.space, arg.offset, nil})}
		}
		s.use(&step, n.Args[0])
		return step
	}
	w := s.nodes[n.Args[1]]
	step.Op, step.Weights, step.Weight, step.Bias = Contract, w.space, w.offset, None
	if len(n.Args) > 2 && !n.Args[2].PerSample() {
		step.Bias = s.nodes[n.Args[2]].offset
	}
	if f.norm != nil {
		step.Normed, step.Mean, step.Scale, step.Gamma, step.Beta = true, f.norm[0].Values, f.norm[1].Values, f.norm[2].Offset, f.norm[3].Offset
	}
	for _, arg := range slices.Concat([]*graph.Node{f.input}, n.Args[1:], f.norm) {
		s.use(&step, arg)
	}
	if step.ByChannel = w.space == Params && !step.Resumes(); n.Op == graph.Diagonals {
		step.Op, step.Kept, step.Softness, step.ByChannel = Bands, n.Kept, n.Softness, false
	}
	return step
}

// CopyLoop returns a loop that copies so many elements, which adjoin in both arrays.
func CopyLoop(size int, to, from Access) Loop {
	to.Strides, from.Strides = []int{1}, []int{1}
	return Loop{Rows: []int{size}, Terms: []Term{{Kind: Read, At: from}, {Kind: Write, At: to, Args: []int{0}}}}
}
