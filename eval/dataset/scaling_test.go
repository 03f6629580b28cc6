package dataset_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestNumbersFarFromZeroAreCentredBeforeTheyAreRounded(t *testing.T) {
	times := []float64{1.7e9, 0, 1.7e9 + 1, 5, 1.7e9 + 2, 10, 1.7e9 + 3, 15}
	path := filepath.Join(t.TempDir(), "times.npy")
	file := cases.Must(os.Create(path))(t)
	cases.Must(0, array.Write(file, []int{4, 2}, times))(t)
	cases.Must(0, file.Close())(t)
	for name, set := range map[string]*dataset.Set{
		"float64": cases.Must(dataset.Unlabelled(4, times))(t),
		"int64":   cases.Must(dataset.Unlabelled(4, []int64{1e12, 0, 1e12 + 1, 5, 1e12 + 2, 10, 1e12 + 3, 15}))(t),
		"file":    cases.Must(dataset.Load(path, ""))(t),
	} {
		train, _, err := set.Head(3).Split(0.3, 1)
		cases.Must(0, err)(t)
		// The second input is the first in other units, and float32 holds it exactly.
		for _, part := range []*dataset.Set{set, train} {
			got := cases.Must(part.Standardize(part.Scaling()))(t).Inputs().Floats
			for i := 0; i < len(got); i += 2 {
				if math.Abs(float64(got[i]-got[i+1])) > 1e-6 || got[i] == 0 {
					t.Errorf("%s: got %v, want equal pairs", name, got)
				}
			}
		}
	}
}

func TestManyOrdinaryNumbersAreKeptOnlyAsFloat32(t *testing.T) {
	const pairs = 200_000
	values := slices.Repeat([]float64{0.1, 1, 2000, -0.7, 1, 2001}, pairs)
	if got := cases.Must(dataset.Unlabelled(2*pairs, values))(t).Inputs().Unrounded; got != nil {
		t.Errorf("%d values are kept as float64", len(got))
	}
}
