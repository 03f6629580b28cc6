package cli

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"os"
	"time"

	"github.com/nograd-go/nograd/bench"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/engine/kernel"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

var (
	//go:embed demo/model.yaml
	demoModel []byte

	//go:embed demo/swingup.yaml
	swingupModel []byte
)

type demoCommand struct {
	Name string `arg:"" optional:"" enum:"digits,swingup" default:"digits" help:"digits (the default) or swingup."`

	request run.Request
}

func (c *demoCommand) options() option.Set {
	return option.Of(&c.request).For("search").Only("Evals", "Workers", "Device", "Memory", "Seed")
}

func (*demoCommand) Help() string {
	return `Trains with forward passes alone on digits that are built into the program, and tests on a fifth of them that it has not seen. With swingup, it teaches a policy to swing a pole up on a cart. The budgets are 128,000 and 32,000 evaluations. It leaves no files.

The digits are from ` + digitsCredit + `.

Example:

	nograd demo --seed 2
	nograd demo swingup`
}

func (c *demoCommand) Run(ctx context.Context, con *console) error {
	prepare := c.digits
	if c.Name == "swingup" {
		prepare = c.swingup
	}
	task, err := prepare(con)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp("", "nograd")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder) //nolint:errcheck // The system clears what is left.
	r, err := run.New(folder, task, c.request)
	if err != nil {
		return err
	}
	summary, err := session{con: con, task: task}.drive(ctx, r, run.Hooks{})
	if err != nil {
		return err
	}
	report := resultTable(summary)
	report.add("allocations", fmt.Sprintf("%d a call", bench.Measure(task.Train, task.Model.Init(0), 20*time.Millisecond).Allocs))
	report.add("kernels", kernel.Must().Name)
	if c.Name == "digits" {
		report.add()
		report.add("Data: " + digitsCredit)
	}
	return report.write(con.out)
}

func (c *demoCommand) swingup(con *console) (*run.Task, error) {
	model, err := flat.Parse(swingupModel)
	if err != nil {
		return nil, err
	}
	c.request.Evals = cmp.Or(c.request.Evals, 32_000)
	con.note("evolving a policy of %s parameters; each of an episode's 1,000 steps earns at most 1", spelling.Count(model.Len()))
	return run.Source{}.Task(run.Model{Model: model, Name: "swingup"})
}

func (c *demoCommand) digits(con *console) (*run.Task, error) {
	task, err := demoTask()
	if err != nil {
		return nil, err
	}
	r := &c.request
	r.Search.Algorithm, r.Search.Population, r.Search.LearningRate = "nodes", 64, 0.01
	r.Batch, r.Evals = 64, cmp.Or(r.Evals, 128_000)
	con.note("training a CNN of %s parameters with nodes, on %s handwritten digits, %d at a time", spelling.Count(task.Dim()), spelling.Count(task.Samples()), r.Batch)
	return task, nil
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
