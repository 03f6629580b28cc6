package capi

import (
	"math"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

const line = `"text": "{input: [2], layers: [{type: dense, out: 2}], loss: mse}"`

func made(t testing.TB, maker Maker, parent Handle, options string, arrays ...Array) Handle {
	h := cases.Must(Make(maker, Request{parent, options, arrays}))(t)
	t.Cleanup(func() { cases.Must(0, Free(h))(t) })
	return h
}

func named(name string, values []float32, shape ...int) Array {
	return Array{name, float32s, shape, memory.Bytes(values)}
}

// In Flux's order the weights are by columns: the outputs for (1, 0) are the first two.
func TestCallsFromManyGoroutinesAllocateNothing(t *testing.T) {
	model := made(t, NewModel, 0, `{"layout": "flux", `+line+`}`)
	problem := made(t, NewProblem, model, "", named("x", []float32{1, 0}, 1, 2), named("y", []float32{1, 2}, 1, 2))
	params, batch, x := []float32{1, 4, 7, 7, 0, 0}, []int64{0, 0}, []float32{1, 0}
	use := func(out []float32) {
		loss, err := Loss(problem, params, batch, nil)
		if acted := Act(model, Matrix{1, 6, params}, Matrix{1, 2, x}, Matrix{1, 2, out}, Matrix{}); loss != 2 || err != nil || acted != nil || out[1] != 4 {
			t.Error(loss, err, out[1], acted)
		}
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for out := range 100 {
				use([]float32{float32(out), 0})
			}
		})
	}
	group.Wait()
	out := make([]float32, 2)
	if n := testing.AllocsPerRun(100, func() { _ = Guard(func() error { use(out); return nil }) }); n != 0 {
		t.Errorf("%g allocations a call", n)
	}
}

func TestAJobAsksItsHost(t *testing.T) {
	job := made(t, Search, 0, `{"evals": 600}`, named("start", []float32{0}, 1))
	for cases.Must(Wait(job, 60))(t) == asking {
		var losses []float64
		for _, x := range memory.As[float32](cases.Must(Get(job, "population"))(t).Bytes) {
			losses = append(losses, float64((x-3)*(x-3)))
		}
		if Tell(job, append(losses, 0)) == nil {
			t.Fatal("a loss too many is taken")
		}
		cases.Must(0, Tell(job, losses))(t)
	}
	cases.Close(t, "the best", memory.As[float32](cases.Must(Get(job, "best"))(t).Bytes), []float32{3}, 1e-4)
}

func TestKeysAreReadAsFlagsAre(t *testing.T) {
	var got run.Request
	options := `{"evals": 1e3, "time": 1.5, "batch": "all", "freeze": "a,b", "patience": 0, "stop_loss": 0, "memory": "2kB",
		"seed": 18446744073709551615, "lr": null, "device": "cuda:1"}`
	cases.Must(0, (&Request{Options: options}).read(option.Of(&got).For("search")))(t)
	want := run.Request{
		Search: search.Config{Seed: math.MaxUint64}, Batch: search.AllSamples, Freeze: []string{"a,b"}, Zeros: option.Zeros{"Patience"},
		Limits:  run.Limits{Evals: 1000, Time: 1500 * time.Millisecond, StopLoss: new(0.0)},
		Options: run.Options{Compute: run.Compute{Memory: 2000, Device: run.Device{CUDA: true, Card: 1}}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	for _, options := range []string{`{"evals": 0}`, `{"evals": [1]}`, `{"evals": true}`, `{"sigma": {}}`, `{"time": 0.0e1, "steps": 1}`} {
		if (&Request{Options: options}).read(option.Of(new(run.Request)).For("search")) == nil {
			t.Errorf("%s is accepted", options)
		}
	}
}

func FuzzOptions(f *testing.F) {
	for _, seed := range []string{`{"algo": "snes", "sigma": 0.5}`, `{"time": "1s", "batch": "all", "freeze": ["a", 1]}`, `{"device": "cuda:1", "evals": -1}`, `[`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, options string) {
		if err := (&Request{Options: options}).read(option.Of(new(run.Request))); err != nil {
			if status, message := Explain(err); status != invalid || strings.Contains(message, "\n") {
				t.Errorf("status %d: %s", status, message)
			}
		}
	})
}
