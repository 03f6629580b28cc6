package cpu

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/guard"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// sets includes wide plain vectors, so that their layout is tested on any CPU.
var sets = append(kernel.Supported(), kernel.Plain(16))

func forward(a *Arena, params []float32, inputs *Table) []float32 {
	a.NewVector()
	out := make([]float32, inputs.Len()*a.OutputSize())
	for first := 0; first < inputs.Len(); {
		n := a.Forward(params, inputs, first, inputs.Len())
		a.Outputs(out[first*a.OutputSize():])
		first += n
	}
	return out
}

func loss(a *Arena, params []float32, inputs, labels *Table) float64 {
	l, n := a.plan.Loss, inputs.Len()
	if a.NewVector(); l.Averages {
		for first := 0; first < n; a.Observe(labels) {
			first += a.Forward(params, inputs, first, n)
		}
		a.Settle(n)
	}
	var sum Sum
	for first := 0; first < n; sum.Add(a.Losses(labels)) {
		first += a.Forward(params, inputs, first, n)
	}
	return l.Total(sum.Total(), n, l.Penalty(a.set, params))
}

// guard moves the arena's buffers beside guard pages.
func (a *Arena) guard(t guard.T, side guard.Side) {
	a.bind(guarded(t, a.memory, side), a.offsets)
	a.staging = guarded(t, a.staging, side)
	for space := range paramSpace {
		a.spaces[space] = guarded(t, a.spaces[space], side)
	}
}

func guarded[T any](t guard.T, x []T, side guard.Side) []T {
	if len(x) == 0 {
		return x
	}
	return append(guard.Slice[T](t, len(x), side)[:0], x...)
}

// cycled returns n samples, taken from x in turn, beside a guard page.
func cycled(t *testing.T, x array.Array, n int, side guard.Side) array.Array {
	times, size := n/x.Len()+1, n*x.Width()
	x.Shape = []int{n, x.Width()}
	if x.Bytes != nil {
		x.Bytes = guarded(t, slices.Repeat(x.Bytes, times)[:size], side)
	} else {
		x.Floats = guarded(t, slices.Repeat(x.Floats, times)[:size], side)
	}
	return x
}

func TestCasesMatchPyTorchOnEverySet(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		p := plan.WithLoss(c.Model, c.Data.Labels().Width())
		for _, set := range sets {
			g := cases.Must(Compile(p, set))(t)
			a, inputs, labels := g.NewArena(), g.NewTable(c.Data.Inputs()), g.NewTable(c.Data.Labels())
			cases.Close(t, set.Name+" outputs", forward(a, c.Row(0), &inputs), c.Output, 2e-5)
			cases.Close(t, set.Name+" loss", []float64{loss(a, c.Row(0), &inputs, &labels)}, c.Losses[:1], 1e-5)
		}
	})
}

func TestValuesKeepTheirRoomOnEverySet(t *testing.T) {
	verify := func(t *testing.T, c cases.Case) {
		model := cases.Must(c.Model.WithData(c.Data.Inputs().Shape[1:]))(t)
		p := plan.WithLoss(model, c.Data.Labels().Width())
		for _, set := range sets {
			g := cases.Must(Measure(p, set))(t)
			var sizes []int
			for _, l := range g.values {
				sizes = append(sizes, l.size*g.vectors)
			}
			if g.piece > 0 { // A streamed input has room for one piece.
				sizes[0] = streamPositions * g.piece * set.Lanes
			}
			if err := p.VerifyPlacement(sizes, g.offsets, g.size); err != nil {
				t.Errorf("%s: %v", set.Name, err)
			}
		}
	}
	cases.Each(t, verify)
	cases.EachSimulator(t, verify)
}

func TestNothingIsTouchedOutsideTheBuffers(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		p := plan.WithLoss(c.Model, c.Data.Labels().Width())
		for _, set := range sets[:len(sets)-2] {
			g := cases.Must(Compile(p, set))(t)
			want := slices.Repeat(c.Output, 8*kernel.MaxLanes)
			for _, side := range []guard.Side{guard.Before, guard.After} {
				a, params := g.NewArena(), guarded(t, c.Row(0), side)
				a.guard(t, side)
				for _, n := range []int{1, set.Lanes - 1, set.Lanes, set.Lanes + 1, g.Tile() - 1, g.Tile(), g.Tile() + 1, 2*g.Tile() + 1} {
					inputs, labels := g.NewTable(cycled(t, c.Data.Inputs(), n, side)), g.NewTable(cycled(t, c.Data.Labels(), n, side))
					for range 2 {
						got := forward(a, params, &inputs)
						loss(a, params, &inputs, &labels)
						cases.Close(t, set.Name, got, want[:len(got)], 1e-3)
						for _, table := range []*Table{&inputs, &labels} {
							table.Tile()
							table.tiles = guarded(t, table.tiles, side)
						}
					}
				}
			}
		}
	})
}

type tester interface {
	guard.T
	cases.T
}

