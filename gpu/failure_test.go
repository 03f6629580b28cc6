//go:build cuda

package gpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/gpu/internal/standin"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// Results of the driver.
const (
	illegalAddress = 700
	unknownError   = 999
)

// forever is more calls than a test makes.
const forever = math.MaxInt32

// failEachCall runs a session once for each driver call that it makes, with count calls failing from that one on.
func failEachCall(t *testing.T, count int64, session func() error) {
	standin.Require(t)
	defer standin.Fail(0, 0, 0)
	t.Setenv("XDG_CACHE_HOME", os.DevNull) // so that every session compiles
	start := standin.Count()
	if err := session(); err != nil {
		t.Fatal(err)
	}
	for call := range standin.Count().Calls - start.Calls {
		standin.Fail(call, count, unknownError)
		if err := session(); err == nil || strings.ContainsAny(err.Error(), "\x00") {
			t.Fatalf("a failure of call %d returns %q", call, err)
		}
		if now := standin.Count(); now.Live != start.Live || now.Violations != start.Violations {
			t.Fatalf("a failure of call %d takes the counters from %+v to %+v", call, start, now)
		}
	}
}

// everyPath makes each kind of call in turn, and returns what those that succeed compute.
func everyPath(t *testing.T, e *Evaluator) (results [][]float64, err error) {
	population := gaussian(e.problem.Model(), 2)
	for _, batch := range [][]int{{3, 1, 3}, nil} {
		for _, p := range []eval.Population{population, rowsOf(population)} {
			losses := make([]float64, p.Len())
			if failure := e.Evaluate(t.Context(), p, eval.Batch{Samples: batch}, losses); failure != nil {
				losses, err = nil, failure
			}
			results = append(results, losses)
		}
	}
	return results, errors.Join(err, e.Outputs(t.Context(), make([]float32, e.Samples()*e.outputs), population.Mean))
}

func TestAFailureOfAnyCallIsReportedAndLeaksNothing(t *testing.T) {
	problem := loadProblem(t, "linear")
	for _, budget := range []int64{leastBudget(t, problem), 1 << 16} {
		want := cases.Must(everyPath(t, open(t, problem, budget)))(t)
		for _, count := range []int64{1, forever} {
			failEachCall(t, count, func() error {
				e, err := New(problem, Options{Memory: budget})
				if err != nil {
					return err
				}
				got, err := everyPath(t, e)
				lost := int64(0)
				for i := range got {
					if got[i] == nil {
						lost++
					} else if !slices.Equal(got[i], want[i]) {
						t.Errorf("evaluation %d gives %v after a failure, want %v", i, got[i], want[i])
					}
				}
				if lost > count {
					t.Errorf("one failure spoils %d evaluations", lost)
				}
				return errors.Join(err, e.Close())
			})
		}
	}
}

func TestOnlyACardNewerThanTheToolkitNeedsANewDriver(t *testing.T) {
	c := cases.Load(t, "linear")
	for _, m := range []standin.Machine{{Capability: 90, OldDriver: true}, {Capability: 99, OldDriver: true}, {Capability: 990}} {
		standin.Become(t, m)
		cases.Close(t, fmt.Sprint(m), []float64{cases.Must(open(t, problemOf(t, c.Model, c.Data), small).Loss(c.Row(0)))(t)}, c.Losses[:1], 1e-5)
	}
	for want, m := range map[string]standin.Machine{"update the driver": {Capability: 990, OldDriver: true}, "an older CUDA": {Capability: 35}} {
		standin.Become(t, m)
		if _, err := New(problemOf(t, c.Model, c.Data), Options{Memory: small}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", m, err)
		}
	}
}

func TestCompilingLeavesSignalsToGo(t *testing.T) {
	if standin.Present() {
		standin.Become(t, standin.Machine{Capability: 90, Cold: true})
	}
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	defer stop()
	problem := loadProblem(t, "linear")
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() {
			if e, err := New(problem, Options{Memory: small}); err != nil || e.Close() != nil {
				t.Error(err)
			}
		})
	}
	if both.Wait(); !standin.OnStack(syscall.SIGINT) || !standin.OnStack(syscall.SIGTERM) {
		t.Fatal("a handler has lost SA_ONSTACK")
	}
	cases.Must(0, syscall.Kill(os.Getpid(), syscall.SIGINT))(t)
	<-ctx.Done()
}

