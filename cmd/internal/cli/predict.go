package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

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
	Quantiles   []float64 `xor:"combination" placeholder:"Q" help:"Write these quantiles of the vectors' outputs, such as 0.05,0.5,0.95, not their mean."`
	WithNoise   bool      `help:"Take the quantiles of new observations, not of the outputs. It needs a run of sample --posterior."`
	Keep        nameList  `placeholder:"COLUMN,..." help:"Copy these columns of the table in --data to the one in --out."`
	Vote        bool      `xor:"combination" help:"Write the class that most vectors choose, not their mean prediction. A tie goes to the lowest class."`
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
	nograd predict --run run --data new.csv --keep id --out species.csv
	nograd predict --run chains --data new.csv --quantiles 0.05,0.5,0.95 --with-noise --out prices.csv`
}

// A prediction is a model, its vectors and their inputs, ready to meet.
type prediction struct {
	run.Prediction
	model   run.Model
	earlier *run.Folder // or nil
	doubt   error       // of its result
}

func (c *predictCommand) Run(ctx context.Context, con *console) error {
	switch {
	case !con.gave("--data"):
		return errNoData
	case c.WithNoise && c.Quantiles == nil:
		return errors.New("--with-noise leaves the mean as it is; expected --quantiles too, such as 0.05,0.95")
	case slices.ContainsFunc(c.Quantiles, func(p float64) bool { return !(p >= 0 && p <= 1) }):
		return fmt.Errorf("--quantiles has %v; expected numbers from 0 to 1, such as 0.05,0.95", c.Quantiles)
	case c.Keep != nil && separatorOf(c.Out) == 0:
		return errors.New("--keep copies columns to a table; expected an --out that ends in .csv or .tsv")
	}
	if err := c.checkOutput(); err != nil {
		return err
	}
	p, err := c.load(con)
	if err != nil {
		return err
	}
	if c.Quantiles != nil {
		return c.writeQuantiles(ctx, con, p)
	}
	return c.writeCombined(ctx, con, p)
}

func (c *predictCommand) load(con *console) (p prediction, err error) {
	if p.earlier, err = c.earlierRun(c.Params); err != nil {
		return p, err
	}
	source := c.source(p.earlier)
	source.Keep = c.Keep
	whole, err := takeDefaults(p.earlier, c.Model, &c.Params, func(path string) (run.Model, error) { return source.LoadModel(path, false) })
	if err != nil {
		return p, err
	}
	whole, vectors, err := c.readEnsemble(whole, con.in)
	if err != nil {
		return p, err
	}
	if p.earlier != nil && c.Params == p.earlier.Result() {
		p.doubt = p.earlier.Doubt()
	}
	if p.Prediction, err = source.Prepare(whole, vectors); err != nil {
		return p, err
	}
	p.model = run.Model{Model: p.Problem.Model(), Name: whole.Name}
	if _, simulates := whole.Simulator(); simulates { // The run's data was for episodes, and this is observations.
		p.earlier = nil
	}
	most := maxOutputs / p.model.Output().Size()
	if c.Quantiles != nil {
		most /= len(c.Quantiles)
	} else if p.Vectors.Len() > 1 || c.Vote {
		most /= 3
	}
	if p.Inputs.Len() > most {
		return p, fmt.Errorf("%s: the outputs of %d samples would take more than 4 GiB; expected at most %d samples", c.Data, p.Inputs.Len(), most)
	}
	return p, nil
}

func (p prediction) announce(con *console) {
	if p.doubt != nil {
		con.note("warning: %s", withFlags(p.doubt))
	}
	announce(con, p.earlier, p.Inputs.Preparation)
	con.noteAll(p.Inputs.Notes)
}

func (c *predictCommand) writeCombined(ctx context.Context, con *console, p prediction) (err error) {
	combined, alone := ensemble.Mean(p.model.Model), p.Vectors.Len() == 1 && !c.Vote
	if c.Vote {
		if combined, err = ensemble.Vote(p.model.Model); err != nil {
			return fmt.Errorf("--vote: %s: %w", p.model.Name, err)
		}
	}
	evaluator, err := c.newBackEnd(con, p.Problem)
	if err != nil {
		return err
	}
	defer release(evaluator)

	p.announce(con)
	return c.writeOutput(ctx, func(ctx context.Context, w io.Writer) (err error) {
		var values []float32
		shape := append([]int{p.Inputs.Len()}, combined.Shape()...)
		if p.Vectors.Len() > 1 {
			con.note("writing the %s of %s vectors", c.meaning(p.model), spelling.Count(p.Vectors.Len()))
		}
		if alone {
			values = make([]float32, array.Size(shape))
			err = evaluator.Outputs(ctx, values, p.Vectors.Row(0))
		} else {
			values, err = combined.Predict(ctx, evaluator, p.Vectors)
		}
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(values, func(v float32) bool { return v != v }); i >= 0 {
			con.note("warning: the prediction for sample %d is NaN; check its inputs and the parameters", i/combined.Shape().Size())
		}
		if separator := separatorOf(c.Out); separator != 0 {
			return newPredictionTable(separator, p.model, shape[1:], c.Vote, alone, p.Inputs.Preparation.Table).write(w, values, p.Inputs.Kept)
		}
		return array.Write(w, shape, values)
	})
}

// takeDefaults lets the run stand in for --params and the model, which it loads.
func takeDefaults(earlier *run.Folder, model string, params *string, load func(path string) (run.Model, error)) (run.Model, error) {
	if *params == "" && earlier != nil {
		*params = earlier.Result()
	}
	switch {
	case model != "":
		return load(model)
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
