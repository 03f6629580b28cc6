package run

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"
)

// folderVersion changes when an earlier nograd would misread a run folder. Older versions must stay readable.
// Version 1 has no id and no checksums, and its searches always have a budget of evaluations.
const folderVersion = 2

// A Kind is what a run does, by the name of its command.
type Kind string

// The kinds of run.
const (
	Searching Kind = "search"
	Sampling  Kind = "sample"
)

// settings is the part of settings.json that every kind of run has.
type settings struct {
	Version   int      `json:"version"`
	ID        string   `json:"id,omitzero"`
	Kind      Kind     `json:"command"`
	Arguments []string `json:"arguments"`
	ModelHash string   `json:"model_hash"`
	dataSettings
	Compute
	CheckpointEvery duration `json:"checkpoint_every"`
}

// Options are those of every kind of run. Its folder keeps them.
type Options struct {
	Compute
	CheckpointEvery time.Duration // zero means 10 seconds
	Arguments       []string      // the command line, or any other words for the folder's reader
}

func newSettings(kind Kind, modelText []byte, t *Task) settings {
	return settings{ID: rand.Text(), Kind: kind, ModelHash: hash(modelText), dataSettings: t.describe()}
}

func (s settings) options() Options {
	return Options{s.Compute, time.Duration(s.CheckpointEvery), s.Arguments}
}

func (s settings) with(o Options) settings {
	s.Compute, s.CheckpointEvery, s.Arguments = o.Compute, duration(cmp.Or(o.CheckpointEvery, 10*time.Second)), o.Arguments
	return s
}

// seal returns a checksum that ties a summary, whose own is empty, to the run. It is empty if the run has no id.
func (s settings) seal(summary any) string {
	if s.ID == "" {
		return ""
	}
	text, _ := json.Marshal(summary) // A summary always marshals.
	return hash([]byte(s.ID), text)
}

// reread returns a summary as it is once it has been written and read, which drops what points to a NaN.
func reread[T any](summary T) (again T) {
	text, _ := json.Marshal(summary) // A summary always marshals, and reads back.
	_ = json.Unmarshal(text, &again)
	return again
}

// A duration is text in JSON, such as "1m30s".
type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

func (d *duration) UnmarshalText(text []byte) error {
	v, err := time.ParseDuration(string(text))
	*d = duration(v)
	return err
}

// A label is what a run keeps in its checkpoint: whose that is, and how to know the files that it builds on.
// It is empty in a checkpoint of version 1.
type label struct {
	ID string `json:"id"`

	// Of a search: the history's last row, and the latest generation, which may have no row yet.
	Row    []Float `json:"row,omitzero"`
	Latest []Float `json:"latest,omitzero"`

	// Of chains: the checksums of the draws and of their losses.
	Sums []uint64 `json:"sums,omitzero"`
}

func (l label) String() string {
	text, _ := json.Marshal(l) // A label always marshals.
	return string(text)
}

// readLabel refuses the checkpoint of another run. Agrees says whether its settings are the run's.
func (f *Folder) readLabel(text string, agrees bool) (l label, err error) {
	if text != "" && json.Unmarshal([]byte(text), &l) != nil || l.ID != f.settings.ID || !agrees {
		return l, fmt.Errorf("%s: is not of the run that %s describes; expected this run's own checkpoint", f.File(checkpointFile), settingsFile)
	}
	return l, nil
}
