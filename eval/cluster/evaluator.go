package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/check"
	"github.com/nograd-go/nograd/internal/engine/plan"
	"github.com/nograd-go/nograd/internal/memory"
)

// An Evaluator is an [eval.Evaluator] whose work is done by a cluster. A call
// waits for as long as there is no worker, or the server is away: see [Evaluator.Stalled].
type Evaluator struct {
	session
	problem *eval.Problem
	blobs   []blob // of the problem
	work    int64  // multiply-adds for a sample
	run     string
	server  *Server // nil unless it is within this process

	open   sync.RWMutex // read by calls, and written by Close
	closed bool

	mu      sync.Mutex
	bucket  jetstream.KeyValue
	calls   map[uint64]*call
	started uint64
	slots   []bool               // names of objects that calls are using
	workers map[string]time.Time // when each last sent a result
	stalled error
}

var _ eval.Prober = (*Evaluator)(nil)

// New puts a problem on a server. The context bounds that alone.
func New(ctx context.Context, problem *eval.Problem, link Link) (*Evaluator, error) {
	if !problem.HasLoss() {
		return nil, check.ErrNoLabels
	}
	blobs, err := packProblem(problem)
	if err != nil {
		return nil, err
	}
	s, err := link.connect()
	if err != nil {
		return nil, err
	}
	e := &Evaluator{
		session: s, problem: problem, blobs: blobs, work: workOf(problem.Model()), run: rand.Text(), server: link.server,
		calls: map[uint64]*call{}, workers: map[string]time.Time{},
	}
	if _, err = e.conn.Subscribe(resultPrefix+e.run, e.receive); err == nil {
		err = e.register(ctx)
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		err = errors.New("the server has no JetStream; start it with -js")
	}
	if err != nil {
		err = cmp.Or(e.server.trouble(), err)
		_ = e.Close() // The first error is the cause.
		return nil, fmt.Errorf("%v: %w", link, err)
	}
	return e, nil
}

func workOf(model *flat.Model) int64 {
	work := int64(100)
	if model.Policy() != nil {
		work += plan.New(model).MultiplyAdds()
	}
	if s, ok := model.Simulator(); ok {
		work *= int64(s.Steps)
	}
	return min(work, mostTaskWork/1024)
}

// register puts the problem on the server for the first time. A busy server may miss a request, so it tries again.
func (e *Evaluator) register(ctx context.Context) (err error) {
	const attempts = 3
	for range attempts {
		if err = e.restore(ctx); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || e.server.trouble() != nil {
			return err
		}
	}
	return fmt.Errorf("the server is there, but does not take the problem (%w); its log may say why", err)
}

// restore gives the server whatever it lacks of the queue and the problem.
func (e *Evaluator) restore(ctx context.Context) error {
	if _, _, err := e.queue(ctx); err != nil {
		return err
	}
	bucket, err := e.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName(e.run), TTL: bucketLife})
	if err != nil {
		return err
	}
	e.mu.Lock()
	e.bucket = bucket
	e.mu.Unlock()
	for _, b := range e.blobs {
		if e.holds(ctx, bucket, b.object) {
			continue
		}
		if err := e.put(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (e *Evaluator) put(ctx context.Context, b blob) error {
	e.mu.Lock()
	bucket := e.bucket
	e.mu.Unlock()
	if err := e.upload(ctx, bucket, b); err != nil {
		return cmp.Or(e.server.trouble(), err)
	}
	return nil
}

// Dim returns the number of the model's parameters.
func (e *Evaluator) Dim() int { return e.problem.Model().Len() }

// Samples returns the number of samples in the data.
func (e *Evaluator) Samples() int { return e.problem.Data().Len() }

// Noisy is [eval.Problem.Noisy].
func (e *Evaluator) Noisy() bool { return e.problem.Noisy() }

// Reasons for which a call makes no progress.
var (
	ErrNoWorker = errors.New("waiting for a worker")
	ErrNoServer = errors.New("waiting for the server, which is away")
)

// Stalled returns why a call makes no progress, or nil if none is held up.
func (e *Evaluator) Stalled() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.calls) == 0 {
		return nil
	}
	return e.stalled
}

// Evaluate implements [eval.Evaluator].
func (e *Evaluator) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	check.Length("losses", len(losses), population.Len())
	return e.evaluate(ctx, population, batch, losses, false)
}

// Metrics implements [eval.Measurer].
func (e *Evaluator) Metrics() []string { return e.problem.Metrics() }

// Measure implements [eval.Measurer].
func (e *Evaluator) Measure(ctx context.Context, population eval.Population, batch eval.Batch, values []float64) error {
	check.Length("values", len(values), population.Len()*(1+len(e.Metrics())))
	return e.evaluate(ctx, population, batch, values, true)
}

func (e *Evaluator) evaluate(ctx context.Context, population eval.Population, batch eval.Batch, values []float64, metrics bool) error {
	check.Length("a member", population.Dim(), e.Dim())
	members := population.Len()
	if err := check.Batch(batch.Samples, e.Samples()); err != nil {
		return err
	}
	e.open.RLock()
	defer e.open.RUnlock()
	if e.closed {
		return eval.ErrClosed
	}
	if err := ctx.Err(); err != nil || members == 0 {
		return err
	}
	t := task{Seed: batch.Seed, Batch: len(batch.Samples), Metrics: metrics}
	g, _ := population.(*eval.Gaussian)
	l, _ := population.(*eval.LowRank)
	if l != nil {
		g = &l.Gaussian
	}
	if g != nil {
		t.Gaussian, population = &normal{Seed: g.Seed, First: g.First, Mirrored: g.Mirrored, Bounded: g.Lower != nil}, nil
	}
	if l != nil {
		t.Gaussian.Rank, t.Gaussian.Matrices = l.Rank, l.Matrices
	}
	c := e.newCall(t, packShared(batch.Samples, g), members, memory.Bytes(values))
	c.population = population
	return c.complete(ctx)
}

// receive hands a result to its call. That of a call that is over is dropped.
func (e *Evaluator) receive(message *nats.Msg) {
	r := decodeReply(message.Data)
	e.mu.Lock()
	c := e.calls[r.Call]
	if e.stalled = nil; r.Worker != "" {
		e.workers[r.Worker] = time.Now()
	}
	e.mu.Unlock()
	if c != nil {
		select {
		case c.replies <- r:
		case <-c.over:
		}
	}
}

// Close waits for the calls in progress, and removes the run from the server.
func (e *Evaluator) Close() error {
	e.open.Lock()
	defer e.open.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	defer e.conn.Close()
	if !e.conn.IsConnected() || e.conn.FlushTimeout(2*heartbeat) != nil {
		return fmt.Errorf("the server is away, so it keeps the run's data for up to %v", bucketLife)
	}
	ctx := context.Background()
	e.purge(ctx, taskPrefix+e.run+".*") // A call may have ended before the second copy of a task was done.
	if err := e.js.DeleteKeyValue(ctx, bucketName(e.run)); !transient(err) {
		return err
	}
	return nil
}

// purge withdraws tasks, as far as the server is there to hear. One that stays is only wasted work.
func (e *Evaluator) purge(ctx context.Context, subject string) {
	if stream, err := e.js.Stream(ctx, streamName); err == nil {
		_ = stream.Purge(ctx, jetstream.WithPurgeSubject(subject))
	}
}
