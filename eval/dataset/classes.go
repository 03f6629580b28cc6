package dataset

import (
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/files/array"
)

// sumTolerance admits probabilities that were stored as float16, or a few that
// were rounded to two decimals.
const sumTolerance = 0.02

// Classes returns the labels for a classifier whose output has output[0]
// classes at each position of its other axes, of which there are usually none.
//
// Labels with one value for each position are class numbers, from 0. Labels
// that fit output, as in [Set.CheckInput], are probabilities, which must not be
// negative and must sum to about 1 at each position.
//
// Class numbers are returned with the shape [samples, output[1:]...], and so
// are one-hot labels, once converted. Other probabilities are returned with the
// shape [samples, output...], and soft is true.
func (s *Set) Classes(output []int) (labels Array, soft bool, err error) {
	if err := s.needLabels(); err != nil {
		return Array{}, false, err
	}
	classes, positions := output[0], output[1:]
	switch {
	case fits(s.labels, positions):
		labels = reshape(s.labels, s.Len(), positions)
		err = checkClassNumbers(labels, classes)
	case fits(s.labels, output):
		labels = reshape(s.labels, s.Len(), output)
		if numbers, ok := fromOneHot(labels); ok {
			return numbers, false, nil
		}
		soft, err = true, checkProbabilities(labels)
	default:
		numbers := "a class number"
		if array.Size(positions) > 1 {
			numbers = "class numbers of " + describe(positions)
		}
		err = fmt.Errorf("%s: each label has %s; expected %s, or one-hot values or probabilities of shape %s%s",
			s.labels.Name, describe(s.labels.Shape[1:]), numbers, array.Format(output), layoutHint(s.labels, output))
	}
	if err != nil {
		return Array{}, false, err
	}
	return labels, soft, nil
}

func checkClassNumbers(labels Array, classes int) error {
	for i := range array.Size(labels.Shape) {
		v := float64(labels.At(i))
		if v != math.Trunc(v) {
			return fmt.Errorf("%s has label %v; expected a whole class number from 0 to %d", array.Place(labels, i), labels.At(i), classes-1)
		}
		if v < 0 || v >= float64(classes) {
			return fmt.Errorf("%s has label %v; expected a class from 0 to %d%s",
				array.Place(labels, i), labels.At(i), classes-1, rangeHint(labels, classes))
		}
	}
	return nil
}

// rangeHint returns the end of a message if labels that are out of range
// follow another convention.
func rangeHint(labels Array, classes int) string {
	low, high := labels.At(0), labels.At(0)
	for i := range array.Size(labels.Shape) {
		low, high = min(low, labels.At(i)), max(high, labels.At(i))
	}
	switch {
	case classes == 1:
		return "; for two classes and one output, use binary-cross-entropy"
	case low >= 1 && high == float32(classes):
		return "; the labels seem to count from 1, so subtract 1"
	case classes == 2 && low == -1 && high == 1:
		return "; the labels seem to be -1 and 1, so write 0 for -1"
	}
	return ""
}

// fromOneHot converts labels of shape [samples, classes, positions...] to class
// numbers, if every position has a single 1 among zeros.
func fromOneHot(labels Array) (numbers Array, ok bool) {
	classes, positions := labels.Shape[1], array.Size(labels.Shape[2:])
	numbers = reshape(Array{Name: labels.Name}, labels.Len(), labels.Shape[2:])
	numbers.Floats = make([]float32, labels.Len()*positions)
	for i := range numbers.Floats {
		first, ones := i/positions*classes*positions+i%positions, 0
		for class := range classes {
			switch labels.At(first + class*positions) {
			case 0:
			case 1:
				numbers.Floats[i] = float32(class)
				ones++
			default:
				return Array{}, false
			}
		}
		if ones != 1 {
			return Array{}, false
		}
	}
	return numbers, true
}

// checkProbabilities checks labels of shape [samples, classes, positions...].
func checkProbabilities(labels Array) error {
	classes, positions := labels.Shape[1], array.Size(labels.Shape[2:])
	for i := range labels.Len() * positions {
		first, sum := i/positions*classes*positions+i%positions, 0.0
		for class := range classes {
			at := first + class*positions
			if labels.At(at) < 0 {
				return fmt.Errorf("%s has the probability %v; expected 0 or more", array.Place(labels, at), labels.At(at))
			}
			sum += float64(labels.At(at))
		}
		if math.Abs(sum-1) > sumTolerance {
			return fmt.Errorf("%s has probabilities that sum to %.4g; expected 1, or class numbers as labels",
				array.Place(reshape(labels, labels.Len(), labels.Shape[2:]), i), sum)
		}
	}
	return nil
}
