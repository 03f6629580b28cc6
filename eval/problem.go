package eval

import (
	"fmt"
	"math"
	"reflect"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/cpu"
	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A Problem is a model, its data and its loss, compiled for this CPU. It is
// immutable, and any number of goroutines may share it.
type Problem struct {
	model     *flat.Model
	data      *dataset.Set
	simulates bool

	// The graph is the model's, or the back of a split. Only the varying parameters are drawn for a member, and
	// scanned for NaN. The others are frozen, or not read.
	graph   graph.Graph
	varying []plan.Span

	set     *kernel.Set
	program *cpu.Program
	loss    plan.Loss // zero without labels
	all     samples

	// If the model has metrics, measuring is the same problem with a program that computes them too.
	metrics   []string
	measuring *Problem
}

// samples is inputs with their labels.
type samples struct{ inputs, labels cpu.Table }

// NewProblem checks that the data suits the model and the loss. The zero Loss
// stands for the model's own. Data without labels gives outputs but no loss.
// The data must not change while the problem is in use.
//
// For a model with a simulator, each sample is an episode, and has no labels: see
// [dataset.Episodes]. That problem has a loss but no outputs; those are [flat.Model.Policy]'s.
func NewProblem(model *flat.Model, data *dataset.Set, loss flat.Loss) (*Problem, error) {
	set, err := kernel.Chosen()
	if err == nil && !reflect.ValueOf(loss).IsZero() {
		model, err = model.WithLoss(loss)
	}
	if err != nil {
		return nil, err
	}
	return newProblem(model, data, set)
}

func newProblem(model *flat.Model, data *dataset.Set, set *kernel.Set) (_ *Problem, err error) {
	_, simulates := model.Simulator()
	if simulates {
		model, data, err = matchEpisodes(model, data)
	} else if data.HasGaps() {
		err = fmt.Errorf("%s: has gaps, which only a simulator can skip", data.Inputs().Name)
	} else if err = data.CheckInput(model.Input()); err == nil && data.HasLabels() {
		model, data, err = matchLabels(model, data)
	}
	if err == nil && !simulates {
		err = array.Guard(func() error { return checkTokens(model, data.Inputs()) })
	}
	if err != nil {
		return nil, err
	}
	p := &Problem{model: model, data: data, set: set, simulates: simulates}
	p.graph = graph.Of(model).ForLabels(data.Labels().Width())
	p.varying = p.wholeVector()
	var steps *plan.Plan
	if p.HasLoss() {
		steps = plan.Of(p.graph)
	} else {
		steps = plan.New(model)
	}
	if p.program, err = cpu.Compile(steps, set); err != nil {
		return nil, err
	}
	if p.loss = steps.Loss; data.HasLabels() {
		p.all.labels = p.program.NewTable(data.Labels())
		p.all.labels.Tile()
	}
	p.all.inputs = p.program.NewTable(data.Inputs())
	p.all.inputs.Tile()
	return p, p.compileMetrics()
}

func (p *Problem) compileMetrics() (err error) {
	if !p.HasLoss() || p.model.Metrics() == "" {
		return nil
	}
	p.metrics = p.model.MetricNames()
	m := *p
	m.graph = graph.WithMetrics(p.model).ForLabels(p.data.Labels().Width())
	steps := plan.Of(m.graph)
	m.program, err = cpu.Compile(steps, p.set)
	m.loss, p.measuring = steps.Loss, &m
	return err
}

// programs lists those for which a pool's worker has a workspace.
func (p *Problem) programs() []*cpu.Program {
	if p.measuring == nil {
		return []*cpu.Program{p.program}
	}
	return []*cpu.Program{p.program, p.measuring.program}
}

// withProgram returns the problem with another compilation of its plan.
func (p *Problem) withProgram(program *cpu.Program) *Problem {
	changed := *p
	changed.program = program
	return &changed
}

// HasLoss reports whether the problem has labels or a simulator.
func (p *Problem) HasLoss() bool { return p.simulates || p.data.HasLabels() }

// Noisy reports whether a loss depends on the batch's seed, as that of a simulator with random draws does.
func (p *Problem) Noisy() bool { return p.simulates && graph.Of(p.model).Episode.Noisy }

// Model returns the model, with the problem's loss.
func (p *Problem) Model() *flat.Model { return p.model }

// Data returns the data. One-hot labels have become class numbers.
func (p *Problem) Data() *dataset.Set { return p.data }

// wholeVector returns all the model's parameters, as one span.
func (p *Problem) wholeVector() []plan.Span { return []plan.Span{{Size: p.model.Len()}} }

// penalty is [plan.Loss.Penalty].
func (p *Problem) penalty(params []float32) float64 {
	if p.loss.L1 != 0 || p.loss.L2 != 0 {
		return p.loss.Penalty(p.set, params[:p.model.Len()])
	}
	for _, s := range p.varying {
		if p.set.HasNaN(params[s.Offset:][:s.Size]) {
			return math.NaN()
		}
	}
	return 0
}

// penalties stores that of each of the vectors, which lie end to end. Short vectors are scanned for NaN all at once.
func (p *Problem) penalties(dst []float64, vectors []float32) {
	if p.loss.L1 == 0 && p.loss.L2 == 0 && !p.set.HasNaN(vectors) {
		clear(dst)
		return
	}
	dim := len(vectors) / len(dst)
	for i := range dst {
		dst[i] = p.penalty(vectors[i*dim:][:dim])
	}
}

// choose makes s the listed samples of all, and returns it. A nil list is all itself.
func (s *samples) choose(all *samples, list []int) *samples {
	if list == nil {
		return all
	}
	s.inputs.Select(&all.inputs, list)
	if all.labels.Len() > 0 {
		s.labels.Select(&all.labels, list)
	}
	return s
}

// tile puts chosen samples in the lanes. It has the form that [array.Guard] takes, and never fails by itself.
func (s *samples) tile() error {
	s.inputs.Tile()
	if s.labels.Len() > 0 {
		s.labels.Tile()
	}
	return nil
}
