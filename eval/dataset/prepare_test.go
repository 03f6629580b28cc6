package dataset

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"pgregory.net/rapid"
)

func TestSplitIsAPartition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, seed := rapid.IntRange(5, 100).Draw(t, "samples"), rapid.Uint64().Draw(t, "seed")
		x, y := make([]float32, 2*n), make([]uint8, n)
		for i := range y {
			x[2*i], x[2*i+1], y[i] = float32(i), -float32(i), uint8(i)
		}
		train, test, err := must(New(n, x, y)).Split(0.2, seed)
		if err != nil || test.Len() != (2*n+5)/10 {
			t.Fatalf("got %v, %v", test, err)
		}
		for _, part := range []*Set{train, test} {
			for i, label := range part.Labels().Bytes {
				if part.Inputs().At(2*i+1) != -float32(label) || !slices.IsSorted(part.Labels().Bytes) {
					t.Fatalf("inputs %v, labels %v", part.Inputs(), part.Labels())
				}
			}
		}
		if all := slices.Sorted(slices.Values(slices.Concat(train.Labels().Bytes, test.Labels().Bytes))); !slices.Equal(all, y) {
			t.Fatalf("the parts hold %v", all)
		}
	})
	for _, share := range []float64{0.1, 0.9, math.NaN()} {
		_, _, err := must(Unlabelled(2, []int{1, 2})).Split(share, 1)
		wantError(t, err, "leaves a part empty")
	}
}

func TestStandardize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var column, x []float64
		for _, v := range append(rapid.SliceOf(rapid.IntRange(0, 99)).Draw(t, "values"), 0, 1) {
			column, x = append(column, 1e6+float64(v)), append(x, 0.1, 1e6+float64(v))
		}
		s := must(Unlabelled(len(column), x))
		mean, std := stat.PopMeanStdDev(column, nil)
		scaled := must(s.Standardize(s.Scaling())).Inputs()
		for i, v := range column {
			if want := (v - mean) / std; scaled.At(2*i) != 0 || math.Abs(float64(scaled.At(2*i+1))-want) > 1e-5 {
				t.Fatalf("sample %d is %v, want 0 and %v", i, scaled.Floats[2*i:][:2], want)
			}
		}
	})
	s := must(Unlabelled(1, []float32{1e30}))
	wantError(t, errorOf(s.Standardize(Scaling{})), "0 means")
	wantError(t, errorOf(s.Standardize(Scaling{[]float64{0}, []float64{1e-30}})), "standardizes to +Inf")
}

func TestChannelsFirst(t *testing.T) {
	// A value's digits are its row, column and channel.
	pixels := []uint8{0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121}
	want := slices.Repeat([]uint8{0, 10, 20, 100, 110, 120, 1, 11, 21, 101, 111, 121}, 2)
	set := func(shape ...int) *Set {
		return must(FromArrays(Array{Shape: shape, Bytes: slices.Repeat(pixels, 2)}, Array{}))
	}
	for _, s := range []*Set{
		must(set(2, 2, 3, 2).ChannelsFirst([]int{2, 2, 3})), must(set(2, 12).ChannelsFirst([]int{2, 2, 3})), must(set(2, 2, 3, 2).ChannelsFirst([]int{12})),
	} {
		if got := s.Inputs(); !slices.Equal(got.Bytes, want) || !slices.Equal(got.Shape, []int{2, 2, 2, 3}) {
			t.Errorf("got %+v", got)
		}
	}
	wantError(t, errorOf(set(2, 2, 2, 3).ChannelsFirst([]int{2, 2, 3})), "with its channels last")
	wantError(t, errorOf(set(2, 12).ChannelsFirst([]int{12})), "an axis of channels")
	wantError(t, set(2, 2, 3, 2).CheckInput([]int{2, 2, 3}), "Set.ChannelsFirst")
}
