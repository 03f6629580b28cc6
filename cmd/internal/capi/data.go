package capi

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/run"
)

// frameOptions make frames of the host's arrays.
type frameOptions struct {
	Columns     []string `help:"The columns of x, each an object with the fields of tabular.FrameColumn."`
	TestColumns []string `for:"task" help:"Those of test_x."`
}

// readData gives a source the host's arrays.
func (r *Request) readData(s *run.Source, o frameOptions) (err error) {
	if s.Samples, s.Frame, err = r.data("x", "y", s.Labels, o.Columns, s.Missing); err != nil {
		return err
	}
	s.TestSamples, s.TestFrame, err = r.data("test_x", "test_y", s.TestLabels, o.TestColumns, s.Missing)
	return err
}

// data returns a frame if the inputs have columns, and else a set. It returns neither if there are no such inputs.
func (r *Request) data(inputs, labels, labelsFile string, columns []string, missing tabular.Missing) (*dataset.Set, *tabular.Frame, error) {
	given := r.array(inputs)
	y, err := r.array(labels).samples()
	switch {
	case err != nil:
		return nil, nil, err
	case columns != nil:
		frame, err := newFrame(inputs, given, columns, y)
		return nil, frame, err
	case given != nil && labelsFile != "", given == nil && r.array(labels) != nil:
		return nil, nil, fmt.Errorf("expected %s and %s to be both arrays, or both files", inputs, labels)
	case given == nil:
		return nil, nil, nil
	}
	x, err := given.samples()
	if err != nil {
		return nil, nil, err
	}
	if missing == tabular.SkipGaps && r.array(labels) == nil {
		set, err := dataset.WithGaps(x)
		return set, nil, err
	}
	set, err := dataset.FromArrays(x, y)
	return set, nil, err
}

// newFrame shares the array's values.
func newFrame(name string, a *Array, columns []string, labels dataset.Array) (*tabular.Frame, error) {
	if a == nil || a.Type != float64s || len(a.Shape) != 2 || a.Shape[1] != len(columns) {
		return nil, fmt.Errorf("%s has %d columns described; expected an array of float64 with the shape [rows, %[2]d]", name, len(columns))
	}
	frame := &tabular.Frame{Name: name, Columns: make([]tabular.FrameColumn, len(columns)), Values: memory.As[float64](a.Bytes), Labels: labels}
	for i, text := range columns {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&frame.Columns[i]); err != nil {
			return nil, fmt.Errorf("%s: column %d is described as %.60s: %w", name, i+1, text, err)
		}
	}
	return frame, nil
}

// countClassesFromZero takes a source whose arrays count them from 1.
func (m *model) countClassesFromZero(s *run.Source) error {
	for _, set := range []**dataset.Set{&s.Samples, &s.TestSamples} {
		if *set == nil || !(*set).HasLabels() {
			continue
		}
		labels, err := m.fromZero((*set).Labels())
		if err != nil {
			return err
		}
		if *set, err = dataset.FromArrays((*set).Inputs(), labels); err != nil {
			return err
		}
	}
	for _, frame := range []*tabular.Frame{s.Frame, s.TestFrame} {
		if frame == nil {
			continue
		}
		var err error
		if frame.Labels, err = m.fromZero(frame.Labels); err != nil {
			return err
		}
	}
	return nil
}

// fromZero returns labels that are no class numbers as they are.
func (m *model) fromZero(labels dataset.Array) (dataset.Array, error) {
	axis, classifies := m.ClassAxis()
	if !classifies || labels.Width() != m.Labels().Size() {
		return labels, nil
	}
	classes := float32(m.Output()[axis])
	numbers := dataset.Array{Name: labels.Name, Shape: labels.Shape, Floats: slices.Clone(labels.Float32s())}
	for i, class := range numbers.Floats {
		if numbers.Floats[i]--; class < 1 || class > classes {
			return labels, fmt.Errorf("%s: sample %d has the label %g; expected a class from 1 to %g", labels.Name, i/labels.Width()+1, class, classes)
		}
	}
	return numbers, nil
}
