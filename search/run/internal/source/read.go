package source

import (
	"cmp"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// A file is data on its way to a model. A table has no set until it has met the model.
type file struct {
	set     *dataset.Set
	table   *tabular.Table
	name    string // of a table
	guessed string // the encoding that an earlier run had guessed, if that was needed
	scaled  bool
	notes   []error
}

// standardize takes all of the file's samples or some, unless they are scaled already.
func (f *file) standardize(part *dataset.Set, p Preparation) (*dataset.Set, error) {
	if f.scaled {
		return part, nil
	}
	return p.standardize(part)
}

// open is the one reader of data files.
func (s Source) open(p Preparation, labelled bool) (f *file, err error) {
	switch {
	case !s.hasData():
		return nil, option.Errorf("{Data} is empty; expected a file")
	case s.opened != nil:
		return new(*s.opened), nil
	}
	table := len(slices.Concat(s.Targets, s.Drop, s.Classes, s.Categorical, s.Keep)) > 0 || s.Header != "" || s.Decimal != "" ||
		s.Missing != "" && s.Missing != tabular.SkipGaps || s.Encoding != ""
	f = &file{set: s.Samples}
	if f.set == nil {
		if s.Frame != nil || s.isTable(table || p.Table != nil) {
			return s.openTable(p, labelled)
		}
		f.set, err = s.loadArrays(p)
	}
	if err == nil && table {
		err = option.Errorf("%s: is an array, not a table; expected no {Targets}, {Drop}, {Missing} or other option for tables", cmp.Or(s.Data, f.set.Inputs().Name))
	}
	return f, err
}

// isTable reports whether the file is one. What cannot be looked into is, if a table is expected.
func (s Source) isTable(expected bool) bool {
	kind := array.KindOf(s.Data)
	return kind == array.Text || kind == array.Unknown && expected || kind == array.Binary && s.Encoding != ""
}

func (s Source) loadArrays(p Preparation) (*dataset.Set, error) {
	inputs, labels, err := array.MapLabelled(s.Data, s.Labels)
	if err != nil {
		return nil, err
	}
	s.mapped.add(inputs, labels)
	if labels.Shape == nil {
		return p.set(inputs)
	}
	return dataset.FromArrays(inputs, labels)
}

// read follows what p holds, and adds what it learns.
func (s Source) read(model Model, p *Preparation, labelled bool) (*file, error) {
	if p.Missing == tabular.SkipGaps && !model.IsSimulator() {
		return nil, option.Errorf("%s: has no simulator, so {Missing skip} has no steps to skip; expected {Missing drop} or {Missing mean}", model.Name)
	}
	f, err := s.open(*p, labelled)
	if err == nil && f.table != nil {
		err = s.fitTable(f, model, p, labelled)
	}
	if err == nil && !labelled && f.set.HasLabels() {
		f.set, err = dataset.FromArrays(f.set.Inputs(), dataset.Array{})
	}
	if err != nil {
		return nil, err
	}
	if s.Limit > 0 {
		f.set = f.set.Head(s.Limit)
	}
	if model.IsSimulator() {
		f.set, err = p.episodes(f.set)
	} else {
		f.set, err = p.arrange(model, f.set, s.ChannelsLast)
	}
	return f, err
}

func (p *Preparation) episodes(data *dataset.Set) (*dataset.Set, error) {
	if !p.Series {
		return data, nil
	}
	rows := data.Inputs()
	rows.Shape = append([]int{1}, rows.Shape...)
	return p.set(rows)
}

// arrange puts the channels first, if they come last, and checks the inputs against the model.
func (p *Preparation) arrange(model Model, data *dataset.Set, channelsLast bool) (*dataset.Set, error) {
	if shape := data.Inputs().Shape[1:]; channelsLast || p.ChannelsLast != nil && slices.Equal(shape, p.ChannelsLast) {
		p.ChannelsLast = shape
		return data.ChannelsFirst(model.Input())
	}
	p.ChannelsLast = nil
	return data, model.blame(data.CheckInput(model.Input()))
}
