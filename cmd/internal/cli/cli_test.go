package cli

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/run"
)

// quietConsole sends messages to a file, which is not a terminal.
func quietConsole(t *testing.T, in io.Reader, out io.Writer) *console {
	file := cases.Must(os.Create(filepath.Join(t.TempDir(), "stderr")))(t)
	t.Cleanup(func() {
		if err := file.Close(); err != nil {
			t.Error(err)
		}
	})
	return &console{in: in, out: out, err: file}
}

func TestExitStatus(t *testing.T) {
	for line, want := range map[string]int{
		"inspect ../../../bench/models/mlp-tiny.yaml": 0,
		"inspect absent.yaml":                         exitFailed,
		"inspect --colour":                            exitUsage,
	} {
		if got := Main(strings.Fields(line), nil, io.Discard, quietConsole(t, nil, nil).err); got != want {
			t.Errorf("nograd %s: status %d, want %d", line, got, want)
		}
	}
}

// Each answer is read before the next vector is written, so buffering on either side would deadlock.
func TestEvalAnswersEachVectorAtOnce(t *testing.T) {
	const folder = "../../../testdata/cases/mlp-tiny/"
	c := cases.Load(t, "mlp-tiny")
	workspace := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t).NewWorkspace()
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	con, status := quietConsole(t, stdin, stdout), make(chan int, 1)
	go func() {
		status <- Main([]string{"eval", folder + "model.yaml", "--data", folder + "x.npy", "--labels", folder + "y.npy", "--params", "-"}, con.in, con.out, con.err)
		stdin.CloseWithError(io.ErrClosedPipe)
		stdout.CloseWithError(io.ErrClosedPipe)
	}()
	lines := bufio.NewReader(answers)
	for i := range c.Losses {
		if err := binary.Write(questions, binary.LittleEndian, c.Row(i)); err != nil {
			t.Fatal(err)
		}
		line := cases.Must(lines.ReadString('\n'))(t)
		if got, want := cases.Must(strconv.ParseFloat(strings.TrimSpace(line), 64))(t), workspace.Loss(c.Row(i)); got != want {
			t.Errorf("vector %d: printed %v, want exactly %v", i, got, want)
		}
	}
	questions.CloseWithError(io.EOF)
	if got := <-status; got != 0 {
		t.Errorf("status %d, want 0", got)
	}
}

func demoEvaluators(t *testing.T) (*flat.Model, *run.Evaluators) {
	task := cases.Must(demoTask())(t)
	e := cases.Must(run.Compute{Workers: 1}.Evaluators(task))(t)
	t.Cleanup(func() { release(e) })
	return task.Train.Model(), e
}

func TestStreamAllocatesNothing(t *testing.T) {
	const runs = 3
	model, e := demoEvaluators(t)
	stdin := bytes.NewReader(make([]byte, (runs+1)*4*model.Len()))
	next := cases.Must(streamVectors(stdin, run.Model{Model: model}))(t)
	printer := lossPrinter{Evaluators: e, out: bufio.NewWriter(io.Discard)}
	allocs := testing.AllocsPerRun(runs, func() {
		rows, err := next()
		if err == nil {
			err = printer.print(t.Context(), rows)
		}
		if err != nil {
			t.Fatal(err)
		}
	})
	if allocs != 0 {
		t.Errorf("%v allocations a vector, want 0", allocs)
	}
}

func TestDigits(t *testing.T) {
	train, test, err := loadDigits()
	if err != nil {
		t.Fatal(err)
	}
	if train.Len() != 1438 || test.Len() != 359 || train.Inputs().Width() != 64 {
		t.Fatalf("%d and %d samples of %d values, want 1438 and 359 of 64", train.Len(), test.Len(), train.Inputs().Width())
	}
	// The file starts with the digits 0 to 9 in order.
	got := slices.Concat(train.Labels().Bytes[:8], test.Labels().Bytes[:2], train.Inputs().Bytes[:8])
	if want := []uint8{0, 1, 2, 3, 5, 6, 7, 8, 4, 9, 0, 0, 5, 13, 9, 1, 0, 0}; !slices.Equal(got, want) {
		t.Errorf("the first labels and pixels are %v, want %v", got, want)
	}
}

func FuzzStreamVectors(f *testing.F) {
	model := run.Model{Model: cases.Must(flat.New(flat.Shape{2}, flat.Dense{Out: 1}))(f)}
	for _, seed := range []string{"", "twelve bytes", "twelve bytes and more", npyMagic + "\x01\x00v\x00{'"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		next := cases.Must(streamVectors(bytes.NewReader(input), model))(t)
		var read []byte
		rows, err := next()
		for ; err == nil; rows, err = next() {
			for _, v := range rows.Row(0) {
				read = binary.LittleEndian.AppendUint32(read, math.Float32bits(v))
			}
		}
		if !bytes.HasPrefix(input, read) || (err == io.EOF) != (len(read) == len(input)) {
			t.Errorf("read %q of %q, and then got %v", read, input, err)
		}
	})
}

func TestPoolsAreAsPredictedAndWithinTheBudget(t *testing.T) {
	task := cases.Must(demoTask())(t)
	model := task.Train.Model()
	one := cases.Must(eval.SizePool(model, 1, 0))(t).WorkerBytes
	for _, memory := range []int64{1, one / 2, one - 1, one, 2*one - 1, 3*one - 1, 3 * one, 5 * one, 8 * one, 99 * one} {
		want, _ := eval.SizePool(model, 4, memory)
		workers := 0
		if pool, err := eval.NewPoolWithin(task.Train, 4, memory); err == nil {
			workers = pool.Workers()
			release(pool)
		}
		if workers != want.Workers {
			t.Errorf("%d bytes give %d workers, but %d were predicted", memory, workers, want.Workers)
		}

		compute := run.Compute{Workers: 4, Memory: memory}
		e, err := compute.Evaluators(task)
		if err != nil {
			if memory >= 3*one {
				t.Errorf("%d bytes: %v", memory, err)
			}
			continue
		}
		noted := strings.Contains(fmt.Sprint(compute.Notes(e.Train)), "of 4 workers")
		train, all := workersOf(e.Train), workersOf(e.Train)+2*workersOf(e.Test)
		if memory >= 3*one && int64(all) > memory/one || noted != (train < 4) || memory >= 6*one && train < 4 {
			t.Errorf("%d bytes give %d workers of %d bytes, %d of them to train; noted: %v", memory, all, one, train, noted)
		}
		release(e)
	}
}

func TestTheSwingUpDemoIsTheExample(t *testing.T) {
	if example := cases.Must(os.ReadFile("../../../examples/simulators/swingup.yaml"))(t); !bytes.Equal(swingupModel, example) {
		t.Error("the two files differ")
	}
}
