package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// take gets a task as a worker would.
func take(t *testing.T, consumer jetstream.Consumer) (jetstream.Msg, task) {
	t.Helper()
	message := cases.Must(consumer.Next())(t)
	task, _, err := decodeTask(message.Data())
	if err != nil {
		t.Fatal(err)
	}
	return message, task
}

// The new server has nothing of the old one's: no queue, no tasks and no data.
func TestServerRestartsInMidRun(t *testing.T) {
	t.Parallel()
	server, link := listen(t, anyPort, Link{})
	problem, tasks := linear(t, 9, 2, 12), new(atomic.Int64)
	reached, stopped := make(chan struct{}), make(chan struct{})
	serve(t, link, hooked(func(context.Context) error {
		if tasks.Add(1) == 20 {
			close(reached)
			<-stopped
		}
		return nil
	}))
	e, start := openSplit(t, problem, link), problem.Model().Init(1)
	want := searched(t, localPool(t, problem), start, "", nil)
	var run sync.WaitGroup
	run.Go(func() {
		if got := searched(t, e, start, "", nil); !slices.Equal(got, want) {
			t.Errorf("found %v, want %v", got, want)
		}
	})
	<-reached
	succeed(t, server.Close())
	close(stopped)
	await(t, "the run to miss its server", func() bool { return errors.Is(e.Stalled(), ErrNoServer) })
	listen(t, hostPort(link), Link{})
	serve(t, link, WorkerOptions{}) // It needs the data to be put back.
	run.Wait()
	succeed(t, e.Close())
}

func TestWorkerStartsBeforeServer(t *testing.T) {
	t.Parallel()
	server, link := listen(t, anyPort, Link{})
	succeed(t, server.Close())
	problem, d := load(t, "mlp-tiny"), new(diary)
	serve(t, link, WorkerOptions{Log: d.log})
	await(t, "the worker to wait", func() bool { return d.has("waiting for a server") })
	_, err := New(t.Context(), problem, link)
	refused(t, err, link.URL, "no server answers")
	listen(t, hostPort(link), Link{})
	succeed(t, agree(t.Context(), open(t, problem, link), gaussian(problem, 2, 1)))
}

// A misaddresser is a connection whose first request to make a stream is answered to nobody.
type misaddresser struct {
	net.Conn
	done atomic.Bool
}

func (m *misaddresser) InProcessConn() (net.Conn, error) { return m, nil }

func (m *misaddresser) Write(p []byte) (int, error) {
	request := "STREAM.CREATE." + streamName
	if asked := []byte(request + " _INBOX"); bytes.Contains(p, asked) && !m.done.Swap(true) {
		p = bytes.Replace(p, asked, []byte(request+" _OTHER"), 1)
	}
	return m.Conn.Write(p)
}

func TestARunStartsThoughAnAnswerGoesAstray(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{Token: "plain text, with no TLS"})
	serve(t, link, WorkerOptions{})
	wire := &misaddresser{Conn: cases.Must(net.Dial("tcp", hostPort(link)))(t)}
	link.embedded = wire
	problem := linear(t, 1, 1, 1)
	succeed(t, agree(t.Context(), open(t, problem, link), gaussian(problem, 2, 1)))
	if !wire.done.Load() {
		t.Error("no answer went astray")
	}
}

func TestLostObjectsArePutBack(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	s, _, _ := join(t, link)
	problem := load(t, "mlp-tiny")
	e := open(t, problem, link)
	done := begin(t.Context(), e, gaussian(problem, 2, 1))
	await(t, "the run to miss a worker", func() bool { return errors.Is(e.Stalled(), ErrNoWorker) })
	succeed(t, s.js.DeleteKeyValue(t.Context(), bucketName(e.run)))
	serve(t, link, WorkerOptions{})
	succeed(t, <-done)
}

