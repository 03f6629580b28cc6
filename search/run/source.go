package run

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// Files name inputs and labels, and perhaps held-out ones. Labels need no name if they lie in the file of their inputs.
type Files struct{ Data, Labels, TestData, TestLabels string }

// A Source says where samples are, and how to read them; see docs/data.md.
type Source struct {
	Files

	// Samples and TestSamples, if not nil, take the place of the files.
	Samples, TestSamples *dataset.Set

	Limit        int  // if not zero, takes only so many samples of Data
	ChannelsLast bool // the inputs are like [samples, 32, 32, 3]

	// For a simulator, each sample of Data is an episode, unless Series makes all of Data
	// one, with its samples as the steps. Without Data there are so many Episodes; zero means 16.
	Series   bool
	Episodes int

	// For tables, as in [tabular.Options].
	Targets, Drop, Classes, Categorical, Keep []string
	Header                                    tabular.Header
	Decimal                                   tabular.Decimal
	Missing                                   tabular.Missing
	Encoding                                  string

	Holdout     float64 // the share of Data to hold out, chosen by Seed
	Seed        uint64
	Standardize bool

	// Like is an earlier run's preparation. Its columns, classes, channel order and scaling
	// are taken over, and so are its Missing and Encoding unless those are set.
	Like Preparation

	opened *file // Data, if LoadModel has read it
}

// A Preparation is how files became samples. A run keeps it, since its vectors are of no use on data prepared otherwise.
type Preparation struct {
	Table        *tabular.Schema  `json:"table,omitzero"`
	Header       tabular.Header   `json:"header,omitzero"`
	Decimal      tabular.Decimal  `json:"decimal,omitzero"`
	Missing      tabular.Missing  `json:"missing,omitzero"`
	Encoding     string           `json:"encoding,omitzero"`
	ChannelsLast []int            `json:"channels_last,omitzero"` // the shape of a sample in its file
	Series       bool             `json:"series,omitzero"`
	Holdout      Holdout          `json:"holdout,omitzero"`
	Scaling      *dataset.Scaling `json:"standardize,omitzero"`
	ScalesFirst  bool             `json:"scales_first,omitzero"` // tables are standardized before they are rounded to float32
}

// A Holdout is the arguments of [dataset.Set.Split].
type Holdout struct {
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
}

// standardize passes on a nil set.
func (p Preparation) standardize(data *dataset.Set) (*dataset.Set, error) {
	if p.Scaling == nil || data == nil {
		return data, nil
	}
	return data.Standardize(*p.Scaling)
}

// preparation takes over what an earlier run's vectors depend on, and leaves what only described its files.
func (s Source) preparation() Preparation {
	p := s.Like
	p.Header, p.Decimal, p.Holdout = s.Header, s.Decimal, Holdout{}
	p.Missing, p.Encoding, p.Series = cmp.Or(s.Missing, p.Missing), cmp.Or(s.Encoding, p.Encoding), s.Series || p.Series
	if s.Holdout != 0 {
		p.Holdout = Holdout{s.Holdout, s.Seed}
	}
	return p
}

// Inputs are samples without labels, for a prediction.
type Inputs struct {
	*dataset.Set
	Preparation Preparation
	Kept        []tabular.Kept
	Notes       []error // as a [Task]'s
}

// inputs reads Data without labels.
func (s Source) inputs(model Model) (in Inputs, err error) {
	s.Labels, s.Holdout = "", 0
	in.Preparation = s.preparation()
	f, err := s.read(model, &in.Preparation, false)
	if err != nil {
		return in, err
	}
	if in.Notes = f.notes; f.table != nil {
		for _, kept := range f.table.Kept {
			in.Kept = append(in.Kept, tabular.Kept{Name: kept.Name, Cells: kept.Cells[:f.set.Len()]})
		}
		if f.table.LeftOut > 0 && s.Keep == nil {
			in.Notes = append(in.Notes, option.Errorf("warning: the predictions have fewer rows than %s; tell them apart with {Keep}, or fill the gaps with {Missing mean}", s.Data))
		}
	}
	in.Set, err = f.standardize(f.set, in.Preparation)
	return in, err
}

// Task reads all the files, and checks them against the model.
func (s Source) Task(model Model) (*Task, error) {
	t, err := s.task(model, s.preparation())
	if err != nil {
		return nil, err
	}
	t.Notes = append(t.Notes, t.doubts()...)
	return t, nil
}

