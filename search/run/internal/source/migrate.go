package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/dataset/tabular"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// rulesVersion is that of today's rules for reading data. A stored run with no version has followed the
// first rules, and goes on with the same samples. Those rules:
//
//   - took text that is not UTF-8 for Windows-1252, and stored no encoding;
//   - took a model file for UTF-16 without a byte-order mark;
//   - passed over empty rows in a series;
//   - rounded arrays, and frames with no targets, before they standardized them.
const rulesVersion = 2

// hasFirstRules reports whether release 0.1.0 has stored the preparation.
func (p Preparation) hasFirstRules() bool { return p.Version == 0 }

// readGuessed returns a table that could not be read as UTF-8, with the encoding that its run has guessed.
// If the run has guessed none, the failure stands.
func (s Source) readGuessed(p Preparation, options tabular.Options, failure error) (*tabular.Table, string, error) {
	follows := s.Like.Table != nil && s.Like.hasFirstRules()
	if !errors.Is(failure, encoding.ErrInvalidUTF8) || !p.hasFirstRules() && !follows || array.KindOf(s.Data) != array.Text {
		return nil, "", failure
	}
	// Names and categories must match the run's, which proves a guess. Nothing else proves the text that is kept.
	if names, _ := json.Marshal(p.Table); s.Keep != nil && utf8.RuneCount(names) == len(names) {
		return nil, "", failure
	}
	for _, options.Encoding = range []string{"utf-8", "windows-1252"} { // The first reads a file whose other bytes are not in use.
		if t, err := tabular.Read(s.Data, options); err == nil {
			return t, options.Encoding, nil
		}
	}
	return nil, "", failure
}

func guessNote(path, name string) error {
	return option.Errorf("%s: was read as %s, since the run has no {Encoding} stored; if names look wrong, give it", path, name)
}

// LoadCopy is [LoadModel] for a run's copy of its model file.
func LoadCopy(path string) (Model, error) {
	m, failure := LoadModel(path)
	if failure == nil {
		return m, nil
	}
	text, _ := os.ReadFile(path) // If that fails, so has LoadModel, which says why.
	zero := bytes.IndexByte(text, 0)
	if zero != 0 && zero != 1 {
		return m, failure
	}
	byteOrderMarks := [][]byte{{0xFE, 0xFF}, {0xFF, 0xFE}}
	model, slip, err := flat.AsWritten(flat.Parse(slices.Concat(byteOrderMarks[zero], text)))
	if err != nil {
		return m, failure
	}
	return Model{Model: model, Name: path, slip: slip}.withFile()
}

// The names that a run gives to its copy of the model, and to its settings.
const (
	ModelFile    = "model.yaml"
	SettingsFile = "settings.json"
)

// isCopy reports whether a model file is the one in a run's folder.
func isCopy(path string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(path), SettingsFile))
	return err == nil && filepath.Base(path) == ModelFile
}

// keep returns the source for [Origin.Follow], or nil if any rules would prepare it alike, so that samples in memory can be freed.
func (s Source) keep() *Source {
	hasDigits := func(set *dataset.Set) bool { return set != nil && set.Inputs().Unrounded != nil }
	if s.Samples != nil && !hasDigits(s.Samples) && !hasDigits(s.TestSamples) {
		return nil
	}
	s.opened = nil
	return &s
}

// Follow returns a task that a caller has prepared anew, as the run had prepared it.
func (s *Origin) Follow(t *Task) *Task {
	if !s.Preparation.hasFirstRules() || t.source == nil || new(*s).Adopt(t) == nil {
		return t
	}
	again, err := t.source.task(t.Model, s.Preparation)
	if err != nil {
		return t // It is other data, as Adopt will say.
	}
	return again
}
