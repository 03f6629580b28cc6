// Package golden compares text with files in a package's testdata. The flag -update writes those files instead.
package golden

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Check fails the test unless testdata/NAME.golden holds the text.
func Check(t *testing.T, name, text string) {
	t.Helper()
	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v; run the test with -update to make it", err)
	}
	want := strings.ReplaceAll(string(stored), "\r\n", "\n") // Git may check it out so on Windows.
	if text != want {
		t.Errorf("if this change is meant, run the test with -update:\n%s", diff.Diff(path, []byte(want), "got", []byte(text)))
	}
}