func (s Source) task(model Model, p Preparation) (*Task, error) {
	_, simulates := model.Simulator()
	switch {
	case !simulates && (s.Episodes != 0 || s.Series):
		return nil, option.Errorf("%s: has no simulator; expected no {Episodes} or {Series}", model.Name)
	case simulates && (s.Labels+s.TestLabels != "" || s.Targets != nil):
		return nil, option.Errorf("%s: is a simulator, which takes no {Labels} or {Targets}; put what its loss compares with in {Data}, and read it as data[t]", model.Name)
	case simulates && s.Data == "" && s.Samples == nil:
		return s.episodes(model)
	case p.Series && s.Standardize:
		return nil, option.Errorf("{Series} makes one episode, so {Standardize} would leave only zeros; scale data in the simulator's code")
	case s.Episodes != 0:
		return nil, option.Errorf("each sample of {Data} is an episode; expected no {Episodes}, or {Series} if the file is one")
	case s.TestData == "" && s.TestLabels != "":
		return nil, option.Errorf("{TestLabels} comes without {TestData}; expected both")
	case (s.TestData != "" || s.TestSamples != nil) && s.Holdout != 0:
		return nil, option.Errorf("there are both {TestData} and {Holdout}; expected one")
	}
	data, err := s.read(model, &p, true)
	if err != nil {
		return nil, err
	}
	if !data.set.HasLabels() && !simulates {
		return nil, option.Errorf("%s: comes without labels; expected {Labels} or, for a table, {Targets}", data.set.Inputs().Name)
	}
	held, err := s.readTest(model, p)
	if err != nil {
		return nil, err
	}
	train, test, notes := data.set, held.set, slices.Concat(data.notes, held.notes)
	if p.Holdout.Share != 0 {
		if train, test, err = train.Split(p.Holdout.Share, p.Holdout.Seed); err != nil {
			return nil, err
		}
		held = data
	}
	if s.Standardize && p.Scaling == nil {
		p.Scaling = new(train.Scaling())
	}
	if train, err = data.standardize(train, p); err != nil {
		return nil, err
	}
	if test, err = held.standardize(test, p); err != nil {
		return nil, err
	}
	t, err := NewTask(model, train, test)
	if err != nil && p.Holdout.Share != 0 { // The message should count samples as the file does.
		_, whole := model.Problem(data.set)
		err = cmp.Or(whole, err)
	}
	t.Preparation, t.Notes, t.files, t.limit = p, notes, s.Files, s.Limit
	return t, err
}

// defaultEpisodes fill the vectors of every processor.
const defaultEpisodes = 16

func (s Source) episodes(model Model) (*Task, error) {
	if !reflect.DeepEqual(s, Source{Episodes: s.Episodes, Seed: s.Seed, Like: s.Like}) {
		return nil, option.Errorf("there is no {Data} to read or prepare; expected only {Episodes}")
	}
	data, err := dataset.Episodes(cmp.Or(s.Episodes, defaultEpisodes))
	if err != nil {
		return nil, err
	}
	return NewTask(model, data, nil)
}

// readTest reads any held-out data as the training data was read.
func (s Source) readTest(model Model, p Preparation) (*file, error) {
	if s.TestData == "" && s.TestSamples == nil {
		return new(file), nil
	}
	test, err := Source{Files: Files{Data: s.TestData, Labels: s.TestLabels}, Samples: s.TestSamples, ChannelsLast: s.ChannelsLast}.read(model, &p, true)
	if _, simulates := model.Simulator(); err == nil && !test.set.HasLabels() && !simulates {
		err = option.Errorf("%s: comes without labels; expected {TestLabels}", test.set.Inputs().Name)
	}
	return test, err
}

// A file is data on its way to a model. A table has no set until it has met the model.
type file struct {
	set    *dataset.Set
	table  *tabular.Table
	scaled bool
	notes  []error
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
	case s.Data == "" && s.Samples == nil:
		return nil, option.Errorf("{Data} is empty; expected a file")
	case s.opened != nil:
		return new(*s.opened), nil
	}
	f = new(file)
	table := len(slices.Concat(s.Targets, s.Drop, s.Classes, s.Categorical, s.Keep)) > 0 || s.Header != "" || s.Decimal != "" || s.Missing != "" || s.Encoding != ""
	if f.set = s.Samples; f.set == nil {
		if kind := array.KindOf(s.Data); kind == array.Text || kind == array.Unknown && (table || p.Table != nil) {
			f.table, err = s.openTable(p, labelled)
			return f, err
		}
		f.set, err = dataset.Load(s.Data, s.Labels)
	}
	if err == nil && table {
		err = option.Errorf("%s: is an array, not a table; expected no {Targets}, {Drop}, {Missing} or other option for tables", cmp.Or(s.Data, f.set.Inputs().Name))
	}
	return f, err
}

// read follows what p holds, and adds what it learns.
func (s Source) read(model Model, p *Preparation, labelled bool) (*file, error) {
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
	if _, simulates := model.Simulator(); simulates {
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
	return dataset.FromArrays(rows, dataset.Array{})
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
