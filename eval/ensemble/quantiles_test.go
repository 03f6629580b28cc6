package ensemble

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestPartitionAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.SampledFrom([]float32{-2, 0, 1, 1.5, 7, float32(math.Inf(1))}), 1, 40).Draw(t, "values")
		k, sorted := rapid.IntRange(0, len(values)-1).Draw(t, "k"), slices.Sorted(slices.Values(values))
		if partition(values, k); values[k] != sorted[k] || slices.Min(values[k:]) != sorted[k] {
			t.Fatalf("got %v", values)
		}
	})
}

// The slopes are 0 to n − 1, so that sample x has the quantile p·(n − 1)·x. The second n is too many to keep.
func TestQuantilesOfSlopes(t *testing.T) {
	model := cases.Must(flat.New(flat.Shape{1}, flat.Dense{Out: 1, NoBias: true}))(t)
	problem := cases.Must(eval.NewProblem(model, cases.Must(dataset.Unlabelled(3, []float32{1, 2, 3}))(t), flat.Loss{}))(t)
	for _, n := range []int{11, workerValues + 1000} {
		if testing.Short() && n > workerValues {
			continue
		}
		vectors, top := eval.NewRows(n, 1, nil), float64(n-1)
		for i := range n {
			vectors.Row(i * 7 % n)[0] = float32(i)
		}
		got := cases.Must(Quantiles{Levels: []float64{0.25, 1}}.Predict(t.Context(), problem, vectors))(t)
		cases.Close(t, "quantiles", got, []float64{top / 4, top / 2, 3 * top / 4, top, 2 * top, 3 * top}, 1e-3)
	}
}
