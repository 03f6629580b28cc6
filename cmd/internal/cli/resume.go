package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/search/run"
)

type resumeCommand struct {
	Folder          string   `arg:"" name:"run" help:"The run's folder."`
	CheckpointEvery duration `placeholder:"D" help:"The time between checkpoints."`

	Evals count `group:"Stopping" placeholder:"N" help:"For a search: a new budget, which counts the evaluations already made."`
	Steps count `group:"Stopping" placeholder:"N" help:"For a sampler: a new total of steps after warm-up."`
	stopFlags

	movedFlags

	Workers threads     `group:"Compute" placeholder:"N" help:"Threads to evaluate on."`
	Device  *run.Device `group:"Compute" placeholder:"cpu|cuda[:N]" help:"Where to evaluate."`
	Memory  byteSize    `group:"Compute" placeholder:"SIZE" help:"The budget for workspaces and caches, or for a card, such as 500MB."`

	clusterFlags
}

func (*resumeCommand) Help() string {
	return `With no flags, the run ends as if it had never stopped. A flag replaces the run's setting from now on, and "none" lifts --stop-loss, --time or --patience. The data must be the same as before.

Example:

	nograd resume run --evals 5e5
	nograd resume chains --steps 1e6`
}

// movedFlags give new places for a run's data.
type movedFlags struct {
	Data       string `group:"Data that has moved" placeholder:"X" help:"Where the inputs are now."`
	Labels     string `group:"Data that has moved" placeholder:"Y" help:"Where the labels are now."`
	TestData   string `group:"Data that has moved" placeholder:"X" help:"Where the held-out inputs are now."`
	TestLabels string `group:"Data that has moved" placeholder:"Y" help:"Where their labels are now."`
}

func (c *resumeCommand) Run(ctx context.Context, con *console) error {
	folder, err := run.Open(c.Folder)
	if err != nil {
		return err
	}
	switch sampling := folder.Kind() == run.Sampling; {
	case !sampling && c.Steps != 0:
		return fmt.Errorf("%s: is a search, which has no --steps; expected --evals", folder.Path())
	case sampling && (c.Evals != 0 || c.stopFlags != stopFlags{}):
		return fmt.Errorf("%s: is a sampler's run, which has no --evals, --time, --stop-loss or --patience; expected --steps", folder.Path())
	}
	task, err := folder.Task(run.Files(c.movedFlags))
	if err != nil {
		return err
	}
	con.noteAll(task.Notes)
	s := &session{con: con, path: folder.Path(), cluster: c.clusterFlags, workers: c.Workers, rewards: task.Model.Rewards()}
	if folder.Kind() == run.Sampling {
		chains, err := folder.ResumeChains(task)
		if err != nil {
			return err
		}
		chains.Options, chains.Steps = c.options(chains.Options), cmp.Or(int64(c.Steps), chains.Steps)
		return s.sample(ctx, chains)
	}
	search, err := folder.ResumeSearch(task)
	if err != nil {
		return err
	}
	search.Evals = cmp.Or(int64(c.Evals), search.Evals)
	search.Options, search.Limits = c.options(search.Options), c.amend(search.Limits)
	return s.search(ctx, search)
}

// options returns a run's options, with those of the flags in their place.
func (c *resumeCommand) options(o run.Options) run.Options {
	o.Workers, o.Memory = cmp.Or(max(0, int(c.Workers)), o.Workers), cmp.Or(int64(c.Memory), o.Memory)
	o.Device, o.CheckpointEvery = *cmp.Or(c.Device, &o.Device), cmp.Or(time.Duration(c.CheckpointEvery), o.CheckpointEvery)
	return o
}
