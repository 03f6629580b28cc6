package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// The schedule visits the nodes from last to first, so it knows all that is asked
// of a node when it comes to it. A node that one loop asks for, in one way and no
// element twice, is computed inside that loop. Small nodes join the straight code
// that follows them. Any other gets memory, and a job that fills it.

// Bounds on straight code, and on the size of any loop.
const (
	maxSmall    = 32      // elements of a node
	maxProducts = 256     // taps of all its elements
	maxTerms    = 2048    // after which a loop takes in no more
	maxStraight = 1 << 19 // terms in a plan, after which it gets no more straight code
)

// A phase is a time at which nodes are computed.
type phase int

const (
	once phase = iota
	perMember
	perBatch
	forward // or the start of an episode
	loss    // or a step of one
	final
	scanStart // which sets a scan's states
	scanBody
)

// stage is when a node is computed. Nodes of different stages never share a loop.
type stage struct {
	phase phase
	scan  *graph.Node // its Begin, for the last two phases
}

// A job is a future step, or a hoisted loop.
type job struct {
	root   *graph.Node // nil for straight code
	fused  *fusion     // unless it is loops
	loops  []*nest
	stored []*graph.Node // the nodes that it makes, last first
}

// A nest is a future loop, which computes a node. Straight code has none, and computes all that its job stores.
type nest struct {
	stage  stage
	node   *graph.Node
	at     index // where that lies in the job's root
	terms  int   // estimated
	unroll bool
}

// demand is what is asked of a node, and what has been decided for it.
type demand struct {
	uses int // by other nodes

	by      *nest // the first to ask, unless that was no loop
	at      index
	within  *graph.Node // the fold over whose taps it asked, or nil
	ends    []int       // of the elements that are read; nil until the node is asked for
	several bool        // it was asked for in several ways
	shared  bool        // and by several jobs or loops
	kernel  bool        // one of which was not straight code

	home *nest // that computes it, if one does

	alias   *graph.Node // in whose memory it lies, if it needs none of its own
	aliased bool        // a Next lies in its memory

	// Once it is in memory.
	space  Space
	offset int
	shape  []int
	reads  Span // that it depends on, if it is hoisted
}

type scheduler struct {
	Plan
	output *graph.Node
	nodes  map[*graph.Node]*demand
	jobs   map[stage][]*job            // last first
	ahead  map[stage][]*job            // that read no value of their stage, and so need not cut straight code in two
	nexts  map[*graph.Node]*graph.Node // of each State

	straight int // terms so far
}

// Of plans all that a graph has: its output, loss and ports, or else its episode.
func Of(g graph.Graph) *Plan { return schedule(g, options{}) }

// New plans a model's output alone.
func New(model graph.Source) *Plan {
	g := graph.Of(model)
	return Of(graph.Graph{Params: g.Params, Output: g.Output})
}

// WithLoss plans the loss too, if the model has one, for labels of that many values each.
// Zero stands for the usual kind, which is classes if the loss takes them.
func WithLoss(model graph.Source, labels int) *Plan { return Of(graph.Of(model).ForLabels(labels)) }

// Paired plans the loss for samples that each have their own parameters, and has no output.
// It returns nil if [graph.Pair] cannot serve.
func Paired(g graph.Graph, grouped bool) *Plan {
	g, ok := graph.Pair(g, grouped)
	if !ok {
		return nil
	}
	return schedule(g, options{grouped: grouped})
}

type options struct{ allStates, grouped bool }

func schedule(g graph.Graph, o options) *Plan {
	s := &scheduler{
		Plan:   Plan{Params: g.Params, Constants: slices.Clone(starts), Output: None, Grouped: o.grouped},
		output: g.Output,
		nodes:  map[*graph.Node]*demand{},
		jobs:   map[stage][]*job{},
		ahead:  map[stage][]*job{},
		nexts:  map[*graph.Node]*graph.Node{},
	}
	roots := append([]*graph.Node{g.Output, g.Loss}, g.Ports...)
	for _, m := range g.Metrics {
		roots = append(roots, m.Total)
	}
	roots = slices.DeleteFunc(roots, func(n *graph.Node) bool { return n == nil })
	if g.Episode != nil {
		s.output = nil
		roots = s.episodeRoots(g, o.allStates)
	}
	nodes := s.collect(roots)
	for _, root := range roots {
		s.store(root, root.Shape)
	}
	for _, n := range slices.Backward(nodes) {
		if s.nodes[n].ends != nil {
			s.decide(n)
		}
	}
	s.lower(nodes)
	if g.Episode != nil {
		s.finishEpisode(g, o.allStates)
	}
	for _, n := range g.Ports {
		s.Ports = append(s.Ports, s.value(n))
	}
	if g.Loss != nil {
		s.finishLoss(g)
	}
	s.elideCopies()
	s.link()
	return &s.Plan
}

