//go:build unix

package atomicfile

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"testing"
)

func mode(t *testing.T, path string) fs.FileMode {
	t.Helper()
	info, err := os.Lstat(path)
	check(t, err)
	return info.Mode()
}

func TestPermissions(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("plain", nil, 0o666))
	check(t, Write("a", text("x")))
	if got, want := mode(t, "a"), mode(t, "plain"); got != want {
		t.Errorf("a new file has mode %v, want %v", got, want)
	}
	check(t, os.Chmod("a", 0o640))
	check(t, Write("a", text("y")))
	if got := mode(t, "a"); got != 0o640 {
		t.Errorf("a replaced file has mode %v, want 0640", got)
	}
}

func TestWriteFollowsLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Symlink("target", "link"))
	for _, content := range []string{"created", "replaced"} {
		check(t, Write("link", text(content)))
		wantFiles(t, map[string]string{"link": content, "target": content})
	}
}

func TestWriteToPipe(t *testing.T) {
	r, w, err := os.Pipe()
	check(t, err)
	check(t, Write(fmt.Sprint("/dev/fd/", w.Fd()), text("through")))
	check(t, w.Close())
	got, err := io.ReadAll(r)
	check(t, err)
	check(t, r.Close())
	if string(got) != "through" {
		t.Errorf("got %q", got)
	}
}