func matchNaive(t tester, r *rand.Rand, model *flat.Model, n int) {
	params, x := naive.Params(r, model), naive.Values(r, n*model.Input().Size(), 1)
	params, x = guarded(t, params, guard.After), guarded(t, x, guard.After)
	want, tolerance := naive.Forward(model, params, x), naive.Tolerance(model, params, x)
	text, _ := model.MarshalText()
	var tuned []float32
	for _, set := range sets {
		g := cases.Must(Compile(plan.New(model), set))(t)
		a, inputs := g.NewArena(), g.FloatTable(x, n)
		a.guard(t, guard.Side(n%2))
		set.Normal(a.memory, 1, 0, 0) // nothing may rely on a clean arena
		got := forward(a, params, &inputs)
		cases.Close(t, set.Name+" on\n"+string(text), got, want, tolerance)
		narrow := cases.Must(g.Within(0))(t)
		cases.Close(t, "the smallest tile", forward(narrow.NewArena(), params, &inputs), got, 0)
		if solo := g.NewSolo(); solo != nil {
			one := make([]float32, g.OutputSize())
			solo.Forward(one, params, x[:model.Input().Size()])
			cases.Close(t, "one sample alone", append(one, got[len(one):]...), want, tolerance)
		}
		if tuned == nil {
			tuned = got
		} else if set.Name != "go" && !slices.Equal(got, tuned) {
			t.Fatalf("%s has other bits than %s on\n%s", set.Name, sets[0].Name, text)
		}
	}
}

func TestRandomModelsMatchANaivePass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 3 {
			matchNaive(t, r, naive.Model(r), 1+r.IntN(1+r.IntN(70)))
		}
	})
}

func TestRandomGraphsMatchANaivePass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for range 2 {
			matchNaive(t, r, naive.Graph(r), 1+r.IntN(1+r.IntN(40)))
		}
	})
}

func TestRandomLossesMatchANaivePass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		shape, n := flat.Shape{1 + r.IntN(40), 1 + r.IntN(9), 1 + r.IntN(3)}[:1+r.IntN(3)], 1+r.IntN(1+r.IntN(200))
		code := naive.RandomLoss(r, shape)
		model := cases.Must(cases.Must(flat.New(shape, flat.Activate{}))(t).WithLoss(flat.Loss{Code: code}))(t)
		x, y := naive.Values(r, n*shape.Size(), 1), naive.Values(r, n*shape.Size(), 1)
		want, tuned := naive.Loss(code, shape, naive.Forward(model, nil, x), y), 0.0
		for i, set := range sets {
			wide := cases.Must(Compile(plan.WithLoss(model, 0), set))(t)
			for _, g := range []*Program{wide, cases.Must(wide.Within(0))(t)} {
				a, inputs, labels := g.NewArena(), g.FloatTable(x, n), g.FloatTable(y, n)
				a.guard(t, guard.Side(n%2))
				got := loss(a, nil, &inputs, &labels)
				if i == 0 && g == wide {
					tuned = got
				}
				if !(math.Abs(got-want) < 1e-4*(1+math.Abs(want))) || got != tuned && set.Name != "go" {
					t.Fatalf("%s gives %v and %s %v, want %v, for %v and\n%s", set.Name, got, sets[0].Name, tuned, want, shape, code)
				}
			}
		}
	})
}

func TestLayersThatAreCutIntoPieces(t *testing.T) {
	for _, model := range []*flat.Model{
		cases.Must(flat.New(flat.Shape{2, 933}, flat.Flatten{}, flat.Dense{Out: 41, Act: flat.Tanh}, flat.Dense{Out: 19, NoBias: true}))(t),
		cases.Must(flat.New(flat.Shape{131}, flat.Dense{Out: 5, Act: flat.Tanh}))(t),
		cases.Must(flat.New(flat.Shape{515}, flat.Dense{Out: 7}, flat.BatchNorm{Mean: []float64{1}, Act: flat.ReLU}))(t),
		cases.Must(flat.New(flat.Shape{3, 531}, flat.Diagonal{Out: 700, Sparsity: 0.9}, flat.Diagonal{Out: 77, Sparsity: 0.5}))(t),
		cases.Must(flat.New(flat.Shape{1501}, flat.Dense{Out: 307, Act: flat.ReLU}))(t),
		cases.Must(flat.New(flat.Shape{128, 9, 7}, flat.Conv{Out: 130, Kernel: 3, Pad: 1, Groups: 2, Act: flat.ReLU}, flat.MaxPool{Kernel: 2}))(t),
		cases.Must(flat.New(flat.Shape{3, 150, 150}, flat.Conv{Out: 8, Kernel: 3, Act: flat.Tanh}, flat.AvgPool{Kernel: 3, Stride: 1}))(t),
	} {
		matchNaive(t, rand.New(rand.NewPCG(1, 2)), model, 1+min(20, 3000/model.Input().Size()*7))
	}
}

