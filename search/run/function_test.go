package run

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
)

// bowl is a function whose least value is where every parameter is 3. It fails with whatever fault returns.
func bowl(t *testing.T, dim int, fault func() error) *Task {
	objective := func(_ context.Context, x []float32, _ eval.Trial) (loss float64, err error) {
		for _, v := range x {
			loss += float64((v - 3) * (v - 3))
		}
		if fault != nil {
			err = fault()
		}
		return loss, err
	}
	return &Task{Func: conformance.Closing(t, cases.Must(eval.Func(dim, 1, func() (eval.Objective, error) { return objective, nil }))(t))}
}

func TestAFunctionsRunSurvivesItsError(t *testing.T) {
	start := [][]float32{make([]float32, 4)}
	for _, request := range []Request{
		{Starts: start, Limits: Limits{Evals: 1000}},
		{Starts: start, Kind: Sampling, Steps: 200, Chains: ChainConfig{Config: mcmc.Config{Warmup: 50}}},
	} {
		whole, cut, calls := t.TempDir(), t.TempDir(), 0
		cases.Must(cases.Must(New(whole, bowl(t, 4, nil), request))(t).Run(t.Context(), Hooks{}))(t)
		failsOnce := bowl(t, 4, func() error {
			if calls++; calls == 500 {
				return io.ErrNoProgress
			}
			return nil
		})
		summary, err := cases.Must(New(cut, failsOnce, request))(t).Run(t.Context(), Hooks{})
		f := cases.Must(Open(cut))(t)
		if !errors.Is(err, io.ErrNoProgress) || summary.Reason != Failed || f.Doubt() == nil {
			t.Fatalf("got %+v and the error %v", summary, err)
		}
		cases.Must(array.Read(f.Result()))(t)

		_, err = f.Resume(nil, Request{})
		refused(t, err, "is the run of a function")
		_, err = f.Resume(lineTask(t), Request{})
		refused(t, err, "is the run of a function")
		_, err = f.Resume(bowl(t, 5, nil), Request{})
		refused(t, err, "has 5 parameters")

		cases.Must(cases.Must(f.Resume(failsOnce, Request{}))(t).Run(t.Context(), Hooks{}))(t)
		name := filepath.Base(f.Result())
		if contents(t, f, name) != contents(t, cases.Must(Open(whole))(t), name) {
			t.Errorf("%s differs from that of a run that never failed", name)
		}
		if calls > 1020 { // The step that failed is taken again, and a search judges its result and its start.
			t.Errorf("%d calls for 1,000 evaluations", calls)
		}
	}
}

func TestAFunctionsSearchHasAHistoryAndWarnings(t *testing.T) {
	var history map[string][]float64
	keep := Hooks{Curve: func(_ io.Writer, c Curve) error { history = c.History; return nil }}
	r := cases.Must(New(t.TempDir(), bowl(t, 1, nil), Request{Starts: [][]float32{{3}}, Limits: Limits{Evals: 40}}))(t)
	summary := cases.Must(r.Run(t.Context(), keep))(t)
	if !slices.Equal(summary.Warnings, []Advice{advice.NotBelowStart}) || len(summary.Notes) != 1 || len(history["loss"]) != 9 || history["train_loss"][8] != 0 {
		t.Errorf("got %+v, and the history %v", summary, history)
	}
}

func TestARunNeedsDataOrAFunction(t *testing.T) {
	_, err := New(t.TempDir(), &Task{}, Request{})
	refused(t, err, "the task is empty")
	_, err = New(t.TempDir(), &Task{Model: lineTask(t).Model}, Request{})
	refused(t, err, "no data")
}

func TestOnlyLimitsAndOptionsChangeOnResuming(t *testing.T) {
	task := lineTask(t)
	f := searched(t, task)
	_, err := f.Resume(task, Request{Search: search.Config{Sigma: 1}})
	refused(t, err, "cannot resume with Sigma")
	_, err = f.Resume(task, Request{Search: search.Config{Upper: []float32{1, 1}}})
	refused(t, err, "cannot resume with other starts, bounds")
	_, err = f.Resume(task, Request{Zeros: []string{"Tme"}})
	refused(t, err, "cannot resume with Tme")
	_, err = f.Resume(bowl(t, 2, nil), Request{})
	refused(t, err, "not a function")
	for _, test := range []struct {
		changes Request
		want    Limits
	}{
		{Request{Limits: Limits{Patience: 7}}, Limits{Evals: 4000, Patience: 7}},
		{Request{}, Limits{Evals: 4000, Patience: 7}},
		{Request{Zeros: []string{"Patience"}}, Limits{Evals: 4000}},
	} {
		r := cases.Must(f.Resume(task, test.changes))(t)
		cases.Must(r.Run(t.Context(), Hooks{}))(t)
		if got := r.Request().Limits; got != test.want {
			t.Errorf("got %+v, want %+v", got, test.want)
		}
	}
}
