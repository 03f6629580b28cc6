package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/crew"
	"github.com/nograd-go/nograd/internal/memory"
)

const (
	tasksPerWorker = 8       // so that workers of different speeds finish together
	leastTaskWork  = 1 << 26 // multiply-adds that repay a task's round trip
	mostTaskWork   = 1 << 40 // and that keep few waiting if they are lost, or if more workers come
	mostTaskBytes  = 4 << 20 // of rows, unless one is larger

	// A call has at most this many tasks, and this many bytes of rows, on the server at once.
	windowTasks, windowBytes = 1 << 14, 128 << 20

	// quiet is how long a call waits for a result before it asks the server what is wrong.
	quiet = time.Second

	// slow is how long a call waits for a result from workers that are there, before it counts as stalled.
	slow = time.Minute

	// maxRefusals is how often in a row a server that is there may fail to take a call's tasks.
	maxRefusals = 5

	// workerMemory is how long a silent worker still counts.
	workerMemory = 10 * time.Minute
)

// call is one population, or estimate, on its way through the cluster.
type call struct {
	*Evaluator
	template   task
	shared     blob
	population eval.Population // if its members travel as rows
	results    []byte          // each bytes for each member
	each       int
	members    int

	size, window int         // members in a task, and tasks in flight
	next         int         // the first member that no task has had yet
	flying       map[int]int // by first member: the slot for its rows
	received     map[int]int // likewise: the bytes of its result so far
	sharedSlot   int
	lost         bool      // whether the server may lack something
	refusals     int       // failures in a row to send that again
	heard        time.Time // the latest result, or the start

	replies chan reply
	over    chan struct{}
}

// newCall takes the part of the tasks that says what their members are, and what they share.
func (e *Evaluator) newCall(template task, shared []byte, members int, results []byte) *call {
	c := &call{
		Evaluator: e, template: template, members: members, results: results, each: len(results) / members,
		flying: map[int]int{}, received: map[int]int{}, sharedSlot: e.takeSlot(), heard: time.Now(), replies: make(chan reply, 64), over: make(chan struct{}),
	}
	if c.template.Problem = e.blobs[0].object; len(shared) > 0 {
		c.shared = newBlob(slotName(c.sharedSlot), shared)
		c.template.Shared = &c.shared.object
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	e.started++
	c.template.address, e.calls[e.started] = address{Protocol: protocol, Run: e.run, Call: e.started}, c
	maps.DeleteFunc(e.workers, func(_ string, seen time.Time) bool { return time.Since(seen) > workerMemory })

	// There are always more tasks than known workers, so new ones are soon known too.
	work, tasks := e.work*int64(cmp.Or(template.Batch, e.Samples())), tasksPerWorker*max(1, len(e.workers))
	size := min(max(int64((members+tasks-1)/tasks), leastTaskWork/work), mostTaskWork/work, maxTaskMembers)
	rowBytes := int64(1)
	if template.Gaussian == nil {
		rowBytes += 4 * int64(e.Dim())
	}
	if c.size = int(max(1, min(size, mostTaskBytes/rowBytes))); template.Probe != nil {
		c.size = 1
	}
	c.window = int(min(windowTasks, max(int64(2*len(e.workers)+2), windowBytes/(rowBytes*int64(c.size)))))
	return c
}

// complete runs the call to its end.
func (c *call) complete(ctx context.Context) error {
	err := c.run(ctx)
	c.end(err != nil)
	return err
}

// Objects that change take their names from a few slots, so that each replaces an earlier one on the server.
func slotName(slot int) string { return fmt.Sprint("slot-", slot) }

const noSlot = -1

func (e *Evaluator) takeSlot() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	slot := slices.Index(e.slots, false)
	if slot < 0 {
		slot, e.slots = len(e.slots), append(e.slots, false)
	}
	e.slots[slot] = true
	return slot
}

func (e *Evaluator) freeSlot(slot int) {
	if slot != noSlot {
		e.mu.Lock()
		e.slots[slot] = false
		e.mu.Unlock()
	}
}

func (c *call) run(ctx context.Context) error {
	timer := time.NewTimer(quiet)
	defer timer.Stop()
	err := c.putShared(ctx)
	for {
		for err == nil && !c.lost && c.next < c.members && len(c.flying) < c.window {
			c.flying[c.next], c.next = noSlot, c.next+c.size
			err = cmp.Or(ctx.Err(), c.send(ctx, c.next-c.size, false))
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case c.conn.IsClosed():
			return fmt.Errorf("the server has closed the connection: %w", c.conn.LastError())
		case transient(err):
			c.lost = true
		case err != nil:
			return err
		case len(c.flying) == 0 && c.next >= c.members:
			return nil
		}
		timer.Reset(quiet)
		select {
		case r := <-c.replies:
			err = c.accept(r)
		case <-timer.C:
			err = c.mend(ctx)
		case <-ctx.Done():
		}
	}
}

func (c *call) putShared(ctx context.Context) error {
	if c.template.Shared == nil {
		return nil
	}
	return c.put(ctx, c.shared)
}

func (c *call) count(first int) int { return min(c.size, c.members-first) }

