package cli

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

// testdata/stored holds runs as each format version wrote them. They must never be made again.
func TestStoredRunsResume(t *testing.T) {
	const stored = "testdata/stored/v1"
	resume := func(t *testing.T, name string, flags ...string) (before, after string) {
		before, after = filepath.Join(stored, name), filepath.Join(t.TempDir(), "run")
		cases.Must(0, os.CopyFS(after, os.DirFS(before)))(t)
		args := append([]string{"resume", after, "--data", filepath.Join(stored, "table.csv")}, flags...)
		if status := execute(args, &console{out: io.Discard, err: os.Stderr}); status != 0 {
			t.Fatalf("exit status %d", status)
		}
		return before, after
	}
	for _, name := range search.Algorithms() {
		t.Run(name, func(t *testing.T) {
			before, after := resume(t, name, "--evals", "3000")
			var summaries [2]struct{ Loss, Evals float64 }
			for i, folder := range []string{before, after} {
				cases.Must(0, json.Unmarshal(cases.Must(os.ReadFile(filepath.Join(folder, summaryFile)))(t), &summaries[i]))(t)
			}
			if summaries[1].Evals <= summaries[0].Evals || !(summaries[1].Loss < summaries[0].Loss) {
				t.Errorf("before and after: %+v", summaries)
			}
			best := cases.Must(search.Load(filepath.Join(before, checkpointFile)))(t).Best()
			cases.Close(t, "the checkpoint's vector", best, cases.Must(array.Read(filepath.Join(before, bestFile)))(t).Floats, 0)
		})
	}
	for _, name := range mcmc.Algorithms() {
		t.Run(name, func(t *testing.T) {
			before, after := resume(t, name, "--steps", "20")
			old, all := cases.Must(array.Read(filepath.Join(before, drawsFile)))(t), cases.Must(array.Read(filepath.Join(after, drawsFile)))(t)
			sampler := cases.Must(mcmc.Load(filepath.Join(before, checkpointFile)))(t)
			for chain := range old.Len() {
				draws := old.Floats[chain*old.Width():][:old.Width()]
				state, _ := sampler.State(chain)
				if all.Shape[1] != 20 || !slices.Equal(draws, all.Floats[chain*all.Width():][:len(draws)]) || !slices.Equal(state, draws[len(draws)-len(state):]) {
					t.Errorf("chain %d has lost its draws or its state", chain)
				}
			}
		})
	}
}
