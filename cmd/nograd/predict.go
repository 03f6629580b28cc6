package main

import (
	"context"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/array"
)

// maxOutputs keeps the outputs, which are all in memory at once, within 4 GiB.
const maxOutputs = 1 << 30

type predictCommand struct {
	modelArgument
	paramsFlags `set:"params=The parameter vector (required)."`
	outputFlags
	inputFlags
	computeFlags
}

func (*predictCommand) Help() string {
	return `The outputs are float32, samples first. A classifier's are logits: the largest is its class.

Example:

	nograd predict cnn.yaml --data x.npy --params run/best.npy --out logits.npy`
}

func (c *predictCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkOutput(); err != nil {
		return err
	}
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	params, err := c.readVector(model, con.in)
	if err != nil {
		return err
	}
	data, err := c.open("")
	if err != nil {
		return err
	}
	if most := maxOutputs / model.Output().Size(); data.Len() > most {
		return fmt.Errorf("%s: the outputs of %d samples would take more than 4 GiB; expected at most %d samples", c.Data, data.Len(), most)
	}
	problem, err := model.problem(data, flat.Loss{})
	if err != nil {
		return err
	}
	evaluator, err := c.newEvaluator(problem)
	if err != nil {
		return err
	}
	defer release(evaluator)

	return c.writeOutput(ctx, func(ctx context.Context, w io.Writer) error {
		shape := append([]int{data.Len()}, model.Output()...)
		outputs := make([]float32, array.Size(shape))
		if err := evaluator.Outputs(ctx, outputs, params); err != nil {
			return err
		}
		return array.Write(w, shape, outputs)
	})
}