// The copies have other losses, so that the test can tell which counted.
func TestDuplicatedResults(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	s, _, consumer := join(t, link)
	problem := load(t, "mlp-tiny")
	e := openSplit(t, problem, link)
	var answered []address
	for call := range 2 {
		losses, done := make([]float64, 3), make(chan error, 1)
		go func() { done <- e.Evaluate(t.Context(), gaussian(problem, 3, 1), eval.Batch{}, losses) }()
		answer := func(to address, loss float64) {
			body := cases.Must(binary.Append(nil, binary.LittleEndian, loss))(t)
			succeed(t, s.conn.Publish(resultPrefix+e.run, encode(result{address: to}, body)))
		}
		for range losses {
			message, task := take(t, consumer)
			for _, earlier := range answered {
				answer(earlier, -1)
			}
			answer(task.address, float64(10*call+task.First))
			succeed(t, message.Ack())
			answered = append(answered, task.address)
		}
		succeed(t, <-done)
		if first := float64(10 * call); !slices.Equal(losses, []float64{first, first + 1, first + 2}) {
			t.Errorf("call %d has the losses %v", call, losses)
		}
	}
}

func TestDeadWorker(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	s, _, consumer := join(t, link)
	problem := load(t, "mlp-tiny")
	e := openSplit(t, problem, link)
	done := begin(t.Context(), e, gaussian(problem, 4, 1))
	take(t, consumer)
	s.conn.Close()
	await(t, "the run to miss a worker", func() bool { return errors.Is(e.Stalled(), ErrNoWorker) })
	serve(t, link, WorkerOptions{})
	succeed(t, <-done)
	if e.Stalled() != nil {
		t.Error("the run still says that it waits")
	}
}

func TestLongTaskIsDoneOnce(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	problem, tasks := load(t, "mlp-tiny"), new(atomic.Int64)
	e := open(t, problem, link)
	slow := hooked(func(ctx context.Context) error {
		tasks.Add(1)
		err := pause(ctx, ackWait+2*heartbeat)
		if e.Stalled() != nil {
			t.Error("the run says that it has no worker")
		}
		return err
	})
	serve(t, link, slow)
	serve(t, link, slow)
	succeed(t, agree(t.Context(), e, gaussian(problem, 1, 1)))
	if tasks.Load() != 1 {
		t.Errorf("the task was begun %d times", tasks.Load())
	}
}

// stuck returns the options of a worker that stays in each task until that is cancelled, and counts those that it is in.
func stuck(in *atomic.Int64) WorkerOptions {
	return hooked(func(ctx context.Context) error {
		in.Add(1)
		defer in.Add(-1)
		<-ctx.Done()
		return ctx.Err()
	})
}

func TestWorkersThatLeaveAreNoFailures(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	problem, in := load(t, "mlp-tiny"), new(atomic.Int64)
	done := begin(t.Context(), open(t, problem, link), gaussian(problem, 1, 1))
	for range maxAttempts {
		stop := serve(t, link, stuck(in))
		await(t, "the task to begin", func() bool { return in.Load() == 1 })
		stop()
	}
	serve(t, link, WorkerOptions{})
	succeed(t, <-done)
}

func TestCancelledCallFreesItsWorkers(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	_, stream, _ := join(t, link)
	problem, in := load(t, "mlp-tiny"), new(atomic.Int64)
	serve(t, link, stuck(in))
	ctx, cancel := context.WithCancel(t.Context())
	done := begin(ctx, openSplit(t, problem, link), gaussian(problem, 8, 1))
	await(t, "a task to begin", func() bool { return in.Load() == 1 })
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("the call returns %v", err)
	}
	await(t, "the tasks to be dropped", func() bool {
		return in.Load() == 0 && cases.Must(stream.Info(t.Context()))(t).State.Msgs == 0
	})
}

