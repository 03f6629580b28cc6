package run

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search"
)

// The files that callers have use for. Only a search has the best vector and the curve, and only chains have the draws, their losses and the trace.
const (
	ModelFile = "model.yaml"
	BestFile  = "best.npy"
	CurveFile = "curve.png"
	DrawsFile = "draws.npy"
	LossFile  = "loss.npy"
	TraceFile = "trace.png"
)

// The settings are the last file to be written at the start, so a folder that has them can be
// resumed. The summary is the last at the end, so a folder that has it has all its results.
const (
	lockFile       = "run.lock"
	checkpointFile = "checkpoint"
	settingsFile   = "settings.json"
	summaryFile    = "summary.json"
	historyFile    = "history.csv"
)

// A Folder is a run's folder, for reading. It holds no lock, and needs no closing.
type Folder struct {
	path     string
	settings settings
}

// Open reads a run's settings.
func Open(path string) (*Folder, error) {
	f := &Folder{path: filepath.Clean(path)}
	switch _, err := os.ReadDir(path); {
	case err != nil:
		return nil, fmt.Errorf("%w; expected a run folder", err)
	case !f.holds(settingsFile) && f.holds(lockFile):
		return nil, fmt.Errorf("%s: has no %s, so its run has not begun; remove the folder, and start the run again", path, settingsFile)
	case !f.holds(settingsFile):
		return nil, fmt.Errorf("%s: has no %s; expected a run folder", path, settingsFile)
	}
	var head struct{ Version int } // on its own, since another version may give any field another type
	if err := f.loadJSON(settingsFile, &head); err != nil {
		return nil, err
	}
	if head.Version < 1 || head.Version > folderVersion {
		return nil, fmt.Errorf("%s: has version %d; this nograd reads versions 1 to %d", f.File(settingsFile), head.Version, folderVersion)
	}
	if err := f.loadJSON(settingsFile, &f.settings); err != nil {
		return nil, err
	}
	if kind := f.Kind(); kind != Searching && kind != Sampling {
		return nil, fmt.Errorf("%s: has the command %q; expected %s or %s", f.File(settingsFile), kind, Searching, Sampling)
	}
	return f, nil
}

// Find opens the run whose folder holds a file, or the file that it links to. It returns nil if there is none.
func Find(file string) (*Folder, error) {
	for _, path := range []string{filepath.Dir(file), filepath.Dir(absolute(file))} {
		var mark struct {
			ModelHash string `json:"model_hash"`
		}
		// This tells a run's settings, even damaged ones, from another program's file of that name.
		if f := (&Folder{path: path}); f.holds(settingsFile) && (f.holds(lockFile) || f.loadJSON(settingsFile, &mark) == nil && mark.ModelHash != "") {
			return Open(path)
		}
	}
	return nil, nil
}

// Path returns the folder's path.
func (f *Folder) Path() string { return f.path }

// File returns the path of a file in the folder.
func (f *Folder) File(name string) string { return filepath.Join(f.path, name) }

// Kind returns what the run does.
func (f *Folder) Kind() Kind { return f.settings.Kind }

// Preparation returns how the run prepared its data, for [Source.Like]. It must not be changed.
func (f *Folder) Preparation() Preparation { return f.settings.Preparation }

// Files returns where the run last found its data.
func (f *Folder) Files() Files {
	s := &f.settings
	return Files{s.Data.Path, s.Labels.Path, s.TestData.Path, s.TestLabels.Path}
}

// Result returns the path of the run's vectors: the best, or the draws.
func (f *Folder) Result() string {
	if f.Kind() == Sampling {
		return f.File(DrawsFile)
	}
	return f.File(BestFile)
}

// Model reads the folder's copy of the model, which must not have changed.
func (f *Folder) Model() (Model, error) {
	model, err := LoadModel(f.File(ModelFile))
	if err != nil {
		return Model{}, err
	}
	text, err := model.text()
	if err == nil && hash(text) != f.settings.ModelHash {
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
	return f.settings.reload(model, moved)
}

// Summary returns the text of summary.json, which a run writes when it stops.
func (f *Folder) Summary() ([]byte, error) { return os.ReadFile(f.File(summaryFile)) }

// eachLoss stops once yield returns false.
func (f *Folder) eachLoss(yield func(float64) bool) error {
	file, err := os.Open(f.File(LossFile))
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // Nothing was written.
	in, word := bufio.NewReader(file), make([]byte, 10)
	if _, err = io.ReadFull(in, word); err == nil {
		_, err = in.Discard(int(binary.LittleEndian.Uint16(word[8:]))) // the rest of the header
	}
	for err == nil {
		if _, err = io.ReadFull(in, word[:8]); err == io.EOF || err == nil && !yield(math.Float64frombits(binary.LittleEndian.Uint64(word))) {
			return nil
		}
	}
	return fmt.Errorf("%s: %w; expected the file as nograd wrote it", f.File(LossFile), err)
}

// Doubt returns a reason not to trust the run's result, or nil if the run came to a good end.
func (f *Folder) Doubt() error {
	var summary SearchSummary
	if f.loadJSON(summaryFile, &summary) != nil {
		return fmt.Errorf("%s: its run is still going, or was killed, so the result may be out of date", f.path)
	}
	switch summary.Reason {
	case Interrupted, Failed, search.Diverged, search.OnlyNaN:
		return fmt.Errorf("%s: its run did not come to a good end; the reason is %q", f.path, summary.Reason)
	}
	if chains := (ChainSummary{}); f.Kind() == Sampling && f.loadJSON(summaryFile, &chains) == nil {
		const unmixed = 1.5 // far beyond the warning that most nets get
		if chains.Doubts != nil {
			return fmt.Errorf("%s: %w", f.path, chains.Doubts[0].Err())
		} else if chains.RHat > unmixed || chains.PredictionRHat != nil && *chains.PredictionRHat > unmixed {
			return fmt.Errorf("%s: %s", f.path, chains.Warning)
		}
	}
	if best, err := array.Read(f.File(BestFile)); f.Kind() == Searching && (err != nil || !summary.sealed(f.settings, best)) {
		return fmt.Errorf("%s: is not as its run wrote it; resuming the run repairs it", f.File(BestFile))
	}
	return nil
}

func (f *Folder) holds(name string) bool {
	_, err := os.Stat(f.File(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (f *Folder) loadJSON(name string, value any) error {
	text, err := os.ReadFile(f.File(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w; expected the file as nograd wrote it", f.File(name), err)
	}
	return nil
}
