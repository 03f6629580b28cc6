package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
)

// dataSettings say where a run's data is, and how to know it again.
type dataSettings struct {
	Data       fingerprint `json:"data"`
	Labels     fingerprint `json:"labels"`
	TestData   fingerprint `json:"test_data,omitzero"`
	TestLabels fingerprint `json:"test_labels,omitzero"`
	Limit      int         `json:"limit,omitzero"`

	Preparation preparation `json:"preparation,omitzero"`
}

// A fingerprint's hash is of the values in use, so a file may move or be gzipped, and still match.
type fingerprint struct {
	Path string `json:"path,omitzero"` // empty if the values come from an earlier file
	Hash string `json:"hash"`
}

// movedFlags give new places for a run's data.
type movedFlags struct {
	Data       string `group:"Data that has moved" placeholder:"X" help:"Where the inputs are now."`
	Labels     string `group:"Data that has moved" placeholder:"Y" help:"Where the labels are now."`
	TestData   string `group:"Data that has moved" placeholder:"X" help:"Where the held-out inputs are now."`
	TestLabels string `group:"Data that has moved" placeholder:"Y" help:"Where their labels are now."`
}

// dataSettings describes the task that the flags have loaded.
func (f dataFlags) dataSettings(t task) dataSettings {
	train := t.train.Data()
	s := dataSettings{Data: newFingerprint(f.Data, train.Inputs()), Labels: newFingerprint(f.Labels, train.Labels()), Limit: int(f.Limit)}
	s.Preparation = t.preparation
	if t.test != nil {
		test := t.test.Data()
		s.TestData, s.TestLabels = newFingerprint(f.TestData, test.Inputs()), newFingerprint(f.TestLabels, test.Labels())
	}
	return s
}

// reloadTask loads the same data as before, and notes where it now is.
func (s *dataSettings) reloadTask(model namedModel, moved movedFlags) (task, error) {
	switch {
	case s.TestData.Path == "" && moved.TestData+moved.TestLabels != "":
		return task{}, errors.New("the run has no held-out data in files of its own; expected no --test-data or --test-labels")
	case s.Labels.Path == "" && moved.Labels != "", s.TestLabels.Path == "" && moved.TestLabels != "":
		return task{}, errors.New("the run takes those labels from the file of their inputs; expected no --labels or --test-labels")
	}
	f := dataFlags{
		inputFlags: inputFlags{Data: cmp.Or(moved.Data, s.Data.Path), Limit: count(s.Limit), ChannelsLast: s.Preparation.ChannelsLast != nil},
		Labels:     cmp.Or(moved.Labels, s.Labels.Path),
		TestData:   cmp.Or(moved.TestData, s.TestData.Path),
		TestLabels: cmp.Or(moved.TestLabels, s.TestLabels.Path),
	}
	t, err := f.prepareTask(model, s.Preparation)
	if errors.Is(err, fs.ErrNotExist) {
		return task{}, fmt.Errorf("%w; name a file that has moved with --data, --labels, --test-data or --test-labels", err)
	} else if err != nil {
		return task{}, err
	}
	found := f.dataSettings(t)
	found.Preparation = s.Preparation
	path := ""
	for i, file := range found.files() {
		if path = cmp.Or(file.Path, path); file.Hash != s.files()[i].Hash {
			return task{}, fmt.Errorf("%s: has changed since the run began; expected the same data", path)
		}
	}
	*s = found
	return t, nil
}

func (s *dataSettings) files() []fingerprint {
	return []fingerprint{s.Data, s.Labels, s.TestData, s.TestLabels}
}

func newFingerprint(path string, values dataset.Array) fingerprint {
	if path != "" {
		path = absolute(path)
	}
	return fingerprint{path, hash([]byte(array.Format(values.Shape)), array.Memory(values))}
}

// hash guards against mistakes, not forgery, so it is chosen for speed.
func hash(parts ...[]byte) string {
	digest := xxhash.New()
	for _, part := range parts {
		_, _ = digest.Write(part) // It never fails.
	}
	return fmt.Sprintf("xxh64:%016x", digest.Sum64())
}

// absolute resolves links first, since [filepath.Abs] misreads ".." after a
// linked folder. What has no real path, such as a pipe, keeps the one it has.
func absolute(path string) string {
	resolve := func(path string) string {
		resolved, _ := filepath.EvalSymlinks(path) // empty after an error
		return cmp.Or(resolved, path)
	}
	path = resolve(path)
	if here, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		return filepath.Join(resolve(here), path)
	}
	return path
}
