package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The default token is the one that a server on loopback takes when it is given none. It lies in a file of
// the user's, where that user's clients find it. Its prefix tells it from a token that the user has chosen.
const defaultTokenPrefix = "nograd-default-"

func isDefaultToken(token string) bool { return strings.HasPrefix(token, defaultTokenPrefix) }

func defaultTokenPath() (string, error) {
	folder, err := os.UserConfigDir()
	return filepath.Join(folder, "nograd", "token"), err
}

// readDefaultToken refuses a file that another user could have read or written.
func readDefaultToken() (string, error) {
	path, err := defaultTokenPath()
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe would block otherwise.
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }() // It is only read.
	token, err := readPrivateToken(file)
	if err != nil {
		return "", fmt.Errorf("%s %w (delete it, and the next server makes a new one)", path, err)
	}
	return token, nil
}

func readPrivateToken(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("is not a regular file")
	}
	if err := checkPrivate(info); err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(file, 1024))
	if err != nil {
		return "", err
	}
	const randomLetters = 26 // as from rand.Text
	token := strings.TrimSpace(string(text))
	if !isDefaultToken(token) || len(token) < len(defaultTokenPrefix)+randomLetters {
		return "", errors.New("holds no token that nograd has made")
	}
	return token, nil
}

// ensureDefaultToken makes the token if there is none yet. Processes that do so at once all get the same one.
func ensureDefaultToken() (string, error) {
	token, err := readDefaultToken()
	if !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := createDefaultToken(); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return readDefaultToken()
}

// createDefaultToken fills a file that is private from the start, and then links it, which fails if the name is taken.
func createDefaultToken() error {
	path, err := defaultTokenPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".token-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }() // A copy that stays is private too.
	_, err = fmt.Fprintln(file, defaultTokenPrefix+rand.Text())
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}
