package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/files/newfolder"
)

// A store is a folder that belongs to this process until close. It writes through
// the directory that it has locked, so never into another that has taken its name.
type store struct {
	Folder
	root     *os.Root
	lock     *flock.Flock
	unlocked bool // the file system has no locks

	// What abandon removes.
	folders newfolder.Made
	files   []string
}

// CheckFolder returns why a new run cannot have that folder, which must be new or empty. It makes nothing.
func CheckFolder(path string) error {
	if path == "" {
		return errors.New("the folder's name is empty")
	}
	if _, err := os.Stat(filepath.Join(path, settingsFile)); err == nil {
		return fmt.Errorf("%s: already holds a run, which can be resumed; expected a new or empty folder", path)
	}
	return newfolder.Check(path)
}

// claim makes the folder for a new run, locks it, and stores the model. The files are those that only this kind of run starts with.
func claim(path string, modelText []byte, files ...string) (*store, error) {
	s := &store{Folder: Folder{path: filepath.Clean(path)}}
	err := s.folders.Folders(s.path)
	if err == nil {
		s.root, err = os.OpenRoot(s.path)
	}
	if err == nil { // Of two runs that name one folder, only one creates this file.
		err = atomicfile.Create(s.File(lockFile), func(io.Writer) error { return nil })
	}
	if err == nil {
		s.files = []string{lockFile}
		err = newfolder.Check(path, lockFile)
	}
	if err == nil {
		err = s.takeLock()
	}
	if err == nil {
		s.files = append(files, settingsFile, checkpointFile, ModelFile, lockFile)
		err = s.saveBytes(ModelFile, modelText)
	}
	if err != nil {
		s.abandon()
		return nil, err
	}
	return s, nil
}

// reopen locks the folder of an earlier run of that kind, reads its settings as they then are, and clears what a kill left in it.
func (f *Folder) reopen(kind Kind, settings any) (_ *store, err error) {
	if f.Kind() != kind {
		return nil, fmt.Errorf("%s: holds a run of the kind %s; expected %s", f.path, f.Kind(), kind)
	}
	s := &store{Folder: *f}
	if s.root, err = os.OpenRoot(s.path); err == nil {
		err = s.takeLock()
	}
	if err == nil {
		err = s.loadJSON(settingsFile, settings)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	entries, _ := fs.ReadDir(s.root.FS(), ".")
	for _, entry := range entries {
		if atomicfile.IsTemporary(entry.Name()) {
			_ = s.root.Remove(entry.Name()) // One that stays only takes up space.
		}
	}
	return s, nil
}

// takeLock takes a lock that the system drops when the process ends, however it does.
func (s *store) takeLock() error {
	// NFS locks only files that are open for writing.
	s.lock = flock.New(s.File(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := s.lock.TryLock()
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
		s.unlocked = true
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", s.path, err)
	case !locked:
		return fmt.Errorf("%s: is in use by another process; wait for that to end, or stop it", s.path)
	}
	return nil
}

// close leaves the lock's file, or else two processes could lock two files of that name. It may be called twice, and on nil.
func (s *store) close() {
	if s != nil && s.lock != nil {
		_ = s.lock.Unlock() // The end of the process does it too.
	}
	if s != nil && s.root != nil {
		_ = s.root.Close() // It holds no data.
	}
}

// abandon undoes claim, for a run that could not start. It takes nothing from a reopened folder.
func (s *store) abandon() {
	if s.lock != nil {
		_ = s.lock.Unlock() // Windows removes no open file.
	}
	for _, name := range s.files {
		_ = s.root.Remove(name)
	}
	s.close()
	s.folders.Undo()
}

// open opens a file in the folder, and names it in full in any error. It follows a link that the user has made.
func (s *store) open(name string, flag int) (*os.File, error) {
	if info, err := s.root.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return os.OpenFile(s.File(name), flag, 0o666)
	}
	file, err := s.root.OpenFile(name, flag, 0o666)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		e.Op, e.Path = "open", s.File(name)
	}
	return file, err
}

func (s *store) remove(name string) error {
	if err := s.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *store) save(name string, fill func(io.Writer) error) error {
	return atomicfile.WriteIn(s.root, name, fill)
}

func (s *store) saveBytes(name string, content []byte) error {
	return s.save(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func (s *store) saveJSON(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.saveBytes(name, append(text, '\n'))
}

// begin removes an earlier summary before the settings change, or a kill between the two would make an extended run look finished.
func (s *store) begin(settings any) error {
	if err := s.remove(summaryFile); err != nil {
		return err
	}
	return s.saveJSON(settingsFile, settings)
}
