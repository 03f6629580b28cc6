package eval_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// A map is symplectic if its Jacobian J keeps Ω: JᵀΩJ = Ω.
func TestASympNetIsSymplectic(t *testing.T) {
	const dim, step = 3, 1.0 / 128
	model := cases.Must(flat.New(flat.Shape{2 * dim}, flat.Repeat{Times: 2, Layers: []flat.Layer{
		flat.SympNet{Update: flat.P, H: 0.5, Width: 5}, flat.SympNet{Update: flat.Q, H: 0.5, Width: 4, Act: flat.Sigmoid},
	}}))(t)
	r := rand.New(rand.NewPCG(1, 2))
	network, params, point := cases.Must(eval.NewNetwork(model))(t), naive.Values(r, model.Len(), 0.7), naive.Values(r, 2*dim, 1)
	var columns [2 * dim][2 * dim]float64
	for j := range columns {
		x, y := slices.Repeat(point, 2), make([]float32, 4*dim)
		x[j], x[2*dim+j] = x[j]+step, x[j]-step
		network.Forward(y, params, x)
		for i := range columns {
			columns[j][i] = float64(y[i]-y[2*dim+i]) / (2 * step)
		}
	}
	if math.Abs(columns[0][1]) < 0.01 {
		t.Fatalf("the map does not couple the dimensions: %v", columns)
	}
	for a := range columns {
		for b := range columns {
			form := 0.0
			for i := range dim {
				form += columns[a][i]*columns[b][dim+i] - columns[a][dim+i]*columns[b][i]
			}
			if want := map[int]float64{dim: 1, -dim: -1}[b-a]; math.Abs(form-want) > 1e-3 {
				t.Errorf("entry (%d, %d) is %g, want %g", a, b, form, want)
			}
		}
	}
}

func TestAPoolFitsItsBudgetAndKeepsItsBits(t *testing.T) {
	c := cases.Load(t, "lenet5")
	problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
	each := cases.Must(eval.SizePool(c.Model, 1, 0))(t).WorkerBytes
	for memory, workers := range map[int64]int{100 * each: 8, 3*each + 1: 3, each - 1: 1} {
		pool, losses := cases.Must(eval.NewPoolWithin(problem, 8, memory))(t), make([]float64, 1)
		_, cacheErr := pool.NewCache()
		err := errors.Join(pool.Evaluate(t.Context(), eval.NewRows(1, pool.Dim(), c.Row(0)), eval.Batch{}, losses), pool.Close())
		if err != nil || pool.Workers() != workers || losses[0] != problem.NewWorkspace().Loss(c.Row(0)) || (cacheErr == nil) != (workers == 8) {
			t.Errorf("in %d bytes: %d workers, loss %v, errors %v and %v", memory, pool.Workers(), losses, err, cacheErr)
		}
	}
	if _, err := eval.NewPoolWithin(problem, 8, 1000); err == nil || !strings.Contains(err.Error(), "1,000 bytes, but one worker needs") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkForward runs a policy on one observation, beside the same pass through gonum.
func BenchmarkForward(b *testing.B) {
	hidden := flat.Dense{Out: 64, Act: flat.Tanh}
	model := cases.Must(flat.New(flat.Shape{64}, hidden, hidden, flat.Dense{Out: 8}))(b)
	params, input := model.Init(1), naive.Values(rand.New(rand.NewPCG(1, 2)), 64, 1)
	network, ours := cases.Must(eval.NewNetwork(model))(b), make([]float32, 8)
	b.Run("nograd", func(b *testing.B) {
		for b.Loop() {
			network.Forward(ours, params, input)
		}
	})
	b.Run("blas32", func(b *testing.B) {
		nodes, values := model.Nodes(), [][]float32{input, make([]float32, 64), make([]float32, 64), make([]float32, 8)}
		for b.Loop() {
			for i, node := range nodes {
				x, y := values[i], values[i+1]
				copy(y, params[node.Tensors[1].Offset:])
				weights := blas32.General{Rows: len(y), Cols: len(x), Stride: len(x), Data: params[node.Tensors[0].Offset:]}
				blas32.Gemv(blas.NoTrans, 1, weights, blas32.Vector{N: len(x), Inc: 1, Data: x}, 1, blas32.Vector{N: len(y), Inc: 1, Data: y})
				for k := 0; node.Act == flat.Tanh && k < len(y); k++ {
					y[k] = float32(math.Tanh(float64(y[k])))
				}
			}
		}
		network.Forward(ours, params, input)
		cases.Close(b, "outputs", ours, values[3], 1e-5)
	})
}
