package eval

import (
	"errors"
	"fmt"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
)

// A Problem is a model, its data and its loss, compiled for this CPU. It is
// immutable, and any number of goroutines may share it.
type Problem struct {
	model *flat.Model
	data  *dataset.Set

	set      *kernel.Set
	program  *cpu.Program
	loss     plan.Loss
	dataLoss *cpu.Loss // nil without labels
	all      samples
}

// samples is inputs with their labels.
type samples struct{ inputs, labels cpu.Table }

// NewProblem checks that the data suits the model and the loss. The zero Loss
// stands for the model's own. Data without labels gives outputs but no loss.
// The data must not change while the problem is in use.
func NewProblem(model *flat.Model, data *dataset.Set, loss flat.Loss) (*Problem, error) {
	if err := data.CheckInput(model.Input()); err != nil {
		return nil, err
	}
	set, err := kernel.Chosen()
	if err != nil {
		return nil, err
	}
	if loss != (flat.Loss{}) {
		if model, err = model.WithLoss(loss); err != nil {
			return nil, err
		}
	}
	p, steps := &Problem{model: model, data: data, set: set}, plan.New(model)
	if p.program, err = cpu.Compile(steps, set); err != nil {
		return nil, err
	}
	if data.HasLabels() {
		if p.data, err = withLabelsFor(model, data); err != nil {
			return nil, err
		}
		p.loss = steps.NewLoss(model.Loss(), p.data.Labels())
		p.dataLoss, p.all.labels = p.program.NewLoss(p.loss), p.program.NewTable(p.data.Labels())
		p.all.labels.Tile()
	}
	p.all.inputs = p.program.NewTable(data.Inputs())
	p.all.inputs.Tile()
	return p, nil
}

// withLabelsFor returns the data with its labels in the form that the model's loss reads.
func withLabelsFor(model *flat.Model, data *dataset.Set) (*dataset.Set, error) {
	kind := model.Loss().Kind
	if kind == 0 {
		return nil, errors.New("the model names no loss, such as mse or cross-entropy")
	}
	if !plan.Classifies(kind) {
		labels, err := data.Targets(model.Output())
		if err == nil && kind == flat.BinaryCrossEntropy {
			err = checkProbabilities(labels)
		}
		return data, err
	}
	if model.Output()[0] < 2 {
		return nil, fmt.Errorf("%s needs an output for each of two or more classes, but the model's is %s; for one logit use binary-cross-entropy", kind, model.Output())
	}
	labels, soft, err := data.Classes(model.Output())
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

func checkProbabilities(labels dataset.Array) error {
	for i := range labels.Len() * labels.Width() {
		if v := labels.At(i); v < 0 || v > 1 {
			return fmt.Errorf("%s: sample %d has the label %g; binary-cross-entropy expects 0 to 1", labels.Name, i/labels.Width(), v)
		}
	}
	return nil
}

// Model returns the model, with the problem's loss.
func (p *Problem) Model() *flat.Model { return p.model }

// Data returns the data. One-hot labels have become class numbers.
func (p *Problem) Data() *dataset.Set { return p.data }

// WorkspaceBytes returns the memory that one [Workspace] or [Network] of the model reserves on this CPU.
func WorkspaceBytes(model *flat.Model) (int64, error) {
	set, err := kernel.Chosen()
	if err != nil {
		return 0, err
	}
	program, err := cpu.Measure(plan.New(model), set)
	if err != nil {
		return 0, err
	}
	return int64(program.ArenaBytes()), nil
}

// choose makes s the listed samples of all, and returns it. A nil list is all itself.
func (s *samples) choose(all *samples, list []int) *samples {
	if list == nil {
		return all
	}
	s.inputs.Select(&all.inputs, list)
	s.labels.Select(&all.labels, list)
	return s
}
