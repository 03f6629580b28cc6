package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/mcmc"
	"github.com/nograd-go/nograd/search/run"
)

// maxImpliedChains keeps a file of draws, given as --params by mistake, from starting a chain for each.
const maxImpliedChains = 1024

// newRunFlags are what search and sample have in common.
type newRunFlags struct {
	modelArgument
	Out string `required:"" placeholder:"RUN" help:"The folder for the results, which must be new or empty."`
	paramsFlags
	dataFlags
	clusterFlags
	Lower bound `group:"Parameters" placeholder:"V|FILE.npy" help:"The least value of every parameter, or a vector with one for each."`
	Upper bound `group:"Parameters" placeholder:"V|FILE.npy" help:"The greatest, likewise."`

	request run.Request
}

func (f *newRunFlags) optionsOf(kind run.Kind) option.Set {
	return slices.Concat(option.Of(&f.source).For("task"), option.Of(&f.request).For(string(kind)))
}

type searchCommand struct {
	newRunFlags `set:"params=The starting vector (default: initial values for this seed)."`
	Sigmas      bound `group:"Search" placeholder:"FILE.npy" help:"In place of --sigma: a vector with one for each parameter, in its own units."`
}

func (c *searchCommand) options() option.Set { return c.optionsOf(run.Searching) }

func (*searchCommand) Help() string {
	return `Writes the recommended vector to RUN/best.npy, its loss on all the training data to RUN/summary.json, and the way there to RUN/history.csv and RUN/curve.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

It chooses a strategy and settings that suit the problem, and each flag overrides one of those. The strategies are ` + strings.Join(search.Algorithms().Names(), ", ") + `.

Example:

	nograd search cnn.yaml --data x.npy --labels y.npy --out run
	nograd search mlp.yaml --data iris.csv --target species --standardize --holdout 0.2 --out run`
}

func (c *searchCommand) Run(ctx context.Context, con *console) error {
	model, err := c.readStart(con, 1)
	if err != nil {
		return err
	}
	if c.request.Sigmas, err = c.Sigmas.vector("--sigmas", model); err != nil {
		return err
	}
	return c.start(ctx, con, model)
}

type sampleCommand struct {
	newRunFlags `set:"params=The starting vector, or one for each chain (default: initial values for this seed)."`
}

func (c *sampleCommand) options() option.Set { return c.optionsOf(run.Sampling) }

func (*sampleCommand) Help() string {
	return `Draws vectors from the Bayesian posterior, for a loss that is a negative log-likelihood, and goes on until the chains have mixed. With --beta, the density is exp(-beta * loss) times any prior. The samplers are ` + strings.Join(mcmc.Algorithms().Names(), ", ") + `.

Writes RUN/draws.npy (chains x draws x parameters), their losses to RUN/loss.npy, and how well the chains have mixed to RUN/summary.json, RUN/trace.png and RUN/corner.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

Example:

	nograd sample mlp.yaml --data houses.csv --target price --standardize --out run
	nograd sample cnn.yaml --data x.npy --labels y.npy --beta 2048 --prior-std 1 --coords 1 --steps 1e6 --thin 1000 --out run`
}

func (c *sampleCommand) Run(ctx context.Context, con *console) error {
	c.request.Kind = run.Sampling
	model, err := c.readStart(con, cmp.Or(c.request.Chains.Chains, maxImpliedChains))
	if err != nil {
		return err
	}
	return c.start(ctx, con, model)
}

// readStart returns the model, and gives the request up to most starting vectors. It first checks the folder.
func (f *newRunFlags) readStart(con *console, most int) (model run.Model, err error) {
	if err := checkFolder(f.Out); err != nil {
		return model, err
	}
	loaded, err := f.loadModel(f.Model, f.Params)
	if err != nil {
		return model, err
	}
	model, f.request.Starts, err = f.startingVectors(loaded, con.in, most)
	if err == nil && model.Model != loaded.Model {
		con.note("the batch norms take their statistics from --params, so use the results with %s", filepath.Join(f.Out, run.ModelFile))
	}
	return model, err
}

// start refuses a bad request before it reads the data.
func (f *newRunFlags) start(ctx context.Context, con *console, model run.Model) error {
	var lowerErr, upperErr error
	f.request.Lower, lowerErr = f.Lower.vector("--lower", model)
	f.request.Upper, upperErr = f.Upper.vector("--upper", model)
	if err := cmp.Or(lowerErr, upperErr); err != nil {
		return err
	}
	f.request.Arguments = withoutClusterFlags(con.args)
	if _, err := f.request.Resolve(&run.Task{Model: model}); err != nil {
		return err
	}
	task, err := f.loadTask(con, model)
	if err != nil {
		return err
	}
	r, err := run.New(f.Out, task, f.request)
	if err != nil {
		return err
	}
	s := session{con: con, cluster: f.clusterFlags, idle: con.gaveNoWorkers(f.request.Workers), task: task}
	s.chose = f.request.Search.Algorithm+f.request.Chains.Algorithm == ""
	return s.runAndReport(ctx, r, filepath.Clean(f.Out))
}

// checkFolder comes before any input is read.
func checkFolder(path string) error {
	if _, err := run.Open(path); err == nil {
		return fmt.Errorf("%s: already holds a run; expected a new or empty folder (nograd resume goes on with a run)", path)
	}
	return run.CheckFolder(path)
}

type resumeCommand struct {
	Folder string `arg:"" name:"run" help:"The run's folder."`
	clusterFlags

	changes run.Request
	moved   run.Files
}

func (c *resumeCommand) options() option.Set {
	return slices.Concat(option.Of(&c.changes).For("resume"), option.Of(&c.moved))
}

func (*resumeCommand) Help() string {
	return `With no flags, the run ends as if it had never stopped: every default is the run's own setting. A flag replaces that from now on, and "none" lifts --stop-loss, --time or --patience. The data must be the same as before, but the flags for it can say where it has moved.

Example:

	nograd resume run --evals 5e5
	nograd resume chains --steps 1e6`
}

func (c *resumeCommand) Run(ctx context.Context, con *console) error {
	folder, err := run.Open(c.Folder)
	if err != nil {
		return err
	}
	task, err := folder.Task(c.moved)
	if err != nil {
		return err
	}
	con.noteAll(task.Notes)
	s := session{con: con, cluster: c.clusterFlags, idle: con.gaveNoWorkers(c.changes.Workers), task: task}
	c.changes.Zeros = slices.DeleteFunc(c.changes.Zeros, func(name string) bool { return name == "Workers" }) // That is for this process alone.
	r, err := folder.Resume(task, c.changes)
	if err != nil {
		return err
	}
	return s.runAndReport(ctx, r, folder.Path())
}
