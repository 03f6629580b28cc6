package cli

import (
	"context"

	"github.com/nograd-go/nograd/search"
)

const commandSearch = "search"

type searchCommand struct {
	modelArgument
	runFlags
	paramsFlags `set:"params=The starting vector (default: what init writes for this seed)."`
	dataFlags

	Algo       string    `group:"Search" placeholder:"NAME" help:"The strategy: ${algorithms}. The first is the default."`
	Batch      batchSize `group:"Search" placeholder:"N|all" help:"Samples in an evaluation, drawn afresh each generation (default: all of up to 1,024, else a minibatch)."`
	Population count     `group:"Search" placeholder:"N" help:"Members in a generation (default: the strategy's)."`
	Sigma      positive  `group:"Search" placeholder:"S" help:"The size of the noise (default: the strategy's)."`
	LR         positive  `group:"Search" placeholder:"R" help:"The learning rate (default: the strategy's)."`
	constraintFlags

	Evals count `group:"Stopping" default:"100000" placeholder:"N" help:"The budget, in loss evaluations (default ${default})."`
	stopFlags

	computeFlags
	clusterFlags
}

func (*searchCommand) Help() string {
	return `Writes the recommended vector to RUN/best.npy, its loss on all the training data to RUN/summary.json, and the way there to RUN/history.csv and RUN/curve.png. After Ctrl-C or a kill, nograd resume goes on from the last checkpoint.

Example:

	nograd search cnn.yaml --data x.npy --labels y.npy --evals 2e5 --out run
	nograd search mlp.yaml --data iris.csv --target species --standardize --holdout 0.2 --out run`
}

// searchSettings is the content of a search's settings.json.
type searchSettings struct {
	runSettings
	searchLimits
	Batch int `json:"batch"`

	// These are for the reader: resume takes them from the checkpoint.
	search.Config
}

func (c *searchCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkFolder(); err != nil {
		return err
	}
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	starts, err := c.startingVectors(model, c.Seed, con.in, 1)
	if err != nil {
		return err
	}
	config, err := c.config(model)
	if err != nil {
		return err
	}
	modelText, err := c.runModelText(con, model, c.Out)
	if err != nil {
		return err
	}
	task, err := c.loadTask(con, model, c.Params, c.Seed)
	if err != nil {
		return err
	}
	samples := task.train.Data().Len()
	batch := search.Options{Batch: int(c.Batch)}.BatchSize(samples)
	config.Noiseless = batch == samples
	strategy, err := search.New(starts[0], config)
	if err != nil {
		return err
	}
	if config = strategy.Config(); c.Population != 0 && config.Population != int(c.Population) {
		con.note("using a population of %d, not %d: %s takes members in mirrored pairs", config.Population, c.Population, config.Algorithm)
	}
	evaluators, err := c.runEvaluators(ctx, con, c.computeFlags, task)
	if err != nil {
		return err
	}
	defer evaluators.close()
	settings := searchSettings{
		runSettings:  c.newSettings(commandSearch, modelText, c.dataSettings(task), c.computeFlags),
		searchLimits: c.amend(searchLimits{Evals: int64(c.Evals)}),
		Batch:        batch,
		Config:       config,
	}

	ctx, stop := interruptible(ctx)
	defer stop()
	folder, err := c.claimFolder(con, modelText, strategy.Save, historyFile)
	if err != nil {
		return err
	}
	defer folder.close()
	return searchRun{folder, settings, strategy}.run(ctx, con, evaluators)
}

func (c *searchCommand) config(model namedModel) (config search.Config, err error) {
	config = search.Config{
		Algorithm: c.Algo, Population: int(c.Population), Sigma: float64(c.Sigma), LearningRate: float64(c.LR),
		Seed: c.Seed, Scale: search.Scales(model.Model),
	}
	if config.Lower, err = c.Lower.vector("--lower", model); err != nil {
		return config, err
	}
	if config.Upper, err = c.Upper.vector("--upper", model); err != nil {
		return config, err
	}
	config.Frozen, err = c.frozen(model)
	return config, err
}
