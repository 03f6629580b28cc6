package run

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

func modelOf(t testing.TB, text string) Model {
	return Model{Model: cases.Must(flat.Parse([]byte(text)))(t)}
}

const line = "{input: [1], layers: [{type: dense, out: 1}], loss: mse}"

// lineTask is y = 2x + offset, which is also held out.
func lineTask(t testing.TB, offset ...float32) *Task {
	b := append(offset, 1)[0]
	data := cases.Must(dataset.New(4, []float32{-1, 0, 1, 2}, []float32{b - 2, b, b + 2, b + 4}))(t)
	return cases.Must(NewTask(modelOf(t, line), data, data))(t)
}

func newSearch(t *testing.T, path string, task *Task, evals int64) *Run {
	return cases.Must(NewSearch(path, task, nil, search.Config{Algorithm: "ga", Population: 4}, SearchOptions{Limits: Limits{Evals: evals}}))(t)
}

func searched(t *testing.T, task *Task) *Folder {
	path := t.TempDir()
	cases.Must(newSearch(t, path, task, 4000).Run(t.Context(), Hooks{}))(t)
	return cases.Must(Open(path))(t)
}

func sampled(t *testing.T, task *Task) *Folder {
	path := t.TempDir()
	cases.Must(cases.Must(NewChains(path, task, nil, ChainConfig{Config: mcmc.Config{Beta: 1, Step: 0.5}}, ChainOptions{Steps: 50}))(t).Run(t.Context(), Hooks{}))(t)
	return cases.Must(Open(path))(t)
}

func contents(t *testing.T, f *Folder, name string) string {
	return string(cases.Must(os.ReadFile(f.File(name)))(t))
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

// The other run has the same settings and other data, so that only the id and the checksums tell them apart.
func TestFilesOfAnotherRunAreRepairedOrRefused(t *testing.T) {
	task := lineTask(t)
	resume := func(f *Folder, longer int64) error {
		changes := Request{Limits: Limits{Evals: 4000 + longer}}
		if f.Kind() == Sampling {
			changes = Request{Steps: 50 + longer}
		}
		r, err := f.Resume(task, changes)
		if err == nil {
			_, err = r.Run(t.Context(), Hooks{})
		}
		return err
	}
	for _, test := range []struct {
		make          func(*testing.T, *Task) *Folder
		file, refusal string
		longer        int64
	}{
		{searched, folder.CheckpointFile, "is not of the run", 0}, {searched, folder.BestFile, "", 0}, {searched, folder.SummaryFile, "", 0},
		{searched, folder.HistoryFile, "another run", 100},
		{sampled, folder.CheckpointFile, "is not of the run", 0}, {sampled, folder.SummaryFile, "", 0},
		{sampled, folder.DrawsFile, "draws.npy: has changed", 0}, {sampled, folder.LossFile, "loss.npy: has changed", 10},
	} {
		own, other := test.make(t, task), test.make(t, lineTask(t, 2))
		want := contents(t, own, test.file)
		succeed(t, os.WriteFile(own.File(test.file), []byte(contents(t, other, test.file)), 0o666))
		if err := resume(own, test.longer); test.refusal != "" {
			refused(t, err, test.refusal)
		} else if got := contents(t, own, test.file); err != nil || got[:40] != want[:40] || test.file == folder.BestFile && got != want {
			t.Errorf("%s is not repaired: %v", test.file, err)
		}
	}
	_, err := searched(t, task).Resume(lineTask(t, 2), Request{})
	refused(t, err, "expected the same data")
}

func TestARunWhoseFolderIsRemovedLeavesTheNextAlone(t *testing.T) {
	path, task := filepath.Join(t.TempDir(), "run"), lineTask(t)
	var next *Folder
	var want string
	replace := Hooks{Progress: func(Progress) {
		if next == nil {
			if os.RemoveAll(path) != nil {
				t.Skip("this system removes no open folder")
			}
			cases.Must(newSearch(t, path, lineTask(t, 5), 400).Run(t.Context(), Hooks{}))(t)
			next = cases.Must(Open(path))(t)
			want = contents(t, next, folder.BestFile) + contents(t, next, folder.CheckpointFile) + contents(t, next, folder.SummaryFile)
		}
	}}
	check := func(reason search.Reason, err error) {
		refused(t, err, "was removed")
		if got := contents(t, next, folder.BestFile) + contents(t, next, folder.CheckpointFile) + contents(t, next, folder.SummaryFile); got != want || reason != "" {
			t.Errorf("the next run's files have changed, or the reason is %q", reason)
		}
		next = nil
		succeed(t, os.RemoveAll(path))
	}
	first, err := newSearch(t, path, task, 400).Run(t.Context(), replace)
	check(first.Reason, err)
	second, err := cases.Must(NewChains(path, task, nil, ChainConfig{Config: mcmc.Config{}}, ChainOptions{Steps: 9}))(t).Run(t.Context(), replace)
	check(second.Reason, err)
}

type cancelling struct {
	eval.Evaluator
	cancel func()
}

func (c cancelling) Evaluate(ctx context.Context, _ eval.Population, _ eval.Batch, _ []float64) error {
	c.cancel()
	return ctx.Err()
}

func TestAnInterruptionInTheFinalScoringLosesNoRow(t *testing.T) {
	task, path := lineTask(t), t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	summary, err := newSearch(t, path, task, 4003).Run(ctx, Hooks{Evaluators: func(_ context.Context, c Compute, task *Task) (*Evaluators, error) {
		e, err := c.Evaluators(task)
		e.Judge = cancelling{e.Train, cancel}
		return e, err
	}})
	if !errors.Is(err, context.Canceled) || summary.Reason != Interrupted {
		t.Fatalf("got %+v and %v", summary, err)
	}
	var h map[string][]float64
	keep := Hooks{Curve: func(_ io.Writer, c Curve) error { h = c.History; return nil }}
	summary = cases.Must(cases.Must(cases.Must(Open(path))(t).Resume(task, Request{}))(t).Run(t.Context(), keep))(t)
	if last := len(h["evals"]) - 1; h["evals"][last] != 4000 || h["evals"][last-1] == 4000 || h["test_loss"][last] != float64(*summary.TestLoss) {
		t.Errorf("the history ends at %v with the test loss %v", h["evals"][last-1:], h["test_loss"][last])
	}
}

func TestAPoorResultComesWithItsWarning(t *testing.T) {
	for _, test := range []struct {
		offset float32
		start  []float32
		want   []Advice
	}{{1, nil, nil}, {1, []float32{2, 1}, []Advice{advice.NotBelowStart}}, {100, []float32{0, 0}, []Advice{advice.Tethered, advice.NotBelowConstant}}} {
		s := cases.Must(NewSearch(t.TempDir(), lineTask(t, test.offset), test.start, search.Config{Algorithm: "openes"}, SearchOptions{Limits: Limits{Evals: 200_000}}))(t)
		if summary := cases.Must(s.Run(t.Context(), Hooks{}))(t); !slices.Equal(summary.Warnings, test.want) || summary.Loss > *summary.StartLoss {
			t.Errorf("got %+v, want the warnings %v", summary, test.want)
		}
	}
}

func TestAdviceFitsWhyChainsHaveNotMixed(t *testing.T) {
	deep := cases.Must(NewTask(modelOf(t, "{input: [1], layers: [{type: dense, out: 4, act: tanh}, {type: dense, out: 1}], loss: mse}"), lineTask(t).Train.Data(), nil))(t)
	for want, test := range map[Advice]struct {
		task *Task
		c    mcmc.Config
	}{
		advice.MoreSteps: {lineTask(t), mcmc.Config{Warmup: 1000}}, advice.NeedsPrior: {deep, mcmc.Config{Warmup: 100}},
		advice.OtherStep: {lineTask(t), mcmc.Config{Step: 100}}, advice.LongerWarmup: {lineTask(t, 1000), mcmc.Config{Algorithm: "adaptive", Warmup: 5}},
	} {
		test.c.Beta = 1
		r := cases.Must(NewChains(t.TempDir(), test.task, nil, ChainConfig{Config: test.c}, ChainOptions{Steps: 200}))(t)
		if summary := cases.Must(r.Run(t.Context(), Hooks{}))(t); summary.Advice != want {
			t.Errorf("got %+v, want the advice %s", summary, want)
		}
	}
}

func TestMappedDataThatChangesEndsTheRunWithItsName(t *testing.T) {
	const n = 9 << 20 // too many to be copied
	for name, change := range map[string]func(*os.File) error{
		"cut short": func(f *os.File) error { return f.Truncate(0) },
		"rewritten": func(f *os.File) error { _, err := f.WriteAt([]byte{1}, 4096); return err },
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("files are not mapped")
			}
			path, out := filepath.Join(t.TempDir(), "x.npy"), t.TempDir()
			succeed(t, atomicfile.Write(path, func(w io.Writer) error { return array.Write(w, []int{n}, make([]float32, n)) }))
			succeed(t, os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
			task := cases.Must(Source{Files: Files{Data: path, Labels: path}}.Task(modelOf(t, line)))(t)
			file := cases.Must(os.OpenFile(path, os.O_WRONLY, 0))(t)
			summary, err := newSearch(t, out, task, 40).Run(t.Context(), Hooks{Progress: func(Progress) { succeed(t, change(file)) }})
			succeed(t, file.Close())
			refused(t, err, "x.npy: has changed while in use")
			if saved := cases.Must(search.Load(filepath.Join(out, folder.CheckpointFile)))(t); summary.Reason != Failed || saved.Evals() != 0 {
				t.Errorf("the reason is %q, and the checkpoint has %d evaluations", summary.Reason, saved.Evals())
			}
		})
	}
}

