package probe

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// By default, the passes of a sample take passWork times the work of its first pass and its outer products,
// or leastWork if that is more, and are at most maxPasses.
const passWork, leastWork, maxPasses = 2, 100_000, 2048

// maxSites bounds the programs, whose total size grows as the square of the model's depth.
const maxSites = 256

// A Plan is how a model's slopes are estimated. It does not depend on the machine.
type Plan struct {
	sites []*site
	loss  plan.Loss
	dim   int

	// The trunk is the first pass. Its first ports are the layers' steps, and the others what it keeps for the sites.
	trunk part
	given int

	// A row holds one number for each sample.
	rows    int
	rowOf   map[*graph.Node]int // the first of a port's
	lossRow int

	reads []plan.Span // the parameters that the probes read
	extra int         // room after those, for a column of weights
}

// A part is a program, with the rows that its ports exchange.
type part struct {
	plan    *plan.Plan
	ports   []port
	program *cpu.Program
}

type port struct{ row, size int }

// A probe is the program of a site's passes. All its ports are given, but for the last, which is the change of the loss.
type probe struct {
	part
	moved int // the port in which a pass moves an output, or puts an input's change

	// Rows.
	step, inverse int   // each sample's step, and its reciprocal
	values        int   // the layer's outputs
	changes       int   // of the next layer's inputs
	shares        []int // by tap
	credit        int   // each output's slope, or each pass's change of loss

	outputs [][]int32 // by unit, if there is a shortcut
}

// Reasons for which a model has no plan.
var (
	errEpisodes = errors.New("a simulator's steps have no loss of their own")
	errAverages = errors.New("a loss with average has none for each sample")
)

// New plans for labels of that many values each; see [plan.WithLoss]. Frozen may be empty. Passes, if not zero, is about how many an estimate makes.
func New(model graph.Source, labels int, frozen []bool, passes int) (*Plan, error) {
	g := graph.Of(model)
	total := g.LossFor(labels)
	switch {
	case g.Episode != nil:
		return nil, errEpisodes
	case total.Varies&graph.Batch != 0:
		return nil, errAverages
	}
	b, terms := graph.After(total), total.Args[0]
	loss := b.Own(terms, 0)
	if len(terms.Shape) > 0 {
		loss = b.Own(b.Reduce(graph.WideSum, len(terms.Shape), terms), 0)
	}
	p := &Plan{dim: g.Params, loss: plan.Loss{Scale: g.Scale, L1: g.L1, L2: g.L2, Terms: total.Terms}, rowOf: map[*graph.Node]int{}}
	if p.sites = findSites(loss, frozen); p.sites == nil {
		return nil, errors.New("the loss of a sample depends on no free parameter")
	} else if len(p.sites) > maxSites {
		return nil, fmt.Errorf("the model has %d linear layers, and the limit is %d", len(p.sites), maxSites)
	}
	t := trunkBuilder{Plan: p, Builder: b}
	p.lossRow = t.keep(loss)
	for _, s := range p.sites {
		t.prepare(s)
		t.planProbe(s, loss)
	}
	p.given, p.trunk = len(t.steps), p.newPart(append(t.steps, t.kept...))
	p.allot(passes)
	return p, nil
}

type trunkBuilder struct {
	*Plan
	*graph.Builder
	steps, kept []*graph.Node
}

func (p *Plan) reserve(rows int) int {
	p.rows += rows
	return p.rows - rows
}

// keep returns the first row of a node that the trunk computes.
func (t *trunkBuilder) keep(n *graph.Node) int {
	if _, ok := t.rowOf[n]; !ok {
		t.rowOf[n], t.kept = t.reserve(n.Size()), append(t.kept, n)
	}
	return t.rowOf[n]
}

func (p *Plan) newPart(ports []*graph.Node) part {
	made := part{plan: plan.Part(p.dim, ports)}
	for _, n := range ports {
		made.ports = append(made.ports, port{p.rowOf[n], n.Size()})
	}
	return made
}

