package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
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
	if !con.gave("--data") {
		return errNoData
	}
	if err := c.checkOutput(); err != nil {
		return err
	}
	earlier, err := c.earlierRun(c.Params)
	if err != nil {
		return err
	}
	model, err := takeDefaults(earlier, c.Model, &c.Params)
	if err != nil {
		return err
	}
	model, vectors, err := c.readEnsemble(model, con.in)
	if err != nil {
		return err
	}
	whole := model
	if model, vectors, err = whole.Predictor(vectors); err != nil {
		return err
	}
	if earlier != nil && c.Params == earlier.Result() {
		if doubt := earlier.Doubt(); doubt != nil {
			con.note("warning: %v", doubt)
		}
	}
	if model.Model != whole.Model { // The run's data was for episodes, and this is observations.
		earlier = nil
	}
	combined := ensemble.Mean(model.Model)
	if c.Vote {
		if combined, err = ensemble.Vote(model.Model); err != nil {
			return fmt.Errorf("--vote: %s: %w", model.Name, err)
		}
	}
	data, preparation, err := c.source(earlier).Inputs(model)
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
	problem, err := model.Problem(data)
	if err != nil {
		return err
	}
	evaluator, err := c.newBackEnd(con, problem)
	if err != nil {
		return err
	}
	defer release(evaluator)

	announce(con, earlier, preparation)
	return c.writeOutput(ctx, func(ctx context.Context, w io.Writer) (err error) {
		var prediction []float32
		shape := append([]int{data.Len()}, combined.Shape()...)
		if vectors.Len() > 1 {
			con.note("writing the %s of %s vectors", c.meaning(model), spelling.Count(vectors.Len()))
		}
		if alone {
			prediction = make([]float32, array.Size(shape))
			err = evaluator.Outputs(ctx, prediction, vectors.Row(0))
		} else {
			prediction, err = combined.Predict(ctx, evaluator, vectors)
		}
		if err != nil {
			return err
		}
		if separator := separatorOf(c.Out); separator != 0 {
			return newPredictionTable(separator, model, shape[1:], c.Vote, alone, preparation.Table).write(w, prediction)
		}
		return array.Write(w, shape, prediction)
	})
}

// takeDefaults lets the run stand in for --params and the model, which it loads.
func takeDefaults(earlier *run.Folder, model string, params *string) (run.Model, error) {
	if *params == "" && earlier != nil {
		*params = earlier.Result()
	}
	switch {
	case model != "":
		return run.LoadModel(model)
	case earlier == nil:
		return run.Model{}, errors.New("the model is missing; expected a model file, or --run")
	}
	return earlier.Model()
}

// meaning says what the prediction of several vectors is.
func (c *predictCommand) meaning(model run.Model) string {
	switch kind := model.Loss().Kind; {
	case c.Vote:
		return "majority's class"
	case kind == flat.CrossEntropy || kind == flat.BinaryCrossEntropy:
		return "mean probabilities (not logits)"
	}
	return "mean outputs"
}
