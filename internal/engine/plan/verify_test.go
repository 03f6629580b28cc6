package plan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// verifyAll takes each plan of a graph, and a placement of values of random sizes.
func verifyAll(t cases.T, r *rand.Rand, g graph.Graph) {
	t.Helper()
	plans := []*Plan{Of(g), Paired(g, false), Paired(g, true)}
	if g.Output != nil {
		plans = append(plans, New(graph.Hold(g)))
	}
	if g.Episode != nil {
		plans = append(plans, Rollout(graph.Hold(g)))
	}
	for _, p := range plans {
		if p == nil {
			continue
		}
		if err := p.Verify(); err != nil {
			t.Fatalf("%v, in\n%v", err, p)
		}
		sizes := make([]int, len(p.Values))
		for i := range sizes {
			sizes[i] = 1 + r.IntN(9)
		}
		offsets, total := p.Place(sizes, p.LastReaders())
		if err := p.VerifyPlacement(sizes, offsets, total); err != nil {
			t.Fatalf("%v, in\n%v", err, p)
		}
	}
}

func TestCasesAreWellFormed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	test := func(t *testing.T, c cases.Case) { verifyAll(t, r, graphOf(t, c)) }
	cases.Each(t, test)
	cases.EachSimulator(t, test)
}

func TestRandomModelsAreWellFormed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for _, model := range []*flat.Model{naive.Model(r), naive.Graph(r)} {
			withLoss, err := model.WithLoss(flat.Loss{Code: naive.RandomLoss(r, model.Output())})
			if err != nil { // The formula does not depend on the output.
				withLoss = cases.Must(model.WithLoss(flat.Loss{Kind: flat.MSE}))(t)
			}
			verifyAll(t, r, graph.Of(withLoss))
		}
	})
}

func wantFault(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// lastTerm returns the last one of a kind in the plan's last loop.
func lastTerm(p *Plan, kind Kind) *Term {
	terms := p.Steps[len(p.Steps)-1].Loops[0].Terms
	for i, t := range slices.Backward(terms) {
		if t.Kind == kind {
			return &terms[i]
		}
	}
	return nil
}

// The golden files show the plans that are spoilt here.
func TestVerifyFindsFaults(t *testing.T) {
	const convolution, tied, averaged, episode = "cnn-small", "tied-weights", "loss-sharpe", "../simulators/pendulum"
	for _, test := range []struct {
		model, want string
		spoil       func(*Plan)
	}{
		{convolution, "the stages end", func(p *Plan) { p.Forward = len(p.Steps) + 1 }},
		{convolution, "v1 has the shape", func(p *Plan) { p.Values[1].C++ }},
		{convolution, "no earlier step makes", func(p *Plan) { p.Steps[1], p.Steps[2] = p.Steps[2], p.Steps[1] }},
		{convolution, "is made already", func(p *Plan) { p.Steps[2].Out[0] = 1 }},
		{convolution, "reserved from step 2", func(p *Plan) { p.Values[1].Step = 2 }},
		{convolution, "its extent is", func(p *Plan) { p.Steps[1].Dims.W-- }},
		{convolution, "reads 0 values", func(p *Plan) { p.Steps[1].In = nil }},
		{convolution, "its kind is unknown", func(p *Plan) { p.Steps[1].Op = 99 }},
		{convolution, "its windows reach", func(p *Plan) { p.Steps[1].X.Stride++ }},
		{convolution, "groups do not divide", func(p *Plan) { p.Steps[2].Groups = 3 }},
		{convolution, "outside the 2305 of params", func(p *Plan) { p.Params-- }},
		{convolution, "does not list them", func(p *Plan) { p.Steps[1].Reads = p.Steps[1].Reads[:1] }},
		{convolution, "no step makes", func(p *Plan) { p.Values = append(p.Values, p.Values[0]) }},
		{convolution, "the result v99", func(p *Plan) { p.Output = 99 }},
		{convolution, "keep its room throughout", func(p *Plan) { p.Ports = []int{1} }},
		{tied, "before they are computed", func(p *Plan) { p.PerMember = nil }},
		{tied, "not among its inputs", func(p *Plan) { lastTerm(p, Read).At.Space = 0 }},
		{tied, "lie outside the 11 of", func(p *Plan) { lastTerm(p, Read).At.Offset++ }},
		{tied, "not among its outputs", func(p *Plan) { lastTerm(p, Write).At.Space = 0 }},
		{tied, "holds no number there", func(p *Plan) { lastTerm(p, Write).Args[0]-- }},
		{tied, "it has 0 arguments", func(p *Plan) { lastTerm(p, Fold).Args = nil }},
		{tied, "has not begun", func(p *Plan) { lastTerm(p, Fold).Fold = graph.Max }},
		{tied, "stores 1 of the 2 elements", func(p *Plan) { lastTerm(p, Write).Wide = false }},
		{averaged, "before they are computed", func(p *Plan) { p.PerMember, p.PerBatch = p.PerBatch, nil }},
		{averaged, "outside the steps that collect", func(p *Plan) { p.Forward = p.Final }},
		{episode, "differ in extent", func(p *Plan) { p.Episode.Carried[0].Next = p.Steps[p.Forward+1].Out[0] }},
	} {
		p := Of(graphOf(t, cases.Load(t, test.model)))
		test.spoil(p)
		wantFault(t, p.Verify(), test.want)
	}
}

func TestVerifyPlacementFindsFaults(t *testing.T) {
	verify := func(p *Plan, last []int, shortfall int) error {
		sizes := slices.Repeat([]int{10}, len(p.Values))
		offsets, total := p.Place(sizes, last)
		return p.VerifyPlacement(sizes, offsets, total-shortfall)
	}
	p := Of(graphOf(t, cases.Load(t, "cnn-small")))
	wantFault(t, verify(p, p.LastReaders(), 1), "outside an arena")

	last := p.LastReaders()
	last[0]--
	wantFault(t, verify(p, last, 0), "v1 takes the room of v0")

	// What the start of an episode computes must outlast all its steps, and not only the first.
	model := cases.Must(flat.Parse([]byte(`
input: [1]
layers: [{type: dense, out: 40}, {type: dense, out: 40}, {type: dense, out: 1}]
simulator: {steps: 3, start: 'x = 0; goal = normal(0, 1)', observe: '[x - goal]', step: 'x += out[0]; loss = x * x'}`)))(t)
	p = WithLoss(model, 0)
	last = p.LastReaders()
	first := p.Steps[p.Forward]
	for _, v := range first.In {
		if p.Values[v].Step != None {
			last[v] = p.Forward
		}
	}
	wantFault(t, verify(p, last, 0), "which is still needed")
}