// prepare has the trunk keep what a layer's site needs, beside what its probe is given.
func (t *trunkBuilder) prepare(s *site) {
	if s.layer == nil {
		return
	}
	s.step, s.inverse, s.credit, s.values = t.reserve(1), t.reserve(1), t.reserve(s.layer.Size()), t.keep(s.layer)
	if s.layer.Op == graph.Contract {
		s.product = newProduct(s.layer)
	}
	if s.weight != nil {
		s.inputs = t.keep(s.layer.Args[0])
	}
	if s.shortcut == nil {
		return
	}
	step := t.Given(nil)
	t.rowOf[step], t.steps = s.step, append(t.steps, step)
	change, shares := s.shortcut.changes(t.Builder, s.layer, step)
	s.changes, s.outputs = t.keep(change), s.shortcut.outputs()
	for _, share := range shares {
		s.shares = append(s.shares, t.keep(share))
	}
}

func (t *trunkBuilder) planProbe(s *site, loss *graph.Node) {
	start := s.layer
	if s.shortcut != nil {
		start = s.shortcut.next
	}
	cut := graph.NewCut(loss, func(n *graph.Node) bool {
		return n.Op == graph.Parameter && s.tensors[n.Offset] || slices.Contains(n.Args, start)
	})
	var ports []*graph.Node
	give := func(shape []int, row int) *graph.Node {
		ports = append(ports, t.Given(shape))
		t.rowOf[ports[len(ports)-1]] = row
		return ports[len(ports)-1]
	}
	with := map[*graph.Node]*graph.Node{}
	for _, n := range cut.Kept {
		with[n] = give(n.Shape, t.keep(n))
	}
	if s.moved = slices.Index(cut.Kept, start); s.shortcut != nil {
		s.moved, t.extra = len(ports), max(t.extra, start.Size())
		with[start] = t.Map(scalar.MulAdd, give(nil, s.changes), t.Parameter(start.Shape, t.dim), with[start])
	}
	change := orZero(t.Builder, t.Sub(t.Substitute(loss, with), give(nil, t.lossRow)))
	s.part = t.newPart(append(ports, change))
	for _, n := range graph.Needed(change) {
		if read := (plan.Span{Offset: n.Offset, Size: n.Size()}); n.Op == graph.Parameter && n.Offset < t.dim && !slices.Contains(t.reads, read) {
			t.reads = append(t.reads, read)
		}
	}
}

// work returns the operations of a pass for each sample, with those of starting it.
func (s *site) work() float64 { return float64(s.plan.SampleWork()+s.plan.HoistedWork()/64) + 40 }

// allot shares out the passes. The variance of a site's estimate goes as its units over its passes, so
// for a given work the sum is least if each has passes as the root of its units over their cost.
func (p *Plan) allot(total int) {
	budget := float64(p.trunk.plan.SampleWork() + p.trunk.plan.MultiplyAdds())
	budget = max(leastWork, passWork*budget)
	fits := func(factor float64) bool {
		work, passes := 0.0, 1
		for _, s := range p.sites {
			s.passes = int(min(float64(s.units), max(1, factor*math.Sqrt(float64(s.units)/s.work()))))
			work, passes = work+float64(float64(s.passes)*s.work()), passes+s.passes
		}
		return passes <= total || total == 0 && work <= budget && passes <= maxPasses
	}
	low, high := 0.0, 0x1p40
	for range 60 {
		if middle := (low + high) / 2; fits(middle) {
			low = middle
		} else {
			high = middle
		}
	}
	fits(low)
	for _, s := range p.sites {
		if s.stride = goldenStride(s.units); s.layer == nil {
			s.credit = p.reserve(s.passes)
		}
	}
}

// Sites returns the number of sites.
func (p *Plan) Sites() int { return len(p.sites) }

// Passes returns those of an estimate, the first included.
func (p *Plan) Passes() int {
	passes := 1
	for _, s := range p.sites {
		passes += s.passes
	}
	return passes
}

// Loose returns the number of parameters that are moved one at a time.
func (p *Plan) Loose() (n int) {
	for _, s := range p.sites {
		n += len(s.indices)
	}
	return n
}

// SampleBytes returns the memory that an estimator keeps for each sample of a part.
func (p *Plan) SampleBytes() int64 {
	values := p.rows
	for _, s := range p.sites {
		values += s.width
	}
	return 4 * int64(values)
}
