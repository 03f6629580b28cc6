package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
)

// maxOutputs keeps the outputs, which are all in memory at once, within 4 GiB.
// An ensemble keeps a float64 sum beside each, so it has a third as many.
const maxOutputs = 1 << 30

type predictCommand struct {
	Model       string `arg:"" optional:"" help:"The model file (default: that of --run)."`
	paramsFlags `set:"params=One vector, or a file of draws (default: the result of --run)."`
	Vote        bool `help:"Write the class that most vectors choose, not their mean prediction. A tie goes to the lowest class."`
	outputFlags
	inputFlags
	computeFlags
}

func (*predictCommand) Help() string {
	return `The outputs are float32, samples first. A classifier's are logits: the largest is its class. If --out ends in .csv or .tsv, it is a table, with a classifier's class first.

Of several vectors, such as a sampler's draws, it writes the mean prediction. For a cross-entropy loss that is the mean of their probabilities, not of their logits.

Example:

	nograd predict cnn.yaml --data x.npy --params run/best.npy --out logits.npy
	nograd predict cnn.yaml --data x.npy --params run/draws.npy --vote --out classes.npy
	nograd predict --run run --data new.csv --out species.csv`
}

func (c *predictCommand) Run(ctx context.Context, con *console) error {
	if err := c.checkOutput(); err != nil {
		return err
	}
	earlier, err := c.earlierRun(c.Params)
	if err != nil {
		return err
	}
	model, err := c.takeDefaults(earlier)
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
	preparation := c.newPreparation(earlier)
	data, err := c.open(model, &preparation, "", false)
	if err == nil {
		data, err = preparation.standardize(data)
	}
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

	earlier.announce(con, preparation)
	return c.writeOutput(ctx, func(ctx context.Context, w io.Writer) (err error) {
		var prediction []float32
		shape := append([]int{data.Len()}, ensemble.shape...)
		if vectors.Len() > 1 {
			con.note("writing the %s of %s vectors", ensemble.meaning(), grouped(vectors.Len()))
		}
		if alone {
			prediction = make([]float32, array.Size(shape))
			err = evaluator.Outputs(ctx, prediction, vectors.Row(0))
		} else {
			prediction, err = ensemble.predict(ctx, evaluator, vectors)
		}
		if err != nil {
			return err
		}
		if separator := separatorOf(c.Out); separator != 0 {
			return newPredictionTable(separator, model, ensemble, alone, preparation.Table).write(w, prediction)
		}
		return array.Write(w, shape, prediction)
	})
}

// takeDefaults lets the run stand in for --params and the model, which it loads.
func (c *predictCommand) takeDefaults(run earlierRun) (namedModel, error) {
	if c.Params == "" && run.folder != nil {
		if c.Params = run.folder.file(bestFile); run.settings.Command == commandSample {
			c.Params = run.folder.file(drawsFile)
		}
	}
	switch {
	case c.Model != "":
		return modelArgument{Model: c.Model}.loadModel()
	case run.folder == nil:
		return namedModel{}, errors.New("the model is missing; expected a model file, or --run")
	}
	return run.folder.loadModel(run.settings)
}
