package gpu

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nograd-go/nograd/eval"
)

// work is what one call asks for: the losses of a population, the loss or outputs of a vector, or an errand.
type work struct {
	ctx        context.Context
	population eval.Population
	vector     []float32
	batch      []int
	losses     []float64
	outputs    []float32
	items      []float64 // in place of losses, each sample's
	seed       [1]uint64
	stage      *stage
	errand     func(*engine) error
}

// merges reports whether the work can share a round.
func (w *work) merges() bool {
	return w.outputs == nil && w.items == nil && w.errand == nil && w.stage.factors == nil
}

func (w *work) members() int {
	if w.population == nil {
		return 1
	}
	return w.population.Len()
}

// request is a call in progress. Requests are reused, so that calls allocate nothing.
type request struct {
	work
	id    uint64
	done  int // members that have been through
	taken int // members in the current round
	err   error
	loss  [1]float64
	over  chan struct{}
}

// queue is the calls that wait for the card, oldest first.
type queue struct {
	mu            sync.Mutex
	ready         sync.Cond
	waiting, free []*request
	submitted     uint64
	closed        bool

	round []*request     // in progress
	stop  *atomic.Uint32 // ends the long loops of that round
}

// submit waits until the work is over. It returns the loss, if that is of a vector.
func (q *queue) submit(w work) (float64, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return 0, eval.ErrClosed
	}
	if len(q.free) == 0 {
		q.free = append(q.free, &request{over: make(chan struct{}, 1)})
	}
	r := q.free[len(q.free)-1]
	q.free, q.waiting = q.free[:len(q.free)-1], append(q.waiting, r)
	q.submitted++
	if r.work, r.id = w, q.submitted; w.population == nil {
		r.losses = r.loss[:]
	}
	q.mu.Unlock()
	q.ready.Signal()

	select {
	case <-r.over:
	case <-w.ctx.Done():
		q.abandon()
		<-r.over
	}
	loss, err := r.loss[0], r.err
	*r = request{over: r.over}
	q.mu.Lock()
	q.free = append(q.free, r)
	q.mu.Unlock()
	return loss, err
}

// abandon stops the round in progress if all its calls have been cancelled.
func (q *queue) abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.round != nil && !slices.ContainsFunc(q.round, func(r *request) bool { return r.ctx.Err() == nil }) {
		q.stop.Store(1)
	}
}

// take moves to round the oldest request, and others that can share its
// launches, up to the number of members that fit. It
// waits for work, and returns none once the queue is closed and empty.
func (q *queue) take(round []*request) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) == 0 {
		if q.closed {
			return nil
		}
		q.ready.Wait()
	}
	first, rest := q.waiting[0], q.waiting[:0]
	left := first.stage.room(first.batch)
	for _, r := range q.waiting {
		if left > 0 && (r == first || first.merges() && r.merges() && r.stage == first.stage && slices.Equal(r.batch, first.batch)) {
			r.taken = min(left, r.members()-r.done)
			left, round = left-r.taken, append(round, r)
		} else {
			rest = append(rest, r)
		}
	}
	q.waiting, q.round = rest, round
	return round
}

// settle ends the requests of a round that are over. The others go to the back, so that a long call holds up no short one.
// It reports whether the round was stopped, which leaves its values unfinished.
func (q *queue) settle(round []*request, err error) (stopped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.round, stopped = nil, q.stop.Swap(0) != 0
	for _, r := range round {
		if stopped && err == nil {
			r.err = r.ctx.Err()
		}
		if r.done += r.taken; r.err == nil {
			r.err = err
		}
		if r.err != nil || r.done == r.members() {
			r.over <- struct{}{}
		} else {
			q.waiting = append(q.waiting, r)
		}
	}
	return stopped
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.ready.Signal()
}
