package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

const anyPort = "127.0.0.1:0"

// listen returns a link that goes over TCP, as another process's would.
func listen(t testing.TB, address string, security Link) (*Server, Link) {
	t.Helper()
	s := cases.Must(Listen(address, security))(t)
	t.Cleanup(func() { succeed(t, s.Close()) })
	return s, Link{URL: s.Link().URL, Token: security.Token}
}

func hostPort(link Link) string { return strings.TrimPrefix(link.URL, "nats://") }

// serve starts a worker, which ends with the test or with stop.
func serve(t testing.TB, link Link, options WorkerOptions) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := Serve(ctx, link, options); !errors.Is(err, context.Canceled) {
			t.Errorf("a worker ends with %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func open(t testing.TB, problem *eval.Problem, link Link) *Evaluator {
	t.Helper()
	e := cases.Must(New(t.Context(), problem, link))(t)
	t.Cleanup(func() { succeed(t, e.Close()) })
	return e
}

// openSplit makes each member worth a task, however small the model.
func openSplit(t testing.TB, problem *eval.Problem, link Link) *Evaluator {
	t.Helper()
	e := open(t, problem, link)
	e.work = leastTaskWork
	return e
}

// join connects the test itself, to play a worker or to look at the server.
func join(t *testing.T, link Link) (session, jetstream.Stream, jetstream.Consumer) {
	t.Helper()
	s := cases.Must(link.connect())(t)
	t.Cleanup(s.conn.Close)
	stream, consumer, err := s.queue(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s, stream, consumer
}

func load(t testing.TB, name string) *eval.Problem {
	c := cases.Load(t, name)
	return cases.Must(eval.NewProblem(c.Model, c.Data, flat.Loss{}))(t)
}

// linear returns a problem of inputs + 1 times outputs parameters, whose loss is not its model's own.
func linear(t testing.TB, inputs, outputs, samples int) *eval.Problem {
	x := make([]float32, samples*inputs)
	for i := range x {
		x[i] = float32(i%7) / 7
	}
	model := cases.Must(flat.New(flat.Shape{inputs}, flat.Dense{Out: outputs}))(t)
	data := cases.Must(dataset.New(samples, x, make([]float32, samples*outputs)))(t)
	return cases.Must(eval.NewProblem(model, data, flat.Loss{Kind: flat.MSE}))(t)
}

func gaussian(p *eval.Problem, size int, seed uint64) *eval.Gaussian {
	return &eval.Gaussian{Mean: p.Model().Init(seed), Sigma: slices.Repeat([]float32{0.01}, p.Model().Len()), Size: size, Seed: seed, Mirrored: true}
}

// agree returns the call's error, or one for the first loss that lacks a workspace's bits.
func agree(ctx context.Context, e *Evaluator, population eval.Population) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	losses, member, w := make([]float64, population.Len()), make([]float32, e.Dim()), e.problem.NewWorkspace()
	if err := e.Evaluate(ctx, population, eval.Batch{}, losses); err != nil {
		return err
	}
	for i, got := range losses {
		population.Member(i, member)
		if want := w.Loss(member); math.Float64bits(got) != math.Float64bits(want) {
			return fmt.Errorf("member %d has loss %v, want %v", i, got, want)
		}
	}
	return nil
}

// begin is agree in the background.
func begin(ctx context.Context, e *Evaluator, population eval.Population) <-chan error {
	done := make(chan error, 1)
	go func() { done <- agree(ctx, e, population) }()
	return done
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func refused(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want an error of one line with %q", err, text)
		}
	}
}

// patience turns a hang into a failure.
const patience = 2 * time.Minute

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for start := time.Now(); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

type hookedPool struct {
	*eval.Pool
	before func(context.Context) error
}

func (h hookedPool) Evaluate(ctx context.Context, population eval.Population, batch eval.Batch, losses []float64) error {
	if err := h.before(ctx); err != nil {
		return err
	}
	return h.Pool.Evaluate(ctx, population, batch, losses)
}

// hooked returns the options of a worker that calls a function before each task.
func hooked(before func(context.Context) error) WorkerOptions {
	return WorkerOptions{NewEvaluator: func(p *eval.Problem) (eval.Evaluator, error) {
		pool, err := eval.NewPool(p, 1)
		return hookedPool{pool, before}, err
	}}
}

// A diary keeps a worker's log.
type diary struct {
	mu   sync.Mutex
	text string
}

func (d *diary) log(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.text += fmt.Sprintf(format, args...) + "\n"
}

func (d *diary) has(text string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Contains(d.text, text)
}

// A meter counts the bytes of all the TCP connections that its link makes.
type meter struct {
	address        string
	received, sent atomic.Int64
}

func metered(link Link) (*meter, Link) {
	m := &meter{address: hostPort(link)}
	link.embedded = m
	return m, link
}

func (m *meter) InProcessConn() (net.Conn, error) {
	conn, err := net.Dial("tcp", m.address)
	return meteredConn{conn, m}, err
}

type meteredConn struct {
	net.Conn
	*meter
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Conn.Write(p)
}
