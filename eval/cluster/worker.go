package cluster

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
)

// WorkerOptions say how a worker evaluates. All are optional.
type WorkerOptions struct {
	// NewEvaluator makes the evaluator of a problem; by default a pool on all
	// cores. The worker keeps those of the four problems that it has met last.
	NewEvaluator func(*eval.Problem) (eval.Evaluator, error)

	// CacheDir is a folder that keeps models and data from one worker process to the next.
	CacheDir string

	// Known is a problem that the worker need not fetch.
	Known *eval.Problem

	// Log is told, in one line each, when the worker waits, connects, takes up a problem, or fails at a task.
	Log func(format string, args ...any)
}

// Serve does tasks until the context ends, and then returns its error. It waits
// for a server that is not there yet or has gone, but not for one that refuses it.
// It also returns an [eval.ErrBroken], after it has handed its task back.
func Serve(ctx context.Context, link Link, options WorkerOptions) error {
	if options.Log == nil {
		options.Log = func(string, ...any) {}
	}
	for {
		if err := serveSession(ctx, link, options); !errors.Is(err, errOtherServer) {
			return err
		}
	}
}

// errOtherServer means that a server with a default token has taken the place of one without, which needs a new session.
var errOtherServer = errors.New("another kind of server has the address")

func serveSession(ctx context.Context, link Link, options WorkerOptions) error {
	var replaced atomic.Bool
	watch := nats.ReconnectErrHandler(func(conn *nats.Conn, err error) {
		if link.canPin(err) {
			replaced.Store(true)
			conn.Close()
		}
	})
	s, err := link.connect(watch)
	for wait := time.Duration(0); errors.Is(err, errUnreachable); wait = min(time.Second, wait+20*time.Millisecond) {
		if wait == 0 {
			options.Log("waiting for a server at %v", err)
		}
		if err = pause(ctx, wait); err == nil {
			s, err = link.connect(watch)
		}
	}
	if err != nil {
		return err
	}
	defer s.conn.Close()
	options.Log("connected to %v", link)

	host, _ := os.Hostname() // The name is only for messages.
	w := &worker{shelf: shelf{session: s, WorkerOptions: options}, name: host + "-" + rand.Text()[:8]}
	defer w.clear()
	if err := w.setUp(); err != nil {
		return err
	}
	if _, err := s.conn.Subscribe(cancelPrefix+">", w.withdraw); err != nil {
		return err
	}
	if _, err := s.conn.QueueSubscribe(rollCall, "workers", func(m *nats.Msg) { _ = m.Respond(nil) }); err != nil {
		return err
	}
	for waiting := false; ; {
		consumer, err := w.consumer(ctx)
		if err == nil {
			waiting, err = false, w.drain(ctx, consumer)
		} else if !waiting && ctx.Err() == nil {
			waiting = true
			w.Log("waiting for a server with JetStream at %v", link)
		}
		if errors.Is(err, eval.ErrBroken) {
			_ = s.conn.Flush() // Failing that, the task comes back when its time is up.
			return err
		}
		if replaced.Load() {
			return errOtherServer
		}
		if s.conn.IsClosed() {
			return fmt.Errorf("%v has closed the connection: %w", link, s.conn.LastError())
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); refused && !transient(err) {
			return fmt.Errorf("%v: %w", link, err)
		}
	}
}

type worker struct {
	shelf
	name string

	mu     sync.Mutex
	doing  string // the subject that would cancel the task in progress
	cancel context.CancelFunc
}

func (w *worker) consumer(ctx context.Context) (jetstream.Consumer, error) {
	if !w.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	_, consumer, err := w.queue(ctx)
	return consumer, err
}

// drain does tasks, one at a time so that none waits here while another worker is free, until it cannot get one.
func (w *worker) drain(ctx context.Context, consumer jetstream.Consumer) (err error) {
	for err == nil && ctx.Err() == nil {
		var message jetstream.Msg
		if message, err = w.fetch(ctx, consumer); err == nil {
			err = w.handle(ctx, message)
		} else if errors.Is(err, nats.ErrTimeout) {
			err = nil
		}
	}
	return err
}

// fetch waits long for a task, since to give up would drop one that is still crossing a slow
// link. Silence may also mean that the server has forgotten the request, so it keeps asking about that.
func (w *worker) fetch(ctx context.Context, consumer jetstream.Consumer) (jetstream.Msg, error) {
	const longest = 5 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	reconnects := w.conn.Stats().Reconnects
	go func() {
		defer cancel()
		for pause(ctx, 2*heartbeat) == nil && w.conn.IsConnected() && w.conn.Stats().Reconnects == reconnects {
			if w.forgotten(ctx) {
				return
			}
		}
	}()
	return consumer.Next(jetstream.FetchContext(ctx), jetstream.FetchHeartbeat(longest/3))
}

