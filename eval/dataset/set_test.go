package dataset

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/files/array"
)

// must is for steps of a test's set-up that cannot fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func zeros(name string, shape ...int) Array {
	return Array{Name: name, Shape: shape, Floats: make([]float32, array.Size(shape))}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v; want one line with %q", err, want)
	}
}

func wantPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		if got := recover(); got != want {
			t.Errorf("panic %v, want %q", got, want)
		}
	}()
	f()
}

func TestLoad(t *testing.T) {
	const x, y = "../../testdata/cases/cnn-small/x.npy", "../../testdata/cases/cnn-small/y.npy"
	s := must(Load(x, y))
	if s.Len() != 37 || len(s.Inputs().Bytes) != 37*784 || !s.HasLabels() || s.Labels().Name != y {
		t.Errorf("got %d samples, %d bytes, labels %q", s.Len(), len(s.Inputs().Bytes), s.Labels().Name)
	}
	if s := must(Load(x, "")); s.HasLabels() || s.Labels().Shape != nil || s.Head(1).HasLabels() {
		t.Errorf("labels %+v from no file", s.Labels())
	}
	wantError(t, errorOf(Load("absent.npy", y)), "absent.npy: ")
	wantError(t, errorOf(Load(x, "absent.npy")), "absent.npy: ")
}

func TestLoadScansAMappedFileToItsEnd(t *testing.T) {
	values, path := make([]float32, 4<<20), filepath.Join(t.TempDir(), "x.npy")
	values[len(values)-1] = float32(math.Inf(-1))
	file := must(os.Create(path))
	if err := errors.Join(array.Write(file, []int{len(values) / 4, 4}, values), file.Close()); err != nil {
		t.Fatal(err)
	}
	wantError(t, errorOf(Load(path, "")), path+": sample 1048575 at [3] has -Inf; expected finite numbers")
}

func TestNewSharesOrConverts(t *testing.T) {
	floats, bytes := []float32{1, 2, 3, 4}, []uint8{5, 6}
	s := must(New(2, floats, bytes))
	if &s.Inputs().Floats[0] != &floats[0] || &s.Labels().Bytes[0] != &bytes[0] {
		t.Error("float32 or uint8 was copied")
	}
	if !slices.Equal(s.Inputs().Shape, []int{2, 2}) || !slices.Equal(s.Labels().Shape, []int{2, 1}) {
		t.Errorf("shapes %v and %v", s.Inputs().Shape, s.Labels().Shape)
	}
	type class int
	s = must(New(2, []float64{0.1, -2}, []class{7, -1}))
	if !slices.Equal(s.Inputs().Floats, []float32{0.1, -2}) || !slices.Equal(s.Labels().Floats, []float32{7, -1}) {
		t.Errorf("got %+v", s)
	}
	if must(Unlabelled(2, bytes)).HasLabels() {
		t.Error("an unlabelled set has labels")
	}
}

func TestHead(t *testing.T) {
	floats, bytes := []float32{1, 2, 3, 4, 5, 6}, []uint8{7, 8, 9}
	s := must(New(3, floats, bytes))
	two := s.Head(2)
	if two.Len() != 2 || !slices.Equal(two.Inputs().Floats, floats[:4]) || !slices.Equal(two.Labels().Bytes, bytes[:2]) {
		t.Errorf("Head(2) = %+v", two)
	}
	if &two.Inputs().Floats[0] != &floats[0] {
		t.Error("Head copied")
	}
	if s.Len() != 3 || s.Labels().Len() != 3 || s.Head(4).Len() != 3 {
		t.Errorf("the whole set became %+v", s)
	}
	wantPanic(t, "dataset: Head of 0 samples; a set has at least 1", func() { s.Head(0) })
}

func TestRefusals(t *testing.T) {
	x, holed := zeros("x.npy", 37, 2, 3), zeros("x.npy", 37, 2, 3)
	holed.Floats[11*6+5] = float32(math.NaN())
	for want, err := range map[string]error{
		"y.npy: has labels for 35 samples (shape [35]), but x.npy has 37": errorOf(FromArrays(x, zeros("y.npy", 35))),

		"x.npy: sample 11 at [1, 2] has NaN":     errorOf(FromArrays(holed, Array{})),
		"x.npy: has no samples":                  errorOf(FromArrays(zeros("x.npy", 0, 3), Array{})),
		"y.npy: has no samples":                  errorOf(FromArrays(x, zeros("y.npy", 0))),
		"x.npy: has empty samples":               errorOf(FromArrays(zeros("x.npy", 3, 0), Array{})),
		"inputs: has shape []":                   errorOf(FromArrays(Array{}, Array{})),
		"inputs: has shape [-1, -1]":             errorOf(FromArrays(zeros("", -1, -1), Array{})),
		"labels: has shape []":                   errorOf(FromArrays(x, Array{Bytes: []uint8{1}})),
		"labels: has 1 values; expected 37":      errorOf(FromArrays(x, Array{Shape: []int{37}, Bytes: []uint8{1}})),
		"inputs: has both Floats and Bytes":      errorOf(FromArrays(Array{Floats: []float32{}, Bytes: []uint8{}}, Array{})),
		"inputs: has no samples":                 errorOf(Unlabelled(0, []int{})),
		"inputs: has 3 values for 2 samples":     errorOf(New(2, []int{1, 2, 3}, []int{1, 2})),
		"labels: has 0 values for 2 samples":     errorOf(New(2, []int{1, 2}, []int(nil))),
		"labels: sample 1 has -Inf":              errorOf(New(2, []int{1, 2}, []float64{0, math.Inf(-1)})),
		"sample 1 has 1e+39, which is too large": errorOf(Unlabelled(2, []float64{0, 1e39})),
	} {
		wantError(t, err, want)
	}
}

func TestExtremeValuesAreFinite(t *testing.T) {
	values := []float32{math.MaxFloat32, -math.MaxFloat32, math.SmallestNonzeroFloat32, 0}
	if _, err := Unlabelled(1, values); err != nil {
		t.Error(err)
	}
}

func BenchmarkFromArrays(b *testing.B) {
	x := zeros("x", 10_000, 784)
	b.SetBytes(4 * int64(len(x.Floats)))
	for b.Loop() {
		must(FromArrays(x, Array{}))
	}
}
