//go:build cuda

package gpu

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

var randomModels = flag.Int("models", 16, "the number of random models to compile and test")

func seeds() (all []uint64) {
	for seed := range uint64(*randomModels) {
		all = append(all, seed)
	}
	return cases.Thin(all)
}

// matchNaive compares outputs with a naive pass and, if asked to, a population's losses with the CPU's.
func matchNaive(t *testing.T, r *rand.Rand, model *flat.Model, n int, losses bool) {
	params, x := naive.Params(r, model), naive.Values(r, n*model.Input().Size(), 1)
	data := cases.Must(dataset.Unlabelled(n, x))(t)
	if losses {
		data = cases.Must(dataset.New(n, x, naive.Values(r, n*model.Output().Size(), 1)))(t)
	}
	problem := cases.Must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE, L1: 1e-4, L2: 1e-3}))(t)
	e, text := open(t, problem, 64<<20), string(cases.Must(model.MarshalText())(t))
	cases.Close(t, "outputs of\n"+text, outputs(t, e, params), naive.Forward(model, params, x), naive.Tolerance(model, params, x))
	if population := gaussian(model, 3); losses {
		cases.Close(t, "losses of\n"+text, evaluate(t, e, population, nil), onCPU(problem, population, nil), 1e-4)
	}
}

// The seeds are fixed, and few, because each model is compiled.
func TestRandomModelsMatchANaivePass(t *testing.T) {
	for _, seed := range seeds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			matchNaive(t, r, naive.Model(r), 1+r.IntN(130), seed%3 == 0)
		})
	}
}

func TestRandomGraphsAndLossesMatchANaivePass(t *testing.T) {
	for _, seed := range seeds() {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			model, n := naive.Graph(r), 1+r.IntN(130)
			params, x, y := naive.Params(r, model), naive.Values(r, n*model.Input().Size(), 1), naive.Values(r, n*model.Output().Size(), 1)
			loss := flat.Loss{Code: naive.RandomLoss(r, model.Output())}
			problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.New(n, x, y))(t), loss))(t)
			e, text := open(t, problem, 64<<20), string(cases.Must(problem.Model().MarshalText())(t))
			cases.Close(t, "outputs of\n"+text, outputs(t, e, params), naive.Forward(model, params, x), naive.Tolerance(model, params, x))
			population := gaussian(model, 3)
			cases.Close(t, "losses of\n"+text, evaluate(t, e, population, nil), onCPU(problem, population, nil), 1e-4)
		})
	}
}

func TestAveragesHaveTheSameBitsInAnyChunks(t *testing.T) {
	for _, code := range []string{"(out - average(out)) * y", "average(out * y) / average(y**2)"} {
		model := cases.Must(cases.Load(t, "loss-sharpe").Model.WithLoss(flat.Loss{Code: code}))(t)
		problem, population := problemOf(t, model, cases.Must(bench.RandomData(model, 301, 1))(t)), gaussian(model, 3)
		whole := evaluate(t, open(t, problem, small), population, nil)
		cases.Close(t, code, whole, onCPU(problem, population, nil), 1e-5)
		cases.Close(t, code+" in chunks", evaluate(t, open(t, problem, leastBudget(t, problem)), population, nil), whole, 0)
	}
}

func TestLayersOfSeveralWeightTilesAndChannelBlocks(t *testing.T) {
	for name, model := range map[string]*flat.Model{
		"dense": cases.Must(flat.New(flat.Shape{601}, flat.Dense{Out: 67, Act: flat.ReLU}, flat.Dense{Out: 512}, flat.Dense{Out: 17}))(t),
		"rows":  cases.Must(flat.New(flat.Shape{7, 300}, flat.Dense{Out: 35}, flat.Softmax{}))(t),
		"grouped and pooled": cases.Must(flat.New(flat.Shape{66, 5, 7},
			flat.Conv{Out: 70, Kernel: 3, Pad: 1, Groups: 2, Act: flat.ReLU}, flat.MaxPool{Kernel: 2}))(t),
		"wide window": cases.Must(flat.New(flat.Shape{6, 8, 11}, flat.Conv{Out: 19, Kernel: 7, Stride: 2, Pad: 2}))(t),
	} {
		t.Run(name, func(t *testing.T) { matchNaive(t, rand.New(rand.NewPCG(1, 2)), model, 65, true) })
	}
}