// forgotten reports whether the server says that no worker waits. Any task that it had sent would have come before that answer.
func (w *worker) forgotten(ctx context.Context) bool {
	consumer, err := w.js.Consumer(ctx, streamName, consumerName)
	if err != nil {
		return !errors.Is(err, context.DeadlineExceeded)
	}
	return consumer.CachedInfo().NumWaiting == 0 && pause(ctx, 100*time.Millisecond) == nil // which lets the client hand that task over
}

func (w *worker) withdraw(message *nats.Msg) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if message.Subject == w.doing {
		w.cancel()
	}
}

// handle ignores failures to answer: the server then hands the task out again. Its error is that this worker can do no more.
func (w *worker) handle(ctx context.Context, message jetstream.Msg) error {
	attempt := uint64(1)
	if meta, err := message.Metadata(); err == nil {
		attempt = meta.NumDelivered
	}
	t, rows, err := decodeTask(message.Data())
	final := err != nil || attempt >= maxAttempts
	t.Protocol = protocol // The answer names this worker's own.
	if err == nil && attempt > maxAttempts {
		err = fmt.Errorf("%d workers in a row have died or fallen silent on one task", maxAttempts)
	} else if err == nil {
		err = w.attend(ctx, message, t, rows)
	}

	switch {
	case err == nil:
	case errors.Is(err, errGone):
		// The run sends it again if it still wants it. Unlike a redelivery, that
		// counts as no attempt, so any number of workers may leave together.
		_ = message.Term()
		return nil
	case errors.Is(err, eval.ErrBroken):
		_ = message.Term()
		return err
	default:
		if w.Log("a task has failed: %v", err); !final {
			_ = message.Nak()
			_ = pause(ctx, 200*time.Millisecond) // Another worker may do better.
			return nil
		}
		if t.Run != "" {
			_ = w.publish(result{address: t.address, Error: err.Error()}, nil)
		}
	}
	_ = message.Ack()
	return nil
}

// attend does a task and sends its result, and keeps telling the server so.
func (w *worker) attend(ctx context.Context, message jetstream.Msg, t task, rows []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w.mu.Lock()
	w.doing, w.cancel = t.subject(cancelPrefix), cancel
	w.mu.Unlock()
	go func() {
		for pause(ctx, heartbeat) == nil {
			_ = message.InProgress()
		}
	}()
	body, err := w.evaluate(ctx, t, rows)
	if err != nil && ctx.Err() == nil {
		return err
	}
	if err != nil || w.answer(ctx, message, t, body) != nil {
		return errGone
	}
	return nil
}

// answer sends a result in pieces. The heartbeats of the clock would wait behind all that is queued for the link,
// so one goes between every two pieces. Waiting for the server after each part keeps that queue short enough for pings.
func (w *worker) answer(ctx context.Context, message jetstream.Msg, t task, body []byte) error {
	r, unconfirmed := result{address: t.address}, 0
	for piece := range slices.Chunk(body, w.pieceSize()) {
		if unconfirmed >= partBytes {
			if err := w.flush(ctx); err != nil {
				return err
			}
			unconfirmed = 0
		}
		if r.Offset > 0 {
			_ = message.InProgress() // A connection that fails here fails the piece too.
		}
		if err := w.publish(r, piece); err != nil {
			return err
		}
		r.Offset += len(piece)
		unconfirmed += len(piece)
	}
	return nil
}

func (w *worker) publish(r result, piece []byte) error {
	r.Worker = w.name
	return w.conn.Publish(resultPrefix+r.Run, encode(r, piece))
}

// flush waits until the server has read all that was sent.
func (w *worker) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	return w.conn.FlushWithContext(ctx)
}

func (w *worker) evaluate(ctx context.Context, t task, rows []byte) ([]byte, error) {
	evaluator, err := w.evaluator(ctx, t)
	var shared []byte
	if err == nil && t.Shared != nil {
		shared, err = w.shared(ctx, t)
	}
	if err == nil && t.Rows != nil {
		rows, err = w.download(ctx, t.Run, *t.Rows)
	}
	if err != nil {
		return nil, err
	}
	if t.Probe != nil {
		return evaluator.estimate(ctx, t, shared)
	}
	population, batch, err := t.unpack(evaluator.Dim(), shared, rows)
	if err != nil {
		return nil, err
	}
	columns, evaluate := 1, evaluator.Evaluate
	if m, ok := evaluator.Evaluator.(eval.Measurer); ok && t.Metrics {
		columns, evaluate = 1+len(m.Metrics()), m.Measure
	} else if t.Metrics {
		return nil, errors.New("this worker's evaluator gives no metrics")
	}
	values := make([]float64, t.Count*columns)
	if err := evaluate(ctx, population, batch, values); err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.LittleEndian, values)
}
