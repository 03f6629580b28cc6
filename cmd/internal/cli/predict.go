package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/run"
)

// maxOutputs keeps the outputs, which are all in memory at once, within 4 GiB.
// An ensemble keeps a float64 sum beside each, so it has a third as many.
const maxOutputs = 1 << 30

type predictCommand struct {
	Model       string `arg:"" optional:"" help:"The model file (default: that of --run)."`
	memberFlags `set:"params=One vector, or a file of draws (default: the result of --run)."`
	outputFlags
	dataFlags

	how     run.Combination
	compute run.Compute
}

func (c *predictCommand) options() option.Set {
	return option.Of(&c.how, &c.source, &c.compute).For("predict")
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

func (c *predictCommand) Run(ctx context.Context, con *console) error {
	separator := separatorOf(c.Out)
	switch {
	case c.source.Data == "":
		return errNoData
	case c.source.Keep != nil && separator == 0:
		return errors.New("--keep copies columns to a table; expected an --out that ends in .csv or .tsv")
	}
	if err := c.checkOutput(); err != nil {
		return err
	}
	p, err := c.load(con)
	if err != nil {
		return err
	}
	var out dataset.Array
	err = c.writeOutput(ctx, func(ctx context.Context, w io.Writer) (err error) {
		switch out, err = p.Combine(ctx, c.compute, c.how); {
		case err != nil:
			return err
		case separator == 0:
			return array.Write(w, out.Shape, out.Floats)
		case c.how.Quantiles != nil:
			return writeQuantileTable(w, separator, p, c.how.Quantiles, out.Floats)
		}
		alone := p.Vectors.Len() == 1 && !c.how.Vote
		return newPredictionTable(separator, p.Model, out.Shape[1:], c.how.Vote, alone, p.Inputs.Preparation.Table).write(w, out.Floats, p)
	})
	if err != nil {
		return err
	}
	c.explain(con, p, out)
	return c.plotBand(ctx, con, p, out.Floats)
}

func (c *predictCommand) load(con *console) (p run.Prediction, err error) {
	whole, err := c.loadModelOrRun(c.Model, &c.memberFlags, func(path string) (run.Model, error) { return c.source.LoadModel(path, false) })
	if err != nil {
		return p, err
	}
	whole, vectors, err := c.readChosen(whole, con.in, c.readEnsemble)
	if err != nil {
		return p, err
	}
	if p, err = run.Prepare(c.source, whole, vectors); err != nil {
		return p, err
	}
	if c.earlier != nil && sameFile(c.Params, c.earlier.Result()) {
		p.Run = c.earlier
	}
	if whole.IsSimulator() { // The run's data was for episodes, and this is observations.
		c.earlier = nil
	}
	most := maxOutputs / p.Model.Output().Size()
	if c.how.Quantiles != nil {
		most /= len(c.how.Quantiles)
	} else if p.Vectors.Len() > 1 || c.how.Vote {
		most /= 3
	}
	if p.Inputs.Rows > most {
		return p, fmt.Errorf("%s: the outputs of %d samples would take more than 4 GiB; expected at most %d samples", c.source.Data, p.Inputs.Rows, most)
	}
	return p, nil
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b) // No file is the same as a missing one.
	return os.SameFile(first, second)
}

// explain says what has been written, and any reason to doubt it.
func (c *predictCommand) explain(con *console, p run.Prediction, out dataset.Array) {
	repeatDoubt(con, p.Run)
	announce(con, c.earlier, p.Inputs.Preparation)
	con.noteAll(p.Inputs.Notes)
	switch vectors := spelling.Count(p.Vectors.Len()); {
	case c.how.Quantiles != nil:
		con.note("wrote quantiles of %s, from %s vectors", c.subject(p.Model), vectors)
		return
	case p.Vectors.Len() > 1 && c.how.Vote:
		con.note("wrote the majority's class of %s vectors", vectors)
	case p.Vectors.Len() > 1:
		con.note("wrote the mean %s of %s vectors", c.subject(p.Model), vectors)
	}
	for _, row := range p.Inputs.SampleRows() {
		if slices.ContainsFunc(out.Floats[row*out.Width():][:out.Width()], func(v float32) bool { return v != v }) {
			con.note("warning: the prediction for sample %d is NaN; check its inputs and the parameters", row)
			return
		}
	}
}

// subject says what a mean or the quantiles are taken of.
func (c *predictCommand) subject(model run.Model) string {
	switch kind := model.Loss().Kind; {
	case c.how.WithNoise:
		return "new observations"
	case kind == flat.CrossEntropy || kind == flat.BinaryCrossEntropy:
		return "probabilities (not logits)"
	}
	return "outputs"
}

// repeatDoubt warns if the result of a run, which may be nil, is in doubt.
func repeatDoubt(con *console, earlier *run.Folder) {
	if earlier == nil {
		return
	}
	if doubt := earlier.Doubt(); doubt != nil {
		con.note("warning: %s", withFlags(doubt))
	}
}
