package capi

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestAFileIsUnmappedWhenItsLastUserEnds(t *testing.T) {
	const samples, width = 1 << 12, 1 << 10
	folder := t.TempDir()
	x, y := filepath.Join(folder, "x.npy"), filepath.Join(folder, "y.npy")
	for path, shape := range map[string][]int{x: {samples, width}, y: {samples}} {
		file := cases.Must(os.Create(path))(t)
		cases.Must(0, array.Write(file, shape, make([]float32, array.Size(shape))))(t)
		cases.Must(0, file.Close())(t)
	}
	expect := func(when string, want int) {
		t.Helper()
		if got := strings.Count(string(cases.Must(os.ReadFile("/proc/self/maps"))(t)), x); got != want {
			t.Errorf("%s, the file has %d mappings; want %d", when, got, want)
		}
	}
	start := func(maker Maker, parent Handle, options string) Handle {
		return cases.Must(Make(maker, Request{Parent: parent, Options: options}))(t)
	}
	options := func(input string) string {
		return fmt.Sprintf(`{"text": "{input: %s, layers: [{type: dense, out: 1}], loss: mse}", "x": %q, "y": %q}`, input, x, y)
	}
	if _, err := Make(NewProblem, Request{Options: options("3")}); err == nil {
		t.Error("data of the wrong width is taken")
	}
	expect("after a refusal", 0)

	out, problem := filepath.Join(folder, "run"), start(NewProblem, 0, options("auto"))
	search := start(Search, problem, fmt.Sprintf(`{"algo": "openes", "batch": 16, "time": 600, "out": %q}`, out))
	cases.Must(0, Free(problem))(t)
	if state, err := Wait(search, 0.1); state != running {
		t.Errorf("the search has ended with its problem's handle: %v", err)
	}
	expect("while a search goes on", 1)
	cases.Must(0, Free(search))(t)
	expect("after the search", 0)

	cases.Must(0, Free(start(Resume, 0, fmt.Sprintf(`{"run": %q}`, out))))(t)
	cases.Must(0, Free(start(Predict, 0, fmt.Sprintf(`{"run": %q, "x": %q}`, out, x))))(t)
	expect("after resuming and predicting", 0)
}
