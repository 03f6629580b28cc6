// Package folder is what a run stores, in every format version: its files, the lock on them, and the checks
// that they belong together. docs/commands.md describes the files.
package folder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/search/run/internal/source"
)

// The files that are of use outside a run. Only a search has the best vector, the history and the curve,
// and only chains have the draws, their losses, the trace and the corner plot.
const (
	ModelFile   = source.ModelFile
	BestFile    = "best.npy"
	HistoryFile = "history.csv"
	CurveFile   = "curve.png"
	DrawsFile   = "draws.npy"
	LossFile    = "loss.npy"
	TraceFile   = "trace.png"
	CornerFile  = "corner.png"

	// These are of a search with objectives or descriptors.
	MembersFile     = "members.npy"
	MemberTableFile = "members.csv"
	FrontFile       = "front.png"
	ArchiveFile     = "archive.png"
)

// The settings are the last file to be written at the start, so a folder that has them can be
// resumed. The summary is the last at the end, so a folder that has it has all its results.
const (
	lockFile       = "run.lock"
	CheckpointFile = "checkpoint"
	SettingsFile   = source.SettingsFile
	SummaryFile    = "summary.json"
)

// Version changes when an earlier nograd would misread a run folder. Older versions must stay readable.
// Version 1 has no id and no checksums, and its searches always have a budget of evaluations. Versions 1 and 2 have no float64 vectors.
const Version = 3

// A Kind is what a run does, by the name of its command.
type Kind string

// The kinds of run.
const (
	Searching Kind = "search"
	Sampling  Kind = "sample"
)

// A Header is the part of settings.json that says what the run is, and what it works on.
type Header struct {
	Version   int    `json:"version"`
	ID        string `json:"id,omitzero"`
	Kind      Kind   `json:"command"`
	ModelHash string `json:"model_hash,omitzero"`
	Float64   bool   `json:"float64,omitzero"`
	source.Origin
}

// A Dir is the path of a run's folder, for reading.
type Dir string

// File returns the path of a file in the folder.
func (d Dir) File(name string) string { return filepath.Join(string(d), name) }

// Result returns the path of the vectors that a kind of run gives: the best, or the draws.
func (d Dir) Result(kind Kind) string {
	if kind == Sampling {
		return d.File(DrawsFile)
	}
	return d.File(BestFile)
}

// Holds reports whether the folder has a file.
func (d Dir) Holds(name string) bool {
	_, err := os.Stat(d.File(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// HoldsRun tells a run's settings, even damaged ones, from another program's file of that name.
func (d Dir) HoldsRun() bool {
	var mark struct {
		ModelHash string `json:"model_hash"`
	}
	return d.Holds(SettingsFile) && (d.Holds(lockFile) || d.LoadJSON(SettingsFile, &mark) == nil && mark.ModelHash != "")
}

// LoadJSON reads one of the folder's files.
func (d Dir) LoadJSON(name string, value any) error {
	text, err := os.ReadFile(d.File(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w; expected the file as nograd wrote it", d.File(name), err)
	}
	return nil
}

// ReadHeader refuses a folder that holds no run, or one of a later version.
func (d Dir) ReadHeader() (h Header, err error) {
	switch _, err := os.ReadDir(string(d)); {
	case err != nil:
		return h, fmt.Errorf("%w; expected a run folder", err)
	case !d.Holds(SettingsFile) && d.Holds(lockFile):
		return h, fmt.Errorf("%s: has no %s, so its run has not begun; remove the folder, and start the run again", d, SettingsFile)
	case !d.Holds(SettingsFile):
		return h, fmt.Errorf("%s: has no %s; expected a run folder", d, SettingsFile)
	}
	var first struct{ Version int } // on its own, since another version may give any field another type
	if err := d.LoadJSON(SettingsFile, &first); err != nil {
		return h, err
	}
	if first.Version < 1 || first.Version > Version {
		return h, fmt.Errorf("%s: has version %d; this nograd reads versions 1 to %d", d.File(SettingsFile), first.Version, Version)
	}
	err = d.LoadJSON(SettingsFile, &h)
	if err == nil && h.Kind != Searching && h.Kind != Sampling {
		err = fmt.Errorf("%s: has the command %q; expected %s or %s", d.File(SettingsFile), h.Kind, Searching, Sampling)
	}
	return h, err
}
