package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

type modelArgument struct {
	Model string `arg:"" help:"The model file."`
}

func (a modelArgument) loadModel() (namedModel, error) {
	model, err := flat.Load(a.Model)
	return namedModel{model, a.Model, new(bool)}, err
}

// modelText returns the model's file, or else one that equals the model: a pipe
// cannot be read twice, and --params may have brought running statistics.
func (a modelArgument) modelText(model namedModel) ([]byte, error) {
	if info, err := os.Stat(a.Model); err == nil && info.Mode().IsRegular() && !*model.recalibrated {
		return os.ReadFile(a.Model)
	}
	return model.MarshalText()
}

// runModelText is modelText for a run's folder. It must come after --params, which may change the model.
func (a modelArgument) runModelText(con *console, model namedModel, folder string) ([]byte, error) {
	if *model.recalibrated {
		con.note("the batch norms take their statistics from --params, so use the results with %s", filepath.Join(folder, modelFile))
	}
	return a.modelText(model)
}

// A namedModel is a model with what messages call it, usually its file.
type namedModel struct {
	*flat.Model
	name string

	// recalibrated is set when --params replaces the running statistics. Only a model from a file has it.
	recalibrated *bool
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

func (m namedModel) workspaceBytes() (int64, error) {
	n, err := eval.WorkspaceBytes(m.Model)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", m.name, err)
	}
	return n, nil
}
