package eval_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestPool(t *testing.T) {
	for _, workers := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(workers), func(t *testing.T) {
			conformance.Run(t, conformance.Backend{New: func(t *testing.T, p *eval.Problem) eval.Evaluator {
				return cases.Must(eval.NewPool(p, workers))(t)
			}})
		})
	}
}

func TestFunc(t *testing.T) {
	conformance.Run(t, conformance.Backend{New: func(t *testing.T, p *eval.Problem) eval.Evaluator {
		return cases.Must(eval.Func(p.Model().Len(), 3, func() (eval.Objective, error) {
			w := p.NewWorkspace()
			return func(_ context.Context, params []float32, _ eval.Trial) (float64, error) { return w.Loss(params), nil }, nil
		}))(t)
	}})
}

func TestWorkspaceAndNetwork(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
		w, network, inputs := problem.NewWorkspace(), cases.Must(eval.NewNetwork(c.Model))(t), c.Data.Inputs().Float32s()
		outputs, forward, each := make([]float32, len(c.Output)), make([]float32, len(c.Output)), make([]float64, c.Data.Len())
		batch, loss, chosen := []int{3, 1, 3}, make([]float64, 2), make([]float32, 3*c.Model.Output().Size())
		if n := testing.AllocsPerRun(2, func() {
			loss[0], loss[1] = w.Loss(c.Row(0)), w.BatchLoss(c.Row(0), batch)
			w.SampleLosses(each, c.Row(0))
			w.Outputs(outputs, c.Row(0))
			w.BatchOutputs(chosen, c.Row(0), batch)
			network.Forward(forward, c.Row(0), inputs)
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
		cases.Close(t, "loss", loss[:1], c.Losses[:1], 1e-5)
		cases.Close(t, "outputs", outputs, c.Output, 2e-5)
		cases.Close(t, "Forward", forward, c.Output, 2e-5)

		mean := 0.0
		for _, v := range each {
			mean += v / float64(len(each))
		}
		if !strings.Contains(c.Model.Loss().Code, "average") {
			cases.Close(t, "batch", loss[1:], []float64{loss[0] + c.Model.Loss().Scale*((2*each[3]+each[1])/3-mean)}, 1e-9)
		}
		size := c.Model.Output().Size()
		cases.Close(t, "BatchOutputs", chosen, slices.Concat(outputs[3*size:][:size], outputs[size:][:size], outputs[3*size:][:size]), 0)

		pool := cases.Must(eval.NewPool(problem, 3))(t)
		if err := errors.Join(pool.Outputs(t.Context(), forward, c.Row(0)), pool.Close()); err != nil {
			t.Fatal(err)
		}
		cases.Close(t, "the pool's outputs", forward, outputs, 0)
	})
}

func TestDataTooLargeToTileOrToSumAtOnce(t *testing.T) {
	const n, width = 70_001, 501
	r := rand.New(rand.NewPCG(1, 2))
	x, y, want := make([]uint8, n*width), naive.Values(r, n, 1), 0.0
	for i := range n {
		x[i*width+i%width] = uint8(i)
		want += math.Pow(float64(uint8(i))*float64(i%width)-float64(y[i]), 2) / n
	}
	model, params := cases.Must(flat.New(flat.Shape{width}, flat.Dense{Out: 1, NoBias: true}))(t), make([]float32, width)
	for i := range params {
		params[i] = float32(i)
	}
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.New(n, x, y))(t), flat.Loss{Kind: flat.MSE}))(t)
	pool, losses := cases.Must(eval.NewPool(problem, 3))(t), make([]float64, 2)
	if err := errors.Join(pool.Evaluate(t.Context(), eval.NewRows(2, width, slices.Repeat(params, 2)), eval.Batch{}, losses), pool.Close()); err != nil {
		t.Fatal(err)
	}
	cases.Close(t, "closed form", losses, []float64{want, want}, 1e-7)
	cases.Close(t, "workspace", losses, slices.Repeat([]float64{problem.NewWorkspace().Loss(params)}, 2), 0)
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
		cases.Close(t, c.kind.String(), []float64{problem.NewWorkspace().Loss(nil)}, []float64{c.want}, 1e-6)
	}
}

