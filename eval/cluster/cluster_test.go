package cluster

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	serve(t, link, WorkerOptions{})
	serve(t, link, WorkerOptions{})
	conformance.Run(t, conformance.Backend{Allocates: true, New: func(t *testing.T, p *eval.Problem) eval.Evaluator {
		return openSplit(t, p, link)
	}})
}

func localPool(t *testing.T, problem *eval.Problem) *eval.Pool {
	pool := cases.Must(eval.NewPool(problem, 1))(t)
	t.Cleanup(func() { succeed(t, pool.Close()) })
	return pool
}

// searched returns the best vector of a search of ten generations.
func searched(t *testing.T, e eval.Evaluator, start []float32, algorithm string, each func(search.Progress) error) []float32 {
	strategy := cases.Must(search.New(start, search.Config{Algorithm: algorithm, Population: 22, Sigma: 0.05, Seed: 3}))(t)
	return cases.Must(search.Run(t.Context(), e, strategy, search.Options{Evals: 220, Batch: 4, OnGeneration: each}))(t).Best
}

func TestSearchesAndSamplersHaveTheBitsOfAPool(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	serve(t, link, WorkerOptions{})
	serve(t, link, WorkerOptions{})
	compareWithPool(t, linear(t, 9, 2, 12), link)
	compareWithPool(t, linear(t, 1, 1, 12), link)
	policy := cases.Must(flat.Load("../../examples/simulators/pendulum.yaml"))(t)
	compareWithPool(t, cases.Must(eval.NewProblem(policy, cases.Must(dataset.Episodes(6))(t), flat.Loss{}))(t), link)
}

func compareWithPool(t *testing.T, problem *eval.Problem, link Link) {
	remote, local, start := openSplit(t, problem, link), localPool(t, problem), problem.Model().Init(1)
	for _, method := range search.Algorithms() {
		if method.NeedsModel || method.NeedsMetrics {
			continue
		}
		algorithm := method.Name
		got, want := searched(t, remote, start, algorithm, nil), searched(t, local, start, algorithm, nil)
		if !slices.Equal(got, want) || slices.Equal(got, start) {
			t.Errorf("%s finds %v, want %v", algorithm, got, want)
		}
	}
	for _, algorithm := range mcmc.Algorithms().Names() {
		c := mcmc.Config{Algorithm: algorithm, Warmup: 5, PriorStd: 1, Seed: 3}
		switch {
		case algorithm == "hmc":
			c.Leaps = 2
		case algorithm == "smc" && len(start) > 2: // Its warm-up would take thousands of calls.
			continue
		case algorithm == "smc":
			c.Warmup = 0
		}
		sampled := func(e eval.Evaluator) (losses []float64) {
			sampler := cases.Must(mcmc.New([][]float32{start}, c))(t)
			succeed(t, mcmc.Run(t.Context(), e, sampler, mcmc.Options{Steps: 10, OnDraw: func(s *mcmc.Sampler) error {
				for chain := range s.Config().Chains {
					_, loss := s.State(chain)
					losses = append(losses, loss)
				}
				return nil
			}}))
			return losses
		}
		if got, want := sampled(remote), sampled(local); !slices.Equal(got, want) || len(got) == 0 {
			t.Errorf("%s draws %v, want %v", algorithm, got, want)
		}
	}
}

func TestVectorOfTenMegabytes(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	serve(t, link, WorkerOptions{})
	serve(t, link, WorkerOptions{})
	problem := linear(t, 50_000, 50, 8) // The data too is larger than a message.
	e, g := openSplit(t, problem, link), gaussian(problem, 3, 1)
	if 4*e.Dim() < 10e6 {
		t.Fatalf("only %d parameters", e.Dim())
	}
	succeed(t, agree(t.Context(), e, g))
	rows := eval.NewRows(g.Size, e.Dim(), nil)
	for i := range g.Size {
		g.Member(i, rows.Row(i))
	}
	succeed(t, agree(t.Context(), e, rows))
}

func TestTwoRunsShareAServer(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	serve(t, link, WorkerOptions{})
	serve(t, link, WorkerOptions{})
	var runs sync.WaitGroup
	for i, problem := range []*eval.Problem{load(t, "mlp-tiny"), load(t, "mlp-tiny"), load(t, "cnn-small")} {
		e := openSplit(t, problem, link)
		runs.Go(func() {
			for seed := range 2 + 4*i { // The first to close takes nothing from one with the same data.
				succeed(t, agree(t.Context(), e, gaussian(problem, 9, uint64(100*i+seed))))
			}
			succeed(t, e.Close())
		})
	}
	runs.Wait()
}