// collect returns the nodes that the roots need, in order, and counts their uses.
// It leaves out the states of loops that nothing reads, and all that only those need.
func (s *scheduler) collect(roots []*graph.Node) []*graph.Node {
	for waiting := slices.Clone(roots); len(waiting) > 0; waiting = waiting[1:] {
		n := waiting[0]
		if s.nodes[n] == nil {
			s.nodes[n] = new(demand)
			waiting = append(waiting, s.needs(n)...)
		}
		s.nodes[n].uses++
	}
	nodes := slices.SortedFunc(maps.Keys(s.nodes), func(a, b *graph.Node) int { return a.ID - b.ID })
	for _, n := range nodes {
		if n.Op == graph.State || n.Op == graph.Next {
			s.store(n, n.Shape)
		}
	}
	return nodes
}

func (s *scheduler) stage(n *graph.Node) stage {
	switch {
	case n.Op == graph.State && n.Within != nil:
		return stage{scanStart, n.Within}
	case n.Within != nil:
		return stage{scanBody, n.Within}
	}
	return stage{phase: s.phase(n)}
}

func (s *scheduler) phase(n *graph.Node) phase {
	switch {
	case n.Op == graph.State, n.Op == graph.Input && n.Table != graph.Labels: // The inputs are gone when the loss runs.
		return forward
	case n.Op == graph.Average, n.Varies&graph.Time != 0:
		return loss
	case n.PerSample() && n.Varies&graph.Batch != 0:
		return final
	case n.PerSample() && s.output != nil && n.ID > s.output.ID:
		return loss
	case n.PerSample():
		return forward
	case n.Varies&graph.Batch != 0:
		return perBatch
	case n.Varies != 0:
		return perMember
	}
	return once
}

// store asks for a node in memory, up to those ends.
func (s *scheduler) store(n *graph.Node, ends []int) {
	d := s.nodes[n]
	d.several, d.shared, d.kernel = true, true, true
	d.extend(ends)
}

func (d *demand) extend(ends []int) {
	if d.ends == nil {
		d.ends = make([]int, len(ends))
	}
	for axis, end := range ends {
		d.ends[axis] = max(d.ends[axis], end)
	}
}

// ask notes that a loop reads a node.
func (s *scheduler) ask(by *nest, within, n *graph.Node, at index) {
	n, at = through(n, at)
	d := s.nodes[n]
	if d.ends == nil {
		d.by, d.within, d.at = by, within, at
	}
	d.shared, d.kernel = d.shared || d.by != by, d.kernel || !by.unroll
	d.several = d.several || d.shared || d.within != within || !d.at.equal(at)
	d.extend(at.ends())
	by.terms++
}

func (s *scheduler) decide(n *graph.Node) {
	d := s.nodes[n]
	switch n.Op {
	case graph.Parameter, graph.Constant:
		return
	case graph.State, graph.Next, graph.Scan, graph.Result:
		if s.decideCarried(n, d) {
			return
		}
	case graph.Draw, graph.Pick, graph.Place, graph.Lookup:
		s.decideIndexed(n, d)
		return
	case graph.Input, graph.Map, graph.Reduce, graph.Contract, graph.Diagonals, graph.Reshape, graph.Concat, graph.Average, graph.Total:
	default:
		panic(fmt.Sprintf("plan: node %d is of the unknown kind %d", n.ID, n.Op))
	}
	// A small contraction is worth a kernel of its own unless straight code follows it.
	if f := s.fuse(n); f != nil && (d.kernel || !s.small(f.core)) {
		s.start(n, f)
		s.askFused(f, n)
		return
	}
	switch {
	case s.inlines(n, d):
		s.compute(d.by, d.within, n, d.at)
	case s.small(n):
		s.unroll(n, d)
	case n.Op == graph.Concat:
		d.ends = n.Shape
		s.parts(s.start(n, nil), n, make([]int, len(n.Shape)))
	case n.Op == graph.Reshape || n.Op == graph.Average:
		d.ends = n.Shape
		s.start(n, &fusion{core: n})
		s.store(n.Args[0], n.Args[0].Shape)
	default:
		l := &nest{stage: s.stage(n), node: n, at: rowIndex(d.ends)}
		s.start(n, nil).loops = []*nest{l}
		s.compute(l, nil, n, l.at)
	}
}

