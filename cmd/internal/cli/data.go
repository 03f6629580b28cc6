package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nograd-go/nograd/search/run"
)

// dataFlags say where a command's samples are, and how to read them. The command makes flags of the source's options.
type dataFlags struct {
	FromRun string `group:"Data" name:"run" placeholder:"RUN|none" help:"Use this run's columns, classes and standardization (default: the run that holds --params)."`

	source  run.Source
	earlier *run.Folder // whose preparation the source follows, or nil
}

// findEarlier takes the run that --run names, or else the one whose folder holds params.
func (f *dataFlags) findEarlier(params string) (err error) {
	switch {
	case f.FromRun == "none":
	case f.FromRun != "":
		f.earlier, err = run.Open(f.FromRun)
	case params != "" && params != "-":
		f.earlier, err = run.Find(params)
	}
	if f.earlier != nil {
		f.source.Like = f.earlier.Preparation()
	}
	return err
}

// loadModel is for a command that needs --data, unless the model has a simulator.
func (f *dataFlags) loadModel(path, params string) (run.Model, error) {
	if err := f.findEarlier(params); err != nil {
		return run.Model{}, err
	}
	if f.source.Data != "" {
		return f.source.LoadModel(path, true)
	}
	model, err := run.LoadModel(path)
	if err == nil && !model.IsSimulator() {
		err = errNoData
	}
	return model, err
}

// loadModelOrRun lets the earlier run stand in for the model's file and for --params.
func (f *dataFlags) loadModelOrRun(path string, params *memberFlags, load func(path string) (run.Model, error)) (run.Model, error) {
	if err := f.findEarlier(params.Params); err != nil {
		return run.Model{}, err
	}
	params.defaultParams(f.earlier)
	switch {
	case path != "":
		return load(path)
	case f.earlier == nil:
		return run.Model{}, errors.New("the model is missing; expected a model file, or --run")
	}
	return f.earlier.Model()
}

func (f *dataFlags) loadTask(con *console, model run.Model) (*run.Task, error) {
	t, err := f.source.Task(model)
	if err != nil {
		return nil, err
	}
	announce(con, f.earlier, t.Preparation)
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
		parts = append(parts, "columns")
		if p.Table.Classes != nil {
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

// simulatorTask is for the commands that need data only to know the shape of a simulator's.
func simulatorTask(source run.Source, model run.Model) (*run.Task, error) {
	if !model.IsSimulator() {
		return nil, fmt.Errorf("%s: has no simulator; expected no --data or --episodes", model.Name)
	}
	return source.Task(model)
}