// The three ways into a first layer are floats, bytes transposed on demand, and tiled bytes.
func TestBytesHaveTheBitsOfFloats(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, shape := range [][2]int{{784, 32}, {800, 1}, {1203, 6}, {2000, 13}, {5000, 64}} {
		model := cases.Must(flat.New(flat.Shape{shape[0]},
			flat.Normalize{Mean: []float64{90}, Std: []float64{255}}, flat.Dense{Out: shape[1], Act: flat.ReLU}))(t)
		for _, n := range []int{3, 17, 41} {
			params, x, floats := naive.Params(r, model), make([]byte, n*shape[0]), make([]float32, n*shape[0])
			for i := range x {
				x[i] = byte(r.Uint32())
				floats[i] = float32(x[i])
			}
			for _, set := range sets {
				g := cases.Must(Compile(plan.New(model), set))(t)
				if g.piece == 0 {
					t.Fatal("the model does not take the path under test")
				}
				a, wide := g.NewArena(), g.FloatTable(floats, n)
				a.guard(t, guard.After)
				want, narrow := forward(a, params, &wide), g.NewTable(array.Array{Shape: []int{n, shape[0]}, Bytes: guarded(t, x, guard.After)})
				cases.Close(t, set.Name, forward(a, params, &narrow), want, 0)
				narrow.Tile()
				cases.Close(t, set.Name+", tiled", forward(a, params, &narrow), want, 0)
			}
		}
	}
}

func TestSmallDenseLayersHaveTheBitsOfTheMainKernel(t *testing.T) {
	for act := flat.Identity; act <= flat.Step; act++ {
		model := cases.Must(flat.New(flat.Shape{3}, flat.Dense{Out: 9, Act: act}, flat.Dense{Out: 2, Act: act, NoBias: true}))(t)
		if g := cases.Must(Compile(plan.New(model), sets[0]))(t); act != flat.Sin && g.denseLayer(&g.plan.Steps[1], denseVectors).run == nil {
			t.Fatal("the model does not take the path under test")
		}
		matchNaive(t, rand.New(rand.NewPCG(1, 2)), model, 190) // Its smallest tile uses the main kernel.
	}
}

func TestFewSamplesHaveTheBitsOfMany(t *testing.T) {
	model := cases.Must(flat.New(flat.Shape{70, 9, 8},
		flat.Conv{Out: 74, Kernel: 3, Pad: 1, Groups: 2}, flat.BatchNorm{Mean: []float64{0.5}, Act: flat.ReLU},
		flat.Conv{Out: 131, Kernel: 3, Stride: 2, Pad: 1, NoBias: true, Act: flat.Tanh}))(t)
	r, size := rand.New(rand.NewPCG(1, 2)), model.Input().Size()
	params, x := guarded(t, naive.Params(r, model), guard.After), naive.Values(r, 9*size, 1)
	for _, set := range sets {
		g := cases.Must(Compile(plan.New(model), set))(t)
		if !g.suitsFew(&g.plan.Steps[1]) || !g.suitsFew(&g.plan.Steps[2]) {
			t.Fatal("the model does not take the path under test")
		}
		a, many := g.NewArena(), g.FloatTable(x, 9)
		a.guard(t, guard.After)
		for _, buffer := range []*[]float32{&a.few.inputs, &a.few.weights, &a.few.sums, &a.few.turned} {
			*buffer = guarded(t, *buffer, guard.After)
		}
		want := forward(a, params, &many)
		for _, n := range []int{1, 3, 4} {
			inputs := g.FloatTable(x[:n*size], n)
			cases.Close(t, set.Name, forward(a, params, &inputs), want[:n*g.OutputSize()], map[string]float64{"go": 1e-5}[set.Name])
		}
	}
}

func TestTheMeanOfALargeImageIsExact(t *testing.T) {
	model, x := cases.Must(flat.New(flat.Shape{1, 500, 500}, flat.GlobalAvgPool{}))(t), slices.Repeat([]float32{0.7843}, 500*500)
	for _, set := range sets {
		g := cases.Must(Compile(plan.New(model), set))(t)
		inputs := g.FloatTable(x, 1)
		cases.Close(t, set.Name, forward(g.NewArena(), nil, &inputs), x[:1], 2e-7)
	}
}

func TestHugeModelsAreRefused(t *testing.T) {
	pointwise := []flat.Layer{flat.Conv{Out: 1, Kernel: 1}}
	for want, model := range map[string]*flat.Model{
		"workspace":  cases.Must(flat.New(flat.Shape{1, 8100, 8100}, flat.Residual{Layers: slices.Repeat(pointwise, 2)}))(t),
		"tables":     cases.Must(flat.New(flat.Shape{1, 1024, 1024}, slices.Repeat(pointwise, 500)...))(t),
		"operations": cases.Must(flat.New(flat.Shape{1, 4096, 4096}, flat.MaxPool{Kernel: 2048, Stride: 1}))(t),
	} {
		if _, err := Compile(plan.New(model), kernel.Plain(16)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
