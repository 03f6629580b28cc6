package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/internal/array"
	"github.com/nograd-go/nograd/internal/atomicfile"
)

// The files of a run folder.
const (
	settingsFile = "settings.json"
	bestFile     = "best.npy"
	summaryFile  = "summary.json"
)

// runFlags name the folder for a run's results.
type runFlags struct {
	Out string `required:"" placeholder:"RUN" help:"The folder for the results, which must be new or empty."`
}

// checkFolder refuses a folder that holds anything. It makes nothing.
func (f runFlags) checkFolder() error {
	if f.Out == "" {
		return errors.New("--out is empty; expected a folder name")
	}
	if info, err := os.Stat(f.Out); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: is a file; expected a new or empty folder", f.Out)
	}
	entries, err := os.ReadDir(f.Out)
	switch {
	case len(entries) > 0:
		return fmt.Errorf("%s: already holds %s; expected a new or empty folder", f.Out, entries[0].Name())
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// A runFolder is a folder that belongs to this run.
type runFolder struct {
	path string
	made []string // what did not exist before, in the order of its making
}

// claimFolder makes the folder and writes the settings in it. That proves it
// writable before the work, and keeps out a second run that names it too.
func (f runFlags) claimFolder(settings any) (*runFolder, error) {
	r := &runFolder{path: filepath.Clean(f.Out)}
	err := r.makeFolders(r.path)
	if err == nil {
		err = r.saveJSON(settingsFile, settings)
	}
	if err != nil {
		r.abandon()
		return nil, err
	}
	r.made = append(r.made, r.file(settingsFile))
	return r, nil
}

// makeFolders is [os.MkdirAll] with a record of what it made.
func (r *runFolder) makeFolders(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent := filepath.Dir(path); parent != path {
		if err := r.makeFolders(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(path, 0o777)
	if err == nil {
		r.made = append(r.made, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil // Runs that start together may share a parent.
	}
	return err
}

// abandon undoes claimFolder, for a run that could not start.
func (r *runFolder) abandon() {
	for i := len(r.made) - 1; i >= 0; i-- {
		_ = os.Remove(r.made[i]) // A folder that another run has filled stays.
	}
}

func (r *runFolder) file(name string) string { return filepath.Join(r.path, name) }

func (r *runFolder) saveJSON(name string, value any) error {
	return atomicfile.Create(r.file(name), func(w io.Writer) error { return writeJSON(w, value) })
}

func (r *runFolder) saveVector(name string, vector []float32) error {
	return atomicfile.Create(r.file(name), func(w io.Writer) error { return array.Write(w, []int{len(vector)}, vector) })
}
