package cli

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/search/run"
)

// inputFlags name samples, and say how to read them.
type inputFlags struct {
	Data         string `group:"Data" placeholder:"X" help:"The inputs, samples first: CSV or TSV, .npy, FILE.npz:KEY, IDX, or a CIFAR-10 .bin. Only a simulator can do without."`
	Limit        count  `group:"Data" placeholder:"N" help:"Take only the first N samples of --data."`
	ChannelsLast bool   `group:"Data" help:"The inputs have their channels last, as in [samples, 32, 32, 3]."`
	FromRun      string `group:"Data" name:"run" placeholder:"RUN|none" help:"Use this run's columns, classes and standardization (default: the run that holds --params)."`
	tableFlags
}

// dataFlags name samples with their labels, and perhaps held-out ones.
type dataFlags struct {
	inputFlags
	Labels      string   `group:"Data" xor:"labels" placeholder:"Y" help:"The labels: classes, probabilities or targets. A table takes --target instead."`
	TestData    string   `group:"Data" xor:"test" placeholder:"X" help:"Held-out inputs, for a test loss and accuracy."`
	TestLabels  string   `group:"Data" placeholder:"Y" help:"Their labels, unless that file holds them."`
	Holdout     fraction `group:"Data" xor:"test" placeholder:"F" help:"Hold out this share of --data, such as 0.2, chosen by --seed."`
	Standardize bool     `group:"Data" help:"Scale each input to mean 0 and deviation 1 over the training samples."`
	episodeFlags
}

// episodeFlags say what a simulator's episodes are.
type episodeFlags struct {
	Episodes count `group:"Simulators" placeholder:"N" help:"Episodes in an evaluation, if there is no --data (default 16). With --data, each sample is one."`
	Series   bool  `group:"Simulators" help:"All of --data is one episode, and its samples are the steps."`
}

// tableFlags say how to read a table.
type tableFlags struct {
	Target      nameList        `group:"Tables" xor:"labels" placeholder:"COLUMN,..." help:"The columns of labels: names, or positions from 1; -1 is the last."`
	Drop        nameList        `group:"Tables" placeholder:"COLUMN,..." help:"Columns to ignore."`
	Classes     nameList        `group:"Tables" placeholder:"NAME,..." help:"The classes in the order of the model's outputs (default: sorted)."`
	Categorical nameList        `group:"Tables" placeholder:"COLUMN,..." help:"Inputs to make one-hot, whatever they hold. Columns of text need no listing."`
	Missing     tabular.Missing `group:"Tables" placeholder:"drop|mean" help:"Leave out rows with gaps, or fill in the training mean (default: refuse gaps)."`
	Encoding    string          `group:"Tables" placeholder:"NAME" help:"Such as windows-1251 or shift_jis (default: UTF-8, or else Windows-1252)."`
	Header      tabular.Header  `group:"Tables" placeholder:"yes|no" help:"Whether a row names the columns (default: judged from the file)."`
	Decimal     tabular.Decimal `group:"Tables" placeholder:"point|comma" help:"The decimal mark, which also allows marks between thousands (default: judged from the file)."`
}

// A nameList is separated by commas, with \, for a comma in a name. Its flag may be repeated.
type nameList []string

func (l *nameList) Decode(ctx *kong.DecodeContext) error {
	text, err := popSigned(ctx)
	*l = append(*l, kong.SplitEscaped(text, ',')...)
	return err
}

// earlierRun returns the run that --run names, or else the one whose folder holds params, or nil.
func (f inputFlags) earlierRun(params string) (*run.Folder, error) {
	switch {
	case f.FromRun == "none", f.FromRun == "" && (params == "" || params == "-"):
		return nil, nil
	case f.FromRun == "":
		return run.Find(params)
	}
	return run.Open(f.FromRun)
}

func (f inputFlags) source(earlier *run.Folder) run.Source {
	s := run.Source{
		Files: run.Files{Data: f.Data}, Limit: int(f.Limit), ChannelsLast: f.ChannelsLast,
		Targets: f.Target, Drop: f.Drop, Classes: f.Classes, Categorical: f.Categorical,
		Header: f.Header, Decimal: f.Decimal, Missing: f.Missing, Encoding: f.Encoding,
	}
	if earlier != nil {
		s.Like = earlier.Preparation()
	}
	return s
}

// A taskSource is where a command's data comes from.
type taskSource struct {
	run.Source
	earlier *run.Folder // or nil
}

// taskSource takes --params, which may lie in a run folder, and --seed.
func (f dataFlags) taskSource(params string, seed uint64) (*taskSource, error) {
	earlier, err := f.earlierRun(params)
	if err != nil {
		return nil, err
	}
	s := &taskSource{f.source(earlier), earlier}
	s.Labels, s.TestData, s.TestLabels = f.Labels, f.TestData, f.TestLabels
	s.Holdout, s.Seed, s.Standardize = float64(f.Holdout), seed, f.Standardize
	s.Episodes, s.Series = int(f.Episodes), f.Series
	return s, nil
}

// loadModel is for a command that needs --data, unless the model has a simulator.
func (f dataFlags) loadModel(con *console, path, params string, seed uint64) (model run.Model, s *taskSource, err error) {
	if s, err = f.taskSource(params, seed); err != nil {
		return model, nil, err
	}
	load := func(path string) (run.Model, error) { return s.LoadModel(path, true) }
	if !con.gave("--data") {
		load = run.LoadModel
	}
	if model, err = load(path); err != nil {
		return model, nil, err
	}
	if _, simulates := model.Simulator(); !simulates && !con.gave("--data") {
		err = errNoData
	}
	return model, s, err
}

func (s *taskSource) load(con *console, model run.Model) (*run.Task, error) {
	t, err := s.Task(model)
	if err != nil {
		return nil, err
	}
	announce(con, s.earlier, t.Preparation)
	con.noteAll(t.Notes)
	return t, nil
}

// announce says what an earlier run has lent to used, since no flag may have asked for it.
func announce(con *console, earlier *run.Folder, used run.Preparation) {
	if earlier == nil {
		return
	}
	var parts []string
	p := earlier.Preparation()
	if p.Table != nil && used.Table != p.Table { // Reading a table replaces the schema.
		if parts = append(parts, "columns"); p.Table.Classes != nil {
			parts = append(parts, "classes")
		}
	}
	if p.ChannelsLast != nil && used.ChannelsLast != nil {
		parts = append(parts, "channel order")
	}
	if p.Scaling != nil {
		parts = append(parts, "standardization")
	}
	if parts != nil {
		con.note("taking from the run %s: %s", earlier.Path(), strings.Join(parts, ", "))
	}
}

// simulatorData is for the commands that need data only to know the shape of a simulator's.
type simulatorData struct {
	Data   string   `group:"Simulators" placeholder:"X" help:"For a simulator that reads data: a sample for each episode."`
	Series bool     `group:"Simulators" help:"All of --data is one episode, and its samples are the steps."`
	Drop   nameList `group:"Simulators" placeholder:"COLUMN,..." help:"Columns of a table to ignore."`
}

func (f simulatorData) task(model run.Model, episodes int) (*run.Task, error) {
	if _, ok := model.Simulator(); !ok {
		return nil, fmt.Errorf("%s: has no simulator; expected no --data or --episodes", model.Name)
	}
	return run.Source{Files: run.Files{Data: f.Data}, Series: f.Series, Drop: f.Drop, Episodes: episodes}.Task(model)
}