func TestGenerationsAllocateNothing(t *testing.T) {
	task := lineTask(t)
	s := newSearch(t, t.TempDir(), task, 1e6)
	defer s.Close()
	e := cases.Must(Compute{}.Evaluators(task))(t)
	succeed(t, s.begin(e))
	defer s.method.close()
	r, p := s.method.(*searching).recorder, search.Progress{Best: make([]float32, 2), Evals: 1}
	if allocs := testing.AllocsPerRun(10, func() { p.Evals *= 2; succeed(t, r.record(t.Context(), p)) }); allocs != 0 || math.IsNaN(r.test.loss) {
		t.Errorf("%v allocations for a row with the score %v, want 0", allocs, r.test)
	}
	succeed(t, e.Close())
}

func TestAFileIsPreparedOnceAndADoubtfulResultIsKnown(t *testing.T) {
	const stored = "testdata/stored/v1/"
	f := cases.Must(Open(stored + "cmaes"))(t)
	first := cases.Must(f.Predict(t.Context(), Source{Samples: cases.Must(dataset.Unlabelled(1, []float32{4.29, 6.45}))(t)}))(t)
	cases.Close(t, "the first row", cases.Must(f.Predict(t.Context(), Source{Files: Files{Data: stored + "table.csv"}}))(t)[:2], first, 0)

	own := searched(t, lineTask(t))
	succeed(t, errors.Join(f.Doubt(), own.Doubt(), sampled(t, lineTask(t)).Doubt()))
	succeed(t, weights.SaveVector(own.Result(), []float32{1, 2}))
	refused(t, own.Doubt(), "not as its run wrote it")
	succeed(t, os.Remove(own.File(folder.SummaryFile)))
	refused(t, own.Doubt(), "killed")
}
