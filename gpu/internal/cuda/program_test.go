package cuda

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/engine/rewrite"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func unlabelled(model *flat.Model) *Program {
	size := model.Input().Size()
	return New(plan.New(model), array.Array{Shape: []int{1, size}, Floats: make([]float32, size)}, array.Array{})
}

func programOf(t *testing.T, c cases.Case) *Program {
	problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
	data := problem.Data()
	return New(plan.WithLoss(problem.Model(), data.Labels().Width()), data.Inputs(), data.Labels())
}

func TestIdenticalStepsShareAKernel(t *testing.T) {
	layers := append(slices.Repeat([]flat.Layer{flat.Dense{Out: 8, Act: flat.Tanh}}, 50), flat.Dense{Out: 8, Act: flat.ReLU})
	g := unlabelled(cases.Must(flat.New(flat.Shape{8}, layers...))(t))
	var entries []int
	for _, k := range slices.Concat(g.Steps...) {
		entries = append(entries, k.Entry)
	}
	if want := slices.Concat([]int{0}, slices.Repeat([]int{1}, 50), []int{2}); !slices.Equal(entries, want) {
		t.Errorf("the steps use kernels %v", entries)
	}
	if n := strings.Count(g.Source(), "__global__"); n != 3 {
		t.Errorf("the source has %d kernels", n)
	}
}

func TestFrozenStepsAreShared(t *testing.T) {
	c := cases.Load(t, "cnn-small")
	// The steps load the image, take three layers, load the label, and compute the loss in two.
	for layer, want := range map[string][]int{"conv1": {0, 1, 4}, "conv2": {0, 4}} {
		p := plan.Of(rewrite.Freeze(graph.Of(c.Model).ForLabels(0), cases.Must(c.Model.Mask(layer))(t)))
		g := New(p, c.Data.Inputs(), c.Data.Labels())
		var shared []int
		for i := range p.Steps {
			if g.Shares(&p.Steps[i]) {
				shared = append(shared, i)
			}
		}
		if !slices.Equal(shared, want) {
			t.Errorf("with %s frozen, steps %v are shared, want %v, in\n%v", layer, shared, want, p)
		}
	}
}

// Compilers cache by source text, which must not follow the order of a map.
func TestTheSourceIsReproducible(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		if first, second := programOf(t, c), programOf(t, c); first.Source() != second.Source() {
			t.Error("two sources differ")
		}
	})
}

func TestEveryStepHasAKernelAndAGrid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := unlabelled(naive.Model(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))))
		source, tiles := g.Source(), rapid.IntRange(1, 1000).Draw(t, "tiles")
		for i, k := range slices.Concat(g.Steps...) {
			if !strings.Contains(source, " "+g.Entries[k.Entry]+"(") || k.Blocks(tiles) < 1 || k.Blocks(tiles+1) < k.Blocks(tiles) {
				t.Fatalf("step %d has the kernel %+v", i, k)
			}
		}
	})
}
