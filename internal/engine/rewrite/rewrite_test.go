package rewrite

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/golden"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// That the rewrites keep the losses, and that nodes finds the slopes, is tested in package eval, which runs them.

const smallNet = `
input: [20]
layers: [{type: dense, out: 12, act: tanh}, {type: dense, out: 8, act: tanh}, {type: dense, out: 3}]
loss: mse`

func parse(t *testing.T, text string) *flat.Model { return cases.Must(flat.Parse([]byte(text)))(t) }

// frozenBefore returns a mask for a vector of that many parameters.
func frozenBefore(first, params int) Mask {
	return slices.Concat(slices.Repeat(Mask{true}, first), make(Mask, params-first))
}

// noiseFrom gives low-rank noise to the matrices from that parameter on, and none to the tensors before it.
func noiseFrom(g graph.Graph, first int) map[int]Noise {
	noise := map[int]Noise{}
	for _, t := range g.Parameters() {
		switch {
		case t.Offset < first:
			noise[t.Offset] = NoNoise
		case len(t.Shape) > 1:
			noise[t.Offset] = LowRankNoise
		default:
			noise[t.Offset] = AnyNoise
		}
	}
	return noise
}

// A report is the text of a golden file.
type report struct{ strings.Builder }

func (r *report) add(heading string, body any) { fmt.Fprintf(&r.Builder, "# %s\n%v\n", heading, body) }

func (r *report) addSplit(t *testing.T, what string, s Split, ok bool) {
	t.Helper()
	if !ok {
		t.Fatalf("%s is not split", what)
	}
	r.add(what+": the front's plan", plan.Of(s.Front))
	r.add(what+": the back's plan", plan.Of(s.Back))
}

func TestGoldenFrozen(t *testing.T) {
	var r report
	model := parse(t, smallNet)
	g := Freeze(graph.Of(model), cases.Must(model.Mask("dense1"))(t))
	r.add("a net with its first layer frozen", g)
	split, ok := Divide(g)
	r.addSplit(t, "that net", split, ok)

	model = cases.Must(cases.Load(t, "residual").Model.WithLoss(flat.Loss{Kind: flat.MSE}))(t)
	mask := frozenBefore(model.Tensors()[4].Offset, model.Len())
	split, ok = Divide(Freeze(graph.Of(model), mask))
	r.addSplit(t, "a residual block, frozen up to its second convolution", split, ok)
	golden.Check(t, "frozen", r.String())
}

func TestGoldenLowRank(t *testing.T) {
	var r report
	g := graph.Of(parse(t, smallNet))
	f, ok := Factorize(g, 2, noiseFrom(g, 0))
	r.add(fmt.Sprintf("a net with noise of rank 2: factors for %v, in blocks of %d; the back", f.Matrices, f.Streams), f.Back)
	r.addSplit(t, "that net", f.Split, ok)

	g = graph.Of(cases.Must(cases.Load(t, "cnn-small").Model.WithLoss(flat.Loss{Kind: flat.MSE}))(t))
	f, ok = Factorize(g, 1, noiseFrom(g, 0))
	r.addSplit(t, fmt.Sprintf("cnn-small: factors for %v, in blocks of %d", f.Matrices, f.Streams), f.Split, ok)
	golden.Check(t, "lowrank", r.String())
}

func TestGoldenNodes(t *testing.T) {
	var r report
	model := parse(t, `
input: [1, 9]
layers: [{type: conv, out: 4, kernel: 2, act: relu}, {type: maxpool, kernel: 2}, flatten, {type: dense, out: 5}, layernorm]
loss: mse`)
	p := cases.Must(Perturb(graph.Of(model), nil))(t)
	r.add(fmt.Sprintf("the trunk, with %d of its ports given", p.Given), plan.Of(p.Trunk))
	for i, s := range p.Sites {
		kind := "outputs of a layer"
		if s.Shortcut != nil {
			kind = "inputs of the next layer, by a shortcut"
		} else if s.Layer == nil {
			kind = "loose parameters"
		}
		r.add(fmt.Sprintf("site %d: %d %s", i, s.Units, kind), plan.Of(s.Pass.Graph))
	}
	golden.Check(t, "nodes", r.String())
}

func TestGoldenBands(t *testing.T) {
	model := parse(t, `
input: [1, 40]
layers: [{type: conv, out: 4, kernel: 5, act: relu}, {type: maxpool, kernel: 2}, {type: conv, out: 3, kernel: 9}, flatten, {type: dense, out: 1}]
loss: mse`)
	var r report
	for i, s := range cases.Must(Perturb(graph.Of(model), frozenBefore(7, model.Len())))(t).Sites {
		if s.band != nil {
			r.add(fmt.Sprintf("site %d: the parameters %v", i, s.Indices), plan.Of(s.Pass.Graph))
		}
	}
	golden.Check(t, "bands", r.String())
}

func TestAConvolutionThatOthersReadHasNoBands(t *testing.T) {
	model := parse(t, `
input: [1, 40]
layers: [{type: conv, out: 4, kernel: 5}, {type: residual, layers: [{type: conv, out: 4, kernel: 9, pad: 4}]}, flatten, {type: dense, out: 1}]
loss: mse`)
	if slices.ContainsFunc(cases.Must(Perturb(graph.Of(model), nil))(t).Sites, func(s *Site) bool { return s.band != nil }) {
		t.Error("a band would leave out its change of the shortcut")
	}
}

