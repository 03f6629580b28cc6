package cli

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
)

type resumeCommand struct {
	Folder          string   `arg:"" name:"run" help:"The run's folder."`
	CheckpointEvery duration `placeholder:"D" help:"The time between checkpoints."`

	Evals count `group:"Stopping" placeholder:"N" help:"For a search: a new budget, which counts the evaluations already made."`
	Steps count `group:"Stopping" placeholder:"N" help:"For a sampler: a new total of steps after warm-up."`
	stopFlags

	movedFlags

	Workers threads  `group:"Compute" placeholder:"N" help:"Threads to evaluate on."`
	Device  *device  `group:"Compute" placeholder:"cpu|cuda[:N]" help:"Where to evaluate."`
	Memory  byteSize `group:"Compute" placeholder:"SIZE" help:"The budget for workspaces and caches, or for a card, such as 500MB."`

	clusterFlags
}

func (*resumeCommand) Help() string {
	return `With no flags, the run ends as if it had never stopped. A flag replaces the run's setting from now on, and "none" lifts --stop-loss, --time or --patience. The data must be the same as before.

Example:

	nograd resume run --evals 5e5
	nograd resume chains --steps 1e6`
}

func (c *resumeCommand) Run(ctx context.Context, con *console) error {
	folder, err := reopenFolder(con, c.Folder)
	if err != nil {
		return err
	}
	defer folder.close()
	settings, err := folder.loadSettings()
	if err != nil {
		return err
	}
	switch settings.Command {
	case commandSearch:
		return c.resumeSearch(ctx, con, folder)
	case commandSample:
		return c.resumeSample(ctx, con, folder)
	default:
		return fmt.Errorf("%s: has the command %q; expected %s or %s", folder.file(settingsFile), settings.Command, commandSearch, commandSample)
	}
}

// reload loads a run's model and data, and brings its settings up to date with the flags.
func (c *resumeCommand) reload(folder *runFolder, s *runSettings) (task, error) {
	s.Workers, s.Memory = cmp.Or(max(0, int(c.Workers)), s.Workers), cmp.Or(int64(c.Memory), s.Memory)
	s.Device, s.CheckpointEvery = *cmp.Or(c.Device, &s.Device), cmp.Or(c.CheckpointEvery, s.CheckpointEvery)
	model, err := folder.loadModel(*s)
	if err != nil {
		return task{}, err
	}
	return s.reloadTask(model, c.movedFlags)
}

// compute adds --workers 0, which like a cluster is not among a run's settings.
func (c *resumeCommand) compute(s runSettings) computeFlags {
	flags := s.compute()
	flags.Workers = cmp.Or(c.Workers, flags.Workers)
	return flags
}

func (c *resumeCommand) resumeSearch(ctx context.Context, con *console, folder *runFolder) error {
	if c.Steps != 0 {
		return fmt.Errorf("%s: is a search, which has no --steps; expected --evals", folder.path)
	}
	var before searchSettings
	if err := folder.loadJSON(settingsFile, &before); err != nil {
		return err
	}
	strategy, err := search.Load(folder.file(checkpointFile))
	if err != nil {
		return err
	}
	r := searchRun{folder, before, strategy}
	r.settings.searchLimits = c.amend(before.searchLimits)
	r.settings.Evals = cmp.Or(int64(c.Evals), before.Evals)
	if c.Evals != 0 && int64(c.Evals) < strategy.Evals() {
		return fmt.Errorf("%s: has made %s evaluations; expected --evals, which is the total, to be at least that", folder.path, grouped(strategy.Evals()))
	}
	task, err := c.reload(folder, &r.settings.runSettings)
	if err != nil {
		return err
	}

	if summary, ok := r.finished(); ok && reflect.DeepEqual(r.settings.searchLimits, before.searchLimits) {
		return reportAgain(con, folder, before, r.settings, func() error { return r.report(con, summary) })
	}

	evaluators, err := c.runEvaluators(ctx, con, c.compute(r.settings.runSettings), task)
	if err != nil {
		return err
	}
	defer evaluators.close()
	ctx, stop := interruptible(ctx)
	defer stop()
	return r.run(ctx, con, evaluators)
}

func (c *resumeCommand) resumeSample(ctx context.Context, con *console, folder *runFolder) error {
	if c.Evals != 0 || c.stopFlags != (stopFlags{}) {
		return fmt.Errorf("%s: is a sampler's run, which has no --evals, --time, --stop-loss or --patience; expected --steps", folder.path)
	}
	var before sampleSettings
	if err := folder.loadJSON(settingsFile, &before); err != nil {
		return err
	}
	sampler, err := mcmc.Load(folder.file(checkpointFile))
	if err != nil {
		return err
	}
	r := sampleRun{folder, before, sampler}
	r.settings.Steps = cmp.Or(int64(c.Steps), before.Steps)
	if err := checkSteps(sampler, r.settings.Steps); err != nil {
		return fmt.Errorf("%s: %w", folder.path, err)
	}
	task, err := c.reload(folder, &r.settings.runSettings)
	if err != nil {
		return err
	}
	if summary, ok := r.finished(); ok {
		return reportAgain(con, folder, before, r.settings, func() error { return r.report(con, summary) })
	}

	evaluators, err := c.runEvaluators(ctx, con, c.compute(r.settings.runSettings), task)
	if err != nil {
		return err
	}
	defer evaluators.close()
	ctx, stop := interruptible(ctx)
	defer stop()
	return r.run(ctx, con, evaluators)
}

// reportAgain is all that a finished run needs, but for saving any settings that have changed.
func reportAgain(con *console, folder *runFolder, before, settings any, report func() error) error {
	if !reflect.DeepEqual(settings, before) {
		if err := folder.saveJSON(settingsFile, settings); err != nil {
			return err
		}
	}
	if err := report(); err != nil {
		return err
	}
	con.note("%s had already finished, so its results are unchanged", folder.path)
	return nil
}

// finished returns the summary, if the search came to its end and all its results are there.
func (r searchRun) finished() (summary searchSummary, ok bool) {
	ok = r.folder.loadJSON(summaryFile, &summary) == nil && summary.Evals == r.strategy.Evals() &&
		summary.Reason != reasonInterrupted && summary.Reason != reasonFailed &&
		r.folder.holds(bestFile) && r.folder.holds(curveFile)
	return summary, ok
}
