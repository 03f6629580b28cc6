// Package cache keeps compiled kernels in the user's cache folder. It only saves time, so none of its failures is an error.
package cache

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// maxBytes is the size beyond which the files that were used longest ago are removed.
var maxBytes int64 = 512 << 20

// Get returns what build makes. The key must hold all that this depends on. Any number of processes may call it at once.
func Get(key string, build func() (string, error)) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return build()
	}
	dir := filepath.Join(root, "nograd", "kernels")
	path := filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
	if data, _ := os.ReadFile(path); len(data) > sha256.Size {
		if image := data[sha256.Size:]; bytes.Equal(data[:sha256.Size], seal(key, image)) {
			_ = os.Chtimes(path, time.Time{}, time.Now())
			return string(image), nil
		}
	}
	image, err := build()
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		_ = atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(append(seal(key, []byte(image)), image...))
			return err
		})
		prune(dir)
	}
	return image, err
}

// seal covers the key too, so that neither a damaged file nor that of another key passes.
func seal(key string, image []byte) []byte {
	sum := sha256.Sum256(append([]byte(key), image...))
	return sum[:]
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	total := int64(0)
	for _, file := range files {
		if total += file.Size(); total > maxBytes {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
