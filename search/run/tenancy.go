package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"

	"github.com/nograd-go/nograd/search"
)

// A tenancy is what searches and chains share: a task, and the use of a folder from beginning to end.
type tenancy struct {
	path      string
	task      *Task
	modelText []byte // of a new run
	store     *store // nil until a new run has begun
	label     label  // of the checkpoint that it goes on from
	closed    bool
}

// plan returns the settings of a new run.
func (t *tenancy) plan(path string, kind Kind, task *Task) (_ settings, err error) {
	t.path, t.task = path, task
	if t.modelText, err = task.Model.text(); err != nil {
		return settings{}, err
	}
	return newSettings(kind, t.modelText, task), nil
}

// reopen locks an earlier run's folder, and fills in its settings.
func (t *tenancy) reopen(f *Folder, kind Kind, task *Task, settings any) (err error) {
	if t.store, err = f.reopen(kind, settings); err != nil {
		return err
	}
	if t.path, t.task = f.path, task; task == nil {
		t.task, err = f.Task(Files{})
		return err
	}
	own, err := f.Model()
	if err != nil {
		return err
	}
	ours, _ := own.MarshalText() // Two failures would also be equal.
	if theirs, _ := task.Model.MarshalText(); string(ours) != string(theirs) {
		return fmt.Errorf("%s: is not the task's model; expected the same one", own.Name)
	}
	return nil
}

// current returns the settings with the options in force, and with the data's present paths.
func (t *tenancy) current(before settings, o Options) (settings, error) {
	if t.closed {
		return before, errors.New("the run has been closed")
	}
	now := before.with(o)
	err := now.adopt(t.task)
	return now, err
}

// amend is all that a finished run needs: it saves any settings that have changed.
func (t *tenancy) amend(before, now any) error {
	if reflect.DeepEqual(before, now) {
		return nil
	}
	return t.store.saveJSON(settingsFile, now)
}

// claim makes the folder if the run is new, and reports whether it is.
func (t *tenancy) claim(h Hooks, files ...string) (fresh bool, err error) {
	if fresh = t.store == nil; fresh {
		if t.store, err = claim(t.path, t.modelText, files...); err != nil {
			return fresh, err
		}
	}
	h.noteLock(t.store)
	return fresh, nil
}

// abandon removes the folder of a new run that could not start, and passes on the cause.
func (t *tenancy) abandon(cause error) error {
	if t.store != nil {
		t.store.abandon()
	}
	return cause
}

func reasonFor(ctx context.Context, failure error) search.Reason {
	if ctx.Err() != nil && errors.Is(failure, ctx.Err()) {
		return Interrupted
	}
	return Failed
}

// stopped passes on why a run stopped early. If its folder has been removed it says so instead, and clears the reason.
func (t *tenancy) stopped(reason *search.Reason, cause error) error {
	if _, err := t.store.root.Lstat(settingsFile); errors.Is(err, fs.ErrNotExist) {
		*reason = ""
		return fmt.Errorf("%s: was removed while its run went on, so the results are lost", t.path)
	}
	return cause
}

// Close unlocks the folder of a run that is not to be run after all. Run does that itself.
func (t *tenancy) Close() {
	t.store.close()
	t.closed = true
}

func (t *tenancy) closeAfter(err *error) {
	if *err != nil {
		t.Close()
	}
}
