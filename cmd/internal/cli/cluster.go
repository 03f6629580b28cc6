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
	"github.com/nograd-go/nograd/search/run"
)

// clusterFlags belong to a process, not to its run, so the run folder does not keep them.
type clusterFlags struct {
	Listen  *string `group:"Cluster" xor:"cluster" placeholder:"HOST:PORT" help:"Host a NATS server for nograd worker to join. On loopback, only your own workers can join. Beyond it, set NOGRAD_TOKEN."`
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

// evaluators returns a run's evaluators. That of the training data is a cluster, if the flags name one.
func (s session) evaluators(ctx context.Context, compute run.Compute, t *run.Task, abort func(error)) (*run.Evaluators, error) {
	con := s.con
	if s.idle { // This process still scores the results, since it cannot count on a worker at the end.
		compute.Workers, compute.Device = 0, run.Device{}
	}
	e, err := compute.Evaluators(t)
	if err != nil {
		return nil, err
	}
	con.noteAll(compute.Notes(e.Train))
	if s.cluster == (clusterFlags{}) {
		return e, nil
	}
	r := &remote{local: e.Train, abort: abort}
	e.Train, e.Judge = r, r.local
	link, err := r.open(ctx, s.cluster, t.Train)
	if err != nil {
		release(e)
		return nil, err
	}
	if r.server != nil {
		con.note("listening for workers at %v", link)
	}

	ctx, r.stop = context.WithCancel(ctx)
	if !s.idle {
		r.background.Go(func() { r.serve(ctx, con, link, compute, t.Train) })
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
	abort  func(error) // ends the run

	stop       context.CancelFunc
	background sync.WaitGroup
}

// open returns the link that it has used.
func (r *remote) open(ctx context.Context, f clusterFlags, problem *eval.Problem) (cluster.Link, error) {
	link, err := newLink(*cmp.Or(f.Cluster, new("")))
	if err != nil {
		return link, err
	}
	if f.Listen != nil {
		if r.server, err = cluster.Listen(*f.Listen, link); errors.Is(err, cluster.ErrNoToken) {
			return link, fmt.Errorf("%w; expected one in NOGRAD_TOKEN or NOGRAD_TOKEN_FILE", err)
		} else if err != nil {
			return link, err
		}
		link = r.server.Link()
	}
	r.Evaluator, err = cluster.New(ctx, problem, link)
	return link, err
}

// serve works for every run on the server, as any worker does.
func (r *remote) serve(ctx context.Context, con *console, link cluster.Link, compute run.Compute, own *eval.Problem) {
	err := cluster.Serve(ctx, link, cluster.WorkerOptions{
		Known: own, CacheDir: cacheFolder(),
		NewEvaluator: func(p *eval.Problem) (eval.Evaluator, error) {
			if local, ok := r.local.(capable); ok && p == own {
				return lent{local}, nil
			}
			return newBackEnd(con, compute, p)
		},
	})
	if errors.Is(err, eval.ErrBroken) { // That device also judges the results.
		r.abort(err)
	} else if !errors.Is(err, context.Canceled) {
		con.note("leaving all work to others: %v", err)
	}
}

// capable is all that a cluster's tasks may ask of a pool or a card.
type capable interface {
	eval.Prober
	eval.Measurer
}

// lent is an evaluator that its owner closes.
type lent struct{ capable }

func (lent) Close() error { return nil }

// announceWaits says why the run makes no progress, whenever the reason changes.
func (r *remote) announceWaits(ctx context.Context, con *console) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for said := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := ""
		if cause := r.Stalled(); errors.Is(cause, cluster.ErrNoWorker) {
			now = cause.Error() + "; nograd worker --help says how to start one"
		} else if cause != nil {
			now = cause.Error()
		}
		if now != "" && now != said {
			con.note("%s", now)
		}
		said = now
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
