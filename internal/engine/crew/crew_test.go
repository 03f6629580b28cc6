package crew

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type jobFunc func(worker, item int) error

func (f jobFunc) Do(worker, item int) error { return f(worker, item) }

func newCrew(t *testing.T, workers int) *Crew {
	c := New(workers)
	t.Cleanup(func() {
		if err := errors.Join(c.Close(), c.Close()); err != nil {
			t.Error(err)
		}
		if err := c.Reserve(context.Background()); !errors.Is(err, ErrClosed) {
			t.Errorf("reserving a closed crew: %v", err)
		}
	})
	return c
}

func TestEachItemIsDoneOnceAndNoWorkerIsShared(t *testing.T) {
	const workers = 5
	c := newCrew(t, workers)
	for items := range 200 {
		var busy [workers]atomic.Bool
		done := make([]int, items)
		err := c.Run(t.Context(), jobFunc(func(worker, item int) error {
			if busy[worker].Swap(true) {
				return errors.New("a worker has two items")
			}
			done[item]++
			runtime.Gosched()
			busy[worker].Store(false)
			return nil
		}), items, 1+items%workers)
		if err != nil {
			t.Fatal(err)
		}
		for item, times := range done {
			if times != 1 {
				t.Fatalf("item %d of %d was done %d times", item, items, times)
			}
		}
	}
}

func TestAHelperThatFailsIsKeptOrReplaced(t *testing.T) {
	c := newCrew(t, 2)
	for range 3 {
		for want, fail := range map[string]func() error{
			"refused":      func() error { return errors.New("refused") },
			"crew_test.go": func() error { panic("broken") },
			"Goexit":       func() error { runtime.Goexit(); return nil },
		} {
			err := c.Run(t.Context(), jobFunc(func(worker, _ int) error {
				if worker > 0 {
					return fail()
				}
				for !c.Failed() { // Only the helper can end this.
					runtime.Gosched()
				}
				return nil
			}), 2, 2)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
		}
	}
}
