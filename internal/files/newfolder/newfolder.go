// Package newfolder makes a folder for results, in a way that can be undone.
package newfolder

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// Check refuses a folder that holds anything but the given files. It makes nothing.
func Check(path string, allowed ...string) error {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return fmt.Errorf("%s: is a file; expected a new or empty folder", path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !slices.Contains(allowed, entry.Name()) {
			return fmt.Errorf("%s: already holds %s; expected a new or empty folder", path, entry.Name())
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Made lists paths in the order of their making.
type Made []string

// Folders is [os.MkdirAll] with a record of what it made.
func (m *Made) Folders(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent := filepath.Dir(path); parent != path {
		if err := m.Folders(parent); err != nil {
			return err
		}
	}
	err := os.Mkdir(path, 0o777)
	if err == nil {
		*m = append(*m, path)
	} else if errors.Is(err, fs.ErrExist) {
		return nil // Runs that start together may share a parent.
	}
	return err
}

// Undo removes what was made. A folder that someone else has filled stays.
func (m Made) Undo() {
	for _, path := range slices.Backward(m) {
		_ = os.Remove(path)
	}
}

// Write makes a folder with all of the files, or else leaves nothing.
func Write(path string, files map[string]func(io.Writer) error) error {
	var made Made
	err := made.Folders(filepath.Clean(path))
	for name, fill := range files {
		if err == nil {
			err = atomicfile.Create(filepath.Join(path, name), fill)
		}
		if err == nil {
			made = append(made, filepath.Join(path, name))
		}
	}
	if err != nil {
		made.Undo()
	}
	return err
}
