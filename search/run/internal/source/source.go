// Package source leads from files to a prepared problem: it reads a model and its data, prepares the samples,
// and records enough of both to do so again.
package source

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/internal/option"
)

// Files name inputs and labels, and perhaps held-out ones. Labels need no name if they lie in the file of their inputs.
type Files struct {
	Data       string `show:"X" help:"The inputs, samples first: CSV or TSV, .npy, FILE.npz:KEY, IDX, or a CIFAR-10 .bin. Only a simulator can do without."`
	Labels     string `for:"task" show:"Y" help:"The labels: classes, probabilities or targets. A table can name its own columns instead."`
	TestData   string `for:"task" show:"X" help:"Held-out inputs, for a test loss and accuracy."`
	TestLabels string `for:"task" show:"Y" help:"Their labels, unless that file holds them."`
}

// A Source says where samples are, and how to read them; see docs/data.md.
// Its options serve a task, a prediction or a rollout.
type Source struct {
	Files `group:"Data"`

	// Samples and TestSamples, if not nil, take the place of the files. So do Frame and TestFrame, which must not change while the task is in use.
	Samples, TestSamples *dataset.Set
	Frame, TestFrame     *tabular.Frame

	Limit        int     `group:"Data" or:"none" help:"Take only the first N samples of the data."`
	ChannelsLast bool    `group:"Data" help:"The inputs have their channels last, as in [samples, 32, 32, 3]."`
	Holdout      float64 `group:"Data" for:"task" is:"share" or:"none" help:"Hold out this share of the data, such as 0.2, chosen by the seed."`
	Standardize  bool    `group:"Data" for:"task" help:"Scale each input to mean 0 and deviation 1 over the training samples."`
	Seed         uint64  `group:"Compute" help:"The seed of all random numbers (default 1)."`

	Episodes int  `group:"Simulators" for:"task rollout" help:"Episodes in an evaluation, if there is no data (default 16, or 1 for ABC). With data, each sample is one."`
	Series   bool `group:"Simulators" for:"task rollout" help:"All of the data is one episode, and its samples are the steps."`

	// For tables, as in [tabular.Options].
	Targets     []string        `group:"Tables" show:"COLUMN,..." help:"The columns of labels: names, or positions from 1; -1 is the last."`
	Drop        []string        `group:"Tables" show:"COLUMN,..." help:"Columns to ignore."`
	Keep        []string        `group:"Tables" for:"predict" show:"COLUMN,..." help:"Columns to copy to the table of predictions."`
	Classes     []string        `group:"Tables" show:"NAME,..." help:"The classes in the order of the model's outputs (default: sorted)."`
	Categorical []string        `group:"Tables" show:"COLUMN,..." help:"Inputs to make one-hot, whatever they hold. Columns of text need no listing."`
	Missing     tabular.Missing `group:"Tables" show:"drop|mean|skip" help:"Leave out rows with gaps, fill in the training mean, or let a simulator skip what was not observed (default: refuse gaps)."`
	Encoding    string          `group:"Tables" help:"Such as windows-1252 or shift_jis (default: UTF-8, or what a byte-order mark says)."`
	Header      tabular.Header  `group:"Tables" show:"yes|no" help:"Whether a row names the columns (default: judged from the file)."`
	Decimal     tabular.Decimal `group:"Tables" show:"point|comma" help:"The decimal mark, which also allows marks between thousands (default: judged from the file)."`

	// Like is an earlier run's preparation. Its columns, classes, channel order and scaling
	// are taken over, and so are its Missing and Encoding unless those are set.
	Like Preparation

	opened *file     // Data, if LoadModel has read it
	mapped *mappings // collects what is read for one task or prediction
}

// Task reads all the files, and checks them against the model.
func (s Source) Task(model Model) (*Task, error) {
	if err := option.Of(&s).Check(); err != nil {
		return nil, err
	}
	t, err := s.prepare(model, s.preparation())
	if err != nil {
		return nil, err
	}
	t.Notes = append(t.Notes, t.doubts()...)
	return t, nil
}

