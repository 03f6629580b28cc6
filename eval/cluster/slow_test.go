package cluster

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/testkit/cases"
)

// A trickle is the slowest link that the manual allows, in both directions. What waits for it lies in the buffers of its sockets.
type trickle struct{ address string }

func (l trickle) InProcessConn() (net.Conn, error) {
	relay, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	far, err := net.Dial("tcp", l.address)
	if err != nil {
		return nil, err
	}
	go func() {
		defer func() { _ = relay.Close() }()
		if near, err := relay.Accept(); err == nil {
			go drip(far, near)
			drip(near, far)
		}
	}()
	return net.Dial("tcp", relay.Addr().String())
}

func drip(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	buffer := make([]byte, 4000)
	for {
		n, err := from.Read(buffer)
		time.Sleep(time.Duration(n) * 10 * time.Second / (256 << 10))
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}

// Each case has something that takes longer than ackWait to cross the link. They only wait, so they all run at once.
func TestAWorkerOnASlowLinkKeepsItsTask(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	try := func(name string, problem *eval.Problem, call func(context.Context, *Evaluator) error) {
		all.Go(func() { t.Run(name, func(t *testing.T) { callOverTrickle(t, problem, call) }) })
	}
	try("a member in one part", linear(t, 399, 100, 2), oneRow)
	try("a member with a full part", linear(t, 659, 100, 2), oneRow)
	try("losses", linear(t, 1, 1, 1), func(ctx context.Context, e *Evaluator) error {
		return agree(ctx, e, gaussian(e.problem, 20_000, 1))
	})
	try("a gradient estimate", linear(t, 349, 100, 2), func(ctx context.Context, e *Evaluator) error {
		var slopes [2][]float32
		for i, prober := range []eval.Prober{e, cases.Must(eval.NewPool(e.problem, 1))(t)} {
			estimator := cases.Must(prober.NewEstimator(nil, 4))(t)
			probe := eval.Probe{Params: e.problem.Model().Init(1), Steps: slices.Repeat([]float32{0.01}, estimator.Sites())}
			slopes[i] = make([]float32, e.Dim())
			if _, err := estimator.Estimate(ctx, probe, slopes[i]); err != nil {
				return err
			}
		}
		if !slices.Equal(slopes[0], slopes[1]) {
			t.Error("the estimate differs from a pool's")
		}
		return nil
	})
	all.Wait()
}

func oneRow(ctx context.Context, e *Evaluator) error {
	return agree(ctx, e, eval.NewRows(1, e.Dim(), e.problem.Model().Init(1)))
}

// callOverTrickle makes a call of one task. It fails if the server takes the task from the slow worker and offers it to another.
func callOverTrickle(t *testing.T, problem *eval.Problem, call func(context.Context, *Evaluator) error) {
	_, link := listen(t, anyPort, Link{})
	_, _, consumer := join(t, link)
	e := open(t, problem, link)
	link.embedded = trickle{hostPort(link)}
	serve(t, link, WorkerOptions{Known: problem})

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		done <- call(ctx, e)
		cancel()
	}()
	await(t, "the worker to take the task", func() bool { return cases.Must(consumer.Info(t.Context()))(t).Delivered.Consumer > 0 })
	// A first delivery is a harmless copy, which the run sends if the worker's acknowledgement overtakes its result.
	for ctx.Err() == nil {
		task, err := consumer.Next(jetstream.FetchContext(ctx))
		if err == nil && cases.Must(task.Metadata())(t).NumDelivered > 1 {
			t.Error("the worker has lost its task")
			cancel()
		}
	}
	succeed(t, <-done)
}
