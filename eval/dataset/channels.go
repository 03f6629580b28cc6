package dataset

import (
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
)

// ChannelsFirst returns a copy of a set whose samples have their channels
// last, as in [32, 32, 3], with the channels first, as a model's input has
// them. Flat samples take their axes from input. The labels are shared.
func (s *Set) ChannelsFirst(input []int) (*Set, error) {
	last := s.inputs.Shape[1:]
	if len(input) > 1 {
		last = channelsLast(input)
	}
	if len(last) < 2 {
		return nil, fmt.Errorf("%s: each sample has %s and the model's input is flat; expected an axis of channels to move", s.inputs.Name, describe(last))
	}
	if !fits(s.inputs, last) {
		return nil, fmt.Errorf("%s: each sample has %s; expected the model's input with its channels last, of %s",
			s.inputs.Name, describe(s.inputs.Shape[1:]), describe(last))
	}
	channels, positions := last[len(last)-1], last[:len(last)-1]
	moved := reshape(s.inputs, s.Len(), slices.Concat([]int{channels}, positions))
	moved.Bytes = transposeEach(moved.Bytes, array.Size(positions), channels)
	moved.Floats = transposeEach(moved.Floats, array.Size(positions), channels)
	moved.Unrounded = transposeEach(moved.Unrounded, array.Size(positions), channels)
	return &Set{moved, s.labels, s.gaps}, nil
}

func channelsLast(shape []int) []int { return slices.Concat(shape[1:], shape[:1]) }

func channelsSeemLast(a Array, shape []int) bool {
	return len(shape) > 1 && slices.Equal(squeeze(a.Shape[1:]), squeeze(channelsLast(shape)))
}

// transposeEach transposes matrices that lie end to end. It keeps nil.
func transposeEach[T uint8 | float32 | float64](values []T, rows, columns int) []T {
	if values == nil || rows == 1 || columns == 1 {
		return values
	}
	moved := make([]T, len(values))
	for first := 0; first < len(values); first += rows * columns {
		for row := range rows {
			for column, v := range values[first+row*columns:][:columns] {
				moved[first+column*rows+row] = v
			}
		}
	}
	return moved
}
