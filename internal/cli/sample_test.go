package cli

import (
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/mcmc"
)

func succeed(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Each part of a run is cut off at a random stage, and the next goes on from its checkpoint.
func TestSpoolsLoseNothing(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path, err := os.MkdirTemp(root, "")
		succeed(t, err)
		s := series[float64]{&runFolder{path: path}, lossFile, rapid.IntRange(1, 3).Draw(t, "chains"), nil}
		want, draws := make([][]float64, s.chains), int64(0)
		for _, end := range append(rapid.SliceOfN(rapid.SampledFrom([]string{"sampling", "assembling", "done"}), 0, 3).Draw(t, "ends"), "done") {
			spool, err := s.spool(draws)
			succeed(t, err)
			for range rapid.IntRange(0, 4).Draw(t, "draws") {
				for chain := range want {
					want[chain] = append(want[chain], float64(100*chain)+float64(draws))
					succeed(t, spool.add(want[chain][draws:]))
				}
				draws++
			}
			if end == "sampling" {
				succeed(t, spool.add(make([]float64, rapid.IntRange(0, 7).Draw(t, "after the checkpoint"))))
			}
			succeed(t, spool.sync())
			spooled, err := os.ReadFile(spool.file.Name())
			succeed(t, err)
			if end != "sampling" {
				succeed(t, spool.assemble(draws))
			}
			if spool.close(); end == "assembling" {
				succeed(t, os.WriteFile(spool.file.Name(), spooled, 0o666))
			}
		}
		got, shape, err := array.ReadFloat64(s.folder.file(lossFile))
		succeed(t, err)
		if !slices.Equal(got, slices.Concat(want...)) || !slices.Equal(shape, []int{s.chains, int(draws)}) || s.folder.holds(spoolName(lossFile)) {
			t.Fatalf("got %v of shape %v; want %v, and no spool", got, shape, want)
		}
	})
}

func TestASpoolOfSeveralBlocks(t *testing.T) {
	const chains, draws, thin = 3, blockBytes/8 + 1, 1000
	s := series[float64]{&runFolder{path: t.TempDir()}, lossFile, chains, nil}
	spool := cases.Must(s.spool(0))(t)
	for draw := range draws {
		succeed(t, spool.add([]float64{float64(draw), float64(draws + draw), float64(2*draws + draw)}))
	}
	succeed(t, spool.sync())
	succeed(t, spool.assemble(draws))
	got, _, err := array.ReadFloat64(s.folder.file(lossFile))
	succeed(t, err)
	for i, v := range got {
		if v != float64(i) {
			t.Fatalf("value %d is %g", i, v)
		}
	}
	thinned, mean, err := readLosses(s, draws, thin)
	succeed(t, err)
	if len(thinned[2]) != draws/thin+1 || thinned[2][1] != 2*draws+thin || mean != (chains*draws-1)/2.0 {
		t.Errorf("the last chain has %d losses, from %v, and the mean is %g", len(thinned[2]), thinned[2][:2], mean)
	}
}

func FuzzSpooledFolder(f *testing.F) {
	s := series[float64]{&runFolder{path: f.TempDir()}, lossFile, 1, nil}
	f.Add(append(cases.Must(s.header(1))(f), "one loss"...), []byte("\x01\x00\x00\x00\x00\x00\x00\x00the next"))
	f.Add([]byte(npyMagic), []byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, assembled, spooled []byte) {
		succeed(t, os.WriteFile(s.folder.file(lossFile), assembled, 0o666))
		succeed(t, os.WriteFile(s.folder.file(spoolName(lossFile)), spooled, 0o666))
		if spool, err := s.spool(2); err == nil {
			succeed(t, spool.assemble(2))
			if got, _, err := array.ReadFloat64(s.folder.file(lossFile)); len(got) != 2 {
				t.Errorf("accepted a folder that gives %v, and error %v", got, err)
			}
		}
	})
}

func TestADrawAllocatesNothing(t *testing.T) {
	sampler := cases.Must(mcmc.New([][]float32{make([]float32, 1000)}, mcmc.Config{}))(t)
	spools := cases.Must(sampleRun{&runFolder{path: t.TempDir()}, sampleSettings{Steps: 1}, sampler}.begin())(t)
	defer spools.close()
	if allocs := testing.AllocsPerRun(100, func() { succeed(t, spools.add(sampler)) }); allocs != 0 {
		t.Errorf("%v allocations a draw, want 0", allocs)
	}
}

func TestPoolsAreAsPredictedAndWithinTheBudget(t *testing.T) {
	task := cases.Must(demoTask())(t)
	model := task.train.Model()
	one := cases.Must(sizePool(model, 1, 0))(t).WorkerBytes
	for _, memory := range []int64{1, one / 2, one - 1, one, 2*one - 1, 3*one - 1, 3 * one, 5 * one, 8 * one, 99 * one} {
		want, workers := cases.Must(sizePool(model, 4, memory))(t), 0
		if pool, err := eval.NewPoolWithin(task.train, 4, memory); err == nil {
			workers = pool.Workers()
			release(pool)
		}
		if workers != want.Workers {
			t.Errorf("%d bytes give %d workers, but %d were predicted", memory, workers, want.Workers)
		}

		flags, con := computeFlags{machineFlags: machineFlags{Workers: 4, Memory: byteSize(memory)}}, quietConsole(t, nil, io.Discard)
		e, err := flags.newEvaluators(con, task)
		if err != nil {
			if memory >= 3*one {
				t.Errorf("%d bytes: %v", memory, err)
			}
			continue
		}
		noted := strings.Contains(string(cases.Must(os.ReadFile(con.err.Name()))(t)), "of 4 workers")
		train, all := workersOf(e.train), workersOf(e.train)+workersOf(e.test)+workersOf(e.testError)
		if memory >= 3*one && int64(all) > memory/one || noted != (train < 4) || memory >= 6*one && train < 4 {
			t.Errorf("%d bytes give %d workers of %d bytes, %d of them to train; noted: %v", memory, all, one, train, noted)
		}
		e.close()
	}
}
