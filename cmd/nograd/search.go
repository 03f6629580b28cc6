package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search"
)

type searchCommand struct {
	modelArgument
	runFlags
	paramsFlags `set:"params=The starting vector (default: what init writes for this seed)."`
	dataFlags

	Algo       string    `group:"Search" placeholder:"NAME" help:"The strategy: ${algorithms}. The first is the default."`
	Evals      count     `group:"Search" default:"100000" placeholder:"N" help:"The budget, in loss evaluations (default ${default})."`
	Batch      batchSize `group:"Search" placeholder:"N|all" help:"Samples in an evaluation, drawn afresh each generation (default: all of up to 1,024, else a minibatch)."`
	Population count     `group:"Search" placeholder:"N" help:"Members in a generation (default: the strategy's)."`
	Sigma      positive  `group:"Search" placeholder:"S" help:"The size of the noise (default: the strategy's)."`
	LR         positive  `group:"Search" placeholder:"R" help:"The learning rate (default: the strategy's)."`

	computeFlags
}

func (*searchCommand) Help() string {
	return `Writes the recommended vector to RUN/best.npy, and its loss on all the training data to RUN/summary.json. Ctrl-C stops the search and keeps the vector.

Example:

	nograd search cnn.yaml --data x.npy --labels y.npy --evals 2e5 --out run`
}

// searchSettings is the content of settings.json.
type searchSettings struct {
	Arguments    []string `json:"arguments"`
	Algorithm    string   `json:"algorithm"`
	Population   int      `json:"population"`
	Sigma        float64  `json:"sigma"`
	LearningRate float64  `json:"lr"`
	Seed         uint64   `json:"seed"`
}

// searchSummary is the content of summary.json.
type searchSummary struct {
	Loss jsonFloat `json:"loss"`
	testScore
	Evals       int64         `json:"evals"`
	Generations int64         `json:"generations"`
	Seconds     float64       `json:"seconds"`
	Reason      search.Reason `json:"reason"`
}

// The reasons for stopping that package search reports as errors.
const (
	reasonInterrupted search.Reason = "interrupted"
	reasonFailed      search.Reason = "failed"
)

func (c *searchCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkFolder(); err != nil {
		return err
	}
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	strategy, err := c.newStrategy(con, model)
	if err != nil {
		return err
	}
	task, err := c.loadTask(model)
	if err != nil {
		return err
	}
	evaluators, err := c.newEvaluators(task)
	if err != nil {
		return err
	}
	defer evaluators.close()
	return c.searchAndSave(ctx, con, evaluators, strategy)
}

func (c *searchCommand) newStrategy(con *console, model namedModel) (*search.Strategy, error) {
	start, err := c.startingVector(model, c.Seed, con.in)
	if err != nil {
		return nil, err
	}
	strategy, err := search.New(start, search.Config{
		Algorithm: c.Algo, Population: int(c.Population), Sigma: float64(c.Sigma), LearningRate: float64(c.LR), Seed: c.Seed,
	})
	if err != nil {
		return nil, err
	}
	if config := strategy.Config(); c.Population != 0 && config.Population != int(c.Population) {
		con.note("using a population of %d, not %d: %s takes members in mirrored pairs", config.Population, c.Population, config.Algorithm)
	}
	return strategy, nil
}

func (c *searchCommand) searchAndSave(ctx context.Context, con *console, e evaluators, strategy *search.Strategy) error {
	ctx, stop := interruptible(ctx)
	defer stop()
	config := strategy.Config()
	folder, err := c.claimFolder(searchSettings{
		Arguments: os.Args[1:], Algorithm: config.Algorithm, Population: config.Population,
		Sigma: config.Sigma, LearningRate: config.LearningRate, Seed: config.Seed,
	})
	if err != nil {
		return err
	}

	best, summary, failure := runSearch(ctx, con, e.train, strategy, search.Options{Evals: int64(c.Evals), Batch: int(c.Batch)})
	if best == nil { // The options were refused.
		folder.abandon()
		return failure
	}
	if err := folder.saveVector(bestFile, best); err != nil {
		return err
	}
	if failure == nil {
		summary.testScore, failure = e.score(ctx, best)
	}
	if failure != nil {
		summary.Reason = reasonFailed
		if ctx.Err() != nil {
			summary.Reason, failure = reasonInterrupted, errInterrupted
		}
	}
	if err := folder.saveJSON(summaryFile, summary); err != nil {
		return err
	}
	if failure != nil {
		return fmt.Errorf("%w; %s holds the recommendation after %s evaluations", failure, folder.file(bestFile), grouped(summary.Evals))
	}
	report := summary.table()
	report.add("best vector", folder.file(bestFile))
	return report.write(con.out)
}

// runSearch is [search.Run], timed, and with a progress bar if messages go to a terminal.
func runSearch(ctx context.Context, con *console, evaluator eval.Evaluator, strategy *search.Strategy, options search.Options) (best []float32, summary searchSummary, err error) {
	if bar := newProgressBar(con.err, options.Evals); bar != nil {
		defer bar.close()
		options.OnGeneration = func(p search.Progress) error {
			bar.update(p.Evals, p.Elapsed, p.Loss)
			return nil
		}
	}
	start := time.Now()
	result, err := search.Run(ctx, evaluator, strategy, options)
	return result.Best, searchSummary{
		Loss: jsonFloat(result.Loss), Evals: result.Evals, Generations: result.Generations,
		Seconds: time.Since(start).Seconds(), Reason: result.Reason,
	}, err
}

func (s searchSummary) table() table {
	var t table
	t.add("loss", fmt.Sprintf("%.6g", s.Loss))
	if s.TestLoss != nil {
		t.add("test loss", fmt.Sprintf("%.6g", *s.TestLoss))
	}
	if s.TestAccuracy != nil {
		t.add("test accuracy", fmt.Sprintf("%.1f%%", *s.TestAccuracy*100))
	}
	rate := float64(s.Evals) / max(s.Seconds, 1e-6)
	t.add("evaluations", fmt.Sprintf("%s in %.1f s, %s a second", grouped(s.Evals), s.Seconds, grouped(int64(rate))))
	return t
}
