package run

import (
	"fmt"
	"os"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
)

// A Model is a model with what messages call it, usually its file.
type Model struct {
	*flat.Model
	Name string

	loaded *flat.Model // from the file Name, if any
}

// LoadModel reads a model file, of which a run will keep a copy with its comments.
func LoadModel(path string) (Model, error) {
	model, err := flat.Load(path)
	return Model{model, path, model}, err
}

// text returns the model's file, or else one that equals the model: a pipe cannot be read twice.
func (m Model) text() ([]byte, error) {
	if info, err := os.Stat(m.Name); m.Model == m.loaded && err == nil && info.Mode().IsRegular() {
		return os.ReadFile(m.Name)
	}
	return m.MarshalText()
}

// Problem is [eval.NewProblem] with the model's own loss. Its errors name the
// model, since data that does not fit may as well be the model's fault.
func (m Model) Problem(data *dataset.Set) (*eval.Problem, error) {
	problem, err := eval.NewProblem(m.Model, data, flat.Loss{})
	return problem, m.blame(err)
}

func (m Model) blame(err error) error {
	if err == nil || m.Name == "" {
		return err
	}
	return fmt.Errorf("%w (model %s)", err, m.Name)
}
