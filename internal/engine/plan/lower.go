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
	for stage := range s.jobs {
		s.jobs[stage] = append(s.jobs[stage], s.ahead[stage]...)
		jobs := s.jobs[stage]
		slices.Reverse(jobs)
		for _, j := range jobs {
			slices.Reverse(j.stored)
			for _, n := range j.stored {
				s.reserve(n)
			}
		}
	}
	for _, n := range nodes {
		if d := s.nodes[n]; n.Op == graph.State { // It lies where its first value does.
			d.space, d.shape = s.nodes[n.Args[0]].space, n.Shape
		}
	}
	for stage, loops := range []*[]Loop{once: &s.Once, perMember: &s.PerMember, perBatch: &s.PerBatch} {
		for _, j := range s.jobs[stage] {
			*loops = append(*loops, s.step(j).Loops...)
		}
	}
	for _, stage := range []stage{forward, loss, final} {
		s.Final = len(s.Steps)
		for _, j := range s.jobs[stage] {
			step := s.step(j)
			for _, v := range step.Out {
				s.Values[v].Step = len(s.Steps)
			}
			s.Steps = append(s.Steps, step)
		}
		if stage == forward {
			s.Forward = len(s.Steps)
		}
	}
	if s.output != nil {
		s.Output = int(s.nodes[s.output].space)
	}
}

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
		slices.Sort(step.In)
		slices.SortFunc(step.Reads, func(a, b Span) int { return cmp.Or(a.Offset-b.Offset, a.Size-b.Size) })
		step.In, step.Reads = slices.Compact(step.In), slices.Compact(step.Reads)
	}
	return step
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
		return Step{Op: Draw, Normal: n.Normal, Offset: n.Offset}
	case graph.Pick:
		if step = (Step{Op: Pick, Axis: n.Axis}); !picksRow(n) {
			s.use(&step, n.Args[0])
		}
		return step
	case graph.Lookup:
		step = Step{Op: Lookup, Weight: n.Args[1].Offset, Rows: n.Args[1].Shape[0]}
		s.use(&step, n.Args[0])
		s.use(&step, n.Args[1])
		return step
	case graph.Reshape, graph.Average:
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