func TestFusedNormsChainsAndDiagonals(t *testing.T) {
	kicks := flat.Repeat{Times: 2, Act: flat.Tanh, Layers: []flat.Layer{
		flat.SympNet{Update: flat.P, H: 0.2, Width: 11}, flat.SympNet{Update: flat.Q, H: -0.1, Width: 8, Act: flat.Sin},
		flat.SympNet{Update: flat.Q, H: 0.1, Width: 1, Linear: true},
	}}
	for name, model := range map[string]*flat.Model{
		"state in registers": cases.Must(flat.New(flat.Shape{32}, kicks))(t),
		"state in memory":    cases.Must(flat.New(flat.Shape{34}, kicks))(t),
		"diagonals": cases.Must(flat.New(flat.Shape{7, 3}, flat.Diagonal{Out: 301, Sparsity: 0.5}, flat.Diagonal{Out: 130, Sparsity: 0.9},
			flat.LayerNorm{}, flat.Diagonal{Out: 131}, flat.Diagonal{Out: 1, Sparsity: 0.7, Softness: 1}))(t),
		"cropped sum": cases.Must(flat.New(flat.Shape{2, 7, 9},
			flat.Residual{Layers: []flat.Layer{flat.Conv{Out: 2, Kernel: 3, Pad: 1}}}, flat.BatchNorm{}, flat.MaxPool{Kernel: 2}))(t),
	} {
		t.Run(name, func(t *testing.T) { matchNaive(t, rand.New(rand.NewPCG(1, 2)), model, 33, true) })
	}
}

func TestANormOfEitherSignGoesBeforeThePool(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	model := cases.Must(flat.New(flat.Shape{2, 4, 4},
		flat.Conv{Out: 38, Kernel: 1, Groups: 2}, flat.BatchNorm{Mean: []float64{0.3}, Var: []float64{2}}, flat.MaxPool{Kernel: 2}))(t)
	params, x := naive.Values(r, model.Len(), 1), naive.Values(r, 3*model.Input().Size(), 1)
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.Unlabelled(3, x))(t), flat.Loss{Kind: flat.MSE}))(t)
	cases.Close(t, "outputs", outputs(t, open(t, problem, small), params), naive.Forward(model, params, x), 1e-5)
}

// With ones in V and one input, the outputs are the diagonals' weights.
func TestTheSoftTopKOfKnownScores(t *testing.T) {
	model := cases.Must(flat.New(flat.Shape{1}, flat.Diagonal{Out: 4, Sparsity: 0.5, Softness: 0.5}))(t)
	e := open(t, cases.Must(eval.NewProblem(model, cases.Must(dataset.Unlabelled(1, []float32{1}))(t), flat.Loss{Kind: flat.MSE}))(t), small)
	for _, c := range []struct{ scores, want []float32 }{
		{[]float32{0, 0, 0, 0}, []float32{0.5, 0.5, 0.5, 0.5}},
		{[]float32{-9, 0.25, 7, 0}, []float32{0, 0.75, 1, 0.25}},
		{[]float32{-3, -1, -4, -2}, []float32{0, 1, 0, 1}},
		{[]float32{3e38, -3e38, 0, 1e30}, []float32{1, 0, 0, 1}},
	} {
		cases.Close(t, fmt.Sprint(c.scores), outputs(t, e, append([]float32{1, 1, 1, 1}, c.scores...)), c.want, 1e-7)
	}
}

