package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/golden"
)

// Every job gives the same bits, so no test of losses would notice if a fast one were no longer chosen.
// These tests watch the jobs that reach the crew.

const (
	tinyNet  = "input: [4]\nlayers: [{type: dense, out: 8, act: tanh}, {type: dense, out: 2}]\nloss: mse"
	wideNet  = "input: [100]\nlayers: [{type: dense, out: 200, act: relu}, {type: dense, out: 10}]\nloss: mse"
	centered = "input: [100]\nlayers: [{type: dense, out: 200}]\nloss: {type: formula, code: '(out - average(out) - y)**2'}"
	policy   = `
input: [2]
layers: [{type: dense, out: 16, act: tanh}, {type: dense, out: 1}]
simulator: {steps: 10, start: 'x = 1; v = 0', observe: '[x, v]', step: 'v += out[0] - sin(x); x += v; loss = x * x'}`
)

// A scenario is one call of a pool of two workers.
type scenario struct {
	name, model    string
	samples, batch int // a batch of zero is all samples
	members        int

	mirrored, lowRank, bounded bool
	frozen                     string // a layer's name

	// The budget, in multiples of what the workers take. Zero is none.
	budget int64
}

var scenarios = []scenario{
	{name: "a large population", model: wideNet, samples: 64, members: 16},
	{name: "one vector on many samples", model: wideNet, samples: 512, members: 1},
	{name: "one vector whose loss has averages", model: centered, samples: 512, members: 1},
	{name: "one vector with too little work to share", model: tinyNet, samples: 64, members: 1},

	{name: "a small net on one sample", model: tinyNet, samples: 64, batch: 1, members: 64},
	{name: "the same, with no memory to spare", model: tinyNet, samples: 64, batch: 1, members: 64, budget: 1},
	{name: "a policy on one episode", model: policy, samples: 1, members: 64},
	{name: "a policy on 16 episodes", model: policy, samples: 16, members: 64},

	{name: "mirrored pairs on a small batch", model: wideNet, samples: 64, batch: 16, members: 16, mirrored: true},
	{name: "the same, with no memory to spare", model: wideNet, samples: 64, batch: 16, members: 16, mirrored: true, budget: 1},

	{name: "a frozen first layer", model: wideNet, samples: 512, batch: 32, members: 16, frozen: "dense1"},
	{name: "the same, mirrored", model: wideNet, samples: 512, batch: 32, members: 16, frozen: "dense1", mirrored: true},
	{name: "with no room for all features", model: wideNet, samples: 4096, batch: 32, members: 16, frozen: "dense1", budget: 4},
	{name: "with no room for more workspaces", model: wideNet, samples: 512, batch: 32, members: 16, frozen: "dense1", budget: 1},
	{name: "a small frozen net on one sample", model: tinyNet, samples: 64, batch: 1, members: 64, frozen: "dense1"},
	{name: "a frozen last layer", model: wideNet, samples: 512, batch: 32, members: 16, frozen: "dense2"},

	{name: "low rank, in two blocks", model: wideNet, samples: 64, batch: 16, members: 560, mirrored: true, lowRank: true},
	{name: "low rank within bounds", model: wideNet, samples: 64, batch: 16, members: 16, lowRank: true, bounded: true},
	{name: "low rank after a frozen layer", model: wideNet, samples: 64, batch: 16, members: 16, lowRank: true, frozen: "dense1"},
}

// The plain Go kernels run on any CPU, and the choice depends on a set through its lanes alone.
func TestGoldenSchedules(t *testing.T) {
	for _, lanes := range []int{8, 16} {
		var log strings.Builder
		for _, s := range scenarios {
			fmt.Fprintf(&log, "%s:\n", s.name)
			s.run(t, kernel.Plain(lanes), &log)
		}
		golden.Check(t, fmt.Sprintf("schedules-%d-lanes", lanes), log.String())
	}
}

func (s scenario) run(t *testing.T, set *kernel.Set, log *strings.Builder) {
	pool := s.newPool(t, set)
	run, phase := pool.runJob, "  when frozen, "
	pool.runJob = func(ctx context.Context, job crew.Job, items, workers int) error {
		fmt.Fprintf(log, "%s%s; items %d, workers %d\n", phase, describe(job), items, min(items, workers))
		return run(ctx, job, items, workers)
	}
	population, frozen := s.population(t, pool.problem.model)
	var e Evaluator = pool
	if frozen != nil {
		e = cases.Must(pool.Freeze(t.Context(), pool.problem.model.Init(1), frozen))(t)
	}
	phase = "  "
	cases.Must(0, e.Evaluate(t.Context(), population, s.firstSamples(), make([]float64, s.members)))(t)
}

func (s scenario) firstSamples() (batch Batch) {
	for i := range s.batch {
		batch.Samples = append(batch.Samples, i)
	}
	return batch
}

