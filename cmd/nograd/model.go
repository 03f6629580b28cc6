package main

import (
	"fmt"
	"os"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

func (a modelArgument) loadModel() (namedModel, error) {
	model, err := flat.Load(a.Model)
	return namedModel{model, a.Model}, err
}

// modelText returns the model's file or, since a pipe cannot be read twice, one that equals it.
func (a modelArgument) modelText(model namedModel) ([]byte, error) {
	if info, err := os.Stat(a.Model); err == nil && info.Mode().IsRegular() {
		return os.ReadFile(a.Model)
	}
	return model.MarshalText()
}

// A namedModel is a model with what messages call it, usually its file.
type namedModel struct {
	*flat.Model
	name string
}

// problem is [eval.NewProblem]. Its errors name the model, since data that
// does not fit may as well be the model's fault.
func (m namedModel) problem(data *dataset.Set, loss flat.Loss) (*eval.Problem, error) {
	problem, err := eval.NewProblem(m.Model, data, loss)
	if err != nil {
		return nil, fmt.Errorf("%w (model %s)", err, m.name)
	}
	return problem, nil
}

func (m namedModel) workspaceBytes() (int, error) {
	n, err := eval.WorkspaceBytes(m.Model)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", m.name, err)
	}
	return n, nil
}
