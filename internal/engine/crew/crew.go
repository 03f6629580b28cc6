// Package crew shares numbered items among long-lived goroutines, and allocates nothing to do so.
package crew

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxWorkers is the largest crew.
const maxWorkers = 4096

// ErrClosed is the error of a crew that has been closed.
var ErrClosed = errors.New("the evaluator is closed")

// Job is work in numbered items. No two calls have the same worker at once.
type Job interface {
	Do(worker, item int) error
}

// Crew is a fixed number of workers. Worker 0 is the goroutine that calls Run,
// so a small job never waits for another to wake.
type Crew struct {
	// OnFailure, if set, is called once a job has its error.
	OnFailure func()

	size   int
	spin   time.Duration // how long an idle worker polls before it sleeps
	group  errgroup.Group
	turn   chan struct{} // full while the crew is reserved
	wake   chan struct{}
	left   chan struct{} // the last helper has left a closed job
	closed bool

	ctx   context.Context
	job   Job
	items int64
	next  atomic.Int64
	gate  atomic.Int64 // open, plus the number of helpers at work
	err   atomic.Pointer[error]
}

const open = 1 << 32

// Size returns the size of crew that a user's setting asks for: zero means one worker for each core.
func Size(workers int) (int, error) {
	if workers < 0 || workers > maxWorkers {
		return 0, fmt.Errorf("%d workers: expected 1 to %d, or 0 for one on each core", workers, maxWorkers)
	}
	if workers == 0 {
		return runtime.GOMAXPROCS(0), nil
	}
	return workers, nil
}

// New starts a crew of one or more workers.
func New(workers int) *Crew {
	c := &Crew{size: workers, turn: make(chan struct{}, 1), wake: make(chan struct{}, workers-1), left: make(chan struct{}, 1)}
	if workers <= runtime.GOMAXPROCS(0) {
		c.spin = 50 * time.Microsecond
	}
	for worker := 1; worker < workers; worker++ {
		c.hire(worker)
	}
	return c
}

// Reserve waits for sole use of the crew. Unless it fails, Release must follow.
func (c *Crew) Reserve(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
	default:
		select {
		case c.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if c.closed {
		c.Release()
		return ErrClosed
	}
	return nil
}

// Release ends a reservation.
func (c *Crew) Release() { <-c.turn }

// Run does the items of a job on at most that many workers, and returns the
// first error or panic. Items not yet begun by then are dropped. Only one
// goroutine may call it at a time: see Reserve.
func (c *Crew) Run(ctx context.Context, job Job, items, workers int) (err error) {
	c.ctx, c.job, c.items = ctx, job, int64(items)
	c.next.Store(0)
	c.gate.Store(open)
	for range min(workers, items, c.size) - 1 - len(c.wake) {
		c.wake <- struct{}{}
	}
	defer func() {
		if c.gate.Add(-open) > 0 {
			c.await(c.left)
		}
		c.ctx, c.job = nil, nil
		if first := c.err.Swap(nil); first != nil {
			err = *first
		}
	}()
	c.work(0)
	return nil
}

// Close waits for the reservation in force, and then for the workers to exit.
func (c *Crew) Close() error {
	if c.Reserve(context.Background()) != nil {
		return nil // closed already
	}
	defer c.Release()
	c.closed = true
	close(c.wake)
	return c.group.Wait()
}

func (c *Crew) hire(worker int) {
	c.group.Go(func() error {
		for c.await(c.wake) {
			c.help(worker)
		}
		return nil
	})
}

// await receives from a channel, and reports whether it is still open. It polls
// at first, since waking a thread takes longer than many a job.
func (c *Crew) await(signal chan struct{}) bool {
	for start := time.Now(); time.Since(start) < c.spin; {
		select {
		case _, ok := <-signal:
			return ok
		default:
		}
	}
	_, ok := <-signal
	return ok
}

// help joins the job in progress, if there still is one.
func (c *Crew) help(worker int) {
	for {
		gate := c.gate.Load()
		if gate < open {
			return
		}
		if c.gate.CompareAndSwap(gate, gate+1) {
			break
		}
	}
	returned := false
	defer func() {
		if !returned { // runtime.Goexit is ending this goroutine
			c.hire(worker)
		}
		if c.gate.Add(-1) == 0 {
			c.left <- struct{}{}
		}
	}()
	c.work(worker)
	returned = true
}

func (c *Crew) work(worker int) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	returned := false
	defer func() {
		if returned {
			return
		}
		if cause := recover(); cause != nil {
			c.fail(PanicError(cause))
		} else {
			c.fail(errors.New("a worker called runtime.Goexit"))
		}
	}()
	for item := c.next.Add(1) - 1; item < c.items; item = c.next.Add(1) - 1 {
		err := c.ctx.Err()
		if err == nil {
			err = c.job.Do(worker, int(item))
		}
		if err != nil {
			c.fail(err)
		}
	}
	returned = true
}

func (c *Crew) fail(err error) {
	c.next.Store(c.items)
	if c.err.CompareAndSwap(nil, &err) && c.OnFailure != nil {
		c.OnFailure()
	}
}

// Failed reports whether the job in progress has failed or been cancelled. Long items should poll it.
func (c *Crew) Failed() bool {
	if err := c.ctx.Err(); err != nil {
		c.fail(err)
	}
	return c.err.Load() != nil
}
