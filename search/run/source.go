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
	Limit        int  // if not zero, takes only so many samples of Data
	ChannelsLast bool // the inputs are like [samples, 32, 32, 3]

	// For a simulator, each sample of Data is an episode, unless Series makes all of Data
	// one, with its samples as the steps. Without Data there are so many Episodes; zero means 16.
	Series   bool
	Episodes int

	// For tables, as in [tabular.Options].
	Targets, Drop, Classes []string
	Header                 tabular.Header
	Decimal                tabular.Decimal

	Holdout     float64 // the share of Data to hold out, chosen by Seed
	Seed        uint64
	Standardize bool

	// Like is an earlier run's preparation. Its columns, classes, channel order and scaling are taken over.
	Like Preparation
}

// A Preparation is how files became samples. A run keeps it, since its vectors are of no use on data prepared otherwise.
type Preparation struct {
	Table        *tabular.Schema  `json:"table,omitzero"`
	Header       tabular.Header   `json:"header,omitzero"`
	Decimal      tabular.Decimal  `json:"decimal,omitzero"`
	ChannelsLast []int            `json:"channels_last,omitzero"` // the shape of a sample in its file
	Series       bool             `json:"series,omitzero"`
	Holdout      Holdout          `json:"holdout,omitzero"`
	Scaling      *dataset.Scaling `json:"standardize,omitzero"`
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
	return Preparation{Table: s.Like.Table, ChannelsLast: s.Like.ChannelsLast, Scaling: s.Like.Scaling, Header: s.Header, Decimal: s.Decimal, Series: s.Series || s.Like.Series}
}

// Inputs reads Data without labels, for a prediction.
func (s Source) Inputs(model Model) (*dataset.Set, Preparation, error) {
	p := s.preparation()
	s.Labels = ""
	data, err := s.read(model, &p, false)
	if err == nil {
		data, err = p.standardize(data)
	}
	return data, p, err
}

// Task reads all the files, and checks them against the model.
func (s Source) Task(model Model) (*Task, error) {
	p := s.preparation()
	if s.Holdout != 0 {
		p.Holdout = Holdout{s.Holdout, s.Seed}
	}
	return s.task(model, p)
}

func (s Source) task(model Model, p Preparation) (*Task, error) {
	_, simulates := model.Simulator()
	switch {
	case !simulates && (s.Episodes != 0 || s.Series):
		return nil, option.Errorf("%s: has no simulator; expected no {Episodes} or {Series}", model.Name)
	case simulates && (s.Labels+s.TestLabels != "" || s.Targets != nil):
		return nil, option.Errorf("%s: is a simulator, which takes no {Labels} or {Targets}; put what its loss compares with in {Data}, and read it as data[t]", model.Name)
	case simulates && s.Data == "":
		return s.episodes(model)
	case p.Series && s.Standardize:
		return nil, option.Errorf("{Series} makes one episode, so {Standardize} would leave only zeros; scale data in the simulator's code")
	case s.Episodes != 0:
		return nil, option.Errorf("each sample of {Data} is an episode; expected no {Episodes}, or {Series} if the file is one")
	case s.TestData == "" && s.TestLabels != "":
		return nil, option.Errorf("{TestLabels} comes without {TestData}; expected both")
	case s.TestData != "" && s.Holdout != 0:
		return nil, option.Errorf("there are both {TestData} and {Holdout}; expected one")
	}
	train, err := s.read(model, &p, true)
	if err != nil {
		return nil, err
	}
	if !train.HasLabels() && !simulates {
		return nil, option.Errorf("%s: comes without labels; expected {Labels} or, for a table, {Targets}", s.Data)
	}
	test, err := s.readTest(model, p)
	if err == nil && p.Holdout.Share != 0 {
		train, test, err = train.Split(p.Holdout.Share, p.Holdout.Seed)
	}
	if err != nil {
		return nil, err
	}
	if s.Standardize && p.Scaling == nil {
		p.Scaling = new(train.Scaling())
	}
	if train, err = p.standardize(train); err != nil {
		return nil, err
	}
	if test, err = p.standardize(test); err != nil {
		return nil, err
	}
	t, err := NewTask(model, train, test)
	t.Preparation, t.files, t.limit = p, s.Files, s.Limit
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

// readTest reads the held-out data as the training data was read, or returns nil.
func (s Source) readTest(model Model, p Preparation) (*dataset.Set, error) {
	if s.TestData == "" {
		return nil, nil
	}
	test, err := Source{Files: Files{Data: s.TestData, Labels: s.TestLabels}, ChannelsLast: s.ChannelsLast}.read(model, &p, true)
	if _, simulates := model.Simulator(); err == nil && !test.HasLabels() && !simulates {
		err = option.Errorf("%s: comes without labels; expected {TestLabels}", s.TestData)
	}
	return test, err
}

// read is the one reader of data files. It follows what p holds, and adds what it learns.
func (s Source) read(model Model, p *Preparation, labelled bool) (data *dataset.Set, err error) {
	if s.Data == "" {
		return nil, option.Errorf("{Data} is empty; expected a file")
	}
	table := s.Targets != nil || s.Drop != nil || s.Classes != nil || s.Header != "" || s.Decimal != ""
	if kind := array.KindOf(s.Data); kind == array.Text || kind == array.Unknown && (table || p.Table != nil) {
		data, err = s.readTable(model, p, labelled)
	} else if data, err = dataset.Load(s.Data, s.Labels); err == nil && table {
		err = option.Errorf("%s: is an array, not a table; expected no {Targets}, {Drop}, {Classes}, {Header} or {Decimal}", s.Data)
	}
	if err == nil && !labelled && data.HasLabels() {
		data, err = dataset.FromArrays(data.Inputs(), dataset.Array{})
	}
	if err != nil {
		return nil, err
	}
	if s.Limit > 0 {
		data = data.Head(s.Limit)
	}
	if _, simulates := model.Simulator(); simulates {
		return p.episodes(data)
	}
	return p.arrange(model, data, s.ChannelsLast)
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
