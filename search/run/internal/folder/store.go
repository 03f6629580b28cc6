package folder

import (
	"cmp"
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

// A Store is a folder that belongs to this process until Close. It writes through
// the directory that it has locked, so never into another that has taken its name.
type Store struct {
	Dir
	Unlocked bool // the file system has no locks

	root *os.Root
	lock *flock.Flock

	// What Abandon removes.
	folders newfolder.Made
	files   []string
}

// Check returns why a new run cannot have that folder, which must be new or empty. It makes nothing.
func Check(path string) error {
	if path == "" {
		return errors.New("the folder's name is empty")
	}
	if _, err := os.Stat(filepath.Join(path, SettingsFile)); err == nil {
		return fmt.Errorf("%s: already holds a run, which can be resumed; expected a new or empty folder", path)
	}
	return newfolder.Check(path)
}

// Claim makes the folder for a new run, locks it, and stores the model if there is one.
func Claim(path string, modelText []byte) (*Store, error) {
	s := &Store{Dir: Dir(filepath.Clean(path))}
	if err := s.claim(modelText); err != nil {
		s.Abandon()
		return nil, err
	}
	return s, nil
}

func (s *Store) claim(modelText []byte) (err error) {
	if err := s.folders.Folders(string(s.Dir)); err != nil {
		return err
	}
	if s.root, err = os.OpenRoot(string(s.Dir)); err != nil {
		return err
	}
	// Of two runs that name one folder, only one creates this file.
	if err := atomicfile.Create(s.File(lockFile), func(io.Writer) error { return nil }); err != nil {
		return err
	}
	s.files = []string{lockFile}
	if err := cmp.Or(newfolder.Check(string(s.Dir), lockFile), s.takeLock()); err != nil {
		return err
	}
	s.files = []string{HistoryFile, spoolName(DrawsFile), spoolName(LossFile), SettingsFile, CheckpointFile, ModelFile, lockFile}
	if modelText == nil {
		return nil
	}
	return s.saveBytes(ModelFile, modelText)
}

// Reopen locks the folder of an earlier run, and clears what a kill left in it.
func Reopen(d Dir) (_ *Store, err error) {
	s := &Store{Dir: d}
	if s.root, err = os.OpenRoot(string(d)); err != nil {
		return nil, err
	}
	if err := s.takeLock(); err != nil {
		s.Close()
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
func (s *Store) takeLock() error {
	// NFS locks only files that are open for writing.
	s.lock = flock.New(s.File(lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := s.lock.TryLock()
	switch {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.ENOLCK):
		s.Unlocked = true
	case err != nil:
		return fmt.Errorf("cannot lock %s: %w", s.Dir, err)
	case !locked:
		return fmt.Errorf("%s: is in use by another process; wait for that to end, or stop it", s.Dir)
	}
	return nil
}

// Close leaves the lock's file, or else two processes could lock two files of that name. It may be called twice.
func (s *Store) Close() {
	if s.lock != nil {
		_ = s.lock.Unlock() // The end of the process does it too.
	}
	if s.root != nil {
		_ = s.root.Close() // It holds no data.
	}
}

// Abandon undoes Claim, for a run that could not start. It takes nothing from a reopened folder.
func (s *Store) Abandon() {
	if s.lock != nil {
		_ = s.lock.Unlock() // Windows removes no open file.
	}
	for _, name := range s.files {
		_ = s.root.Remove(name)
	}
	s.Close()
	s.folders.Undo()
}

// open opens a file in the folder, and names it in full in any error. It follows a link that the user has made.
func (s *Store) open(name string, flag int) (*os.File, error) {
	if info, err := s.root.Lstat(name); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return os.OpenFile(s.File(name), flag, 0o666)
	}
	file, err := s.root.OpenFile(name, flag, 0o666)
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		e.Op, e.Path = "open", s.File(name)
	}
	return file, err
}

// IsGone reports whether the folder has been removed since its run began.
func (s *Store) IsGone() bool {
	_, err := s.root.Lstat(SettingsFile)
	return errors.Is(err, fs.ErrNotExist)
}

// Remove removes a file, if it is there.
func (s *Store) Remove(name string) error {
	if err := s.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Save writes a file whole or not at all.
func (s *Store) Save(name string, fill func(io.Writer) error) error {
	return atomicfile.WriteIn(s.root, name, fill)
}

func (s *Store) saveBytes(name string, content []byte) error {
	return s.Save(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// SaveJSON is Save for a value as indented JSON.
func (s *Store) SaveJSON(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return s.saveBytes(name, append(text, '\n'))
}

// Begin removes an earlier summary before the settings change, or a kill between the two would make an extended run look finished.
func (s *Store) Begin(settings any) error {
	if err := s.Remove(SummaryFile); err != nil {
		return err
	}
	return s.SaveJSON(SettingsFile, settings)
}
