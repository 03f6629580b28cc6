package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

// wantFiles checks all that the current folder holds, by name and content.
func wantFiles(t *testing.T, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	check(t, err)
	got := make(map[string]string)
	for _, entry := range entries {
		content, err := os.ReadFile(entry.Name())
		check(t, err)
		got[entry.Name()] = string(content)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the folder holds %.40q, want %.40q", got, want)
	}
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, Write("a", text("a long first version")))
	wantFiles(t, map[string]string{"a": "a long first version"})
	check(t, Write("a", text("second")))
	wantFiles(t, map[string]string{"a": "second"})
}

func TestFailureLosesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, Write("old", text("a week of work")))
	cause := errors.New("no more data")
	fail := func(w io.Writer) error {
		return errors.Join(text(strings.Repeat("x", 1<<20))(w), cause)
	}
	for _, err := range []error{Write("old", fail), Write("new", fail), Create("new", fail)} {
		if !errors.Is(err, cause) {
			t.Errorf("got %v, want %v", err, cause)
		}
	}
	wantFiles(t, map[string]string{"old": "a week of work"})
}

func TestPanicLosesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, Write("old", text("a week of work")))
	defer func() {
		if got := recover(); got != "oops" {
			t.Errorf("recovered %v", got)
		}
		wantFiles(t, map[string]string{"old": "a week of work"})
	}()
	check(t, Write("old", func(io.Writer) error { panic("oops") }))
}

func TestCreateNeverReplaces(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, Create("early", text("first")))
	err := Create("early", func(io.Writer) error { return errors.New("filled in vain") })
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("existing file: %v", err)
	}
	err = Create("late", func(w io.Writer) error {
		check(t, Create("late", text("winner")))
		return text("loser")(w)
	})
	if !errors.Is(err, fs.ErrExist) {
		t.Errorf("file that appeared meanwhile: %v", err)
	}
	wantFiles(t, map[string]string{"early": "first", "late": "winner"})
}

func TestErrorsNameOnlyTheTarget(t *testing.T) {
	folder := t.TempDir()
	for _, path := range []string{folder, filepath.Join(folder, "absent", "a")} {
		for _, err := range []error{Write(path, text("x")), Create(path, text("x"))} {
			if err == nil || strings.Count(err.Error(), folder) != 1 || !strings.Contains(err.Error(), path+": ") {
				t.Errorf("%s: got %v", path, err)
			}
		}
	}
}

func TestABusyFileIsTriedAgain(t *testing.T) {
	busy, results := errors.New("busy"), []error{}
	do := func() (err error) {
		err, results = results[0], results[1:]
		return err
	}
	for _, last := range []error{nil, fs.ErrNotExist} {
		results = []error{busy, busy, last}
		if err := retry(do, func(err error) bool { return err == busy }); err != last || len(results) > 0 {
			t.Errorf("got %v with %d tries left, want %v", err, len(results), last)
		}
	}
}
