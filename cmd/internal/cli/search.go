package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

type searchCommand struct {
	modelArgument
	runFlags
	paramsFlags `set:"params=The starting vector (default: initial values for this seed)."`
	dataFlags

	Algo       string    `group:"Search" placeholder:"NAME" help:"The strategy: ${algorithms}. By default one that suits the problem, or the first if another of these flags is given."`
	Batch      batchSize `group:"Search" placeholder:"N|all" help:"Samples in an evaluation, drawn afresh each generation (default: all of up to 1,024, else a minibatch)."`
	Population count     `group:"Search" placeholder:"N" help:"Members in a generation, or the passes of nodes (default: the strategy's)."`
	Sigma      positive  `group:"Search" placeholder:"S" help:"The size of the noise (default: the strategy's)."`
	LR         positive  `group:"Search" placeholder:"R" help:"The learning rate (default: the strategy's)."`
	Rank       count     `group:"Search" placeholder:"N" help:"The rank of lowrank's noise in each matrix (default 1)."`
	constraintFlags

	Evals count `group:"Stopping" placeholder:"N" help:"The budget, in loss evaluations (default: 100000, or up to 1000000 for nodes, or none with --time)."`
	stopFlags

	computeFlags
	clusterFlags
}

func (*searchCommand) Help() string {
	return `Writes the recommended vector to RUN/best.npy, its loss on all the training data to RUN/summary.json, and the way there to RUN/history.csv and RUN/curve.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

Example:

	nograd search cnn.yaml --data x.npy --labels y.npy --out run
	nograd search mlp.yaml --data iris.csv --target species --standardize --holdout 0.2 --out run`
}

func (c *searchCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkFolder(); err != nil {
		return err
	}
	loaded, source, err := c.loadModel(con, c.Model, c.Params, c.Seed)
	if err != nil {
		return err
	}
	model, starts, err := c.startingVectors(loaded, con.in, 1)
	if err != nil {
		return err
	}
	config, err := c.config(con, model)
	if err != nil {
		return err
	}
	unnamed := config.Algorithm == "" && config.Rank == 0
	options := run.SearchOptions{Options: c.options(con, c.computeFlags), Limits: c.amend(run.Limits{Evals: int64(c.Evals)}), Batch: int(c.Batch)}
	if config, options, err = run.Choose(model, config, options); err != nil {
		return err
	}
	c.noteStatistics(con, loaded, model)
	task, err := source.load(con, model)
	if err != nil {
		return err
	}
	s, err := run.NewSearch(c.Out, task, append(starts, nil)[0], config, options)
	if err != nil {
		return err
	}
	process := session{con: con, path: filepath.Clean(c.Out), cluster: c.clusterFlags, workers: c.Workers, rewards: model.Rewards()}
	chosen := unnamed && config.Algorithm != ""
	if config = s.Config(); chosen {
		process.chosen = flagsOf(config) + ", chosen for this problem"
	}
	if c.Population != 0 && config.Population != int(c.Population) {
		con.note("using a population of %d, not %d: %s takes members in mirrored pairs", config.Population, c.Population, config.Algorithm)
	}
	return process.search(ctx, s)
}

// flagsOf names the flags that give the same search.
func flagsOf(c search.Config) string {
	flags := "--algo " + c.Algorithm
	if c.Population != 0 {
		flags += fmt.Sprintf(" --population %d", c.Population)
	}
	if c.Sigma != 0 {
		flags += fmt.Sprintf(" --sigma %g", c.Sigma)
	}
	if c.LearningRate != 0 {
		flags += fmt.Sprintf(" --lr %g", c.LearningRate)
	}
	if c.Rank != 0 {
		flags += fmt.Sprintf(" --rank %d", c.Rank)
	}
	return flags
}

func (c *searchCommand) config(con *console, model run.Model) (config search.Config, err error) {
	config = search.Config{
		Algorithm: c.Algo, Population: int(c.Population), Sigma: float64(c.Sigma), LearningRate: float64(c.LR),
		Rank: int(c.Rank), Seed: c.Seed,
	}
	if config.Lower, err = c.Lower.vector("--lower", model); err != nil {
		return config, err
	}
	if config.Upper, err = c.Upper.vector("--upper", model); err != nil {
		return config, err
	}
	config.Frozen, err = c.frozen(con, model)
	return config, err
}

// search runs a search, new or resumed, and reports on it.
func (s *session) search(ctx context.Context, r *run.Search) error {
	ctx, stop := s.begin(ctx)
	defer stop()
	hooks, best := s.hooks(), filepath.Join(s.path, run.BestFile)
	hooks.Curve = func(w io.Writer, h run.History) error {
		return chart.LearningCurve(r.Config().Algorithm, h, s.rewards).WritePNG(w)
	}
	summary, err := r.Run(ctx, hooks)
	if err = s.end(summary.Reason, err, fmt.Sprintf("%s evaluations; %s holds the recommendation", spelling.Count(summary.Evals), best)); err != nil {
		return err
	}
	report := searchTable(summary)
	report.add("strategy", cmp.Or(s.chosen, flagsOf(r.Config())))
	report.add("stopped", r.Explain(summary.Reason))
	report.add("best vector", best)
	if summary.StartLoss != nil && s.rewards {
		report.add("at start", fmt.Sprintf("a return of %.6g", 0-*summary.StartLoss))
	} else if summary.StartLoss != nil {
		report.add("at start", fmt.Sprintf("a loss of %.6g", *summary.StartLoss))
	}
	if summary.ConstantLoss != nil {
		constant := fmt.Sprintf("a loss of %.6g", *summary.ConstantLoss)
		if summary.ConstantTestLoss != nil {
			constant += fmt.Sprintf(", a test loss of %.6g", *summary.ConstantTestLoss)
		}
		if summary.ConstantAccuracy != nil {
			constant += fmt.Sprintf(", a test accuracy of %.1f%%", 100**summary.ConstantAccuracy)
		}
		report.add("a constant", constant)
	}
	if err := report.write(s.con.out); err != nil {
		return err
	}
	for _, warning := range summary.Warnings {
		s.con.note("warning: %s", withFlags(warning.Err()))
	}
	s.noteUnchanged(summary.Unchanged)
	return nil
}

func searchTable(s run.SearchSummary) (t table) {
	loss := fmt.Sprintf("%.6g", s.Loss)
	noise := ""
	if s.Episodes > 0 {
		noise = fmt.Sprintf(" ± %.2g, on %s fresh episodes", s.StandardError, spelling.Count(s.Episodes))
	}
	if s.Return != nil {
		t.add("return", fmt.Sprintf("%.6g", *s.Return)+noise)
		noise = ""
	}
	t.add("loss", loss+noise)
	t.addScore(s.Score)
	t.addRate(s.Evals, s.Seconds)
	return t
}
