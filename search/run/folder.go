package run

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// ModelFile is the name of a run's copy of its model.
const ModelFile = folder.ModelFile

// A Folder is a run's folder, for reading. It holds no lock, and needs no closing.
type Folder struct {
	dir    folder.Dir
	header folder.Header
}

// CheckFolder returns why a new run cannot have that folder, which must be new or empty. It makes nothing.
func CheckFolder(path string) error { return folder.Check(path) }

// Open reads a run's settings.
func Open(path string) (*Folder, error) {
	header, err := folder.Dir(path).ReadHeader()
	if err != nil {
		return nil, err
	}
	return &Folder{folder.Dir(filepath.Clean(path)), header}, nil
}

// Find opens the run whose folder holds a file, or the file that it links to. It returns nil if there is none.
func Find(file string) (*Folder, error) {
	for _, path := range []string{filepath.Dir(file), filepath.Dir(source.Absolute(file))} {
		if folder.Dir(path).HoldsRun() {
			return Open(path)
		}
	}
	return nil, nil
}

// Path returns the folder's path.
func (f *Folder) Path() string { return string(f.dir) }

// File returns the path of a file in the folder.
func (f *Folder) File(name string) string { return f.dir.File(name) }

// Kind returns what the run does.
func (f *Folder) Kind() Kind { return f.header.Kind }

// Function reports whether the run's task was a function, and of how many parameters.
func (f *Folder) Function() (dim int, ok bool) { return f.header.Function.Dim, f.header.IsFunction() }

// Float64 reports whether the run's vectors are float64.
func (f *Folder) Float64() bool { return f.header.Float64 }

// Preparation returns how the run prepared its data, for a Source's Like. It must not be changed.
func (f *Folder) Preparation() Preparation { return f.header.Preparation }

// Files returns where the run last found its data.
func (f *Folder) Files() Files { return f.header.Files() }

// Result returns the path of the run's vectors: the best, or the draws.
func (f *Folder) Result() string { return f.dir.Result(f.Kind()) }

// Summary returns the text of summary.json, which a run writes when it stops.
func (f *Folder) Summary() ([]byte, error) { return os.ReadFile(f.File(folder.SummaryFile)) }

// Losses returns those of a sampler's draws, with their shape: chains × draws.
func (f *Folder) Losses() ([]float64, []int, error) {
	return array.ReadFloat64(f.File(folder.LossFile))
}

// Model reads the folder's copy of the model, which must not have changed.
func (f *Folder) Model() (Model, error) {
	if f.header.IsFunction() {
		return Model{}, fmt.Errorf("%s: is the run of a function, so it has no model and predicts nothing; to resume it, a program must pass the function again", f.dir)
	}
	model, err := source.LoadCopy(f.File(ModelFile))
	if err != nil {
		return Model{}, err
	}
	text, err := source.Text(model)
	if err == nil && source.Hash(text) != f.header.ModelHash {
		err = fmt.Errorf("%s: has changed since the run began; expected the same model", model.Name)
	}
	return model, err
}

// Task reads the run's model and data again, which must not have changed. Any names in moved replace those that the run knows.
func (f *Folder) Task(moved Files) (*Task, error) {
	model, err := f.Model()
	if err != nil {
		return nil, err
	}
	return f.header.Reload(model, moved)
}

// Doubt returns a reason not to trust the run's result, or nil if the run came to a good end.
func (f *Folder) Doubt() error {
	const unmixed = 1.5 // an R-hat far beyond the warning that most nets get
	var s Summary
	switch err := f.dir.LoadJSON(folder.SummaryFile, &s); {
	case err != nil:
		return fmt.Errorf("%s: its run is still going, or was killed, so the result may be out of date", f.dir)
	case s.Reason == Interrupted, s.Reason == Failed, isDeadEnd(s.Reason):
		return fmt.Errorf("%s: its run did not come to a good end; the reason is %q", f.dir, s.Reason)
	case len(s.Doubts) > 0:
		return fmt.Errorf("%s: %w", f.dir, s.Doubts[0].Err())
	case s.RHat > unmixed, s.PredictionRHat != nil && *s.PredictionRHat > unmixed:
		return fmt.Errorf("%s: %s", f.dir, s.Warning)
	case f.Kind() == Searching && !f.dir.Sealed(f.header):
		return fmt.Errorf("%s: is not as its run wrote it; resuming the run repairs it", f.Result())
	}
	return nil
}
