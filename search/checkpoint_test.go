package search

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/checkpoint"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
)

func TestAResumedSearchHasTheSameBits(t *testing.T) {
	start := []float32{2, -1, 3}
	eachAlgorithm(t, func(t *testing.T, c Config) {
		c.Frozen, c.Upper, c.Scale, c.Noiseless = []bool{false, true, false}, []float32{4, 4, 4}, []float32{1, 1, 2}, true
		o := Options{Evals: 6000, StopLoss: new(-1.0)} // long enough for cmaes to restart
		want := minimize(t, rastrigin, start, c, o)

		pause := errors.New("pause")
		o.Checkpoint, o.OnGeneration = filepath.Join(t.TempDir(), "state"), func(p Progress) error {
			if p.Generation%(want.Generations/6) == 0 {
				return pause
			}
			return nil
		}
		strategy, evaluator := cases.Must(New(start, c))(t), conformance.Function(t, 3, rastrigin)
		got, err := Run(t.Context(), evaluator, strategy, o)
		for errors.Is(err, pause) {
			got, err = Run(t.Context(), evaluator, cases.Must(Load(o.Checkpoint))(t), o)
		}
		if err != nil || !slices.Equal(got.Best, want.Best) || got.Evals != want.Evals || got.Reason != want.Reason {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}

		o.Evals, o.OnGeneration = 2*o.Evals, nil
		more := cases.Must(Run(t.Context(), evaluator, cases.Must(Load(o.Checkpoint))(t), o))(t)
		if want.Reason == OutOfEvals && more.Evals <= want.Evals {
			t.Errorf("a larger budget gives %+v", more)
		}
	})
}

func TestAFailedCheckpointEndsTheSearch(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("no /dev/full")
	}
	_, err := Run(t.Context(), conformance.Function(t, 1, sphere(1)), cases.Must(New([]float32{0}, Config{}))(t), Options{Evals: 1000, Checkpoint: "/dev/full"})
	if err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("got %v", err)
	}
}

func TestDamageIsNoticed(t *testing.T) {
	s := cases.Must(New([]float32{1, 2}, Config{}))(t)
	data := cases.Must(s.MarshalBinary())(t)
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		if s.UnmarshalBinary(flipped) == nil || s.UnmarshalBinary(data[:i]) == nil {
			t.Fatalf("damage at byte %d is accepted", i)
		}
	}
	newer := bytes.Replace(data, []byte(`"version":3`), []byte(`"version":99`), 1)
	if err := s.UnmarshalBinary(newer); err == nil || !strings.Contains(err.Error(), "format version 99") {
		t.Errorf("a newer format gives %v", err)
	}
}

// A checkpoint that is accepted can be searched on: that may fail, but never panics.
func FuzzUnmarshal(f *testing.F) {
	model := cases.Must(flat.New(flat.Shape{2}, flat.Dense{Out: 2}))(f)
	model = cases.Must(model.WithMetrics("first = out[0]"))(f)
	data := cases.Must(dataset.New(2, []float32{0, 1, 1, 0}, []float32{1, 2, 3, 4}))(f)
	pool := cases.Must(eval.NewPool(cases.Must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE}))(f), 1))(f)
	defer pool.Close() //nolint:errcheck // It holds no results.
	configs := []Config{
		{Constraints: []string{"first"}, Population: 4}, {Objectives: []string{"loss", "first"}, Population: 4},
		{Descriptors: []Descriptor{{"first", -1, 1}}, Cells: 3, Population: 8}, {Integer: []bool{true, false, false, false, false, true}, Population: 4},
	}
	for _, name := range append(algorithms(false), algorithms(true)...) {
		configs = append(configs, Config{Algorithm: name, Population: 4, Matrices: eval.Matrices(model)})
	}
	for _, c := range configs {
		s := cases.Must(New(model.Init(1), c))(f)
		f.Add(cases.Must(s.MarshalBinary())(f))
		cases.Must(Run(f.Context(), pool, s, Options{Evals: 16}))(f)
		f.Add(cases.Must(s.MarshalBinary())(f))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Strategy
		if s.UnmarshalBinary(cases.Reseal(data)) != nil || s.Config().Population > 1000 {
			return
		}
		_, _ = Run(t.Context(), pool, &s, Options{Evals: s.Evals() + 20, Workers: 1})
		if again := cases.Must(s.MarshalBinary())(t); s.UnmarshalBinary(again) != nil {
			t.Error("a checkpoint does not read back")
		}
	})
}

func TestCountsThatNoSearchReachesAreDamage(t *testing.T) {
	for _, generation := range []int64{-1, 1} {
		s := cases.Must(New([]float32{1, 2}, Config{Algorithm: "nodes"}))(t)
		s.space.generation = generation
		if err := s.UnmarshalBinary(cases.Must(s.MarshalBinary())(t)); !errors.Is(err, checkpoint.ErrDamaged) {
			t.Errorf("generation %d with no evaluations gives %v", generation, err)
		}
	}
}