func (s scenario) newPool(t *testing.T, set *kernel.Set) *Pool {
	const workers = 2
	model := cases.Must(flat.Parse([]byte(s.model)))(t)
	data := cases.Must(dataset.Episodes(s.samples))(t)
	if _, simulates := model.Simulator(); !simulates {
		x, y := make([]float32, s.samples*model.Input().Size()), make([]float32, s.samples*model.Output().Size())
		for i := range x {
			x[i] = float32(i%13) / 13
		}
		data = cases.Must(dataset.New(s.samples, x, y))(t)
	}
	problem := cases.Must(newProblem(model, data, set))(t)
	pool := cases.Must(NewPoolWithin(problem, workers, s.budget*workers*problem.program.WorkerBytes()))(t)
	t.Cleanup(func() { cases.Must(0, pool.Close())(t) })
	return pool
}

func (s scenario) population(t *testing.T, model *flat.Model) (_ Population, frozen []bool) {
	sigma := slices.Repeat([]float32{0.1}, model.Len())
	g := Gaussian{Mean: model.Init(1), Sigma: sigma, Size: s.members, Mirrored: s.mirrored}
	if s.bounded {
		g.Lower, g.Upper = slices.Repeat([]float32{-9}, model.Len()), slices.Repeat([]float32{9}, model.Len())
	}
	if s.frozen != "" {
		frozen = cases.Must(model.Mask(s.frozen))(t)
	}
	for i := range frozen {
		if frozen[i] {
			g.Sigma[i] = 0
		}
	}
	if s.lowRank {
		return &LowRank{Gaussian: g, Matrices: Matrices(model), Rank: 1}, frozen
	}
	return &g, frozen
}

// describe says what a job that is about to run will do.
func describe(job crew.Job) string {
	work := func(e *executor) string {
		products, drawn := plan.Of(e.problem.graph).MultiplyAdds(), spanned(e.problem.varying)
		return fmt.Sprintf("%d multiply-adds, %d parameters drawn", products, drawn)
	}
	switch j := job.(type) {
	case *memberJob:
		return "by member: " + work(j.executor)
	case *sampleJob:
		return "by sample: " + work(j.executor)
	case *mirrorJob:
		return "by mirrored pair: " + work(j.executor)
	case *pairJob:
		kind := "each with whole packs"
		if j.pairing == j.pairings[0] {
			kind = "with their parameters in the lanes"
		}
		return fmt.Sprintf("side by side: %d members in a tile, %s", j.perTile, kind)
	case *outputJob:
		return fmt.Sprintf("shared front: %d features of %d samples", j.arenas[0].OutputSize(), j.inputs.Len())
	}
	return fmt.Sprintf("%T", job)
}

func TestAFrozenPoolHoldsTheBudgetUntilItIsClosed(t *testing.T) {
	for times, wantCache := range map[int64]bool{0: true, 4: false} {
		s := scenario{model: wideNet, samples: 8192, batch: 3, members: 2, frozen: "dense1", budget: times}
		pool := s.newPool(t, kernel.Must())
		population, frozen := s.population(t, pool.problem.model)
		before := pool.budget
		e := cases.Must(pool.Freeze(t.Context(), pool.problem.model.Init(1), frozen))(t)
		if pool.budget.spare != 0 {
			t.Errorf("the pool has kept %d bytes", pool.budget.spare)
		}
		if _, err := e.(Cacher).NewCache(); (err == nil) != wantCache {
			t.Errorf("a budget of %d times the workers: NewCache gives the error %v", times, err)
		}
		got, want := make([]float64, s.members*s.batch), make([]float64, s.members*s.batch)
		cases.Must(0, e.(Itemizer).SampleLosses(t.Context(), population, s.firstSamples(), got))(t)
		cases.Must(0, cmp.Or(e.Close(), e.Close()))(t)
		if pool.budget != before {
			t.Errorf("the budget is %v, and was %v", pool.budget, before)
		}
		cases.Must(0, pool.SampleLosses(t.Context(), population, s.firstSamples(), want))(t)
		cases.Close(t, "the samples' losses", got, want, 0)
	}
}

func TestAFrozenPoolCanBeFrozenFurther(t *testing.T) {
	const model = `
input: [5]
layers: [{type: dense, out: 9, act: tanh}, {type: dense, out: 7, act: tanh}, {type: dense, out: 2}]
loss: mse`
	s := scenario{model: model, samples: 40, members: 3, frozen: "dense2"}
	pool := s.newPool(t, kernel.Must())
	population, second := s.population(t, pool.problem.model)
	g, first := population.(*Gaussian), cases.Must(pool.problem.model.Mask("dense1"))(t)
	clear(g.Sigma[:slices.Index(first, false)])

	var e Evaluator = pool
	for _, frozen := range [][]bool{first, second} {
		e = cases.Must(e.(Freezer).Freeze(t.Context(), g.Mean, frozen))(t)
	}
	got, want := make([]float64, s.members), make([]float64, s.members)
	cases.Must(0, e.Evaluate(t.Context(), g, Batch{}, got))(t)
	cases.Must(0, pool.Evaluate(t.Context(), g, Batch{}, want))(t)
	cases.Close(t, "the losses", got, want, 0)
}
