package run

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// dataSettings say where a run's data is, and how to know it again.
type dataSettings struct {
	Data       fingerprint `json:"data"`
	Labels     fingerprint `json:"labels"`
	TestData   fingerprint `json:"test_data,omitzero"`
	TestLabels fingerprint `json:"test_labels,omitzero"`
	Limit      int         `json:"limit,omitzero"`
	Episodes   int         `json:"episodes,omitzero"` // of a simulator with no data

	Preparation Preparation `json:"preparation,omitzero"`
}

// A fingerprint's hash is of the values in use, so a file may move or be gzipped, and still match.
type fingerprint struct {
	Path string `json:"path,omitzero"` // empty if the values come from an earlier file
	Hash string `json:"hash"`
}

// describe hashes a task's data, once.
func (t *Task) describe() dataSettings {
	if t.described == nil {
		s := &dataSettings{Limit: t.limit, Preparation: t.Preparation}
		if data := t.Train.Data(); data.Inputs().Width() == 0 {
			s.Episodes = data.Len()
		}
		paths := []string{t.files.Data, t.files.Labels, t.files.TestData, t.files.TestLabels}
		for i, values := range t.arrays() {
			if s.files()[i].Hash = hash([]byte(array.Format(values.Shape)), array.Memory(values)); paths[i] != "" {
				s.files()[i].Path = absolute(paths[i])
			}
		}
		t.described = s
	}
	return *t.described
}

func (s *dataSettings) files() []*fingerprint {
	return []*fingerprint{&s.Data, &s.Labels, &s.TestData, &s.TestLabels}
}

// reload reads the data as before, from where it now is.
func (s dataSettings) reload(model Model, moved Files) (*Task, error) {
	switch {
	case s.Episodes > 0:
		return Source{Files: moved, Episodes: s.Episodes}.Task(model)
	case s.Data.Path == "":
		return nil, errors.New("the run took its data from memory, not from files; expected the same task again")
	case s.TestData.Path == "" && moved.TestData+moved.TestLabels != "":
		return nil, option.Errorf("the run has no held-out data in files of its own; expected no {TestData} or {TestLabels}")
	case s.Labels.Path == "" && moved.Labels != "", s.TestLabels.Path == "" && moved.TestLabels != "":
		return nil, option.Errorf("the run takes those labels from the file of their inputs; expected no {Labels} or {TestLabels}")
	}
	files := Files{
		cmp.Or(moved.Data, s.Data.Path), cmp.Or(moved.Labels, s.Labels.Path),
		cmp.Or(moved.TestData, s.TestData.Path), cmp.Or(moved.TestLabels, s.TestLabels.Path),
	}
	t, err := Source{Files: files, Limit: s.Limit, ChannelsLast: s.Preparation.ChannelsLast != nil}.task(model, s.Preparation)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, option.Errorf("%w; name a file that has moved with {Data}, {Labels}, {TestData} or {TestLabels}", err)
	} else if err != nil {
		return nil, err
	}
	return t, s.adopt(t)
}

// adopt checks that a task has the same data as before, and notes where that now is.
func (s *dataSettings) adopt(t *Task) error {
	found, path := t.describe(), "the data"
	for i, file := range found.files() {
		if path = cmp.Or(file.Path, path); file.Hash != s.files()[i].Hash {
			return fmt.Errorf("%s: has changed since the run began; expected the same data", path)
		}
	}
	for i, file := range found.files() {
		s.files()[i].Path = cmp.Or(file.Path, s.files()[i].Path)
	}
	return nil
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
