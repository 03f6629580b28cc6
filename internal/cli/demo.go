package cli

import (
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

//go:embed demo/model.yaml
var demoModel []byte

const demoBatch = 64

type demoCommand struct {
	Evals count `default:"128000" placeholder:"N" help:"The budget, in loss evaluations (default ${default})."`
	computeFlags
}

func (*demoCommand) Help() string {
	return `Trains by evolution on digits that are built into the program, and tests on a fifth of them that it has not seen. It writes no files.

The digits are from ` + digitsCredit + `.

Example:

	nograd demo --seed 2`
}

func (c *demoCommand) Run(ctx context.Context, con *console) error {
	task, err := demoTask()
	if err != nil {
		return err
	}
	model := task.Train.Model()
	strategy, err := search.New(model.Init(c.Seed), search.Config{Population: 128, Sigma: 0.02, LearningRate: 0.03, Seed: c.Seed})
	if err != nil {
		return err
	}
	evaluators, err := c.newEvaluators(con, task)
	if err != nil {
		return err
	}
	defer release(evaluators)

	con.note("evolving a CNN of %s parameters on %s handwritten digits, %d at a time",
		spelling.Count(model.Len()), spelling.Count(task.Train.Data().Len()), demoBatch)
	result, err := searchWithBar(ctx, con, evaluators.Train, strategy, search.Options{Evals: int64(c.Evals), Batch: demoBatch})
	if err != nil {
		return err
	}
	score, err := evaluators.Score(ctx, result.Best)
	if err != nil {
		return err
	}
	report := searchTable(run.SearchSummary{Loss: run.Float(result.Loss), Score: score, Evals: result.Evals, Seconds: result.Elapsed.Seconds()})
	report.add("allocations", fmt.Sprintf("%d a call", bench.Measure(task.Train, result.Best, 20*time.Millisecond).Allocs))
	report.add("workers", fmt.Sprintf("%d, on the %s kernels", workersOf(evaluators.Train), kernel.Must().Name))
	report.add()
	report.add("Data: " + digitsCredit)
	return report.write(con.out)
}

// searchWithBar is [search.Run], with a progress bar if messages go to a terminal.
func searchWithBar(ctx context.Context, con *console, evaluator eval.Evaluator, strategy *search.Strategy, o search.Options) (search.Result, error) {
	if canRedraw(con.err) {
		bar := &progressBar{file: con.err}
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
