package eval_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

// walk proposes, accepts, rejects and cancels at random, and compares every loss with a full evaluation's.
func walk(test *testing.T, t cases.T, r *rand.Rand, problem *eval.Problem) {
	pool := cases.Must(eval.NewPool(problem, 1+r.IntN(3)))(t)
	defer func() { _ = pool.Close() }()
	cache, w, current := cases.Must(pool.NewCache())(t), problem.NewWorkspace(), naive.Params(r, problem.Model())
	for step := range 40 {
		params := slices.Clone(current)
		for range min(len(params), r.IntN(1+r.IntN(6))) {
			params[r.IntN(len(params))] += []float32{0.3, -0.2, float32(math.NaN())}[r.IntN(41)/20]
		}
		ctx := test.Context()
		if r.IntN(10) == 0 {
			ctx = conformance.CancelledLater(test, r.Int64N(6))
		}
		got, err := cache.Propose(ctx, params)
		if errors.Is(err, context.Canceled) {
			continue
		}
		if want := w.Loss(params); err != nil || got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
			t.Fatalf("step %d: loss %v and error %v, want %v, on\n%s", step, got, err, want, cases.Must(problem.Model().MarshalText())(t))
		}
		if choice := r.IntN(5); choice < 2 && !math.IsNaN(got) {
			cache.Accept()
			current = params
		} else if choice < 4 {
			cache.Reject()
		}
	}
}

func TestCacheEqualsAFullEvaluationOnRandomModels(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		model := cases.Must(naive.Model(r).WithLoss(flat.Loss{Kind: flat.MSE, L2: 0.1 * float64(r.IntN(2))}))(t)
		data := cases.Must(bench.RandomData(model, 1+r.IntN(150), 1))(t)
		walk(test, t, r, cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t))
	})
}

func TestCacheEqualsAFullEvaluationOnRandomGraphs(test *testing.T) {
	rapid.Check(test, func(t *rapid.T) {
		r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		model := naive.Graph(r)
		model = cases.Must(model.WithLoss(flat.Loss{Code: naive.RandomLoss(r, model.Output())}))(t)
		data := cases.Must(bench.RandomData(model, 1+r.IntN(150), 1))(t)
		walk(test, t, r, cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t))
	})
}

func TestCacheReadsAWideInputFromTheData(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, input := range []string{"[784]", "[1001]", "[3, 25, 24]"} {
		model := parseKind(t, "{input: "+input+", loss: mse, layers: [{type: normalize, mean: 9, std: 255}, flatten, {type: dense, out: 12}, {type: batchnorm, act: relu}, {type: dense, out: 1}]}")
		const samples = 150
		floats, bytes := naive.Values(r, samples*model.Input().Size(), 100), make([]uint8, samples*model.Input().Size())
		for i := range bytes {
			bytes[i] = uint8(r.Uint32())
		}
		labels := naive.Values(r, samples, 1)
		for _, data := range []*dataset.Set{cases.Must(dataset.New(samples, floats, labels))(t), cases.Must(dataset.New(samples, bytes, labels))(t)} {
			walk(t, t, r, cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t))
		}
	}
}

func TestCacheOnEveryCase(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
		walk(t, t, rand.New(rand.NewPCG(1, 2)), problem)

		pool := cases.Must(eval.NewPool(problem, 2))(t)
		cache := cases.Must(pool.NewCache())(t)
		var err error
		if n := cases.Allocs(5, func() {
			c.Row(0)[0]++
			_, err = cache.Propose(t.Context(), c.Row(0))
			cache.Accept()
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
		if err := errors.Join(err, pool.Close()); err != nil {
			t.Error(err)
		}
	})
}

func TestCachesHelpOnlyWhereTheyFitAndSaveWork(t *testing.T) {
	for _, c := range []struct {
		name                     string
		samples, caches, changed int
		want                     bool
	}{
		{"cnn-small", 2048, 1, 1, true},
		{"mlp-mnist", 2048, 4, 2, true},
		{"cnn-small", 2048, 1, 1000, false},
		{"cnn-small", 2048, 1000, 1, false},
		{"linear", 64, 1, 1, false},
	} {
		model := cases.Load(t, c.name).Model
		pool := cases.Must(eval.NewPool(cases.Must(eval.NewProblem(model, cases.Must(bench.RandomData(model, c.samples, 1))(t), flat.Loss{}))(t), 2))(t)
		if got, err := pool.CachesHelp(c.caches, c.changed), pool.Close(); got != c.want || err != nil {
			t.Errorf("%+v: got %t, %v", c, got, err)
		}
	}
}
