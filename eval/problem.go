package eval

import (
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

	set     *kernel.Set
	program *cpu.Program
	loss    plan.Loss // zero without labels
	all     samples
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
	var steps *plan.Plan
	if !data.HasLabels() {
		steps = plan.New(model)
	} else if model, data, err = matchLabels(model, data); err != nil {
		return nil, err
	} else {
		steps = plan.WithLoss(model, data.Labels().Width())
	}
	p := &Problem{model: model, data: data, set: set, loss: steps.Loss}
	if p.program, err = cpu.Compile(steps, set); err != nil {
		return nil, err
	}
	if data.HasLabels() {
		p.all.labels = p.program.NewTable(data.Labels())
		p.all.labels.Tile()
	}
	p.all.inputs = p.program.NewTable(data.Inputs())
	p.all.inputs.Tile()
	return p, nil
}

// Model returns the model, with the problem's loss.
func (p *Problem) Model() *flat.Model { return p.model }

// Data returns the data. One-hot labels have become class numbers.
func (p *Problem) Data() *dataset.Set { return p.data }

// choose makes s the listed samples of all, and returns it. A nil list is all itself.
func (s *samples) choose(all *samples, list []int) *samples {
	if list == nil {
		return all
	}
	s.inputs.Select(&all.inputs, list)
	s.labels.Select(&all.labels, list)
	return s
}

// tile puts chosen samples in the lanes. It has the form that [array.Guard] takes, and never fails by itself.
func (s *samples) tile() error {
	s.inputs.Tile()
	s.labels.Tile()
	return nil
}
