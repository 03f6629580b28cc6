package source

import (
	"fmt"
	"os"
	"slices"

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
	slip   error // that a run's copy has, and that would refuse any other file
}

// LoadModel reads a model file, of which a run will keep a copy with its comments.
func LoadModel(path string) (Model, error) {
	m, err := load(path, nil)
	if err != nil {
		return Model{}, err
	}
	return m.withFile()
}

// load takes a run's copy of its model as it is written, since the run's results were made with that.
func load(path string, sample func() (flat.Shape, error)) (Model, error) {
	model, slip, err := flat.AsWritten(flat.LoadFor(path, sample))
	if slip != nil && !isCopy(path) {
		return Model{}, slip
	}
	return Model{Model: model, Name: path, slip: slip}, err
}

func (m Model) withFile() (_ Model, err error) {
	m.loaded = m.Model
	if info, statErr := os.Stat(m.Name); statErr == nil && info.Mode().IsRegular() { // A pipe cannot be read twice.
		m.file, err = os.ReadFile(m.Name)
	}
	return m, err
}

// LoadModel is the function of that name for a file that may say "input: auto". It then reads Data, and keeps
// that for [Source.Task] or [Source.Prepare]. Labelled says which of the two will follow.
func (s *Source) LoadModel(path string, labelled bool) (Model, error) {
	isAuto := false
	m, err := load(path, func() (flat.Shape, error) {
		isAuto = true
		return s.SampleShape(labelled)
	})
	if err != nil || isAuto { // The run writes the model anew, with the shape.
		return m, err
	}
	return m.withFile()
}

// SampleShape returns the input of a model that fits the data, for [flat.ParseFor]. It keeps what it reads, as LoadModel does.
func (s *Source) SampleShape(labelled bool) (shape flat.Shape, err error) {
	reader := *s
	reader.mapped = new(mappings)
	defer reader.mapped.release()
	f, err := reader.open(s.preparation(), labelled)
	if err != nil {
		return nil, err
	}
	if reader.mapped.arrays == nil { // What is mapped costs little to map again.
		s.opened = f
	}
	if f.table != nil {
		return flat.Shape{f.table.Width()}, nil
	}
	shape = f.set.Inputs().Shape[1:]
	if last := len(shape) - 1; last < 0 {
		shape = flat.Shape{1}
	} else if s.ChannelsLast || slices.Equal(shape, s.Like.ChannelsLast) {
		shape = slices.Concat(shape[last:], shape[:last])
	}
	return shape, nil
}

// Text returns a model's file as it was loaded, or else one that equals the model.
func Text(m Model) ([]byte, error) {
	if m.file != nil && m.Model == m.loaded {
		return m.file, nil
	}
	return m.MarshalText()
}

// IsSimulator reports whether the model has a simulator.
func (m Model) IsSimulator() bool {
	_, ok := m.Simulator()
	return ok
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
	if err == nil || m.Name == "" || m.Name == "the model" { // That is the name of one with no file.
		return err
	}
	return fmt.Errorf("%w (model %s)", err, m.Name)
}
