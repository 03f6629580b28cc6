package cli

import (
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"io"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"nograd": func() { os.Exit(Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }})
}

// TestScripts runs testdata/script. There $CNN and $TINY are folders of PyTorch's answers.
func TestScripts(t *testing.T) {
	folder := cases.Must(filepath.Abs("../../../testdata/cases"))(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("CNN", filepath.Join(folder, "cnn-small"))
			env.Setenv("TINY", filepath.Join(folder, "mlp-tiny"))
			env.Setenv("ONNX", filepath.Join(folder, "../../flat/onnx/testdata"))
			env.Setenv("SIMULATORS", filepath.Join(folder, "../../examples/simulators"))
			env.Setenv("EXAMPLES", filepath.Join(folder, "../../examples"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"npy":     scriptCommand(2, writeNPY),
			"raw":     scriptCommand(1, writeRaw),
			"shape":   scriptCommand(2, checkShape),
			"near":    scriptCommand(2, checkNear),
			"field":   scriptCommand(3, checkField),
			"columns": scriptCommand(2, printFields),
			"refused": scriptCommand(1, checkRefusal),
			"history": scriptCommand(2, printHistory),
			"await":   scriptCommand(1, awaitFile),
			"reserve": scriptCommand(1, reservePort),
		},
	})
}

// scriptCommand makes a command that takes at least that many arguments, and cannot be negated.
func scriptCommand(least int, do func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("usage: no !, and at least %d arguments", least)
		}
		do(ts, args)
	}
}

func parseNumbers[T int | float32 | float64](ts *testscript.TestScript, words []string) []T {
	values := make([]T, len(words))
	for i, word := range words {
		v, err := strconv.ParseFloat(word, 64)
		ts.Check(err)
		values[i] = T(v)
	}
	return values
}

// npy FILE 2x3 VALUE... writes an array.
func writeNPY(ts *testscript.TestScript, args []string) {
	ts.Check(atomicfile.Write(ts.MkAbs(args[0]), func(w io.Writer) error {
		return array.Write(w, parseNumbers[int](ts, strings.Split(args[1], "x")), parseNumbers[float64](ts, args[2:]))
	}))
}

// raw FILE VALUE... writes little-endian float32 values.
func writeRaw(ts *testscript.TestScript, args []string) {
	ts.Check(atomicfile.Write(ts.MkAbs(args[0]), func(w io.Writer) error {
		return binary.Write(w, binary.LittleEndian, parseNumbers[float32](ts, args[1:]))
	}))
}

// shape FILE '[2, 3]' checks an array's shape.
func checkShape(ts *testscript.TestScript, args []string) {
	a, err := array.Read(ts.MkAbs(args[0]))
	ts.Check(err)
	if got := array.Format(a.Shape); got != args[1] {
		ts.Fatalf("the shape is %s, want %s", got, args[1])
	}
}

// near GOT WANT [TOLERANCE] compares the numbers of two arrays or texts.
func checkNear(ts *testscript.TestScript, args []string) {
	read := func(name string) []float64 {
		if filepath.Ext(name) != ".npy" {
			return parseNumbers[float64](ts, strings.Fields(ts.ReadFile(name)))
		}
		values, _, err := array.ReadFloat64(ts.MkAbs(name))
		ts.Check(err)
		return values
	}
	got, want := read(args[0]), read(args[1])
	tolerance := append(parseNumbers[float64](ts, args[2:]), 1e-4)[0]
	if len(got) != len(want) {
		ts.Fatalf("got %d numbers, want %d", len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*max(1, math.Abs(want[i]))) {
			ts.Fatalf("number %d is %g, want %g", i, got[i], want[i])
		}
	}
}

// jsonField returns the text of the value at a path such as "pool.workers".
func jsonField(ts *testscript.TestScript, file, path string) string {
	value := json.RawMessage(ts.ReadFile(file))
	for key := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		ts.Check(json.Unmarshal(value, &object))
		value = object[key]
	}
	return string(value)
}

// field FILE PATH VALUE checks one value of a JSON file.
func checkField(ts *testscript.TestScript, args []string) {
	if got := jsonField(ts, args[0], args[1]); got != args[2] {
		ts.Fatalf("%s is %s, want %s", args[1], got, args[2])
	}
}

// columns FILE PATH... prints values of a JSON file.
func printFields(ts *testscript.TestScript, args []string) {
	for _, path := range args[1:] {
		_, err := io.WriteString(ts.Stdout(), jsonField(ts, args[0], path)+"\t")
		ts.Check(err)
	}
}

// refused TEXT... checks that the last command wrote only one line, a message with each text in it.
func checkRefusal(ts *testscript.TestScript, texts []string) {
	message := ts.ReadFile("stderr")
	if ts.ReadFile("stdout") != "" || strings.Count(message, "\n") != 1 || !strings.HasPrefix(message, "nograd: ") {
		ts.Fatalf("want no results and a message of one line")
	}
	for _, text := range texts {
		if !strings.Contains(message, text) {
			ts.Fatalf("the message lacks %q", text)
		}
	}
}

// history FILE COLUMN... prints those columns of a CSV file's rows.
func printHistory(ts *testscript.TestScript, args []string) {
	rows, err := csv.NewReader(strings.NewReader(ts.ReadFile(args[0]))).ReadAll()
	ts.Check(err)
	for _, row := range rows[1:] {
		var cells []string
		for _, name := range args[1:] {
			cells = append(cells, row[slices.Index(rows[0], name)])
		}
		_, err := io.WriteString(ts.Stdout(), strings.Join(cells, ",")+"\n")
		ts.Check(err)
	}
}

// reserve NAME sets a variable to an address on loopback that is free.
func reservePort(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Setenv(args[0], listener.Addr().String())
	ts.Check(listener.Close())
}

// await FILE [LINES] waits for a command in the background to make a file, with at least so many lines.
func awaitFile(ts *testscript.TestScript, args []string) {
	lines := append(parseNumbers[int](ts, args[1:]), 0)[0]
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(2 * time.Millisecond) {
		if text, err := os.ReadFile(ts.MkAbs(args[0])); err == nil && strings.Count(string(text), "\n") >= lines {
			return
		}
	}
	ts.Fatalf("%s did not appear", args[0])
}
