package dataset

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/internal/files/array"
)

func labelled(shape []int, labels []float32) *Set {
	return must(FromArrays(zeros("x.npy", shape[0]), Array{Name: "y.npy", Shape: shape, Floats: labels}))
}

func TestEveryFormGivesTheSameClasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, classes := rapid.IntRange(1, 5).Draw(t, "samples"), rapid.IntRange(2, 5).Draw(t, "classes")
		positions := rapid.SliceOfN(rapid.IntRange(1, 3), 0, 2).Draw(t, "positions")
		size := array.Size(positions)
		var numbers []float32
		var oneHot []uint8
		for range n {
			sample := rapid.SliceOfN(rapid.IntRange(0, classes-1), size, size).Draw(t, "sample")
			planes := make([]uint8, classes*size)
			for position, class := range sample {
				numbers = append(numbers, float32(class))
				planes[class*size+position] = 1
			}
			oneHot = append(oneHot, planes...)
		}
		output, shape := append([]int{classes}, positions...), append([]int{n}, positions...)
		for _, form := range []Array{
			{Shape: shape, Floats: numbers},
			{Shape: []int{n, size}, Floats: numbers},
			{Shape: append([]int{n, 1}, positions...), Floats: numbers},
			{Shape: append([]int{n}, output...), Bytes: oneHot},
			{Shape: []int{n, classes * size}, Floats: Array{Bytes: oneHot}.Float32s()},
		} {
			got, soft, err := must(FromArrays(zeros("x", n), form)).Classes(output)
			if err != nil || soft || !slices.Equal(got.Shape, shape) || !slices.Equal(got.Float32s(), numbers) {
				t.Fatalf("%+v gave %+v, %t, %v; want %v", form, got, soft, err, numbers)
			}
		}
	})
}

func TestSoftLabels(t *testing.T) {
	for _, test := range []struct {
		shape  []int
		labels []float32
	}{
		{[]int{2, 3}, []float32{0, 1, 0, 0.33, 0.33, 0.33}},
		{[]int{1, 2, 3}, []float32{0.1, 0.2, 1, 0.9, 0.8, 0}},
	} {
		got, soft, err := labelled(test.shape, test.labels).Classes(test.shape[1:])
		if err != nil || !soft || !slices.Equal(got.Shape, test.shape) || !slices.Equal(got.Floats, test.labels) {
			t.Errorf("%v gave %+v, %t, %v", test.labels, got, soft, err)
		}
	}
}

func TestClassesRefusals(t *testing.T) {
	for _, test := range []struct {
		shape, output []int
		labels        []float32
		want          string
	}{
		{[]int{3}, []int{10}, []float32{1, 47, 2}, "y.npy: sample 1 has label 47; expected a class from 0 to 9"},
		{[]int{2}, []int{10}, []float32{0, -1}, "sample 1 has label -1;"},
		{[]int{2}, []int{10}, []float32{0, 2.1}, "sample 1 has label 2.1; expected a whole class number from 0 to 9"},
		{[]int{3}, []int{3}, []float32{1, 2, 3}, "from 0 to 2; the labels seem to count from 1"},
		{[]int{2}, []int{2}, []float32{1, -1}, "write 0 for -1"},
		{[]int{2}, []int{1}, []float32{0, 1}, "use binary-cross-entropy"},
		{[]int{2, 2}, []int{3, 2}, []float32{0, 1, 2, 3}, "sample 1 at [1] has label 3;"},
		{[]int{2, 2}, []int{2}, []float32{0, 1, 1.5, -0.5}, "sample 1 at [1] has the probability -0.5"},
		{[]int{2, 2}, []int{2}, []float32{0, 1, 1, 1}, "sample 1 has probabilities that sum to 2;"},
		{[]int{2, 2}, []int{2}, []float32{0, 0, 0, 1}, "sample 0 has probabilities that sum to 0;"},
		{[]int{1, 2, 2}, []int{2, 2}, []float32{0.5, 0.5, 0.5, 0.4}, "sample 0 at [1] has probabilities that sum to 0.9;"},
		{[]int{1, 2}, []int{3}, []float32{0, 1}, "has shape [2] (2 values); expected a class number, or one-hot values or probabilities of shape [3]"},
		{[]int{1}, []int{3, 2}, []float32{0}, "expected class numbers of shape [2]"},
	} {
		_, _, err := labelled(test.shape, test.labels).Classes(test.output)
		wantError(t, err, test.want)
	}
	_, _, err := must(Unlabelled(1, []int{1})).Classes([]int{2})
	wantError(t, err, "inputs: comes without labels")
}