func (s *scheduler) start(n *graph.Node, f *fusion) *job {
	j := &job{root: n, fused: f, stored: []*graph.Node{n}}
	s.jobs[s.stage(n)] = append(s.jobs[s.stage(n)], j)
	return j
}

// small reports whether a node can be written out as straight code.
func (s *scheduler) small(n *graph.Node) bool {
	switch {
	case n.Size() > maxSmall || s.straight > maxStraight:
		return false
	case n.Op == graph.Contract && (s.Grouped || n.Size()*graph.Size(n.Taps()) > maxSmall):
		return false
	case n.Op == graph.Reduce && n.Fold == graph.Dot && n.Size()*graph.Size(n.Taps()) > maxSmall && n.Args[0].PerSample() && n.Args[1].PerSample():
		return false // A loop has one instruction for such a product.
	case n.Op == graph.Reduce || n.Op == graph.Contract:
		return n.Fold != graph.WideSum && n.Windows == nil && graph.Size(n.Taps()) <= min(maxSmall, maxProducts/n.Size())
	}
	return elementwise(n) || n.Op == graph.Reshape || n.Op == graph.Concat
}

// elementwise reports whether a node is a Map, or is computed as the Map that copies.
func elementwise(n *graph.Node) bool {
	return n.Op == graph.Map || n.Op == graph.State || n.Op == graph.Next
}

func (s *scheduler) inlines(n *graph.Node, d *demand) bool {
	return !d.several && !d.by.unroll && d.by.stage == s.stage(n) && d.by.terms < maxTerms &&
		graph.Size(d.at.extents) <= n.Size() && (n.Op == graph.Map || n.Op == graph.Reduce && d.within == nil && !crosses(n))
}

// crosses reports whether a node is a large product of two matrices of each sample. A back end can do better with that if it has a loop to itself.
func crosses(n *graph.Node) bool {
	const least = 512
	repeated := func(x *graph.Node) bool {
		return x.PerSample() && x.Op == graph.View && slices.ContainsFunc(x.Strides, func(s graph.Stride) bool { return s.Step == 0 })
	}
	return n.Fold == graph.Dot && n.Args[0].Size() >= least && repeated(n.Args[0]) && repeated(n.Args[1])
}

// compute makes a loop compute a Map, a Reduce or a Total.
func (s *scheduler) compute(l *nest, within, n *graph.Node, at index) {
	if s.nodes[n].home = l; !elementwise(n) {
		if at = argumentIndex(n, at); graph.Size(n.Taps()) > 1 {
			within = n
		}
	}
	for _, arg := range n.Operands() {
		s.ask(l, within, arg, at)
	}
}

// argumentIndex returns the index of a fold's arguments. A single tap needs no index of its own.
func argumentIndex(fold *graph.Node, at index) index {
	if graph.Size(fold.Taps()) > 1 {
		return at.over(fold.Taps())
	}
	at.origin = slices.Concat(at.origin, make([]int, len(fold.Taps())))
	return at
}

// parts gives a job a loop for each part of a Concat, which lies at origin in its root.
func (s *scheduler) parts(j *job, n *graph.Node, origin []int) {
	origin = slices.Clone(origin)
	for _, part := range n.Args {
		if part.Op == graph.Concat && s.nodes[part].uses == 1 && s.stage(part) == s.stage(n) {
			s.parts(j, part, origin)
		} else {
			l := &nest{stage: s.stage(n), node: part, at: rowIndex(part.Shape)}
			s.ask(l, nil, part, l.at)
			l.at.origin, j.loops = slices.Clone(origin), append(j.loops, l)
		}
		origin[n.Axis] += part.Shape[n.Axis]
	}
}

// unroll adds a node to the straight code that follows it at once, or starts some.
func (s *scheduler) unroll(n *graph.Node, d *demand) {
	stage := s.stage(n)
	jobs := s.jobs[stage]
	if last := len(jobs) - 1; last < 0 || jobs[last].root != nil || jobs[last].loops[0].terms >= maxTerms {
		jobs = append(jobs, &job{loops: []*nest{{stage: stage, unroll: true}}})
		s.jobs[stage] = jobs
	}
	j := jobs[len(jobs)-1]
	if d.home, d.ends = j.loops[0], n.Shape; d.shared || d.by != d.home {
		j.stored = append(j.stored, n)
	}
	terms := n.Size()
	if n.Op == graph.Reduce || n.Op == graph.Contract {
		terms *= graph.Size(n.Taps())
	}
	d.home.terms, s.straight = d.home.terms+terms, s.straight+terms
	for _, arg := range n.Operands() {
		s.ask(d.home, nil, arg, rowIndex(arg.Shape))
	}
}
