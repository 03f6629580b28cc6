package cli

import (
	"context"
	"io"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

type initCommand struct {
	modelArgument
	outputFlags

	source run.Source // for its seed
}

func (c *initCommand) options() option.Set { return option.Of(&c.source).Only("Seed") }

func (*initCommand) Help() string {
	return `Weights are He before a rectifier and Glorot elsewhere, and biases are zero. A seed gives the same vector on every machine.

Example:

	nograd init cnn.yaml --seed 7 --out start.npy`
}

func (c *initCommand) Run(ctx context.Context) error {
	if err := c.checkOutput(); err != nil {
		return err
	}
	model, err := run.LoadModel(c.Model)
	if err != nil {
		return err
	}
	params := model.Init(c.source.Seed)
	return c.writeOutput(ctx, func(_ context.Context, w io.Writer) error {
		return array.Write(w, []int{len(params)}, params)
	})
}
