package cli

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"math"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search"
	"github.com/nograd-go/nograd/search/run"
)

var (
	//go:embed demo/model.yaml
	demoModel []byte

	//go:embed demo/swingup.yaml
	swingupModel []byte
)

const demoBatch = 64

type demoCommand struct {
	Name  string `arg:"" optional:"" enum:"digits,swingup" default:"digits" help:"digits (the default) or swingup."`
	Evals count  `placeholder:"N" help:"The budget, in loss evaluations (default 128000 for digits, 32000 for swingup)."`
	computeFlags
}

func (*demoCommand) Help() string {
	return `Trains with forward passes alone on digits that are built into the program, and tests on a fifth of them that it has not seen. With swingup, it teaches a policy to swing a pole up on a cart. It writes no files.

The digits are from ` + digitsCredit + `.

Example:

	nograd demo --seed 2
	nograd demo swingup`
}

func (c *demoCommand) Run(ctx context.Context, con *console) error {
	if c.Name == "swingup" {
		return c.swingup(ctx, con)
	}
	return c.digits(ctx, con)
}

func (c *demoCommand) swingup(ctx context.Context, con *console) error {
	parsed, err := flat.Parse(swingupModel)
	if err != nil {
		return err
	}
	model := run.Model{Model: parsed, Name: "swingup"}
	task, err := run.Source{}.Task(model)
	if err != nil {
		return err
	}
	config, _, err := run.Choose(model, search.Config{Seed: c.Seed, Scale: search.Scales(parsed)}, run.SearchOptions{})
	if err != nil {
		return err
	}
	strategy, err := search.New(model.Init(c.Seed), config)
	if err != nil {
		return err
	}
	evaluators, err := c.newEvaluators(con, task)
	if err != nil {
		return err
	}
	defer release(evaluators)

	episodes := task.Train.Data().Len()
	con.note("evolving a policy of %s parameters with %s; each evaluation is %d episodes, and each of their 1,000 steps earns at most 1",
		spelling.Count(model.Len()), config.Algorithm, episodes)
	result, err := searchWithBar(ctx, con, evaluators.Train, strategy, search.Options{Evals: int64(cmp.Or(c.Evals, 32_000))}, true)
	if err != nil {
		return err
	}
	return reportDemo(task, evaluators, result, run.SearchSummary{
		Return: new(run.Float(0 - result.Loss)), StandardError: run.Float(result.StandardError), Episodes: result.Trials * episodes,
	}).write(con.out)
}

func (c *demoCommand) digits(ctx context.Context, con *console) error {
	task, err := demoTask()
	if err != nil {
		return err
	}
	model, evals := task.Train.Model(), int64(cmp.Or(c.Evals, 128_000))
	config := search.Config{Algorithm: "nodes", Population: 64, LearningRate: 0.01, Seed: c.Seed}
	strategy, err := search.New(model.Init(c.Seed), config)
	if err != nil {
		return err
	}
	evaluators, err := c.newEvaluators(con, task)
	if err != nil {
		return err
	}
	defer release(evaluators)

	con.note("training a CNN of %s parameters with %s, on %s handwritten digits, %d at a time",
		spelling.Count(model.Len()), strategy.Config().Algorithm, spelling.Count(task.Train.Data().Len()), demoBatch)
	result, err := searchWithBar(ctx, con, evaluators.Train, strategy, search.Options{Evals: evals, Batch: demoBatch}, false)
	if err != nil {
		return err
	}
	score, err := evaluators.Score(ctx, result.Best)
	if err != nil {
		return err
	}
	report := reportDemo(task, evaluators, result, run.SearchSummary{Score: score})
	report.add()
	report.add("Data: " + digitsCredit)
	return report.write(con.out)
}

// reportDemo completes a summary from the result, and adds what an evaluation costs.
func reportDemo(task *run.Task, evaluators *run.Evaluators, result search.Result, s run.SearchSummary) table {
	s.Loss, s.Evals, s.Seconds = run.Float(result.Loss), result.Evals, result.Elapsed.Seconds()
	report := searchTable(s)
	report.add("allocations", fmt.Sprintf("%d a call", bench.Measure(task.Train, result.Best, 20*time.Millisecond).Allocs))
	report.add("workers", fmt.Sprintf("%d, on the %s kernels", workersOf(evaluators.Train), kernel.Must().Name))
	return report
}

// searchWithBar is [search.Run], with a progress bar if messages go to a terminal.
func searchWithBar(ctx context.Context, con *console, evaluator eval.Evaluator, strategy *search.Strategy, o search.Options, rewards bool) (search.Result, error) {
	if canRedraw(con.err) {
		bar := &progressBar{file: con.err, rewards: rewards}
		bar.start(evaluator)
		defer bar.close()
		o.OnGeneration = func(p search.Progress) error {
			bar.update(run.Progress{Share: float64(p.Evals) / float64(o.Evals), Evals: p.Evals, Elapsed: p.Elapsed, Loss: p.Loss, TestLoss: math.NaN(), TestAccuracy: math.NaN()})
			return nil
		}
	}
	return search.Run(ctx, evaluator, strategy, o)
}

func demoTask() (*run.Task, error) {
	model, err := flat.Parse(demoModel)
	if err != nil {
		return nil, err
	}
	train, test, err := loadDigits()
	if err != nil {
		return nil, err
	}
	return run.NewTask(run.Model{Model: model, Name: "demo"}, train, test)
}
