package dataset

import (
	"slices"
	"testing"
)

func TestShapesThatFit(t *testing.T) {
	for _, test := range []struct{ sample, model []int }{
		{[]int{1, 28, 28}, []int{1, 28, 28}},
		{[]int{784}, []int{1, 28, 28}},
		{[]int{1, 784}, []int{1, 28, 28}},
		{[]int{28, 28}, []int{1, 28, 28}},
		{[]int{28, 28, 1}, []int{1, 28, 28}},
		{[]int{28, 28, 3}, []int{2352}},
		{nil, []int{1}},
	} {
		a := zeros("a.npy", append([]int{5}, test.sample...)...)
		s := must(FromArrays(a, a))
		if err := s.CheckInput(test.model); err != nil {
			t.Error(err)
		}
		targets, err := s.Targets(test.model)
		if err != nil || !slices.Equal(targets.Shape, append([]int{5}, test.model...)) || &targets.Floats[0] != &a.Floats[0] {
			t.Errorf("%v for %v: targets of shape %v, error %v", test.sample, test.model, targets.Shape, err)
		}
		if !slices.Equal(s.Labels().Shape, a.Shape) {
			t.Errorf("Targets changed the set's shape to %v", s.Labels().Shape)
		}
	}
}

func TestShapesThatDoNotFit(t *testing.T) {
	for _, test := range []struct {
		array, model []int
		want         string
	}{
		{[]int{5, 1, 28, 27}, []int{1, 28, 28}, "has shape [1, 28, 27] (756 values); expected the model's"},
		{[]int{5, 14, 56}, []int{1, 28, 28}, "of shape [1, 28, 28] (784 values)"},
		{[]int{5, 28, 28, 3}, []int{3, 28, 28}, "channels seem to come last"},
		{[]int{28, 28}, []int{1, 28, 28}, "seems to be one sample"},
		{[]int{4, 150}, []int{4}, "along the last axis"},
	} {
		a := zeros("a.npy", test.array...)
		s := must(FromArrays(a, a))
		wantError(t, s.CheckInput(test.model), test.want)
		wantError(t, errorOf(s.Targets(test.model)), test.want)
	}
}

func TestTargetsRefusals(t *testing.T) {
	x := zeros("x.npy", 5, 2)
	wantError(t, errorOf(must(FromArrays(x, zeros("y.npy", 5))).Targets([]int{10})),
		"y.npy: each label has 1 value; expected the model's output, of shape [10] (10 values); class numbers need")
	wantError(t, errorOf(must(FromArrays(x, Array{})).Targets([]int{1})), "x.npy: comes without labels")
}
