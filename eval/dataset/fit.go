package dataset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// An OptionError has a message that names options by their names in Go, as the
// cause or as the cure. A program with other names for them, such as flags, can
// have the message in its own words from the method Spell.
type OptionError = option.Error

// CheckInput returns an error unless the samples fit a model's input shape.
//
// A sample fits a shape of the same size if the two are equal but for axes of
// length 1, or if either is flat. So 784 and 28×28 both fit [1, 28, 28], but
// 28×28×3 does not fit [3, 28, 28]: its values are in another order.
func (s *Set) CheckInput(shape []int) error {
	if fits(s.inputs, shape) {
		return nil
	}
	misfit := fmt.Sprintf("%s: each sample has %s; expected the model's input, of %s", s.inputs.Name, describe(s.inputs.Shape[1:]), describe(shape))
	if channelsSeemLast(s.inputs, shape) {
		return option.Errorf("%s; channels seem to come last, so add {Set.ChannelsFirst}", misfit)
	}
	return errors.New(misfit + layoutHint(s.inputs, shape))
}

// Targets returns the labels for a loss that compares them with a model's
// output value by value. They must fit output as in [Set.CheckInput], and are
// returned with the shape [samples, output...].
func (s *Set) Targets(output []int) (Array, error) {
	if err := s.needLabels(); err != nil {
		return Array{}, err
	}
	if fits(s.labels, output) {
		return reshape(s.labels, s.Len(), output), nil
	}
	hint := layoutHint(s.labels, output)
	if s.labels.Width() == 1 {
		hint = "; class numbers need a loss such as cross-entropy"
	}
	return Array{}, fmt.Errorf("%s: each label has %s; expected the model's output, of %s%s",
		s.labels.Name, describe(s.labels.Shape[1:]), describe(output), hint)
}

func (s *Set) needLabels() error {
	if s.HasLabels() {
		return nil
	}
	return fmt.Errorf("%s: comes without labels; a loss needs one for each sample", s.inputs.Name)
}

// fits reports whether the samples of a can be read as having the given shape.
func fits(a Array, shape []int) bool {
	have, want := squeeze(a.Shape[1:]), squeeze(shape)
	return a.Width() == array.Size(shape) && (len(have) <= 1 || len(want) <= 1 || slices.Equal(have, want))
}

// squeeze returns shape without its axes of length 1.
func squeeze(shape []int) []int {
	return slices.DeleteFunc(slices.Clone(shape), func(n int) bool { return n == 1 })
}

func describe(shape []int) string {
	if array.Size(shape) == 1 {
		return "1 value"
	}
	return fmt.Sprintf("shape %s (%d values)", array.Format(shape), array.Size(shape))
}

// layoutHint returns the end of a message if a, which does not fit shape, is
// laid out in one of the ways that other tools use.
func layoutHint(a Array, shape []int) string {
	switch last := len(a.Shape) - 1; {
	case channelsSeemLast(a, shape):
		return "; channels seem to come last, so move them with numpy.moveaxis(a, -1, 1)"
	case slices.Equal(squeeze(a.Shape), squeeze(shape)):
		return "; the array seems to be one sample, so add a first axis with a[None]"
	case array.Size(a.Shape[:last]) == array.Size(shape):
		return "; samples seem to lie along the last axis, but belong along the first"
	}
	return ""
}
