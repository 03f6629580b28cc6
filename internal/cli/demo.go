package cli

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/search"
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
	model := task.train.Model()
	strategy, err := search.New(model.Init(c.Seed), search.Config{Population: 128, Sigma: 0.02, LearningRate: 0.03, Seed: c.Seed})
	if err != nil {
		return err
	}
	evaluators, err := c.newEvaluators(con, task)
	if err != nil {
		return err
	}
	defer evaluators.close()

	con.note("evolving a CNN of %s parameters on %s handwritten digits, %d at a time",
		grouped(model.Len()), grouped(task.train.Data().Len()), demoBatch)
	best, summary, err := runSearch(ctx, con, evaluators.train, strategy, search.Options{Evals: int64(c.Evals), Batch: demoBatch}, nil)
	if err != nil {
		return err
	}
	test, err := evaluators.newScorer().score(ctx, best)
	if err != nil {
		return err
	}
	summary.testScore = evaluators.testScore(test)
	report := summary.table()
	report.add("allocations", fmt.Sprintf("%d a call", bench.Measure(task.train, best, 20*time.Millisecond).Allocs))
	report.add("workers", fmt.Sprintf("%d, on the %s kernels", workersOf(evaluators.train), kernel.Must().Name))
	report.add()
	report.add("Data: " + digitsCredit)
	return report.write(con.out)
}

func demoTask() (task, error) {
	model, err := flat.Parse(demoModel)
	if err != nil {
		return task{}, err
	}
	train, test, err := loadDigits()
	if err != nil {
		return task{}, err
	}
	return newTask(namedModel{Model: model, name: "demo"}, train, test)
}