func TestALastingFaultIsToldApart(t *testing.T) {
	standin.Require(t)
	defer standin.Fail(0, 0, 0)
	problem := loadProblem(t, "linear")
	e := open(t, problem, small)
	for code, lasts := range map[int]bool{illegalAddress: true, unknownError: false} {
		standin.Fail(0, 1, code)
		if _, err := e.Loss(problem.Model().Init(1)); err == nil || errors.Is(err, eval.ErrBroken) != lasts {
			t.Errorf("result %d gives %v", code, err)
		}
	}
}

func TestKernelsAreCompiledOnce(t *testing.T) {
	standin.Require(t)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	c, before := cases.Load(t, "linear"), standin.Count().Compilations
	for range 2 {
		cases.Close(t, "loss", []float64{cases.Must(open(t, problemOf(t, c.Model, c.Data), small).Loss(c.Row(0)))(t)}, c.Losses[:1], 1e-5)
	}
	if n := standin.Count().Compilations - before; n != 1 {
		t.Errorf("%d compilations", n)
	}
}

func TestNVRTCIsSoughtWhereItIsInstalledAndNoNewerThanTheDriver(t *testing.T) {
	toolkit, packages := t.TempDir(), t.TempDir()
	all := []string{toolkit + "/lib64/libnvrtc.so.12", packages + "/nvidia/cu13/lib/libnvrtc.so.13", packages + "/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"}
	for _, path := range all {
		cases.Must(0, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)))(t)
	}
	t.Setenv("CUDA_HOME", toolkit)
	t.Setenv("NOGRAD_NVRTC_PATH", packages)
	for driver, want := range map[int][]string{14: append(all, "libnvrtc.so.13"), 12: {all[0], all[2], "libnvrtc.so.12"}} {
		if got := nvrtcCandidates(driver)[:len(want)]; !slices.Equal(got, want) {
			t.Errorf("CUDA %d: got %v", driver, got)
		}
	}
	if nvrtcCandidates(11) != nil || openNVRTC(all[0]) != nil {
		t.Error("expected no NVRTC for an old driver, or from an empty file")
	}
}

func TestALongLaunchIsCancelled(t *testing.T) {
	for name, text := range map[string]string{
		"episodes":            "{simulator: {steps: 10000000, params: {a: {init: 1}}, start: x = 0, step: 'x = sin(x + a); loss = x'}}",
		"many short episodes": "{simulator: {steps: 20000, params: {a: {init: 1}}, start: x = 0, step: 'x = sin(x + a); loss = x'}}",
		"a team":              "{input: [1], layers: [{type: dense, out: 32}], simulator: {steps: 10000000, observe: '[t]', step: 'loss = out[0] + out[31]'}}",
		"a scan":              `{input: [1], layers: [{type: formula, params: {a: []}, code: "for i in range(1000000):\n  x = sin(x + a)\nx"}], loss: mse}`,
	} {
		model, data := cases.Must(flat.Parse([]byte(text)))(t), cases.Must(dataset.Episodes(4096))(t)
		if name == "a scan" {
			data = cases.Must(bench.RandomData(model, 4096, 1))(t)
		}
		e := open(t, problemOf(t, model, data), 256<<20)
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		// The call would take minutes or hours, and has the same error if the kernel runs to its end.
		const hang = 20 * time.Second
		began := time.Now()
		if err := e.Evaluate(ctx, gaussian(model, 512), eval.Batch{}, make([]float64, 512)); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) > hang {
			t.Errorf("%s: got %v after %v", name, err, time.Since(began))
		}
		cancel()
		if population := gaussian(model, 1); name == "a scan" {
			cases.Close(t, "the next loss", evaluate(t, e, population, []int{5}), onCPU(e.problem, population, []int{5}), 1e-4)
		}
	}
}
