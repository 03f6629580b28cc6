// Package cases gives tests the models in testdata/cases, with PyTorch's answers.
package cases

import (
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// Case is a model with data, some vectors, and what PyTorch computes for them in float64.
type Case struct {
	Model  *flat.Model
	Data   *dataset.Set
	Params []float32 // one row for each loss
	Losses []float64
	Output []float32 // for the first row
}

// Row returns the i'th vector.
func (c Case) Row(i int) []float32 { return c.Params[i*c.Model.Len():][:c.Model.Len()] }

// Each runs a subtest for each case.
func Each(t *testing.T, test func(*testing.T, Case)) { each(t, ".", test) }

// EachSimulator runs a subtest for each case in testdata/simulators. Those have no labels and no Output.
func EachSimulator(t *testing.T, test func(*testing.T, Case)) { each(t, "../simulators", test) }

func each(t *testing.T, within string, test func(*testing.T, Case)) {
	for _, entry := range Thin(Must(os.ReadDir(filepath.Join(folder(t), within)))(t)) {
		t.Run(entry.Name(), func(t *testing.T) { test(t, Load(t, filepath.Join(within, entry.Name()))) })
	}
}

// Thin returns all the items, or under -short every fourth.
func Thin[T any](items []T) (kept []T) {
	for i, item := range items {
		if i%4 == 0 || !testing.Short() {
			kept = append(kept, item)
		}
	}
	return kept
}

// Load reads one case.
func Load(t testing.TB, name string) Case {
	path := func(file string) string { return filepath.Join(folder(t), name, file) }
	losses, _, err := array.ReadFloat64(path("loss.npy"))
	if err != nil {
		t.Fatal(err)
	}
	c := Case{Model: Must(flat.Load(path("model.yaml")))(t), Params: Must(array.Read(path("params.npy")))(t).Floats, Losses: losses}
	if _, simulates := c.Model.Simulator(); simulates {
		c.Data = Must(dataset.FromArrays(Must(array.Read(path("x.npy")))(t), dataset.Array{}))(t)
	} else {
		c.Data, c.Output = Must(dataset.Load(path("x.npy"), path("y.npy")))(t), Must(array.Read(path("output.npy")))(t).Floats
	}
	return c
}

// folder looks upwards from the working directory, so that a test binary finds the cases wherever both are copied.
func folder(t testing.TB) string {
	for dir := Must(os.Getwd())(t); ; dir = filepath.Dir(dir) {
		path := filepath.Join(dir, "testdata", "cases")
		if _, err := os.Stat(path); err == nil {
			return path
		} else if dir == filepath.Dir(dir) {
			t.Fatal("no testdata/cases in or above the working directory")
		}
	}
}

// T is what these functions need of a test, or of a property.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must returns a function that gives the value, or ends a test with the error.
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

// Close ends the test unless got equals want to within a share of the largest wanted value.
func Close[G, W float32 | float64](t T, what string, got []G, want []W, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d values, want %d", what, len(got), len(want))
	}
	largest := 0.0
	for _, w := range want {
		largest = max(largest, math.Abs(float64(w)))
	}
	for i, w := range want {
		if !(math.Abs(float64(got[i])-float64(w)) <= tolerance*(largest+0.01)) {
			t.Fatalf("%s: value %d is %v, want %v", what, i, got[i], w)
		}
	}
}
