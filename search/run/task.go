package run

import (
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A Task is a model's problem on its training data, and on held-out data. It must not be changed.
type Task struct {
	Model       Model
	Train       *eval.Problem
	Test        *eval.Problem // nil without held-out data
	Preparation Preparation

	// Notes say what reading the files did that their owner may not expect. One that names options is a [dataset.OptionError].
	Notes []error

	testError *eval.Problem // nil unless that has classes for labels
	files     Files
	limit     int
	described *dataSettings // once that has been asked for
}

// NewTask returns the task of data that is in memory. The test set is nil if nothing is held out.
func NewTask(model Model, train, test *dataset.Set) (t *Task, err error) {
	t = &Task{Model: model}
	if t.Train, err = model.Problem(train); err != nil || test == nil {
		return t, err
	}
	axis, classifies := model.ClassAxis()
	if t.Test, err = model.Problem(test); err != nil || !classifies || t.Test.Data().Labels().Width() != model.Labels().Size() {
		return t, err // Only class numbers have an error rate.
	}
	errorRate := flat.Loss{Kind: flat.ErrorRate}
	if axis > 0 {
		errorRate = flat.Loss{Classes: true, Code: "abs(sign(argmax(out, -1) - argmax(y, -1)))"}
	}
	t.testError, err = eval.NewProblem(model.Model, t.Test.Data(), errorRate)
	return t, model.blame(err)
}

// arrays returns the inputs and labels, and then those that are held out.
func (t *Task) arrays() (arrays []dataset.Array) {
	for _, problem := range []*eval.Problem{t.Train, t.Test} {
		if problem != nil {
			arrays = append(arrays, problem.Data().Inputs(), problem.Data().Labels())
		}
	}
	return arrays
}

// checkUnchanged comes before anything is stored, so that nothing that is stored rests on other data.
func (t *Task) checkUnchanged() error {
	for _, a := range t.arrays() {
		if err := array.CheckUnchanged(a); err != nil {
			return err
		}
	}
	return nil
}
