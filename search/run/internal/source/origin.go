package source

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

// An Origin says where a run's data is, and how to know it again.
type Origin struct {
	Data       fingerprint `json:"data,omitzero"`
	Labels     fingerprint `json:"labels,omitzero"`
	TestData   fingerprint `json:"test_data,omitzero"`
	TestLabels fingerprint `json:"test_labels,omitzero"`
	Limit      int         `json:"limit,omitzero"`
	Episodes   int         `json:"episodes,omitzero"` // of a simulator with no data

	Preparation Preparation `json:"preparation,omitzero"`

	Function sizes `json:"function,omitzero"` // in place of all the rest
}

// sizes are all that can be known of a function.
type sizes struct {
	Dim     int `json:"parameters"`
	Samples int `json:"samples,omitzero"`
}

// IsFunction reports whether the run's task was a function.
func (s *Origin) IsFunction() bool { return s.Function != sizes{} }

// Files returns where the data was last found.
func (s *Origin) Files() Files {
	return Files{s.Data.Path, s.Labels.Path, s.TestData.Path, s.TestLabels.Path}
}

// A fingerprint's hash is of the values in use, so a file may move or be gzipped, and still match.
type fingerprint struct {
	Path string `json:"path,omitzero"` // empty if the values come from an earlier file
	Hash string `json:"hash"`
}

// OriginOf hashes a task's data, once.
func OriginOf(t *Task) Origin {
	if t.Func != nil {
		return Origin{Function: sizes{t.Dim(), t.Samples()}}
	}
	if t.origin == nil {
		s := &Origin{Limit: t.limit, Preparation: t.Preparation}
		if data := t.Train.Data(); data.Inputs().Width() == 0 {
			s.Episodes = data.Len()
		}
		paths := []string{t.files.Data, t.files.Labels, t.files.TestData, t.files.TestLabels}
		for i, values := range t.arrays() {
			s.files()[i].Hash = Hash([]byte(array.Format(values.Shape)), array.Memory(values))
			if paths[i] != "" {
				s.files()[i].Path = Absolute(paths[i])
			}
		}
		t.origin = s
	}
	return *t.origin
}

func (s *Origin) files() []*fingerprint {
	return []*fingerprint{&s.Data, &s.Labels, &s.TestData, &s.TestLabels}
}

// Reload reads the data as before, from where it now is.
func (s Origin) Reload(model Model, moved Files) (*Task, error) {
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
	t, err := Source{Files: files, Limit: s.Limit, ChannelsLast: s.Preparation.ChannelsLast != nil}.prepare(model, s.Preparation)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, option.Errorf("%w; name a file that has moved with {Data}, {Labels}, {TestData} or {TestLabels}", err)
	} else if err != nil {
		return nil, err
	}
	if err := s.Adopt(t); err != nil {
		t.Unmap()
		return nil, err
	}
	return t, nil
}

// Adopt checks that a task has the same data as before, and notes where that now is.
func (s *Origin) Adopt(t *Task) error {
	found, path := OriginOf(t), "the data"
	if found.Function != s.Function {
		return fmt.Errorf("the function has %d parameters and %d samples; expected the run's %d and %d",
			t.Dim(), t.Samples(), s.Function.Dim, s.Function.Samples)
	}
	for i, file := range found.files() {
		path = cmp.Or(file.Path, path)
		if file.Hash != s.files()[i].Hash {
			return fmt.Errorf("%s: has changed since the run began; expected the same data", path)
		}
	}
	for i, file := range found.files() {
		s.files()[i].Path = cmp.Or(file.Path, s.files()[i].Path)
	}
	return nil
}

// Hash guards against mistakes, not forgery, so it is chosen for speed.
func Hash(parts ...[]byte) string {
	digest := xxhash.New()
	for _, part := range parts {
		_, _ = digest.Write(part) // It never fails.
	}
	return fmt.Sprintf("xxh64:%016x", digest.Sum64())
}

// Absolute resolves links first, since [filepath.Abs] misreads ".." after a
// linked folder. What has no real path, such as a pipe, keeps the one it has.
func Absolute(path string) string {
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