func TestProblemRefusesWhatHasNoMeaning(t *testing.T) {
	for want, c := range map[string]struct {
		outputs int
		kind    flat.LossKind
		labels  []float32
	}{
		"names no loss":            {1, 0, []float32{0}},
		"use binary-cross-entropy": {1, flat.CrossEntropy, []float32{0}},
		"has the label -1":         {1, flat.BinaryCrossEntropy, []float32{-1}},
		"needs one class":          {2, flat.ErrorRate, []float32{0.5, 0.5}},
	} {
		model := cases.Must(flat.New(flat.Shape{1}, flat.Dense{Out: c.outputs}))(t)
		_, err := eval.NewProblem(model, cases.Must(dataset.New(1, []float32{1}, c.labels))(t), flat.Loss{Kind: c.kind})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFuncCancelsItsObjectives(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for want, fail := range []func() error{func() error { return errors.ErrUnsupported }, func() error { cancel(); return nil }} {
		waiting := make(chan struct{})
		f := cases.Must(eval.Func(1, 2, func() (eval.Objective, error) {
			return func(ctx context.Context, _ []float32, trial eval.Trial) (float64, error) {
				if trial.Member == 0 {
					<-waiting
					return 0, fail()
				}
				close(waiting)
				<-ctx.Done()
				return -1, nil
			}, nil
		}))(t)
		err := errors.Join(f.Evaluate(ctx, eval.NewRows(2, 1, nil), eval.Batch{}, make([]float64, 2)), f.Close())
		if !errors.Is(err, []error{errors.ErrUnsupported, context.Canceled}[want]) {
			t.Errorf("got %v", err)
		}
	}
}

func TestOneVectorIsCancelledInMidCall(t *testing.T) {
	c := cases.Load(t, "cnn-small")
	pool := cases.Must(eval.NewPool(cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t), 2))(t)
	for _, err := range []error{
		pool.Evaluate(conformance.CancelledLater(t, 4), eval.NewRows(1, pool.Dim(), c.Row(0)), eval.Batch{Samples: make([]int, 500)}, make([]float64, 1)),
		pool.Outputs(conformance.CancelledLater(t, 2), make([]float32, len(c.Output)), c.Row(0)),
	} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
	if err := pool.Close(); err != nil {
		t.Error(err)
	}
}

func TestFuncOutlivesItsObjective(t *testing.T) {
	var misbehave func() error
	f := cases.Must(eval.Func(1, 2, func() (eval.Objective, error) {
		return func(_ context.Context, _ []float32, trial eval.Trial) (float64, error) {
			return float64(trial.Seed) + float64(trial.Member), misbehave()
		}, nil
	}))(t)
	losses := make([]float64, 2)
	// Both workers must be alive to get past the barrier.
	both := func(then func() error) error {
		var barrier sync.WaitGroup
		barrier.Add(2)
		misbehave = func() error {
			barrier.Done()
			barrier.Wait()
			return then()
		}
		return f.Evaluate(t.Context(), eval.NewRows(2, 1, nil), eval.Batch{Seed: 10}, losses)
	}
	if err := both(func() error { panic("boom") }); err == nil || !strings.Contains(err.Error(), "eval_test.go") || !strings.Contains(err.Error(), "boom") {
		t.Errorf("a panic returns %v", err)
	}
	if err := both(func() error { return errors.ErrUnsupported }); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an error returns %v", err)
	}
	var caller sync.WaitGroup
	caller.Go(func() { t.Error(both(func() error { runtime.Goexit(); return nil })) })
	caller.Wait()
	if err := errors.Join(both(func() error { return nil }), f.Close()); err != nil || losses[0] != 10 || losses[1] != 11 {
		t.Errorf("afterwards: %v, %v", losses, err)
	}
}

func TestSharingAWorkspacePanicsWithAMessage(t *testing.T) {
	c := cases.Load(t, "mlp-tiny")
	problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
	w, network := problem.NewWorkspace(), cases.Must(eval.NewNetwork(c.Model))(t)
	for name, call := range map[string]func() float64{
		"Workspace": func() float64 { return w.Loss(c.Row(0)) },
		"Network": func() float64 {
			var out [4]float32
			network.Forward(out[:], c.Row(0), c.Data.Inputs().Floats[:4])
			return float64(out[0])
		},
	} {
		want := call()
		var caught atomic.Bool
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				defer func() {
					if r := recover(); !caught.Swap(true) && !strings.HasPrefix(fmt.Sprint(r), "nograd: two goroutines are using one "+name) {
						t.Errorf("got the panic %v", r)
					}
				}()
				for !caught.Load() && call() == want {
				}
			})
		}
		both.Wait()
	}
}
