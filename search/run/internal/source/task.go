package source

import (
	"math"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A Task is what a run works on: a model's problem on its training data and on held-out data, or else
// a function. It must not be changed.
type Task struct {
	Model     Model
	Train     *eval.Problem
	Test      *eval.Problem // nil without held-out data
	TestError *eval.Problem // the error rate on that; nil unless its labels are classes

	// Func, if not nil, gives the losses in place of a model, and all the other fields are empty. Its owner closes it.
	Func eval.Evaluator

	Preparation Preparation

	// Notes say what reading the files did that their owner may not expect. One that names options is a [dataset.OptionError].
	Notes []error

	files  Files
	limit  int
	origin *Origin // once that has been asked for
	source *Source // or nil, if it need not be prepared again
	mapped *mappings

	usualEpisodes bool // it has no data, and no number of episodes was given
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
	plain, err := model.WithMetrics("") // They may read what only the model's own loss has.
	if err != nil {
		return t, err
	}
	t.TestError, err = eval.NewProblem(plain, t.Test.Data(), errorRate)
	return t, model.blame(err)
}

// Unmap releases the large files that the task reads in place, which otherwise stay mapped until the process ends.
// Neither the task nor its data may be used afterwards.
func (t *Task) Unmap() { t.mapped.release() }

// Dim returns the number of parameters.
func (t *Task) Dim() int {
	if t.Func != nil {
		return t.Func.Dim()
	}
	return t.Model.Len()
}

// Samples returns the number of samples for training. It is zero for a function without any.
func (t *Task) Samples() int {
	if t.Func != nil {
		return t.Func.Samples()
	}
	return t.Train.Data().Len()
}

// Work returns about how many operations one sample of a model's task takes.
func (t *Task) Work() float64 {
	work := float64(plan.WithLoss(t.Train.Model(), t.Train.Data().Labels().Width()).SampleWork())
	if s, ok := t.Model.Simulator(); ok {
		work *= float64(s.Steps)
	}
	return work
}

// Accuracy turns a held-out error rate into an accuracy. It rounds, so that 4 of 100 is 0.04.
func Accuracy(t *Task, errorRate float64) float64 {
	labels := t.TestError.Data().Labels()
	n := float64(labels.Len() * labels.Width())
	return math.Round((1-errorRate)*n) / n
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

// CheckUnchanged fails if a file that is mapped into memory has changed.
func CheckUnchanged(t *Task) error {
	for _, a := range t.arrays() {
		if err := array.CheckUnchanged(a); err != nil {
			return err
		}
	}
	return nil
}
