package plan

import (
	"path"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/golden"
)

func TestFusesAndSkips(t *testing.T) {
	for name, want := range map[string]struct {
		ops          []Op
		multiplyAdds int64
	}{
		"cnn-small":      {[]Op{Load, Contract, Contract, Contract}, 24*24*16*25 + 6*6*8*144 + 72*10},
		"mlp-mnist":      {[]Op{Load, Contract, Contract}, 784*32 + 32*10},
		"pool-after-sin": {[]Op{Load, Contract, Loops, Loops, Loops, Contract}, 8*8*4*9 + 4*2},
	} {
		p := New(cases.Load(t, name).Model)
		var ops []Op
		for _, s := range p.Steps {
			ops = append(ops, s.Op)
		}
		if !slices.Equal(ops, want.ops) || p.MultiplyAdds() != want.multiplyAdds {
			t.Errorf("%s: steps %v with %d multiply-adds, want %v", name, ops, p.MultiplyAdds(), want)
		}
	}
}

func TestGoldenPlans(t *testing.T) {
	for _, name := range []string{
		"mlp-tiny", "cnn-small", "residual", "attention", "tied-weights", "loss-sharpe", "diagonal-tall",
		"../simulators/pendulum",
	} {
		c := cases.Load(t, name)
		golden.Check(t, path.Base(name), Of(graphOf(t, c)).String())
	}
}

func TestGoldenPairedPlans(t *testing.T) {
	g := graphOf(t, cases.Load(t, "mlp-tiny"))
	golden.Check(t, "mlp-tiny-paired", Paired(g, false).String()+"\n"+Paired(g, true).String())
}

// graphOf returns the graph of a case's model for its data.
func graphOf(t *testing.T, c cases.Case) graph.Graph {
	model := cases.Must(c.Model.WithData(c.Data.Inputs().Shape[1:]))(t)
	return graph.Of(model).ForLabels(c.Data.Labels().Width())
}

func TestRoomIsReused(t *testing.T) {
	p := New(cases.Load(t, "lenet5").Model)
	if _, total := p.Place(slices.Repeat([]int{10}, len(p.Values)), p.LastReaders()); total != 20 {
		t.Errorf("a chain of equal values takes %d, want room for two", total)
	}
}
