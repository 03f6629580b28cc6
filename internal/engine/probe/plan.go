// Package probe estimates how a loss slopes with every parameter, from forward passes alone. It shares out and runs
// the passes whose graphs [rewrite.Perturb] makes.
//
// A site is a set of units: the outputs of a linear layer, or some parameters. A pass moves one unit, and runs again
// only what follows it. Each sample's own change of loss says which way its unit should go. For outputs,
// an outer product with the layer's inputs turns that into the slopes of its weights.
package probe

import (
	"errors"

	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
)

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
	lossRow int

	reads []plan.Span // the parameters that the passes read
	extra int         // room after those, for a column of weights
}

// A part is a program, with the rows that its ports exchange.
type part struct {
	plan    *plan.Plan
	ports   []port
	program *cpu.Program
	work    float64 // of a pass: its operations for each sample, with those of starting it
}

type port struct{ row, size int }

// New plans for labels of that many values each; see [plan.WithLoss]. Frozen may be empty.
// Passes, if not zero, is about how many an estimate makes.
func New(model graph.Source, labels int, frozen []bool, passes int) (*Plan, error) {
	g := graph.Of(model).ForLabels(labels)
	if g.TinyLoss {
		return nil, errors.New("the targets are so small that float32 cannot hold the loss's gradient")
	}
	graphs, err := rewrite.Perturb(g, frozen)
	if err != nil {
		return nil, err
	}
	p := &Plan{
		loss:  plan.Loss{Scale: g.Scale, L1: g.L1, L2: g.L2, Terms: g.Loss.Terms},
		dim:   g.Params,
		trunk: part{plan: plan.Of(graphs.Trunk)},
		given: graphs.Given,
	}
	rowOf := map[*graph.Node]int{} // the first row of each of the trunk's ports
	for _, n := range graphs.Trunk.Ports {
		rowOf[n] = p.reserve(n.Size())
		p.trunk.ports = append(p.trunk.ports, port{rowOf[n], n.Size()})
	}
	p.lossRow = rowOf[graphs.Loss]
	parts, reads := map[*rewrite.Pass]*part{}, map[plan.Span]bool{}
	for _, s := range graphs.Sites {
		if parts[s.Pass] == nil {
			parts[s.Pass] = newPart(s.Pass, rowOf)
			p.noteReads(s.Pass.Graph, reads)
		}
		p.sites = append(p.sites, p.newSite(s, parts[s.Pass], rowOf))
	}
	p.allot(passes)
	return p, nil
}

// reserve returns the first of so many new rows.
func (p *Plan) reserve(rows int) int {
	p.rows += rows
	return p.rows - rows
}

func newPart(pass *rewrite.Pass, rowOf map[*graph.Node]int) *part {
	p := &part{plan: plan.Of(pass.Graph)}
	for i, source := range pass.Sources {
		p.ports = append(p.ports, port{rowOf[source], pass.Graph.Ports[i].Size()})
	}
	p.ports = append(p.ports, port{size: 1}) // The change of the loss has no row of its own.
	p.work = float64(p.plan.SampleWork()+p.plan.HoistedWork()/64) + 40
	return p
}

// newSite finds or reserves a site's rows.
func (p *Plan) newSite(units *rewrite.Site, pass *part, rowOf map[*graph.Node]int) *site {
	s := &site{Site: *units, part: pass}
	if s.Layer == nil {
		return s
	}
	s.values = rowOf[s.Layer]
	s.inverse = p.reserve(1)
	s.credit = p.reserve(s.Layer.Size())
	if s.Layer.Op == graph.Contract {
		s.product = newProduct(s.Layer)
	}
	if s.Weight != nil {
		s.inputs = rowOf[s.Layer.Args[0]]
	}
	if s.Shortcut == nil {
		s.step = p.reserve(1)
		return s
	}
	s.step = rowOf[s.Shortcut.Step]
	s.changes = rowOf[s.Shortcut.Change]
	s.outputs = s.Shortcut.Outputs()
	for _, share := range s.Shortcut.Shares {
		s.shares = append(s.shares, rowOf[share])
	}
	return s
}

// noteReads makes room in a worker's vector for what a pass reads.
func (p *Plan) noteReads(pass graph.Graph, noted map[plan.Span]bool) {
	p.extra = max(p.extra, pass.Params-p.dim)
	for _, n := range pass.Parameters() {
		if read := (plan.Span{Offset: n.Offset, Size: n.Size()}); n.Offset < p.dim && !noted[read] {
			p.reads, noted[read] = append(p.reads, read), true
		}
	}
}

// Sites returns the number of sites.
func (p *Plan) Sites() int { return len(p.sites) }

// Layers returns the number of sites that are layers.
func (p *Plan) Layers() (n int) {
	for _, s := range p.sites {
		if s.Layer != nil {
			n++
		}
	}
	return n
}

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
		n += len(s.Indices)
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
