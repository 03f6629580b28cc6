//go:build cuda

package gpu

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Backend{Tolerance: 2e-5, New: func(t *testing.T, p *eval.Problem) eval.Evaluator {
		return cases.Must(New(p, Options{Memory: small}))(t)
	}})
}

func TestLossAndOutputsMatchPyTorch(t *testing.T) {
	cases.Each(t, func(t *testing.T, c cases.Case) {
		e, loss, got := open(t, problemOf(t, c.Model, c.Data), small), make([]float64, 1), make([]float32, len(c.Output))
		if n := cases.Allocs(2, func() {
			var err error
			loss[0], err = e.Loss(c.Row(0))
			if err := errors.Join(err, e.Outputs(t.Context(), got, c.Row(0))); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%v allocations", n)
		}
		cases.Close(t, "loss", loss, c.Losses[:1], 1e-5)
		cases.Close(t, "outputs", got, c.Output, 2e-5)
	})
}

func TestManyGoroutinesAllocateNothingOnTheCard(t *testing.T) {
	const goroutines, calls = 256, 100
	problem := loadProblem(t, "linear")
	e, rows := open(t, problem, small), rowsOf(gaussian(problem.Model(), goroutines*calls))
	got, before := make([]float64, rows.Len()), standin.Count()
	var group sync.WaitGroup
	for g := range goroutines {
		group.Go(func() {
			for i := g * calls; i < (g+1)*calls; i++ {
				var err error
				if got[i], err = e.Loss(rows.Row(i)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
	cases.Close(t, "losses", got, onCPU(problem, rows, nil), 1e-6)
	if after := standin.Count(); after.Allocations != before.Allocations || after.DeviceBytes > small {
		t.Errorf("the driver's counters went from %+v to %+v", before, after)
	}
}

// hooked calls a function, while the card waits, before making each member.
type hooked struct {
	eval.Population
	before func()
}

func (h hooked) Member(i int, dst []float32) {
	h.before()
	h.Population.Member(i, dst)
}

// together makes calls while the card is busy with one more, so that they all wait in the queue, in order.
func together(t *testing.T, e *Evaluator, calls ...func() error) []error {
	busy, release, errs := make(chan struct{}), make(chan struct{}), make([]error, len(calls))
	var group sync.WaitGroup
	group.Go(func() {
		blocker := hooked{eval.NewRows(1, e.Dim(), nil), func() { close(busy); <-release }}
		if err := e.Evaluate(t.Context(), blocker, eval.Batch{}, make([]float64, 1)); err != nil {
			t.Error(err)
		}
	})
	<-busy
	for i, call := range calls {
		group.Go(func() { errs[i] = call() })
		for waiting := 0; waiting <= i; runtime.Gosched() {
			e.queue.mu.Lock()
			waiting = len(e.queue.waiting)
			e.queue.mu.Unlock()
		}
	}
	close(release)
	group.Wait()
	return errs
}

func TestWaitingCallsShareLaunches(t *testing.T) {
	problem := loadProblem(t, "mlp-tiny")
	e, rows := open(t, problem, small), rowsOf(gaussian(problem.Model(), 40))
	alone, merged := make([]float64, rows.Len()), make([]float64, rows.Len())
	var calls []func() error
	var each int64
	for i := range alone {
		before := standin.Count().Launches
		alone[i] = cases.Must(e.Loss(rows.Row(i)))(t)
		each = standin.Count().Launches - before
		calls = append(calls, func() (err error) {
			merged[i], err = e.Loss(rows.Row(i))
			return err
		})
	}
	before := standin.Count().Launches
	if err := errors.Join(together(t, e, calls...)...); err != nil {
		t.Fatal(err)
	}
	cases.Close(t, "merged", merged, alone, 0)
	if got := standin.Count().Launches - before; got != 2*each {
		t.Errorf("one call and then %d took %d launches; one call takes %d", len(calls), got, each)
	}
}

func TestCallsOfEveryKindInOneQueue(t *testing.T) {
	problem := loadProblem(t, "mlp-tiny")
	e, first, second := open(t, problem, 1<<20), gaussian(problem.Model(), 150), gaussian(problem.Model(), 90)
	second.Seed, second.Mean, second.Mirrored = 3, problem.Model().Init(3), true
	cause := errors.New("no such member")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	jobs := []struct {
		ctx        context.Context
		population eval.Population
		batch      []int
		err        error
	}{
		{t.Context(), hooked{gaussian(problem.Model(), 2), cancel}, nil, nil},
		{t.Context(), hooked{first, func() { panic(cause) }}, []int{4, 4, 1}, cause},
		{t.Context(), hooked{first, runtime.Goexit}, nil, errExited},
		{t.Context(), hooked{second, func() {}}, nil, nil},
		{ctx, gaussian(problem.Model(), 3), nil, context.Canceled},
		{t.Context(), first, nil, nil},
		{t.Context(), second, []int{4, 4, 1}, nil},
		{t.Context(), rowsOf(second), nil, nil},
		{t.Context(), first, []int{4, 4, 2}, nil},
		{t.Context(), second, nil, nil},
	}
	got, predicted := make([][]float64, len(jobs)), make([]float32, e.Samples()*e.outputs)
	var calls []func() error
	for i, job := range jobs {
		got[i] = make([]float64, job.population.Len())
		calls = append(calls, func() error { return e.Evaluate(job.ctx, job.population, eval.Batch{Samples: job.batch}, got[i]) })
	}
	errs := together(t, e, append(calls, func() error { return e.Outputs(t.Context(), predicted, first.Mean) })...)
	for i, job := range jobs {
		if !errors.Is(errs[i], job.err) {
			t.Errorf("call %d returns %v, want %v", i, errs[i], job.err)
		} else if job.err == nil {
			cases.Close(t, fmt.Sprint("call ", i), got[i], evaluate(t, e, job.population, job.batch), 0)
		}
	}
	cases.Close(t, "outputs", predicted, outputs(t, e, first.Mean), 0)
}

func TestCloseFinishesTheCallsInProgress(t *testing.T) {
	problem := loadProblem(t, "mlp-tiny")
	e, population := open(t, problem, leastBudget(t, problem)), gaussian(problem.Model(), 20)
	closed := make(chan error)
	startClosing := sync.OnceFunc(func() { go func() { closed <- e.Close() }() })
	cases.Close(t, "losses", evaluate(t, e, hooked{population, startClosing}, nil), onCPU(problem, population, nil), 1e-5)
	if err := <-closed; err != nil {
		t.Error(err)
	}
}

func TestTheBudgetChangesNoBit(t *testing.T) {
	for name, samples := range map[string]int{"mlp-tiny": 5001, "normalize-padded": 1001, "diagonal-wide": 1001} {
		t.Run(name, func(t *testing.T) {
			model := cases.Load(t, name).Model
			problem := problemOf(t, model, cases.Must(bench.RandomData(model, samples, 1))(t))
			population, batch := gaussian(model, 3), make([]int, 333)
			dataset.NewSampler(samples).Draw(batch, 1)
			crowd := gaussian(model, 2+int(leastBudget(t, problem))/4/model.Len())
			results := func(e *Evaluator) []float64 {
				return slices.Concat(evaluate(t, e, population, nil), evaluate(t, e, rowsOf(population), batch),
					evaluate(t, e, crowd, batch[:5]), evaluate(t, e, rowsOf(crowd), batch[:5]))
			}
			roomy := open(t, problem, 64<<20)
			want, wantOutputs := results(roomy), outputs(t, roomy, population.Mean)
			cases.Close(t, "the CPU's losses", want[:6], append(onCPU(problem, population, nil), onCPU(problem, population, batch)...), 1e-5)

			least, data := leastBudget(t, problem), int64(len(array.Memory(problem.Data().Inputs())))
			if least >= data {
				t.Errorf("the least budget, %d bytes, holds all the data", least)
			}
			for _, budget := range []int64{least, least + data/2, 2*least + data, least + 5*data, 30 * least} {
				e := open(t, problem, budget)
				cases.Close(t, fmt.Sprint("losses in ", budget), results(e), want, 0)
				cases.Close(t, fmt.Sprint("outputs in ", budget), outputs(t, e, population.Mean), wantOutputs, 0)
				if e.Bytes() > budget {
					t.Errorf("%d bytes of a budget of %d", e.Bytes(), budget)
				}
			}
		})
	}
}

func TestMoreThanThePinnedBufferHolds(t *testing.T) {
	model := cases.Load(t, "mlp-mnist").Model
	x := cases.Must(bench.RandomData(model, pinnedBytes/model.Input().Size()+99, 1))(t)
	problem, rows := problemOf(t, model, x), rowsOf(gaussian(model, pinnedBytes/4/model.Len()+3))
	batch := []int{0, x.Len() - 1, x.Len() - 99}
	e, want := open(t, problem, 256<<20), onCPU(problem, rows, batch)
	cases.Close(t, "losses", evaluate(t, e, rows, batch), want, 1e-5)
	cases.Close(t, "losses of members made on demand", evaluate(t, e, hooked{rows, func() {}}, batch), want, 1e-5)
}

func TestASearchFollowsTheCPUs(t *testing.T) {
	problem := loadProblem(t, "loss-huber")
	start := problem.Model().Init(1)
	run := func(e eval.Evaluator) search.Result {
		strategy := cases.Must(search.New(slices.Clone(start), search.Config{Population: 32, Seed: 1}))(t)
		return cases.Must(search.Run(t.Context(), e, strategy, search.Options{Evals: 3200, Batch: 32}))(t)
	}
	pool := cases.Must(eval.NewPool(problem, 1))(t)
	got, want, w := run(open(t, problem, small)), run(pool), problem.NewWorkspace()
	if err := pool.Close(); err != nil {
		t.Error(err)
	}
	cases.Close(t, "the best vector's loss", []float64{got.Loss}, []float64{w.Loss(got.Best)}, 1e-5)
	// Rounding may swap two ranks, after which the runs differ.
	if first := w.Loss(start); want.Loss > 0.95*first || first-got.Loss < 0.7*(first-want.Loss) {
		t.Errorf("from %v, the loss fell to %v on the card and to %v on the CPU", first, got.Loss, want.Loss)
	}
}

func TestRefusals(t *testing.T) {
	c := cases.Load(t, "linear")
	problem := problemOf(t, c.Model, c.Data)
	for want, options := range map[string]Options{
		"no CUDA card 999":  {Device: 999},
		"no CUDA card -1":   {Device: -1},
		"is -1 bytes":       {Memory: -1},
		"but the card has ": {Memory: 1 << 50},
	} {
		if _, err := New(problem, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	e := open(t, problemOf(t, c.Model, cases.Must(dataset.FromArrays(c.Data.Inputs(), dataset.Array{}))(t)), small)
	_, err := e.Loss(c.Row(0))
	for _, err := range []error{err, e.Evaluate(t.Context(), gaussian(c.Model, 1), eval.Batch{}, make([]float64, 1))} {
		if !errors.Is(err, check.ErrNoLabels) {
			t.Errorf("without labels: got %v", err)
		}
	}
	cases.Close(t, "outputs without labels", outputs(t, e, c.Row(0)), c.Output, 2e-5)
}
