package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// testdata/stored holds runs as each format version wrote them. They must never be made again.
func TestStoredRunsResume(t *testing.T) {
	for version := 1; version <= folder.Version; version++ {
		stored := fmt.Sprint("testdata/stored/v", version)
		reopen := func(t *testing.T, name string) (before, after *Folder, task *Task) {
			before, path := cases.Must(Open(filepath.Join(stored, name)))(t), filepath.Join(t.TempDir(), "run")
			succeed(t, os.CopyFS(path, os.DirFS(before.Path())))
			after = cases.Must(Open(path))(t)
			if dim, ok := before.Function(); ok {
				return before, after, bowl(t, dim, nil)
			}
			find := func(path string) string {
				if path == "" {
					return ""
				}
				return cases.Must(filepath.Glob("testdata/stored/*/" + filepath.Base(path)))(t)[0]
			}
			moved := Files{Data: find(before.Files().Data), Labels: find(before.Files().Labels)}
			return before, after, cases.Must(after.Task(moved))(t)
		}
		for _, entry := range cases.Must(os.ReadDir(stored))(t) {
			if name := entry.Name(); entry.IsDir() {
				t.Run(filepath.Join(filepath.Base(stored), name), func(t *testing.T) {
					if before, after, task := reopen(t, name); before.Kind() == Searching {
						extendSearch(t, before, after, task)
					} else {
						extendChains(t, before, after, task)
					}
				})
			}
		}
	}
	for _, name := range slices.Concat(search.Algorithms(), mcmc.Algorithms()).Names() {
		cases.Must(Open(fmt.Sprint("testdata/stored/v", folder.Version, "/", name)))(t)
	}
}

// These runs read their data by rules that no longer hold.
func TestStoredRunsKeepTheirOwnReadingOfTheData(t *testing.T) {
	const stored = "testdata/stored/v2/"
	guessed := cases.Must(Open(stored + "guessed-encoding"))(t)
	p := cases.Must(guessed.Prepare(Source{Files: Files{Data: stored + "towns.csv"}, Keep: []string{"town"}}))(t)
	if got := p.Inputs.Kept[0].Cells[:2]; !slices.Equal(got, []string{"Zürich", "Genève"}) {
		t.Errorf("the towns are %q", got)
	}
	plain := filepath.Join(t.TempDir(), "new.csv")
	succeed(t, os.WriteFile(plain, []byte("size,town\n1,Genève\n"), 0o600))
	cases.Must(guessed.Predict(t.Context(), Source{Files: Files{Data: plain}}))(t)

	// A caller that holds its data in memory prepares it anew, by today's rules.
	path := filepath.Join(t.TempDir(), "run")
	succeed(t, os.CopyFS(path, os.DirFS(stored+"rounded-array")))
	f := cases.Must(Open(path))(t)
	samples := cases.Must(dataset.Load(stored+"times.npy", stored+"levels.npy"))(t)
	task := cases.Must(Source{Samples: samples, Standardize: true}.Task(cases.Must(f.Model())(t)))(t)
	cases.Must(f.Resume(task, Request{}))(t).Close()
}

func TestAStoredRunOpensWithTheSlipsThatNewModelsAreRefused(t *testing.T) {
	model := cases.Must(cases.Must(Open("testdata/stored/v2/unread-name"))(t).Model())(t)
	if doubts := fmt.Sprint(model.Doubts()); !strings.Contains(doubts, `nothing reads "terminated"`) {
		t.Errorf("the doubts are %s", doubts)
	}
	path := filepath.Join(t.TempDir(), ModelFile)
	succeed(t, os.WriteFile(path, cases.Must(os.ReadFile(model.Name))(t), 0o600))
	if _, err := LoadModel(path); err == nil {
		t.Error("a copy outside the run is taken too")
	}
}

func extendSearch(t *testing.T, before, after *Folder, task *Task) {
	first := cases.Must(cases.Must(after.Resume(task, Request{}))(t).Run(t.Context(), Hooks{}))(t)
	s := cases.Must(after.Resume(task, Request{Limits: Limits{Evals: 3000}}))(t)
	if second := cases.Must(s.Run(t.Context(), Hooks{}))(t); !first.Unchanged || second.Evals <= first.Evals || !(second.Loss < first.Loss) {
		t.Errorf("before and after: %+v, %+v", first, second)
	}
	if before.header.Version < 3 { // Later results may be a member that beat the recommendation.
		best := cases.Must(search.Load(before.File(folder.CheckpointFile)))(t).Best()
		cases.Close(t, "the checkpoint's vector", best, cases.Must(array.Read(before.Result()))(t).Floats, 0)
	}
	cases.Must(after.Resume(task, Request{}))(t).Close() // It has become a run of the latest format.
}

func extendChains(t *testing.T, before, after *Folder, task *Task) {
	if first := cases.Must(cases.Must(after.Resume(task, Request{}))(t).Run(t.Context(), Hooks{}))(t); !first.Unchanged {
		t.Errorf("the finished run is not known for one: %+v", first)
	}
	for _, steps := range []int64{15, 20} {
		r := cases.Must(after.Resume(task, Request{Steps: steps}))(t)
		cases.Must(r.Run(t.Context(), Hooks{}))(t)
	}
	old, all := cases.Must(array.Read(before.Result()))(t), cases.Must(array.Read(after.Result()))(t)
	sampler := cases.Must(mcmc.Load(before.File(folder.CheckpointFile)))(t)
	for chain := range old.Len() {
		draws := old.Floats[chain*old.Width():][:old.Width()]
		state, _ := sampler.State(chain)
		if all.Shape[1] != 20 || !slices.Equal(draws, all.Floats[chain*all.Width():][:len(draws)]) || !slices.Equal(state, draws[len(draws)-len(state):]) {
			t.Errorf("chain %d has lost its draws or its state", chain)
		}
	}
}
