package cache

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func fresh(t *testing.T) (files func() []string) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, t.TempDir())
	}
	return func() []string {
		return cases.Must(filepath.Glob(filepath.Join(cases.Must(os.UserCacheDir())(t), "nograd/kernels/*")))(t)
	}
}

// builds reports whether getting a key's image has built it.
func builds(t *testing.T, key string) (built bool) {
	want := strings.Repeat(key, 100)
	if got, err := Get(key, func() (string, error) { built = true; return want, nil }); got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	return built
}

func TestADamagedOrForeignFileIsBuiltAgain(t *testing.T) {
	files := fresh(t)
	builds(t, "other")
	foreign := cases.Must(os.ReadFile(files()[0]))(t)
	cases.Must(0, os.Remove(files()[0]))(t)
	if !builds(t, "key") || builds(t, "key") {
		t.Fatal("expected one build")
	}
	sound := cases.Must(os.ReadFile(files()[0]))(t)
	for _, data := range [][]byte{nil, sound[:len(sound)-1], append(sound[:50:50], foreign[50:]...), foreign} {
		cases.Must(0, os.WriteFile(files()[0], data, 0o600))(t)
		if !builds(t, "key") || builds(t, "key") {
			t.Errorf("expected one build after %q", data)
		}
	}
}

func TestWritersShareTheFolderWithinItsLimit(t *testing.T) {
	files := fresh(t)
	defer func(before int64) { maxBytes = before }(maxBytes)
	maxBytes = 400
	var all sync.WaitGroup
	for i := range 24 {
		all.Go(func() { builds(t, string(rune('a'+i%6))) })
	}
	all.Wait()
	if builds(t, "z"); len(files()) > 3 {
		t.Errorf("the folder holds %v", files())
	}
}

func TestAFolderThatCannotBeMadeOnlyCostsTime(t *testing.T) {
	fresh(t)
	root := cases.Must(os.UserCacheDir())(t)
	cases.Must(0, os.MkdirAll(root, 0o700))(t)
	cases.Must(0, os.WriteFile(filepath.Join(root, "nograd"), nil, 0o600))(t)
	for range 2 {
		if !builds(t, "key") {
			t.Error("expected a build")
		}
	}
}
