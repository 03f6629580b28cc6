package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/cluster"
)

// clusterFlags belong to a process, not to its run, so the run folder does not keep them.
type clusterFlags struct {
	Listen  *string `group:"Cluster" xor:"cluster" placeholder:"HOST:PORT" help:"Host a NATS server for nograd worker to join. Beyond loopback it needs NOGRAD_TOKEN."`
	Cluster *string `group:"Cluster" xor:"cluster" placeholder:"URL" help:"Evaluate through this NATS server. With either flag, --workers 0 leaves all work to others."`
}

// withoutClusterFlags returns the arguments but for those flags and their values.
func withoutClusterFlags(args []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		switch name, _, joined := strings.Cut(args[i], "="); {
		case name != "--listen" && name != "--cluster":
			kept = append(kept, args[i])
		case !joined:
			i++
		}
	}
	return kept
}

// runEvaluators returns a run's evaluators. That of the training data is a cluster, if the flags name one.
func (f clusterFlags) runEvaluators(ctx context.Context, con *console, compute computeFlags, t task) (e evaluators, err error) {
	if f == (clusterFlags{}) {
		return compute.newEvaluators(con, t)
	}
	link, err := newLink(*cmp.Or(f.Cluster, new("")))
	if err != nil {
		return e, err
	}
	if compute.Workers == noThreads {
		e, err = compute.heldOutEvaluators(t, compute.Memory/2)
	} else {
		e, err = compute.newEvaluators(con, t)
	}
	if err != nil {
		return e, err
	}
	r := &remote{local: e.train}
	e.train = r
	if link, err = r.open(ctx, f.Listen, link, t.train); err != nil {
		e.close()
		return evaluators{}, err
	}
	if r.server != nil {
		con.note("listening for workers at %v", link)
	}

	ctx, r.stop = context.WithCancel(ctx)
	if r.local != nil {
		r.background.Go(func() { r.serve(ctx, con, link, compute, t.train) })
	}
	if !canRedraw(con.err) { // Otherwise the progress line says it.
		r.background.Go(func() { r.announceWaits(ctx, con) })
	}
	return e, nil
}

// A remote is a cluster, with the server and the worker that this process may add to it.
type remote struct {
	*cluster.Evaluator
	server *cluster.Server
	local  eval.Evaluator

	stop       context.CancelFunc
	background sync.WaitGroup
}

// open returns the link that it has used.
func (r *remote) open(ctx context.Context, listen *string, link cluster.Link, problem *eval.Problem) (_ cluster.Link, err error) {
	ctx, stop := interruptible(ctx) // The server has files to remove.
	defer stop()
	if listen != nil {
		if r.server, err = cluster.Listen(*listen, link); errors.Is(err, cluster.ErrNoToken) {
			return link, fmt.Errorf("%w; expected one in NOGRAD_TOKEN or NOGRAD_TOKEN_FILE", err)
		} else if err != nil {
			return link, err
		}
		link = r.server.Link()
	}
	if r.Evaluator, err = cluster.New(ctx, problem, link); errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	return link, err
}

// serve works for every run on the server, as any worker does.
func (r *remote) serve(ctx context.Context, con *console, link cluster.Link, compute computeFlags, own *eval.Problem) {
	err := cluster.Serve(ctx, link, cluster.WorkerOptions{
		Known: own, CacheDir: cacheFolder(),
		NewEvaluator: func(p *eval.Problem) (eval.Evaluator, error) {
			if p == own {
				return lent{r.local}, nil
			}
			return compute.newEvaluator(con, p)
		},
	})
	if !errors.Is(err, context.Canceled) {
		con.note("leaving all work to others: %v", err)
	}
}

// lent is an evaluator that its owner closes.
type lent struct{ eval.Evaluator }

func (lent) Close() error { return nil }

const waitingStatus = "waiting for a worker"

func (r *remote) announceWaits(ctx context.Context, con *console) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for said := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		waiting := r.Waiting()
		if waiting && !said {
			con.note("%s, or for the server; nograd worker --help says how to start one", waitingStatus)
		}
		said = waiting
	}
}

// Close closes whatever has been opened, the server last.
func (r *remote) Close() (err error) {
	if r.stop != nil {
		r.stop()
		r.background.Wait()
	}
	release(r.local)
	if r.Evaluator != nil {
		err = r.Evaluator.Close()
	}
	if r.server != nil {
		err = errors.Join(err, r.server.Close())
	}
	return err
}
