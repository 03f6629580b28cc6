package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/cluster"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

type workerCommand struct {
	Cluster string `required:"" placeholder:"URL" help:"The NATS server, such as nats://host:4222."`

	compute run.Compute
}

func (c *workerCommand) options() option.Set { return option.Of(&c.compute) }

func (*workerCommand) Help() string {
	return `Evaluates for every run on the server, until Ctrl-C or SIGTERM. It needs no files, and may start before the server does. The token comes from NOGRAD_TOKEN or NOGRAD_TOKEN_FILE. For a run of your own on loopback, it finds the token itself; see docs/cluster.md.

Example:

	nograd worker --cluster nats://first:4222`
}

func (c *workerCommand) Run(ctx context.Context, con *console) error {
	link, err := newLink(c.Cluster)
	if err == nil {
		err = tryDevice(c.compute)
	}
	if err != nil {
		return err
	}
	options := cluster.WorkerOptions{
		NewEvaluator: func(p *eval.Problem) (eval.Evaluator, error) { return newBackEnd(con, c.compute, p) },
		CacheDir:     cacheFolder(),
		Log:          con.note,
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	if err := cluster.Serve(ctx, link, options); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil // To be stopped is a worker's only good end.
}

// tryDevice keeps a worker that could evaluate nothing from joining, and failing other people's runs.
func tryDevice(compute run.Compute) error {
	if !compute.Device.CUDA {
		return nil
	}
	task, err := demoTask()
	if err != nil {
		return err
	}
	card, err := compute.BackEnd(task.Train)
	release(card)
	return err
}

func newBackEnd(con *console, compute run.Compute, problem *eval.Problem) (run.BackEnd, error) {
	backEnd, err := compute.BackEnd(problem)
	con.noteAll(compute.Notes(backEnd))
	return backEnd, err
}

// cacheFolder is empty, for no cache, if the user has no such folder.
func cacheFolder() string {
	folder, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "nograd")
}
