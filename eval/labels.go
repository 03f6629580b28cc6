package eval

import (
	"errors"
	"fmt"
	"math"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// matchLabels returns the data with its labels in the form that the loss reads,
// and the model with a loss that expects as many.
func matchLabels(model *flat.Model, data *dataset.Set) (_ *flat.Model, _ *dataset.Set, err error) {
	loss := model.Loss()
	switch axis, classifies := model.ClassAxis(); {
	case loss.Kind == 0:
		return nil, nil, errors.New("the model names no loss, such as mse or cross-entropy")
	case classifies:
		data, err = withClasses(model, data, model.Output()[axis])
		return model, data, err
	case loss.Kind == flat.FormulaLoss && data.Labels().Width() != model.Labels().Size():
		model, err = withTargets(model, data.Labels())
		return model, data, err
	}
	labels, err := data.Targets(model.Labels())
	if err == nil && loss.Kind == flat.BinaryCrossEntropy {
		err = checkProbabilities(labels)
	}
	if err != nil {
		return nil, nil, err
	}
	err = array.Guard(func() (err error) {
		model, err = model.WithTargetSize(targetSize(labels))
		return err
	})
	return model, data, err
}

// targetSize returns the largest size among the targets. It stops at one that is plainly not tiny, so it seldom reads many.
func targetSize(targets dataset.Array) (size float64) {
	const notTiny = 1e-6
	for i := 0; i < len(targets.Floats) && size < notTiny; i++ {
		size = max(size, math.Abs(float64(targets.Floats[i])))
	}
	return size
}

func withClasses(model *flat.Model, data *dataset.Set, classes int) (*dataset.Set, error) {
	kind, positions := model.Loss().Kind, model.Labels()
	if classes < 2 {
		return nil, fmt.Errorf("%s needs an output for each of two or more classes, but the model's is %s; for one logit use binary-cross-entropy", kind, model.Output())
	}
	if given := data.Labels(); kind == flat.FormulaLoss && len(positions) > 0 && given.Width() != positions.Size() {
		return nil, fmt.Errorf("%s: each label has %d values; expected class numbers of shape %v, for the output %v", given.Name, given.Width(), positions, model.Output())
	}
	labels, soft, err := data.Classes(append([]int{classes}, positions...))
	if err != nil {
		return nil, err
	}
	if soft && kind == flat.ErrorRate {
		return nil, fmt.Errorf("%s: holds class probabilities, but error-rate needs one class for each sample", labels.Name)
	}
	if labels.Width() == data.Labels().Width() {
		return data, nil
	}
	return dataset.FromArrays(data.Inputs(), labels)
}

// withTargets lets a formula read labels that are not the size of the output, as a quantile loss does.
func withTargets(model *flat.Model, labels dataset.Array) (*flat.Model, error) {
	loss, output := model.Loss(), model.Output()
	classes := output[len(output)-1]
	switch {
	case loss.Targets != 0:
		return nil, fmt.Errorf("%s: each label has %d values; expected %d, the loss's targets", labels.Name, labels.Width(), loss.Targets)
	case labels.Width()*classes == output.Size() && couldBeClasses(labels, classes):
		return nil, fmt.Errorf("%s: the labels could be classes or values, for the output %v; give the loss targets: classes, or targets: %d", labels.Name, output, labels.Width())
	}
	loss.Targets = labels.Width()
	model, err := model.WithLoss(loss)
	if err != nil {
		return nil, fmt.Errorf("%s: each label has %d values, which does not suit %w", labels.Name, labels.Width(), err)
	}
	return model, nil
}

// couldBeClasses allows numbers from 1 as well as from 0.
func couldBeClasses(labels dataset.Array, classes int) bool {
	for i := range labels.Len() * labels.Width() {
		if v := float64(labels.At(i)); v != math.Trunc(v) || v < 0 || v > float64(classes) {
			return false
		}
	}
	return true
}

func checkProbabilities(labels dataset.Array) error {
	for i := range labels.Len() * labels.Width() {
		if v := labels.At(i); v < 0 || v > 1 {
			return fmt.Errorf("%s: sample %d has the label %g; binary-cross-entropy expects 0 to 1", labels.Name, i/labels.Width(), v)
		}
	}
	return nil
}