func TestAClassAtEachPosition(t *testing.T) {
	model := cases.Must(flat.New(flat.Shape{2, 3}, flat.Activate{}))(t)
	logits := dataset.Array{Shape: []int{1, 2, 3}, Floats: []float32{1, 0, 2, 0, 3, 2}}
	tail := func(x float64) float64 { return math.Log1p(math.Exp(x)) }
	for _, c := range []struct {
		kind   flat.LossKind
		labels dataset.Array
		want   float64
	}{
		{flat.CrossEntropy, dataset.Array{Shape: []int{1, 3}, Bytes: []uint8{0, 0, 1}}, (tail(-1) + tail(3) + tail(0)) / 3},
		{flat.CrossEntropy, dataset.Array{Shape: []int{1, 2, 3}, Floats: []float32{1, 0.5, 0, 0, 0.5, 1}}, (tail(-1) + (tail(3)+tail(-3))/2 + tail(0)) / 3},
		{flat.ErrorRate, dataset.Array{Shape: []int{1, 3}, Bytes: []uint8{0, 1, 1}}, 1.0 / 3},
	} {
		problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.FromArrays(logits, c.labels))(t), flat.Loss{Kind: c.kind}))(t)
		cases.Close(t, c.kind.String(), []float64{cases.Must(open(t, problem, small).Loss(nil))(t)}, []float64{c.want}, 1e-6)
	}
}

func TestAnInfiniteParameterSpoilsTheSameLossesAsOnTheCPU(t *testing.T) {
	finite := func(loss float64) bool { return !math.IsNaN(loss) && !math.IsInf(loss, 0) }
	cases.Each(t, func(t *testing.T, c cases.Case) {
		problem, dim := problemOf(t, c.Model, c.Data), c.Model.Len()
		rows := eval.NewRows(2, dim, slices.Repeat(c.Row(0), 2))
		rows.Row(0)[0], rows.Row(1)[dim-1] = float32(math.Inf(1)), float32(math.Inf(-1))
		want := onCPU(problem, rows, nil)
		for i, got := range evaluate(t, open(t, problem, small), rows, nil) {
			if finite(got) != finite(want[i]) {
				t.Errorf("vector %d: loss %v, want %v", i, got, want[i])
			}
		}
	})
}

// A strategy makes its members again on the host, so the card's must be the same.
func TestGaussianMembersHaveTheCPUsBits(t *testing.T) {
	if kernel.Must().Name == "go" {
		t.Skip("the plain Go kernels agree only to rounding")
	}
	runtime.LockOSThread()
	card := cases.Must(openDriver(0))(t)
	defer func() {
		if err := card.close(); err != nil {
			t.Error(err)
		}
	}()
	problem := loadProblem(t, "mlp-mnist")
	e, dim := cases.Must(newEngine(card, problem, 16<<20))(t), problem.Model().Len()
	const first, members = 1<<20 + 1, 6
	for variant := range uint64(4) {
		g := gaussian(problem.Model(), first+members)
		g.Sigma, g.Seed, g.Mirrored = naive.Values(rand.New(rand.NewPCG(variant, 0)), dim, 1), ^variant<<20, variant%2 == 1
		clear(g.Sigma[5:50])
		if variant >= 2 {
			g.Lower, g.Upper = slices.Repeat([]float32{-1}, dim), slices.Repeat([]float32{0.5}, dim)
		}
		e.generate(e.members, &eval.LowRank{Gaussian: *g}, &request{id: 1 + variant, done: first, taken: members})
		got, want := memory.As[float32](e.download(e.members, 4*dim*members)), make([]float32, dim)
		if err := e.finish(); err != nil {
			t.Fatal(err)
		}
		for i := range members {
			g.Member(first+i, want)
			cases.Close(t, fmt.Sprintf("variant %d, member %d", variant, i), got[i*dim:][:dim], want, 0)
		}
	}
}
