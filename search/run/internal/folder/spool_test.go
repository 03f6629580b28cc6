package folder

import (
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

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

func storeAt(t rapid.TB, path string) *Store {
	root, err := os.OpenRoot(path)
	succeed(t, err)
	return &Store{Dir: Dir(path), root: root}
}

// Each part of a run is cut off at a random stage, and the next goes on from its checkpoint.
func TestSpoolsLoseNothing(t *testing.T) {
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		path, err := os.MkdirTemp(root, "")
		succeed(t, err)
		s := series{storeAt(t, path), LossFile, rapid.IntRange(1, 3).Draw(t, "chains"), true, nil}
		want, draws, sum := make([][]float64, s.chains), int64(0), uint64(0)
		defer s.store.Close()
		for _, end := range append(rapid.SliceOfN(rapid.SampledFrom([]string{"sampling", "assembling", "done"}), 0, 3).Draw(t, "ends"), "done") {
			if found, err := s.checksum(t.Context(), draws); err != nil || found != sum {
				t.Fatalf("the checksum is %d, want %d; error %v", found, sum, err)
			}
			spool, err := s.spool(draws, sum)
			succeed(t, err)
			for range rapid.IntRange(0, 4).Draw(t, "draws") {
				for chain := range want {
					want[chain] = append(want[chain], float64(100*chain)+float64(draws))
					succeed(t, add(spool, want[chain][draws:]))
				}
				draws++
			}
			if sum = spool.sum; end == "sampling" {
				succeed(t, add(spool, make([]float64, rapid.IntRange(0, 7).Draw(t, "after the checkpoint"))))
			}
			succeed(t, spool.sync())
			spooled, err := os.ReadFile(s.store.File(spoolName(LossFile)))
			succeed(t, err)
			if end != "sampling" {
				succeed(t, spool.assemble(draws))
			}
			if spool.close(); end == "assembling" {
				succeed(t, os.WriteFile(s.store.File(spoolName(LossFile)), spooled, 0o666))
			}
		}
		got, shape, err := array.ReadFloat64(s.store.File(LossFile))
		succeed(t, err)
		if !slices.Equal(got, slices.Concat(want...)) || !slices.Equal(shape, []int{s.chains, int(draws)}) || s.store.Holds(spoolName(LossFile)) {
			t.Fatalf("got %v of shape %v; want %v, and no spool", got, shape, want)
		}
	})
}

func TestASpoolOfSeveralBlocks(t *testing.T) {
	const chains, draws = 3, blockBytes/8 + 1
	s := series{storeAt(t, t.TempDir()), LossFile, chains, true, nil}
	spool := cases.Must(s.spool(0, 0))(t)
	for draw := range draws {
		succeed(t, add(spool, []float64{float64(draw), float64(draws + draw), float64(2*draws + draw)}))
	}
	succeed(t, spool.sync())
	succeed(t, spool.assemble(draws))
	got, _, err := array.ReadFloat64(s.store.File(LossFile))
	succeed(t, err)
	for i, v := range got {
		if v != float64(i) {
			t.Fatalf("value %d is %g", i, v)
		}
	}
}

func FuzzSpooledFolder(f *testing.F) {
	s := series{storeAt(f, f.TempDir()), LossFile, 1, true, nil}
	f.Add(append(cases.Must(s.header(1))(f), "one loss"...), []byte("\x01\x00\x00\x00\x00\x00\x00\x00the next"))
	f.Add([]byte("\x93NUMPY"), []byte("\xff\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, assembled, spooled []byte) {
		succeed(t, os.WriteFile(s.store.File(LossFile), assembled, 0o666))
		succeed(t, os.WriteFile(s.store.File(spoolName(LossFile)), spooled, 0o666))
		if spool, err := s.spool(2, 0); err == nil {
			succeed(t, spool.assemble(2))
			if got, _, err := array.ReadFloat64(s.store.File(LossFile)); len(got) != 2 {
				t.Errorf("accepted a folder that gives %v, and error %v", got, err)
			}
		}
	})
}

func TestDrawsAllocateNothingAndReadBack(t *testing.T) {
	store, sampler := storeAt(t, t.TempDir()), cases.Must(mcmc.New([][]float32{{1, 2}, {3, 4}}, mcmc.Config{}))(t)
	spools := cases.Must(store.OpenSpools(sampler, [2]uint64{}))(t)
	defer spools.Close()
	if allocs := testing.AllocsPerRun(100, func() { succeed(t, spools.Add(sampler)) }); allocs != 0 {
		t.Errorf("%v allocations a draw, want 0", allocs)
	}
	cases.Must(spools.Sync())(t)
	succeed(t, spools.Assemble(101))
	draws, last, losses := cases.Must(store.OpenDraws(false))(t), make([]float32, 2), 0
	defer draws.Close()
	succeed(t, draws.Read(last, 1, 100))
	succeed(t, draws.EachLoss(func(int, int64, float64) { losses++ }))
	if !slices.Equal(last, []float32{3, 4}) || losses != 202 || draws.Read(last, 1, 101) == nil {
		t.Errorf("the last draw is %v, and there are %d losses", last, losses)
	}
}