// prepare follows a preparation, and fills in what that lacks.
func (s Source) prepare(model Model, p Preparation) (*Task, error) {
	s.mapped = new(mappings)
	t, err := s.task(model, p)
	if err != nil {
		s.mapped.release()
		return nil, err
	}
	t.mapped, t.source = s.mapped, s.keep()
	return t, nil
}

func (s Source) task(model Model, p Preparation) (*Task, error) {
	simulates := model.IsSimulator()
	switch {
	case !simulates && (s.Episodes != 0 || s.Series):
		return nil, option.Errorf("%s: has no simulator; expected no {Episodes} or {Series}", model.Name)
	case simulates && (s.Labels+s.TestLabels != "" || s.Targets != nil):
		return nil, option.Errorf("%s: is a simulator, which takes no {Labels} or {Targets}; put what its loss compares with in {Data}, and read it as data[t]", model.Name)
	case simulates && !s.hasData():
		return s.episodes(model)
	case p.Series && s.Standardize:
		return nil, option.Errorf("{Series} makes one episode, so {Standardize} would leave only zeros; scale data in the simulator's code")
	case p.Missing == tabular.SkipGaps && s.Standardize:
		return nil, option.Errorf("{Missing skip} leaves gaps, which {Standardize} cannot take; scale data in the simulator's code")
	case s.Episodes != 0:
		return nil, option.Errorf("each sample of {Data} is an episode; expected no {Episodes}, or {Series} if the file is one")
	case s.Labels != "" && s.Targets != nil:
		return nil, option.Errorf("there are both {Labels} and {Targets}; expected one")
	case s.TestData == "" && s.TestLabels != "":
		return nil, option.Errorf("{TestLabels} comes without {TestData}; expected both")
	case s.test().hasData() && s.Holdout != 0:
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
		p.Scaling, p.ScalesFirst = new(train.Scaling()), true
	}
	if train, err = data.standardize(train, p); err != nil {
		return nil, err
	}
	if test, err = held.standardize(test, p); err != nil {
		return nil, err
	}
	t, err := NewTask(model, rounded(train), rounded(test))
	if err != nil && p.Holdout.Share != 0 { // The message should count samples as the file does.
		_, whole := model.Problem(data.set)
		err = cmp.Or(whole, err)
	}
	t.Preparation, t.Notes, t.files, t.limit = p, notes, s.Files, s.Limit
	if err != nil || p.hasFirstRules() {
		return t, err
	}
	return t, t.checkRounding(train)
}

// defaultEpisodes fill the vectors of every processor.
const defaultEpisodes = 16

func (s Source) episodes(model Model) (*Task, error) {
	if !reflect.DeepEqual(s, Source{Episodes: s.Episodes, Seed: s.Seed, Like: s.Like, mapped: s.mapped}) {
		return nil, option.Errorf("there is no {Data} to read or prepare; expected only {Episodes}")
	}
	data, err := dataset.Episodes(cmp.Or(s.Episodes, defaultEpisodes))
	if err != nil {
		return nil, err
	}
	t, err := NewTask(model, data, nil)
	t.usualEpisodes = s.Episodes == 0
	return t, err
}

// WithOneEpisode returns the task with one episode in an evaluation, if it has several only by default.
func WithOneEpisode(t *Task) (*Task, error) {
	if !t.usualEpisodes {
		return t, nil
	}
	return Source{Episodes: 1}.episodes(t.Model)
}

func (s Source) hasData() bool { return s.Data != "" || s.Samples != nil || s.Frame != nil }

// test returns the source of the held-out data.
func (s Source) test() Source {
	return Source{Files: Files{Data: s.TestData, Labels: s.TestLabels}, Samples: s.TestSamples, Frame: s.TestFrame, ChannelsLast: s.ChannelsLast, mapped: s.mapped}
}

// readTest reads any held-out data as the training data was read.
func (s Source) readTest(model Model, p Preparation) (*file, error) {
	if !s.test().hasData() {
		return new(file), nil
	}
	test, err := s.test().read(model, &p, true)
	if err == nil && !test.set.HasLabels() && !model.IsSimulator() {
		err = option.Errorf("%s: comes without labels; expected {TestLabels}", test.set.Inputs().Name)
	}
	return test, err
}
