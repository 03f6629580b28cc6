package bench_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func randomProblem(t cases.T, model *flat.Model, samples int) *eval.Problem {
	t.Helper()
	data := cases.Must(bench.RandomData(model, samples, 1))(t)
	return cases.Must(eval.NewProblem(model, data, flat.Loss{}))(t)
}

func newPool(t testing.TB, problem *eval.Problem) *eval.Pool {
	t.Helper()
	return conformance.Closing(t, cases.Must(eval.NewPool(problem, 0))(t))
}

func gaussian(model *flat.Model, size int) *eval.Gaussian {
	return &eval.Gaussian{Mean: model.Init(1), Sigma: slices.Repeat([]float32{0.01}, model.Len()), Size: size, Mirrored: true}
}

func TestWorkloads(t *testing.T) {
	// The multiply-adds are those that feed the loss, counted from the layers' shapes.
	want := map[string]struct {
		multiplyAdds float64
		bytes        bool
	}{
		"cnn-small":  {16*24*24*25 + 8*6*6*16*9 + 72*10, true},
		"lenet5":     {6*24*24*25 + 16*8*8*6*25 + 256*120 + 120*84 + 84*10, true},
		"mlp-mnist":  {784*32 + 32*10, true},
		"mlp-tiny":   {4*32 + 32*16 + 16*4, false},
		"sympnet":    {150 * 2, false},
		"wide-bytes": {4000*64 + 64*2, true},

		"sympnet-formula":  {150 * 2, false},
		"gru-small":        {50*3*24*(4+24) + 24*5, false},
		"transformer-tiny": {2*16*(4*32*32+2*32*64+2*16*32) + 16*32*20, false},
		"swingup":          {1000 * (5*64 + 64*64 + 64), false},
	}
	workloads := bench.Workloads()
	if len(workloads) != len(want) {
		t.Fatalf("%d workloads, want %d", len(workloads), len(want))
	}
	for _, w := range workloads {
		t.Run(w.Name, func(t *testing.T) {
			const samples, members = 20, 4
			problem := randomProblem(t, w.Model, samples)
			if got := problem.Data().Inputs().Bytes != nil; got != want[w.Name].bytes {
				t.Errorf("inputs are bytes: %t, want %t", got, want[w.Name].bytes)
			}
			flops := 2 * want[w.Name].multiplyAdds * samples
			checkFree(t, bench.Measure(problem, w.Model.Init(1), time.Millisecond), flops)
			m, err := bench.MeasurePopulation(t.Context(), problem, newPool(t, problem), gaussian(w.Model, members), 20*time.Millisecond)
			checkFree(t, cases.Must(m, err)(t), members*flops)
		})
	}
}

// checkFree checks a measurement of that many operations and no allocation.
func checkFree(t *testing.T, m bench.Measurement, flops float64) {
	t.Helper()
	if m.Allocs != 0 || m.Bytes != 0 {
		t.Errorf("%d allocations and %d bytes a call, want none", m.Allocs, m.Bytes)
	}
	if got := m.GFLOPS * 1e9 * m.Time.Seconds(); math.Abs(got/flops-1) > 1e-9 {
		t.Errorf("rate × time is %g operations, want %g", got, flops)
	}
}

var garbage []byte

func TestMeasurementCountsAllocations(t *testing.T) {
	model := bench.Workloads()[0].Model
	evaluator := cases.Must(eval.Func(model.Len(), 1, func() (eval.Objective, error) {
		return func(context.Context, []float32, eval.Trial) (float64, error) {
			garbage = make([]byte, 1024)
			return float64(len(garbage)), nil
		}, nil
	}))(t)
	conformance.Closing(t, evaluator)
	m, err := bench.MeasurePopulation(t.Context(), randomProblem(t, model, 1), evaluator, gaussian(model, 6), 5*time.Millisecond)
	if err != nil || m.Allocs != 6 || m.Bytes != 6*1024 {
		t.Errorf("got %+v and error %v, want 6 allocations of 1024 bytes", m, err)
	}
}

func TestMeasurePopulationIsCancelled(t *testing.T) {
	model := bench.Workloads()[0].Model
	problem := randomProblem(t, model, 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := bench.MeasurePopulation(ctx, problem, newPool(t, problem), gaussian(model, 2), time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v, want %v", err, context.Canceled)
	}
}

func TestRandomDataSuitsAnyModel(t *testing.T) {
	kinds := []flat.LossKind{flat.MSE, flat.MAE, flat.Huber, flat.BinaryCrossEntropy, flat.CrossEntropy, flat.ErrorRate}
	rapid.Check(t, func(t *rapid.T) {
		model := naive.Model(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "model"), 0)))
		suitable := kinds
		if model.Output()[0] < 2 {
			suitable = kinds[:4]
		}
		model = cases.Must(model.WithLoss(flat.Loss{Kind: rapid.SampledFrom(suitable).Draw(t, "loss")}))(t)
		samples := rapid.IntRange(1, 20).Draw(t, "samples")
		problem := randomProblem(t, model, samples)
		loss := problem.NewWorkspace().Loss(model.Init(1))
		if n := problem.Data().Len(); n != samples || !(loss >= 0) || math.IsInf(loss, 0) {
			t.Fatalf("%d samples with the loss %g, want %d with a finite loss", n, loss, samples)
		}
	})
}

func TestRandomDataFollowsSeed(t *testing.T) {
	for _, w := range bench.Workloads() {
		if _, simulates := w.Model.Simulator(); simulates {
			continue
		}
		draw := func(seed uint64) any { return cases.Must(bench.RandomData(w.Model, 5, seed))(t) }
		if first := draw(1); !reflect.DeepEqual(first, draw(1)) || reflect.DeepEqual(first, draw(2)) {
			t.Errorf("%s: the data is not a function of the seed", w.Name)
		}
	}
}

func TestRandomDataRefuses(t *testing.T) {
	model := bench.Workloads()[0].Model
	for _, test := range []struct {
		model   *flat.Model
		samples int
		want    string
	}{
		{model, 0, "expected 1 to"},
		{model, math.MaxInt, "expected 1 to"},
		{cases.Must(flat.New(flat.Shape{2}, flat.Dense{Out: 1}))(t), 1, "no loss"},
	} {
		if _, err := bench.RandomData(test.model, test.samples, 1); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%d samples: got error %v, want one with %q", test.samples, err, test.want)
		}
	}
}
