package run

import (
	"fmt"
	"os"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/option"
)

// A Model is a model with what messages call it, usually its file.
type Model struct {
	*flat.Model
	Name string

	loaded *flat.Model // from file, if that is not nil
	file   []byte
}

// LoadModel reads a model file, of which a run will keep a copy with its comments.
func LoadModel(path string) (m Model, err error) {
	if m.Model, err = flat.Load(path); err != nil {
		return m, err
	}
	m.Name, m.loaded = path, m.Model
	if info, statErr := os.Stat(path); statErr == nil && info.Mode().IsRegular() { // A pipe cannot be read twice.
		m.file, err = os.ReadFile(path)
	}
	return m, err
}

// text returns the model's file as it was loaded, or else one that equals the model.
func (m Model) text() ([]byte, error) {
	if m.file != nil && m.Model == m.loaded {
		return m.file, nil
	}
	return m.MarshalText()
}

// Problem is [eval.NewProblem] with the model's own loss. Its errors name the
// model, since data that does not fit may as well be the model's fault.
func (m Model) Problem(data *dataset.Set) (*eval.Problem, error) {
	problem, err := eval.NewProblem(m.Model, data, flat.Loss{})
	if s, ok := m.Simulator(); ok && err != nil && data.Len() >= s.Steps && data.Len() > 1 && data.Inputs().Width() > 0 {
		return nil, option.Errorf("%w; each sample of %s is an episode, so add {Series} if they are the steps of one", err, data.Inputs().Name)
	} else if ok {
		return problem, err // which names the model's file and line
	}
	return problem, m.blame(err)
}

func (m Model) blame(err error) error {
	if err == nil || m.Name == "" {
		return err
	}
	return fmt.Errorf("%w (model %s)", err, m.Name)
}

// Predictor returns what gives outputs: the model and its vectors as they are or, of a simulator, the policy and its part of each.
func (m Model) Predictor(vectors *eval.Rows) (Model, *eval.Rows, error) {
	if m.Model = m.Policy(); m.Model == nil {
		return m, nil, fmt.Errorf("%s: has no layers, so it predicts nothing; a rollout runs its simulator", m.Name)
	}
	if m.Len() == vectors.Dim() {
		return m, vectors, nil
	}
	own := eval.NewRows(vectors.Len(), m.Len(), nil)
	for i := range own.Len() {
		copy(own.Row(i), vectors.Row(i))
	}
	return m, own, nil
}
