// Package atomicfile writes files that appear whole or not at all.
//
// The content goes to a temporary file in the same folder, which is synced and
// then given the final name. After an error or a panic, the old file is as it
// was and the temporary file is gone.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// Write creates or replaces the file at path with what fill writes, which is
// buffered. A replaced file keeps its permissions, and a symbolic link is
// followed. A device or a pipe cannot be replaced, so it is written directly.
func Write(path string, fill func(io.Writer) error) error {
	return describe(path, write(path, fill))
}

// Create is like [Write], but if path exists, or comes to exist while fill
// runs, it is left alone and the error matches [fs.ErrExist].
func Create(path string, fill func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return describe(path, fs.ErrExist)
	}
	return describe(path, stage(everywhere{}, path, nil, buffered(fill), renameNew))
}

func write(path string, fill func(io.Writer) error) error {
	// Opening the old file refuses a folder, and a write-protected file, which
	// a rename would replace regardless.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return stage(everywhere{}, followLinks(path), nil, buffered(fill), os.Rename)
	}
	if err != nil {
		return bare(err)
	}
	info, err := old.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return closeAfter(old, buffered(fill)(old))
	}
	if err := closeAfter(old, bare(err)); err != nil {
		return err
	}
	return stage(everywhere{}, followLinks(path), info, buffered(fill), os.Rename)
}

// WriteIn is [Write] for a file in an open folder, wherever that now is. It
// replaces a link, and does not follow it.
func WriteIn(root *os.Root, name string, fill func(io.Writer) error) error {
	return describe(filepath.Join(root.Name(), name), stageIn(root, name, buffered(fill)))
}

// ScatterIn is [WriteIn] for a file that is not written in order.
func ScatterIn(root *os.Root, name string, fill func(io.WriterAt) error) error {
	return describe(filepath.Join(root.Name(), name), stageIn(root, name, func(file *os.File) error { return fill(bareWriter{file}) }))
}

var temporaryName = regexp.MustCompile(`^\.[A-Z2-7]{26,}\.tmp$`)

// IsTemporary reports whether a name is like those that a killed process leaves behind.
func IsTemporary(name string) bool { return temporaryName.MatchString(name) }

// A fileSystem is an [os.Root], or [everywhere].
type fileSystem interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Remove(name string) error
}

type everywhere struct{}

func (everywhere) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

func (everywhere) Remove(name string) error { return os.Remove(name) }

func stageIn(root *os.Root, name string, fill func(*os.File) error) error {
	old, _ := root.Stat(name) // nil if there is none
	return stage(root, name, old, fill, root.Rename)
}

// stage fills a temporary file beside path, with the permissions of old if
// there is one, and calls publish to give it its name.
func stage(files fileSystem, path string, old fs.FileInfo, fill func(*os.File) error, publish func(from, to string) error) error {
	// Unlike os.CreateTemp, this leaves a new file's permissions to the umask.
	folder, _ := filepath.Split(path)
	name := folder + "." + rand.Text() + ".tmp"
	temp, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return bare(err)
	}
	defer func() {
		// Both fail harmlessly once the file is published.
		_ = temp.Close()
		_ = files.Remove(name)
	}()
	if old != nil {
		_ = temp.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	if err := fill(temp); err != nil {
		return err
	}
	if err := closeAfter(temp, bare(temp.Sync())); err != nil {
		return err
	}
	if err := retry(func() error { return publish(name, path) }, isBusy); err != nil {
		return bare(err)
	}
	syncFolder(files, folder)
	return nil
}

// retry tries again for about two seconds while a file is busy.
func retry(do func() error, busy func(error) bool) error {
	err := do()
	for wait := time.Millisecond; busy(err) && wait < 2*time.Second; wait *= 2 {
		time.Sleep(wait)
		err = do()
	}
	return err
}

func buffered(fill func(io.Writer) error) func(*os.File) error {
	return func(file *os.File) error {
		w := bufio.NewWriterSize(bareWriter{file}, 64<<10)
		if err := fill(w); err != nil {
			return err
		}
		return w.Flush()
	}
}

// renameNew gives a file a name that must be free. A hard link tests and takes
// the name in one step. Where there are none, as on FAT, an empty file holds
// the name until the rename.
func renameNew(from, to string) error {
	if err := os.Link(from, to); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	holder, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err = holder.Close(); err == nil {
		err = os.Rename(from, to)
	}
	if err != nil {
		_ = os.Remove(to)
	}
	return err
}

// followLinks returns the name that path leads to, which need not exist. Names
// are not cleaned, since that would misread ".." after a linked folder.
func followLinks(path string) string {
	const maxLinks = 255
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	return path
}

// syncFolder makes a new name survive a power cut, where the system can. The
// file is in place either way, so a failure is not reported.
func syncFolder(files fileSystem, folder string) {
	if f, err := files.OpenFile(folder+".", os.O_RDONLY, 0); err == nil {
		_ = f.Sync()
		_ = f.Close()
	}
}

// closeAfter closes file, and returns err or else the error of closing.
func closeAfter(file *os.File, err error) error {
	if closeErr := file.Close(); err == nil {
		return bare(closeErr)
	}
	return err
}

func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}

// bare strips the file names from an error of package os: the temporary name
// means nothing to the user.
func bare(err error) error {
	switch err := err.(type) {
	case *fs.PathError:
		return err.Err
	case *os.LinkError:
		return err.Err
	}
	return err
}

// A bareWriter writes to a file and returns bare errors.
type bareWriter struct{ file *os.File }

func (w bareWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	return n, bare(err)
}

func (w bareWriter) WriteAt(p []byte, offset int64) (int, error) {
	n, err := w.file.WriteAt(p, offset)
	return n, bare(err)
}
