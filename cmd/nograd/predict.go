package main

import (
	"context"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/array"
)

// maxOutputs keeps the outputs, which are all in memory at once, within 4 GiB.
// An ensemble keeps a float64 sum beside each, so it has a third as many.
const maxOutputs = 1 << 30

type predictCommand struct {
	modelArgument
	paramsFlags `set:"params=One vector, or a file of draws (required)."`
	Vote        bool `help:"Write the class that most vectors choose, not their mean prediction. A tie goes to the lowest class."`
	outputFlags
	inputFlags
	computeFlags
}

func (*predictCommand) Help() string {
	return `The outputs are float32, samples first. A classifier's are logits: the largest is its class.

Of several vectors, such as a sampler's draws, it writes the mean prediction. For a cross-entropy loss that is the mean of their probabilities, not of their logits.

Example:

	nograd predict cnn.yaml --data x.npy --params run/best.npy --out logits.npy
	nograd predict cnn.yaml --data x.npy --params run/draws.npy --vote --out classes.npy`
}

func (c *predictCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkOutput(); err != nil {
		return err
	}
	model, err := c.loadModel()
	if err != nil {
		return err
	}
	vectors, err := c.readEnsemble(model, con.in)
	if err != nil {
		return err
	}
	ensemble, err := newEnsemble(model, c.Vote)
	if err != nil {
		return err
	}
	data, err := c.open("")
	if err != nil {
		return err
	}
	alone, most := vectors.Len() == 1 && !c.Vote, maxOutputs/model.Output().Size()
	if !alone {
		most /= 3
	}
	if data.Len() > most {
		return fmt.Errorf("%s: the outputs of %d samples would take more than 4 GiB; expected at most %d samples", c.Data, data.Len(), most)
	}
	problem, err := model.problem(data, flat.Loss{})
	if err != nil {
		return err
	}
	evaluator, err := c.newEvaluator(con, problem)
	if err != nil {
		return err
	}
	defer release(evaluator)

	return c.writeOutput(ctx, func(ctx context.Context, w io.Writer) error {
		shape := append([]int{data.Len()}, ensemble.shape...)
		if alone {
			outputs := make([]float32, array.Size(shape))
			if err := evaluator.Outputs(ctx, outputs, vectors.Row(0)); err != nil {
				return err
			}
			return array.Write(w, shape, outputs)
		}
		if vectors.Len() > 1 {
			con.note("writing the %s of %s vectors", ensemble.meaning(), grouped(vectors.Len()))
		}
		prediction, err := ensemble.predict(ctx, evaluator, vectors)
		if err != nil {
			return err
		}
		return array.Write(w, shape, prediction)
	})
}
