// Package conformance is the test suite that every [eval.Evaluator] passes,
// and the evaluators that other tests run on.
package conformance

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// Backend is a kind of evaluator.
type Backend struct {
	// New returns an evaluator of the problem's loss.
	New func(*testing.T, *eval.Problem) eval.Evaluator

	// Tolerance is how far a loss may be from a workspace's. Zero asks for the same bits.
	Tolerance float64

	// Allocates excuses an evaluator that talks to a network.
	Allocates bool
}

// Run tests a back end.
func Run(t *testing.T, b Backend) {
	t.Run("cases", func(t *testing.T) {
		cases.Each(t, func(t *testing.T, c cases.Case) { b.open(t, c).matchesPyTorch() })
	})
	t.Run("metrics", b.metrics)
	for name, test := range map[string]func(*subject){
		"populations": (*subject).populations,
		"batches":     (*subject).batches,
		"concurrent":  (*subject).concurrent,
		"failures":    (*subject).failures,
		"misuse":      (*subject).misuse,
	} {
		t.Run(name, func(t *testing.T) { test(b.open(t, cases.Load(t, "cnn-small"))) })
	}
}

type subject struct {
	*testing.T
	Backend
	eval.Evaluator
	cases.Case
	problem *eval.Problem
}

func (b Backend) open(t *testing.T, c cases.Case) *subject {
	problem := cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
	return &subject{t, b, Closing(t, b.New(t, problem)), c, problem}
}

func (s *subject) gaussian(size int) *eval.Gaussian {
	return &eval.Gaussian{Mean: s.Row(0), Sigma: slices.Repeat([]float32{0.01}, s.Dim()), Size: size, Seed: uint64(size) << 30}
}

// agrees compares the evaluator with a workspace. It may be called from any goroutine.
func (s *subject) agrees(population eval.Population, batch []int) {
	s.Helper()
	losses, member, w := make([]float64, population.Len()), make([]float32, s.Dim()), s.problem.NewWorkspace()
	if err := s.Evaluate(s.Context(), population, eval.Batch{Samples: batch}, losses); err != nil {
		s.Error(err)
		return
	}
	for i, got := range losses {
		population.Member(i, member)
		want := w.BatchLoss(member, batch)
		if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > s.Tolerance*math.Abs(want) {
			s.Errorf("%T, member %d of %d: loss %v, want %v", population, i, len(losses), got, want)
			return
		}
	}
}

func (s *subject) matchesPyTorch() {
	rows, losses, ctx := eval.NewRows(len(s.Losses), s.Dim(), s.Params), make([]float64, len(s.Losses)), s.Context()
	batches := []eval.Batch{{}}
	if s.Samples() > 0 {
		batches = []eval.Batch{{Samples: []int{2, 0, 1}}, {}}
	}
	populations := []eval.Population{s.gaussian(len(losses)), rows}
	evaluate := func() {
		for _, population := range populations {
			for _, batch := range batches {
				if err := s.Evaluate(ctx, population, batch, losses); err != nil {
					s.Fatal(err)
				}
			}
		}
	}
	if s.Allocates {
		evaluate()
	} else if n := cases.Allocs(3, evaluate); n != 0 {
		s.Errorf("%v allocations", n)
	}
	cases.Close(s, "losses", losses, s.Losses, 2e-5)

	rows.Row(0)[0], rows.Row(len(losses) - 1)[s.Dim()-1] = float32(math.NaN()), float32(math.NaN())
	s.agrees(rows, nil)
}

// custom hides the kind of a population, and calls a function before making each member.
type custom struct {
	eval.Population
	before func(i int)
}

func (c custom) Member(i int, dst []float32) {
	c.before(i)
	c.Population.Member(i, dst)
}

func (s *subject) populations() {
	for _, size := range []int{0, 1, 2, 7, 45} {
		g := s.gaussian(size)
		s.agrees(g, nil)
		g.Mirrored, g.First = true, size
		clear(g.Sigma[100:900])
		s.agrees(g, nil)
		g.Lower, g.Upper = slices.Repeat([]float32{-0.1}, s.Dim()), slices.Repeat([]float32{0.2}, s.Dim())
		s.agrees(g, nil)
		s.agrees(custom{g, func(int) {}}, nil)
	}
}

func (s *subject) batches() {
	for _, batch := range [][]int{{}, {-1}, {0, s.Data.Len()}} {
		if s.Evaluate(s.Context(), s.gaussian(1), eval.Batch{Samples: batch}, make([]float64, 1)) == nil {
			s.Errorf("batch %v is accepted", batch)
		}
	}
	if s.Samples() == 0 {
		return
	}
	for _, size := range []int{1, 15, 17, 150, 8} {
		batch := make([]int, size)
		for i := range batch {
			batch[i] = (size + 7*i) % s.Samples()
		}
		s.agrees(s.gaussian(1), batch)
		s.agrees(s.gaussian(3), batch)
	}
}

func (s *subject) concurrent() {
	var group sync.WaitGroup
	for i := range 8 {
		var batch []int
		if s.Samples() > 0 && i%2 == 0 {
			batch = []int{i, i + 1}
		}
		group.Go(func() { s.agrees(s.gaussian(1+i), batch) })
	}
	group.Wait()
}

type countdown struct {
	context.Context
	cancel func()
	polls  atomic.Int64
}

func (c *countdown) Err() error {
	if c.polls.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// CancelledLater returns a context that is cancelled once its Err has been called so many times.
func CancelledLater(t *testing.T, polls int64) context.Context {
	c := new(countdown)
	c.Context, c.cancel = context.WithCancel(t.Context())
	c.polls.Store(polls)
	t.Cleanup(c.cancel)
	return c
}

func (s *subject) failures() {
	const endless = 1 << 22
	losses := make([]float64, endless)
	ctx := CancelledLater(s.T, 3)
	for _, size := range []int{endless, 1} {
		if err := s.Evaluate(ctx, s.gaussian(size), eval.Batch{}, losses[:size]); !errors.Is(err, context.Canceled) {
			s.Errorf("a cancelled call returns %v", err)
		}
	}
	s.agrees(s.gaussian(5), nil)

	cause := errors.New("no such member")
	broken := custom{s.gaussian(40), func(i int) {
		if i == 17 {
			panic(cause)
		}
	}}
	if err := s.Evaluate(s.Context(), broken, eval.Batch{}, losses[:40]); !errors.Is(err, cause) {
		s.Errorf("a panic in a member returns %v", err)
	}
	s.agrees(s.gaussian(5), nil)

	if err := s.Close(); err != nil {
		s.Error(err)
	}
	if err := s.Evaluate(s.Context(), s.gaussian(1), eval.Batch{}, losses[:1]); !errors.Is(err, eval.ErrClosed) {
		s.Errorf("a call after Close returns %v", err)
	}
}

func (s *subject) misuse() {
	for _, population := range []eval.Population{s.gaussian(2), eval.NewRows(1, s.Dim()-1, nil)} {
		func() {
			defer func() {
				if recover() == nil {
					s.Errorf("%d members of length %d do not panic", population.Len(), population.Dim())
				}
			}()
			_ = s.Evaluate(s.Context(), population, eval.Batch{}, make([]float64, 1))
		}()
	}
	s.agrees(s.gaussian(1), nil)
}