// send publishes a task. Only a confirmed one waits for the server, and learns if that refuses it.
func (c *call) send(ctx context.Context, first int, confirmed bool) (err error) {
	t := c.template
	t.First, t.Count = first, c.count(first)
	var rows []byte
	if c.population != nil {
		if rows, err = c.rows(first, t.Count); err != nil {
			return err
		}
	}
	if len(rows) > c.pieceSize() {
		if c.flying[first] == noSlot {
			c.flying[first] = c.takeSlot()
		}
		b := newBlob(slotName(c.flying[first]), rows)
		if err := c.put(ctx, b); err != nil {
			return err
		}
		t.Rows, rows = &b.object, nil
	}
	if !confirmed {
		return c.conn.Publish(t.subject(taskPrefix), encode(t, rows))
	}
	_, err = c.js.Publish(ctx, t.subject(taskPrefix), encode(t, rows))
	return err
}

func (c *call) rows(first, count int) (data []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = crew.PanicError(cause)
		}
	}()
	rows := make([]float32, count*c.Dim())
	for i := range count {
		c.population.Member(first+i, rows[i*c.Dim():][:c.Dim():c.Dim()])
	}
	return memory.Bytes(rows), nil
}

func (c *call) accept(r reply) error {
	slot, wanted := c.flying[r.First]
	switch {
	case !wanted: // a duplicate
		return nil
	case r.err != nil:
		return r.err
	}
	whole := c.results[r.First*c.each:][:c.count(r.First)*c.each]
	last := r.Offset+len(r.body) == len(whole)
	switch {
	case r.Offset < 0 || r.Offset > len(whole)-len(r.body) || len(r.body) == 0 || !last && len(r.body)%8 != 0:
		return fmt.Errorf("worker %.80q: %w", r.Worker, errMalformed)
	case r.Offset > c.received[r.First]: // An earlier piece went astray, so the task will be sent again.
		return nil
	}
	c.heard, c.received[r.First] = time.Now(), max(c.received[r.First], r.Offset+copy(whole[r.Offset:], r.body))
	if c.received[r.First] == len(whole) {
		delete(c.flying, r.First)
		delete(c.received, r.First)
		c.freeSlot(slot)
	}
	return nil
}

// mend sends the open tasks again if the server has none of them: it has
// restarted, or a worker has found an object missing, or a result went astray.
func (c *call) mend(ctx context.Context) error {
	if err := c.server.trouble(); err != nil {
		return err
	}
	if !c.conn.IsConnected() {
		c.refusals = 0
		c.stall(ErrNoServer)
		return nats.ErrDisconnected
	}
	switch {
	case c.refusals > 0:
	case len(c.received) > 0 && time.Since(c.heard) < ackWait: // A worker is sending, and its answer to a roll call would wait behind that.
		c.stall(nil)
	case !c.anyWorker(ctx):
		c.stall(ErrNoWorker)
	case time.Since(c.heard) > slow:
		c.stall(errSlow)
	default:
		c.stall(nil)
	}
	err := c.inspect(ctx)
	if err == nil && c.lost && len(c.replies) == 0 {
		err = c.resend(ctx)
	}
	if !transient(err) || !c.conn.IsConnected() {
		c.refusals = 0
		return err
	}
	if c.refusals++; c.refusals >= maxRefusals && time.Since(c.heard) > slow {
		return fmt.Errorf("the server is there, but does not take the work (%v); its log may say why, such as a full disk", err)
	}
	c.stall(errRefused)
	return err
}

var (
	errSlow    = errors.New("no result has come for a minute: the workers or their links are slow, or stuck")
	errRefused = errors.New("waiting for the server, which is there but does not take the work")
)

func (c *call) stall(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stalled = cause
}

func (c *call) resend(ctx context.Context) error {
	if err := c.restore(ctx); err != nil {
		return err
	}
	err := c.putShared(ctx)
	for first := range c.flying {
		if err == nil {
			err = c.send(ctx, first, true)
		}
	}
	c.lost = err != nil
	return err
}

// anyWorker asks the workers themselves, since the queue counts a dead one's task as in progress.
func (c *call) anyWorker(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, ackWait)
	defer cancel()
	_, err := c.conn.RequestWithContext(ctx, rollCall, nil)
	return err == nil
}

// inspect notes if the call's tasks are gone.
func (c *call) inspect(ctx context.Context) error {
	stream, _, err := c.queue(ctx)
	if err != nil {
		return err
	}
	if _, err = stream.GetLastMsgForSubject(ctx, c.template.subject(taskPrefix)); errors.Is(err, jetstream.ErrMsgNotFound) {
		c.lost, err = true, nil
	}
	return err
}

// end forgets the call. If it failed, it also withdraws its tasks.
func (c *call) end(failed bool) {
	close(c.over)
	if failed && c.conn.IsConnected() {
		ctx, cancel := context.WithTimeout(context.Background(), quiet)
		defer cancel()
		c.purge(ctx, c.template.subject(taskPrefix))
		_ = c.conn.Publish(c.template.subject(cancelPrefix), nil)
	}
	for _, slot := range c.flying {
		c.freeSlot(slot)
	}
	c.freeSlot(c.sharedSlot)
	c.mu.Lock()
	delete(c.calls, c.template.Call)
	c.mu.Unlock()
}