func TestFailingTask(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	problem, failures := load(t, "mlp-tiny"), new(atomic.Int64)
	serve(t, link, hooked(func(context.Context) error {
		if failures.Add(-1) >= 0 { // The cause must not be taken for the worker's own cancellation.
			return fmt.Errorf("the card\nis lost: %w", context.Canceled)
		}
		return nil
	}))
	e := open(t, problem, link)
	failures.Store(maxAttempts)
	refused(t, agree(t.Context(), e, gaussian(problem, 1, 1)), "worker", "the card is lost")
	failures.Store(maxAttempts - 1)
	succeed(t, agree(t.Context(), e, gaussian(problem, 1, 1)))
}

func TestTaskThatKillsItsWorkers(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	_, _, consumer := join(t, link)
	problem := load(t, "mlp-tiny")
	done := begin(t.Context(), open(t, problem, link), gaussian(problem, 1, 1))
	for range maxAttempts {
		message, _ := take(t, consumer)
		succeed(t, message.Nak()) // The server counts this as it does silence.
	}
	serve(t, link, WorkerOptions{})
	refused(t, <-done, "5 workers in a row have died")
}

func TestRunRefusesBadResults(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	s, _, consumer := join(t, link)
	problem := load(t, "mlp-tiny")
	e := open(t, problem, link)
	for version, want := range map[string]string{"nograd/4": `"nograd/4" is not "nograd/3"`, protocol: "malformed"} {
		done := begin(t.Context(), e, gaussian(problem, 1, 1))
		_, task := take(t, consumer)
		task.Protocol = version
		succeed(t, s.conn.Publish(resultPrefix+e.run, encode(result{address: task.address}, make([]byte, 7))))
		refused(t, <-done, want)
	}
}

func TestWorkerRefusesBadTasks(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	s, _, _ := join(t, link)
	serve(t, link, WorkerOptions{})
	results := cases.Must(s.conn.SubscribeSync(resultPrefix + "r"))(t)
	for _, c := range []struct{ task, want string }{
		{"no address, so no answer", ""},
		{`{"protocol":"nograd/4","run":"r","call":7,"count":"of another type"}`, `"nograd/4" is not "nograd/3"`},
		{`{"protocol":"nograd/3","run":"r","call":7,"count":-1}`, "malformed"},
	} {
		succeed(t, s.conn.Publish(taskPrefix+"r.7", []byte(c.task)))
		if c.want != "" {
			r := decodeReply(cases.Must(results.NextMsg(patience))(t).Data)
			if refused(t, r.err, c.want); r.Call != 7 {
				t.Errorf("the answer is for call %d", r.Call)
			}
		}
	}
}

// A file in the place of the server's folder fails every write, as a full disk does.
func TestAServerThatCannotStoreEndsTheCallWithItsFolder(t *testing.T) {
	t.Parallel()
	server, link := listen(t, anyPort, Link{})
	problem := linear(t, 1000, 300, 2)
	e := open(t, problem, server.Link())
	serve(t, link, WorkerOptions{Known: problem})
	succeed(t, agree(t.Context(), e, gaussian(problem, 2, 1)))
	if os.RemoveAll(server.store) != nil {
		t.Skip("this system removes no open file")
	}
	succeed(t, os.WriteFile(server.store, nil, 0o666))
	var err error
	for seed := uint64(2); err == nil && seed < 50; seed++ { // until the server needs a new file
		err = agree(t.Context(), e, gaussian(problem, 2, seed))
	}
	refused(t, err, server.store, "TMPDIR", "not a directory")
}

func TestABrokenWorkerLeavesItsTaskToAnother(t *testing.T) {
	t.Parallel()
	_, link := listen(t, anyPort, Link{})
	problem := load(t, "mlp-tiny")
	done := begin(t.Context(), open(t, problem, link), gaussian(problem, 2, 1))
	for range 10 { // which is more than a task may fail
		if err := Serve(t.Context(), link, hooked(func(context.Context) error { return eval.ErrBroken })); !errors.Is(err, eval.ErrBroken) {
			t.Fatalf("the worker ends with %v", err)
		}
	}
	serve(t, link, WorkerOptions{})
	succeed(t, <-done)
}