func TestWhatGainsNothingIsNotSplit(t *testing.T) {
	model := parse(t, smallNet)
	g, n := graph.Of(model), model.Len()
	partly := cases.Must(model.Mask("dense1"))(t)
	partly[0] = false
	for what, mask := range map[string]Mask{
		"nothing":             nil,
		"everything":          frozenBefore(n, n),
		"the last layer":      cases.Must(model.Mask("dense3"))(t),
		"a part of the first": partly,
	} {
		if _, ok := Divide(Freeze(g, mask)); ok {
			t.Errorf("a net with %s frozen is split", what)
		}
	}
	if _, ok := Factorize(g, 4, noiseFrom(g, 0)); ok {
		t.Error("a layer of 12 rows gets factors of rank 4")
	}
}

func TestFreezingAgainThawsWhatIsNowFree(t *testing.T) {
	model := parse(t, smallNet)
	first := cases.Must(model.Mask("dense1"))(t)
	if _, ok := Divide(Freeze(Freeze(graph.Of(model), first), nil)); ok {
		t.Error("the first layer is still frozen")
	}
}

func TestPerturbSaysWhyItCannot(t *testing.T) {
	g := graph.Of(parse(t, smallNet))
	simulator := cases.Must(cases.Load(t, "../simulators/pendulum").Model.WithData(flat.Shape{2}))(t)
	for want, g := range map[error]graph.Graph{
		errEpisodes: graph.Of(simulator),
		errAverages: graph.Of(cases.Load(t, "loss-sharpe").Model),
		errNoSites:  g,
	} {
		if _, err := Perturb(g, frozenBefore(g.Params, g.Params)); !errors.Is(err, want) {
			t.Errorf("got the error %v, want %v", err, want)
		}
	}
}

// verify takes a graph, its plan, and the placement of that plan's values.
func verify(t cases.T, what string, g graph.Graph) {
	t.Helper()
	if err := g.Verify(); err != nil {
		t.Fatalf("%s: %v, in\n%v", what, err, g)
	}
	p := plan.Of(g)
	if err := p.Verify(); err != nil {
		t.Fatalf("%s: %v, in\n%v", what, err, p)
	}
	var sizes []int
	for _, v := range p.Values {
		sizes = append(sizes, v.Size())
	}
	offsets, total := p.Place(sizes, p.LastReaders())
	if err := p.VerifyPlacement(sizes, offsets, total); err != nil {
		t.Fatalf("%s: %v, in\n%v", what, err, p)
	}
}

func verifySplit(t cases.T, what string, s Split) {
	t.Helper()
	verify(t, what+" front", s.Front)
	verify(t, what+" back", s.Back)
	if s.Front.Output.Varies&^graph.Frozen != graph.Sample {
		t.Fatalf("%s: the features vary with: %v", what, s.Front.Output.Varies)
	}
	for _, n := range graph.Needed(s.Back.Loss) {
		if n.Op == graph.Input && n.Table != graph.Labels && n.Offset+n.Size() > s.Front.Output.Size() {
			t.Fatalf("%s: the back reads past the %d features, in\n%v", what, s.Front.Output.Size(), s.Back)
		}
	}
}

// verifyRewrites takes each rewrite of a graph in which the parameters before first are frozen.
// Those of the frozen graph's back are what a frozen pool runs.
func verifyRewrites(t cases.T, g graph.Graph, first int) {
	t.Helper()
	mask := frozenBefore(first, g.Params)
	frozen := Freeze(g, mask)
	verify(t, "frozen", frozen)
	graphs := []graph.Graph{g}
	if split, ok := Divide(frozen); ok {
		verifySplit(t, "frozen", split)
		graphs = append(graphs, split.Back)
	}
	for _, g := range graphs {
		if f, ok := Factorize(g, 1, noiseFrom(g, first)); ok {
			verifySplit(t, "low-rank", f.Split)
		}
		if p, err := Perturb(g, mask); err == nil {
			verifyPerturbation(t, p)
		}
	}
}

func verifyPerturbation(t cases.T, p *Perturbation) {
	t.Helper()
	verify(t, "trunk", p.Trunk)
	for i, s := range p.Sites {
		verify(t, "pass", s.Pass.Graph)
		for _, source := range s.Pass.Sources {
			if !slices.Contains(p.Trunk.Ports[p.Given:], source) {
				t.Fatalf("site %d is given node %d, which the trunk does not keep", i, source.ID)
			}
		}
	}
}

func TestRewritesOfCasesAreWellFormed(t *testing.T) {
	test := func(t *testing.T, c cases.Case) {
		model := cases.Must(c.Model.WithData(c.Data.Inputs().Shape[1:]))(t)
		g := graph.Of(model).ForLabels(c.Data.Labels().Width())
		for _, first := range []int{0, g.Params / 2, g.Params - 1} {
			verifyRewrites(t, g, max(0, first))
		}
	}
	cases.Each(t, test)
	cases.EachSimulator(t, test)
}

func TestRewritesOfRandomModelsAreWellFormed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		model := naive.Graph(r)
		withLoss, err := model.WithLoss(flat.Loss{Code: naive.RandomLoss(r, model.Output())})
		if err != nil { // The formula does not depend on the output.
			withLoss = cases.Must(model.WithLoss(flat.Loss{Kind: flat.MSE}))(t)
		}
		if tensors := model.Tensors(); len(tensors) > 0 {
			verifyRewrites(t, graph.Of(withLoss), tensors[r.IntN(len(tensors))].Offset)
		}
	})
}
