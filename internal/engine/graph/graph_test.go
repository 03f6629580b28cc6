package graph_test

import (
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/golden"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func graphOf(t *testing.T, c cases.Case) graph.Graph {
	return graph.Of(cases.Must(c.Model.WithData(c.Data.Inputs().Shape[1:]))(t))
}

func TestGoldenGraphs(t *testing.T) {
	for _, name := range []string{"mlp-tiny", "cnn-small", "../simulators/predator-prey"} {
		golden.Check(t, path.Base(name), graphOf(t, cases.Load(t, name)).ForLabels(0).String())
	}
}

// verify also takes the graph's paired forms.
func verify(t cases.T, g graph.Graph) {
	t.Helper()
	if err := g.Verify(); err != nil {
		t.Fatalf("%v, in\n%v", err, g)
	}
	for _, grouped := range []bool{false, true} {
		paired, ok := graph.Pair(g, grouped)
		if !ok {
			continue
		}
		if err := paired.Verify(); err != nil {
			t.Fatalf("paired: %v, in\n%v", err, paired)
		}
	}
}

func TestCasesAreWellFormed(t *testing.T) {
	test := func(t *testing.T, c cases.Case) { verify(t, graphOf(t, c)) }
	cases.Each(t, test)
	cases.EachSimulator(t, test)
}

func TestRandomModelsAreWellFormed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		model := naive.Graph(r)
		verify(t, graph.Of(model))
		if withLoss, err := model.WithLoss(flat.Loss{Code: naive.RandomLoss(r, model.Output())}); err == nil {
			verify(t, graph.Of(withLoss))
		}
	})
}

// A specimen is a graph with its nodes at hand, for a test to break.
type specimen struct {
	graph.Graph
	x, kernel, conv, window, pooled, flat, number, joined, weight, dense, gap, mean *graph.Node
}

func newSpecimen() *specimen {
	var b graph.Builder
	s := new(specimen)
	s.x = b.Input([]int{2, 6})
	s.kernel = b.Parameter([]int{4, 2, 3}, 0)
	s.conv = b.Convolve(s.x, s.kernel, nil, []graph.Window{{Kernel: 3, Stride: 1, Dilation: 1}}, 1)
	s.window = b.Windows(s.conv, []graph.Window{{Kernel: 2, Stride: 2, Dilation: 1}}, 0)
	s.pooled = b.Reduce(graph.Max, 1, s.window)
	s.flat = b.Reshape(s.pooled, []int{8})
	s.number = b.Constant([]float32{1})
	s.joined = b.Concat(0, s.flat, s.number)
	s.weight = b.Parameter([]int{3, 9}, 24)
	s.dense = b.Contract(s.joined, s.weight, b.Parameter([]int{3}, 51))
	s.gap = b.Sub(s.dense, b.Labels([]int{3}))
	s.mean = b.Average(s.gap)
	s.Graph = graph.Graph{Params: 54, Output: s.dense, Loss: b.Total(b.Mul(s.gap, s.mean), 3)}
	return s
}

func wantFault(t *testing.T, g graph.Graph, want string) {
	t.Helper()
	if err := g.Verify(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

func TestVerifyFindsFaults(t *testing.T) {
	verify(t, newSpecimen().Graph)
	for want, spoil := range map[string]func(*specimen){
		"two nodes have the ID":          func(s *specimen) { s.kernel.ID = s.x.ID },
		"does not come before it":        func(s *specimen) { s.gap.Args[0] = s.mean },
		"an argument is missing":         func(s *specimen) { s.gap.Args[1] = nil },
		"it has 2 arguments":             func(s *specimen) { s.gap.Func = scalar.Tanh },
		"its function is unknown":        func(s *specimen) { s.gap.Func, s.gap.Args = scalar.Count, s.gap.Args[:1] },
		"its kind is unknown":            func(s *specimen) { s.flat.Op = 99 },
		"an empty axis":                  func(s *specimen) { s.x.Shape[1] = 0 },
		"outside the vector":             func(s *specimen) { s.Params-- },
		"another number of values":       func(s *specimen) { s.number.Values = nil },
		"varies with: member":            func(s *specimen) { s.pooled.Varies = graph.Sample },
		"varies with: batch":             func(s *specimen) { s.mean.Varies = graph.Member },
		"give the shape [4 2]":           func(s *specimen) { s.conv.Windows[0].Stride = 2 },
		"the window 2 does not suit":     func(s *specimen) { s.conv.Windows[0].Kernel = 2 },
		"[4 2 3] do not suit":            func(s *specimen) { s.conv.Groups = 2 },
		"[3 8] do not suit":              func(s *specimen) { s.weight.Shape[1] = 8 },
		"start from an array":            func(s *specimen) { s.dense.Args[2] = s.number },
		"reads from 1 to 4 along axis 1": func(s *specimen) { s.window.Origin[1] = 1 },
		"the max of 4 axes":              func(s *specimen) { s.pooled.Axes = 4 },
		"of another size":                func(s *specimen) { s.flat.Shape[0] = 7 },
		"it joins [8] and [4 2]":         func(s *specimen) { s.joined.Args[1] = s.pooled },
		"the shapes [3] and [8]":         func(s *specimen) { s.gap.Args[1] = s.flat },
		"is a view":                      func(s *specimen) { s.Output = s.window },
		"not a total":                    func(s *specimen) { s.Loss = s.gap },
		"a graph with ports":             func(s *specimen) { s.Ports = []*graph.Node{s.conv} },
		"belongs in an episode":          func(s *specimen) { s.x.Op = graph.Draw },
	} {
		s := newSpecimen()
		spoil(s)
		wantFault(t, s.Graph, want)
	}
}

func TestVerifyFindsFaultsOfEpisodes(t *testing.T) {
	for want, spoil := range map[string]func(*graph.Episode){
		"needs a step":      func(e *graph.Episode) { e.Steps = 0 },
		"has no next value": func(e *graph.Episode) { e.States[0].Next = nil },
		"does not carry":    func(e *graph.Episode) { e.States = e.States[1:] },
	} {
		g := graphOf(t, cases.Load(t, "../simulators/pendulum"))
		spoil(g.Episode)
		wantFault(t, g, want)
	}
}
