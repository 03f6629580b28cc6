//go:build cgo && linux && !race

package main

import (
	"os/exec"
	"path/filepath"
	"testing"
)

func TestProgramsInC(t *testing.T) {
	dir := t.TempDir()
	run := func(command ...string) string {
		out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v\n%s", command, err, out)
		}
		return string(out)
	}
	run("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-buildmode=c-shared", "-o", filepath.Join(dir, "libnograd.so"), ".")
	for source, want := range map[string]string{
		"../../examples/c/fit.c": "at zero: 21\nrefused: the vector has 1 parameters; expected 2\nsearch: 2.00 x + 1.00\nask and tell: 2.00 x + 1.00\n",
		"testdata/misuse.c":      "all refused\n",
	} {
		program := filepath.Join(dir, "program")
		run("cc", "-Wall", "-Wextra", "-Werror", "-pthread", "-I.", source, "-L"+dir, "-lnograd", "-Wl,-rpath,"+dir, "-o", program)
		if got := run(program); got != want {
			t.Errorf("%s printed %q", source, got)
		}
	}
}
