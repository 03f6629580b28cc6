package cli

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// The files of every run folder. The settings are the last to be written at the
// start, so a folder that has them can be resumed. The summary is the last at
// the end, so a folder that has it has all its results.
const (
	lockFile       = "run.lock"
	modelFile      = "model.yaml"
	checkpointFile = "checkpoint"
	settingsFile   = "settings.json"
	summaryFile    = "summary.json"
)

// temporaryName matches what package atomicfile and saveScattered leave behind when they are killed.
var temporaryName = regexp.MustCompile(`^\.[A-Z2-7]{26,}\.tmp$`)

// runFlags name the folder for a new run.
type runFlags struct {
	Out             string   `required:"" placeholder:"RUN" help:"The folder for the results, which must be new or empty."`
	CheckpointEvery duration `default:"10s" placeholder:"D" help:"The time between checkpoints (default ${default})."`
}

// checkFolder refuses a folder that holds anything but the given files. It makes nothing.
func (f runFlags) checkFolder(allowed ...string) error {
	if f.Out == "" {
		return errors.New("--out is empty; expected a folder name")
	}
	if info, err := os.Stat(f.Out); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: is a file; expected a new or empty folder", f.Out)
	}
	if _, err := os.Stat(filepath.Join(f.Out, settingsFile)); err == nil {
		return fmt.Errorf("%s: already holds a run; expected a new or empty folder (nograd resume goes on with a run)", f.Out)
	}
	entries, err := os.ReadDir(f.Out)
	for _, entry := range entries {
		if !slices.Contains(allowed, entry.Name()) {
			return fmt.Errorf("%s: already holds %s; expected a new or empty folder", f.Out, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// A runFolder is a folder that belongs to this process until close.
type runFolder struct {
	path string
	lock *flock.Flock
	made []string // what abandon removes, in the order of its making
}

// claimFolder makes the folder for a new run, locks it, and stores the model and
// the first checkpoint. The files are those that only this kind of run starts with.
func (f runFlags) claimFolder(con *console, modelText []byte, saveCheckpoint func(path string) error, files ...string) (*runFolder, error) {
	r := &runFolder{path: filepath.Clean(f.Out)}
	err := r.makeFolders(r.path)
	if err == nil { // Of two runs that name one folder, only one creates this file.
		err = atomicfile.Create(r.file(lockFile), func(io.Writer) error { return nil })
	}
	if err == nil {
		r.made = append(r.made, r.file(lockFile))
		err = f.checkFolder(lockFile)
	}
	if err == nil {
		err = r.takeLock(con)
	}
	if err != nil {
		r.abandon()
		return nil, err
	}
	for _, name := range slices.Concat([]string{modelFile, checkpointFile}, files, []string{settingsFile}) {
		r.made = append(r.made, r.file(name))
	}
	if err := cmp.Or(r.saveBytes(modelFile, modelText), saveCheckpoint(r.file(checkpointFile))); err != nil {
		r.abandon()
		return nil, err
	}
	return r, nil
}

// reopenFolder locks the folder of an earlier run, and clears what a kill left in it.
func reopenFolder(con *console, path string) (*runFolder, error) {
	r := &runFolder{path: filepath.Clean(path)}
	entries, err := os.ReadDir(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; expected a run folder", err)
	case !r.holds(settingsFile) && r.holds(lockFile):
		return nil, fmt.Errorf("%s: has no %s, so its run has not begun; remove the folder, and start the run again", path, settingsFile)
	case !r.holds(settingsFile):
		return nil, fmt.Errorf("%s: has no %s; expected a run folder", path, settingsFile)
	}
	if err := r.takeLock(con); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if temporaryName.MatchString(entry.Name()) {
			_ = os.Remove(r.file(entry.Name())) // One that stays only takes up space.
		}
	}
	return r, nil
}

// takeLock takes a lock that the system drops when the process ends, however it does.
func (r *runFolder) takeLock(con *console) error {
	// NFS locks only files that are open for writing.
	r.lock = flock.New(r.file(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := r.lock.TryLock()
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
		con.note("%s: this file system has no locks; run only one nograd in the folder at a time", r.path)
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", r.path, err)
	case !locked:
		return fmt.Errorf("%s: is in use by another process; wait for that to end, or stop it", r.path)
	}
	return nil
}

// close leaves the lock's file, or else two processes could lock two files of that name.
func (r *runFolder) close() {
	if r.lock != nil {
		_ = r.lock.Unlock() // The end of the process does it too.
	}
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

// abandon undoes claimFolder, for a run that could not start. It takes nothing from a reopened folder.
func (r *runFolder) abandon() {
	r.close() // Windows removes no open file.
	for _, path := range slices.Backward(r.made) {
		_ = os.Remove(path) // A folder that another run has filled stays.
	}
}

func (r *runFolder) file(name string) string { return filepath.Join(r.path, name) }

func (r *runFolder) holds(name string) bool {
	_, err := os.Stat(r.file(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (r *runFolder) remove(name string) error {
	if err := os.Remove(r.file(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r *runFolder) loadJSON(name string, value any) error {
	text, err := os.ReadFile(r.file(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w; expected the file as nograd wrote it", r.file(name), err)
	}
	return nil
}

func (r *runFolder) save(name string, fill func(io.Writer) error) error {
	return atomicfile.Write(r.file(name), fill)
}

// saveScattered is save for a file that is not written in order.
func (r *runFolder) saveScattered(name string, fill func(io.WriterAt) error) error {
	file, err := os.OpenFile(r.file("."+rand.Text()+".tmp"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		defer os.Remove(file.Name()) //nolint:errcheck // It fails once the file has its name.
		if err = cmp.Or(fill(file), file.Sync(), file.Close()); err == nil {
			err = os.Rename(file.Name(), r.file(name))
		}
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && temporaryName.MatchString(filepath.Base(pathErr.Path)) {
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", r.file(name), err)
	}
	if folder, err := os.Open(r.path); err == nil { // The name must outlast a power cut, on systems that can see to it.
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}

func (r *runFolder) saveBytes(name string, content []byte) error {
	return r.save(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (r *runFolder) saveJSON(name string, value any) error {
	return r.save(name, func(w io.Writer) error { return writeJSON(w, value) })
}

func (r *runFolder) saveVector(name string, vector []float32) error {
	return r.save(name, func(w io.Writer) error { return array.Write(w, []int{len(vector)}, vector) })
}
