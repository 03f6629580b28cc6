package gpu

import (
	"context"
	"slices"
	"sync"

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
func (w *work) merges() bool { return w.outputs == nil && w.items == nil && w.errand == nil }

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

	<-r.over
	loss, err := r.loss[0], r.err
	*r = request{over: r.over}
	q.mu.Lock()
	q.free = append(q.free, r)
	q.mu.Unlock()
	return loss, err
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
	q.waiting = rest
	return round
}

// settle ends the requests of a round that are over. The others go to the back, so that a long call holds up no short one.
func (q *queue) settle(round []*request, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, r := range round {
		if r.done += r.taken; r.err == nil {
			r.err = err
		}
		if r.err != nil || r.done == r.members() {
			r.over <- struct{}{}
		} else {
			q.waiting = append(q.waiting, r)
		}
	}
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.ready.Signal()
}
