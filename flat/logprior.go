package flat

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nograd-go/nograd/internal/engine/formula"
)

// LogPrior returns the code that adds to the logarithm of the model's prior, or the empty string.
func (m *Model) LogPrior() string { return m.logPrior }

// WithLogPrior returns the same model with such code. That is a formula that reads
// the model's [Model.Params] by their own names. The elements of its last line are summed.
func (m *Model) WithLogPrior(code string) (*Model, error) {
	changed := *m
	changed.logPrior = code
	if _, _, err := changed.PriorModel(); err != nil {
		return nil, err
	}
	return &changed, nil
}

// PriorModel returns a model whose loss on any one sample is minus the [Model.LogPrior], or nil if there is none.
// Its vector holds some of this model's parameters, which lie at those indices here.
func (m *Model) PriorModel() (_ *Model, indices []int, err error) {
	if m.logPrior == "" {
		return nil, nil, nil
	}
	outline, err := formula.Read(m.logPrior)
	if err != nil {
		return nil, nil, fmt.Errorf("log_prior: %w", err)
	}
	layer, params := Formula{Code: m.logPrior, Name: "log_prior"}, m.Params()
	for _, offset := range slices.Sorted(maps.Keys(params)) {
		p := params[offset]
		if !outline.Reads[p.Name] {
			continue
		}
		if slices.ContainsFunc(layer.Params, func(other Param) bool { return other.Name == p.Name }) {
			return nil, nil, fmt.Errorf("log_prior reads %s, which names two tensors; give one another name", p.Name)
		}
		layer.Params = append(layer.Params, Param{Name: p.Name, Shape: p.Shape})
		for i := range p.Shape.Size() {
			indices = append(indices, offset+i)
		}
	}
	for _, name := range []string{"x", inputName} {
		isParam := slices.ContainsFunc(layer.Params, func(p Param) bool { return p.Name == name })
		if outline.Reads[name] && !isParam && outline.Line[name] == 0 {
			return nil, nil, fmt.Errorf("log_prior reads %s; expected only the names of params, since a prior sees no data", name)
		}
	}
	prior, err := New(Shape{1}, layer)
	if err != nil {
		return nil, nil, err
	}
	if indices == nil {
		return nil, nil, errors.New("log_prior reads no parameter; expected the name of one of the params")
	}
	prior, err = prior.WithLoss(Loss{Code: "-sum(out)", Targets: 1})
	return prior, indices, err
}
