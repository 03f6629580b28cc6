package flat

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/graph"
)

// Normalize computes (x − Mean)/Std with fixed numbers, which are not
// parameters. Each of the two is empty for its default, or has one value for
// the whole input, or one for each entry of the input's first axis.
type Normalize struct {
	Mean []float64 // 0 by default
	Std  []float64 // positive; 1 by default
	Act  Activation
	Name string
	From string
}

// minStd is the least normal float32. Its reciprocal is finite too.
const minStd = 0x1p-126

func (l Normalize) form() form {
	return form{kind: "normalize", layer: &l, name: &l.Name, from: &l.From, act: &l.Act, settings: []setting{
		{key: "mean", value: numbersValue{&l.Mean, 0}},
		{key: "std", value: numbersValue{&l.Std, 1}},
	}}
}

func (l Normalize) resolve(in Shape) (Node, error) {
	if 2*in[0] > maxStatistics {
		return Node{}, fmt.Errorf("its input %v is too long; the limit for the first axis is %d", in, maxStatistics/2)
	}
	for _, x := range l.Mean {
		if !(math.Abs(x) <= math.MaxFloat32) {
			return Node{}, settingErrorf("mean", "mean is %v; expected a number in the range of float32", x)
		}
	}
	for _, x := range l.Std {
		if !(x >= minStd && x <= math.MaxFloat32) {
			return Node{}, settingErrorf("std", "std is %v; expected a positive number in the range of float32", x)
		}
	}
	mean, meanErr := perChannel("mean", l.Mean, 0, in)
	std, stdErr := perChannel("std", l.Std, 1, in)
	l.Mean, l.Std = mean, std
	return Node{Layer: l, Out: slices.Clone(in)}, cmp.Or(meanErr, stdErr)
}

func (l Normalize) build(s site) (*graph.Node, error) {
	constant := func(values []float32) *graph.Node {
		if slices.Min(values) == slices.Max(values) {
			return s.Number(values[0])
		}
		return s.AlongFirst(s.Constant(values), s.x)
	}
	means := narrowed(l.Mean, func(mean float64) float64 { return mean })
	scales := narrowed(l.Std, func(std float64) float64 { return 1 / std })
	return s.Mul(s.Sub(s.x, constant(means)), constant(scales)), nil
}

// narrowed returns f of each value, rounded once.
func narrowed(values []float64, f func(float64) float64) []float32 {
	results := make([]float32, len(values))
	for i, x := range values {
		results[i] = float32(f(x))
	}
	return results
}

func (l Normalize) statistics() int { return len(l.Mean) + len(l.Std) }

// perChannel returns a value for each entry of the first axis of in.
func perChannel(key string, values []float64, fallback float64, in Shape) ([]float64, error) {
	switch len(values) {
	case 0:
		return slices.Repeat([]float64{fallback}, in[0]), nil
	case 1:
		return slices.Repeat(values, in[0]), nil
	case in[0]:
		return slices.Clone(values), nil
	default:
		return nil, settingErrorf(key,
			"%s has %d values; expected one, or one for each entry of the first axis of its input %v", key, len(values), in)
	}
}