func TestSharedVectorsReachAWorkerOnceACall(t *testing.T) {
	t.Parallel()
	const calls = 3
	_, link := listen(t, anyPort, Link{})
	problem, tasks := linear(t, 50_000, 1, 8), new(atomic.Int64)
	options := hooked(func(context.Context) error { tasks.Add(1); return nil })
	options.Known = problem // so that the data, which is four times the vectors, must not come at all
	wire, workerLink := metered(link)
	serve(t, workerLink, options)
	e := openSplit(t, problem, link)
	for seed := range uint64(calls) {
		succeed(t, agree(t.Context(), e, gaussian(problem, 32, seed)))
	}
	if got, once := wire.received.Load(), int64(calls*8*e.Dim()); got < once || got > once*11/10 || tasks.Load() < calls*tasksPerWorker {
		t.Errorf("%d bytes for %d tasks, want about %d for %d", got, tasks.Load(), once, calls*tasksPerWorker)
	}
}

func TestCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	server, link := listen(t, anyPort, Link{})
	s, stream, _ := join(t, link)
	problem := load(t, "mlp-tiny")
	e, stop := openSplit(t, problem, link), serve(t, link, WorkerOptions{})
	succeed(t, agree(t.Context(), e, gaussian(problem, 20, 1)))
	stop()
	cases.Must(s.js.Publish(t.Context(), address{Run: e.run, Call: 1}.subject(taskPrefix), []byte("a second copy")))(t)
	succeed(t, e.Close())

	account, queue := cases.Must(s.js.AccountInfo(t.Context()))(t), cases.Must(stream.Info(t.Context()))(t)
	if account.Streams != 1 || account.Store != 0 || queue.State.Msgs != 0 {
		t.Errorf("%d streams, %d bytes on disk and %d tasks; want only the empty queue", account.Streams, account.Store, queue.State.Msgs)
	}
	succeed(t, server.Close())
	if _, err := os.Stat(server.store); err == nil {
		t.Errorf("%s is still there", server.store)
	}
}

func TestDiskCache(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	problem, folder := linear(t, 100, 1, 1000), filepath.Join(t.TempDir(), "new")
	e := open(t, problem, link)
	inputs := e.blobs[1]
	fetches := func(folder string) bool {
		wire, link := metered(link)
		defer serve(t, link, WorkerOptions{CacheDir: folder})()
		succeed(t, agree(t.Context(), e, gaussian(problem, 2, 1)))
		return wire.received.Load() > inputs.Size
	}
	if first, second := fetches(folder), fetches(folder); !first || second {
		t.Errorf("two workers in turn fetch the data: %v and %v; want only the first to", first, second)
	}
	file := filepath.Join(folder, inputs.Hash)
	succeed(t, os.WriteFile(file, make([]byte, inputs.Size), 0o600))
	if first, second := fetches(folder), fetches(folder); !first || second {
		t.Errorf("after damage, they fetch it: %v and %v; want only the first to", first, second)
	}
	if !fetches(filepath.Join(file, "cannot be made")) {
		t.Error("a worker with no usable cache does not fetch the data")
	}
}

// The slopes of the second problem are larger than a message.
func TestModelAlgorithmsHaveTheBitsOfAPool(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	serve(t, link, WorkerOptions{})
	serve(t, link, WorkerOptions{})
	layered := cases.Must(flat.New(flat.Shape{20}, flat.Dense{Out: 20, Act: flat.Tanh}, flat.Dense{Out: 40, Act: flat.ReLU}, flat.Dense{Out: 2}))(t)
	small := cases.Must(eval.NewProblem(layered, linear(t, 20, 2, 600).Data(), flat.Loss{Kind: flat.MSE, L2: 0.01}))(t)
	for _, problem := range []*eval.Problem{small, linear(t, 50_000, 50, 8)} {
		model := problem.Model()
		frozen, _ := model.Mask("dense1.bias")
		if problem == small {
			frozen = cases.Must(model.Mask("dense1"))(t)
		}
		for _, method := range search.Algorithms() {
			if !method.NeedsModel {
				continue
			}
			algorithm := method.Name
			found := func(e eval.Evaluator) []float32 {
				c := search.Config{Algorithm: algorithm, Population: 22, Matrices: eval.Matrices(model), Frozen: frozen}
				strategy := cases.Must(search.New(model.Init(1), c))(t)
				cases.Must(search.Run(t.Context(), e, strategy, search.Options{Evals: 44}))(t)
				return strategy.Best()
			}
			if got := found(openSplit(t, problem, link)); !slices.Equal(got, found(localPool(t, problem))) || slices.Equal(got, model.Init(1)) {
				t.Errorf("%s finds another vector of %d parameters", algorithm, model.Len())
			}
		}
	}
}
