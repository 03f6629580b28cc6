package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run/internal/folder"
)

// Resume locks the folder, and readies its run to go on from the last checkpoint.
//
// The task must be the same as before; nil stands for [Folder.Task]. The options that are given in changes
// replace the run's own from then on. Only the Limits, the Steps and the Options can change.
func (f *Folder) Resume(task *Task, changes Request) (_ *Run, err error) {
	r := &Run{dir: f.dir, task: task, request: Request{Kind: f.Kind()}}
	given := option.Of(&changes).Given()
	if err := f.checkChanges(changes); err != nil {
		return nil, err
	}
	if task == nil {
		r.task, err = f.Task(Files{})
	} else {
		err = f.checkModel(task)
	}
	if err := cmp.Or(err, given.Check()); err != nil {
		return nil, err
	}
	if r.store, err = folder.Reopen(f.dir); err != nil {
		return nil, err
	}
	if err := r.load(given); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// checkChanges refuses all that a resumed run could not follow.
func (f *Folder) checkChanges(changes Request) error {
	changeable, given := (&Request{Kind: f.Kind()}).options().For("resume").Names(), option.Of(&changes).Given()
	expected := "expected only {" + strings.Join(changeable, "}, {") + "}"
	for _, name := range slices.Concat(given.Names(), changes.Zeros) {
		if !slices.Contains(changeable, name) {
			return option.Errorf("%s: this run cannot resume with {"+name+"}; "+expected, f.dir)
		}
	}
	switch {
	case changes.Kind != "" && changes.Kind != f.Kind():
		return fmt.Errorf("%s: the kind of run is %s; expected no change to %s", f.dir, f.Kind(), changes.Kind)
	case changes.Starts != nil, !reflect.ValueOf(changes.Vector).IsZero(), !reflect.ValueOf(changes.Search).IsZero(), !reflect.ValueOf(changes.Chains).IsZero():
		return option.Errorf("%s: this run cannot resume with other starts, bounds, scales or frozen parameters; "+expected, f.dir)
	case f.header.IsFunction():
		return checkForFunction(given)
	}
	return nil
}

// checkModel refuses a task of another model than the run's.
func (f *Folder) checkModel(task *Task) error {
	if task.Func != nil && f.header.IsFunction() {
		return nil
	}
	own, err := f.Model()
	if err != nil {
		return err
	}
	if task.Func != nil {
		return fmt.Errorf("%s: is the run of a model; expected its problem, not a function", f.dir)
	}
	ours, _ := own.MarshalText() // Two failures would also be equal.
	if theirs, _ := task.Model.MarshalText(); string(ours) != string(theirs) {
		return fmt.Errorf("%s: is not the task's model; expected the same one", own.Name)
	}
	return nil
}

// load reads the settings and the checkpoint as they are under the lock, and makes the changes.
func (r *Run) load(changes option.Set) (err error) {
	if err := r.dir.LoadJSON(folder.SettingsFile, r.request.settings(&r.header)); err != nil {
		return err
	}
	files := r.header.Files()
	if r.task, err = r.request.suit(r.header.Follow(r.task)); err != nil {
		return err
	}
	if err := r.header.Adopt(r.task); err != nil {
		return err
	}
	r.before, r.moved = new(r.request), files != r.header.Files()
	r.request.options().Take(changes)
	if r.request.Kind == Sampling {
		r.method, err = loadSampling(r)
	} else {
		r.method, err = loadSearching(r)
	}
	return err
}

// isExtended reports whether a run has been resumed with other limits.
func (r *Run) isExtended() bool {
	return r.before != nil && (!reflect.DeepEqual(r.before.Limits, r.request.Limits) || r.before.Steps != r.request.Steps)
}

// readLabel refuses the checkpoint of another run. Agrees says whether its settings are the run's.
func (r *Run) readLabel(text string, agrees bool) error {
	if text != "" && json.Unmarshal([]byte(text), &r.label) != nil || r.label.ID != r.header.ID || !agrees {
		return fmt.Errorf("%s: is not of the run that %s describes; expected this run's own checkpoint", r.dir.File(folder.CheckpointFile), folder.SettingsFile)
	}
	return nil
}

// sameJSON compares the parts of two settings that settings.json keeps.
func sameJSON(a, b any) bool {
	first, _ := json.Marshal(a) // Settings that have been checked always marshal.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
