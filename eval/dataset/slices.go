package dataset

import (
	"fmt"

	"github.com/nograd-go/nograd/internal/files/array"
)

type number interface{ array.Number }

// New returns a set over slices of any integer or floating-point type, each of
// which holds the samples one after another. A []float32 or []uint8 is shared,
// not copied; any other is converted to float32.
func New[X, Y number](samples int, inputs []X, labels []Y) (*Set, error) {
	x, err := fromSlice("inputs", samples, inputs)
	if err != nil {
		return nil, err
	}
	y, err := fromSlice("labels", samples, labels)
	if err != nil {
		return nil, err
	}
	return FromArrays(x, y)
}

// Unlabelled is like [New], for a set without labels.
func Unlabelled[X number](samples int, inputs []X) (*Set, error) {
	x, err := fromSlice("inputs", samples, inputs)
	if err != nil {
		return nil, err
	}
	return FromArrays(x, Array{})
}

func fromSlice[T number](name string, samples int, values []T) (Array, error) {
	if samples < 1 {
		return Array{}, fmt.Errorf("%s: has no samples (the count is %d); expected at least one", name, samples)
	}
	if len(values) == 0 || len(values)%samples != 0 {
		return Array{}, fmt.Errorf("%s: has %d values for %d samples; expected the same number, at least one, for each",
			name, len(values), samples)
	}
	a := Array{Name: name, Shape: []int{samples, len(values) / samples}}
	switch values := any(values).(type) {
	case []float32:
		a.Floats = values
		return a, nil
	case []uint8:
		a.Bytes = values
		return a, nil
	}
	return array.Round(name, a.Shape, values)
}
