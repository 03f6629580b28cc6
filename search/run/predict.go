package run

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run/internal/advice"
	"github.com/nograd-go/nograd/search/run/internal/folder"
	"github.com/nograd-go/nograd/search/run/internal/source"
)

// A Prediction is vectors and inputs, ready for [Prediction.Combine], a pool or [ensemble.Quantiles].
type Prediction struct {
	Model   Model // that gives the outputs: the whole model, or a simulator's policy
	Problem *eval.Problem
	Vectors *eval.Rows
	Inputs  source.Inputs // a [dataset.Set] with its Preparation, the columns that are Kept, and Notes as a task's

	// Run is the run whose result the vectors are, or nil.
	Run *Folder

	stored dataset.Array // the run's vectors, which may be mapped
}

// Unmap is [Task.Unmap] for a prediction's inputs, and for the vectors of its run.
func (p *Prediction) Unmap() {
	source.UnmapInputs(p.Inputs)
	array.Unmap(p.stored)
	p.stored = dataset.Array{}
}

// A Combination says what to make of the vectors' outputs. The zero value is their [ensemble.Mean], or the outputs of a single one.
type Combination struct {
	Quantiles []float64 `within:"0 1" show:"Q,..." help:"Give these quantiles of the vectors' outputs, such as 0.05,0.5,0.95, not their mean."`
	WithNoise bool      `help:"Take the quantiles of new observations, not of the outputs. It needs the run of a posterior."`
	Vote      bool      `help:"Give the class that most vectors choose, not their mean prediction. A tie goes to the lowest class."`
}

// Prepare reads the inputs for a model's vectors. Those of a simulator are observations for its policy.
func Prepare(s Source, model Model, vectors *eval.Rows) (p Prediction, err error) {
	p.Model, p.Vectors = model, vectors
	if model.IsSimulator() {
		if p.Model.Model = model.Policy(); p.Model.Model == nil {
			return p, fmt.Errorf("%s: has no layers, so it predicts nothing; a rollout runs its simulator", model.Name)
		}
		s.Like = Preparation{} // A run's data was for episodes.
		p.Vectors = eval.NewRows(vectors.Len(), p.Model.Len(), nil)
		for i := range vectors.Len() {
			copy(p.Vectors.Row(i), vectors.Row(i))
		}
	}
	if p.Inputs, err = source.ReadInputs(s, p.Model); err != nil {
		return p, err
	}
	if p.Problem, err = p.Model.Problem(p.Inputs.Set); err != nil {
		p.Unmap()
	}
	return p, err
}

// Prepare returns the run's vectors, and a source's inputs as the run prepares them.
func (f *Folder) Prepare(s Source) (Prediction, error) {
	model, err := f.Model()
	if err != nil {
		return Prediction{}, err
	}
	values, err := weights.LoadVectors(f.Result(), model.Model)
	if err != nil {
		return Prediction{}, err
	}
	s.Like = f.Preparation()
	p, err := Prepare(s, model, eval.NewRows(len(values)/model.Len(), model.Len(), values))
	if p.Run, p.stored = f, (dataset.Array{Floats: values}); err != nil {
		p.Unmap()
	}
	return p, err
}

// Predict returns the run's prediction for each row of a source, one after another: the outputs of a search's best
// vector, or the [ensemble.Mean] of all draws; see also [Folder.Doubt]. It prepares the inputs as the run did. A table's columns are found
// by their names, and Samples must have them in the order of the schema's Inputs. A simulator's inputs are observations.
func (f *Folder) Predict(ctx context.Context, s Source) ([]float32, error) {
	p, err := f.Prepare(s)
	if err != nil {
		return nil, err
	}
	defer p.Unmap()
	outputs, err := p.Combine(ctx, Compute{}, Combination{})
	return outputs.Floats, err
}

// Check returns why Combine would refuse a combination.
func (p *Prediction) Check(how Combination) (err error) {
	switch {
	case how.Quantiles != nil && how.Vote:
		return option.Errorf("there are both {Quantiles} and {Vote}; expected one")
	case how.Quantiles != nil && p.Vectors.Len() == 1:
		return option.Errorf("one vector has no {Quantiles}; expected the draws of a sampler")
	case how.WithNoise && how.Quantiles == nil:
		return option.Errorf("{WithNoise} leaves the mean as it is; expected {Quantiles} too, such as 0.05,0.95")
	case how.WithNoise && p.Run == nil:
		return option.Errorf("{WithNoise} takes the noise from the run of a posterior; expected such a run, and no other vectors than its draws")
	case how.WithNoise:
		_, err = p.Run.Noise()
	case how.Vote:
		if _, err = ensemble.Vote(p.Model.Model); err != nil {
			err = option.Errorf("{Vote}: %s: %w", p.Model.Name, err)
		}
	}
	const copies = 3 // of the outputs: an ensemble keeps a float64 sum beside each
	bytes := 4 * float64(max(copies, len(how.Quantiles))) * float64(p.Inputs.Rows) * float64(p.Model.Output().Size())
	return cmp.Or(err, option.Of(&how).Check(), memory.Check("the outputs", bytes))
}

// Combine returns the prediction, with the rows first, or after the quantiles if there are any. It is NaN
// for a table's row that is empty, or left out for a gap. Combine may add to the inputs' notes.
func (p *Prediction) Combine(ctx context.Context, c Compute, how Combination) (dataset.Array, error) {
	if err := p.Check(how); err != nil {
		return dataset.Array{}, err
	}
	out, err := p.combineSamples(ctx, c, how)
	if err != nil || p.Inputs.Rows == p.Inputs.Len() {
		return out, err
	}
	axis, levels := min(1, len(how.Quantiles)), max(1, len(how.Quantiles))
	width := array.Size(out.Shape[axis+1:])
	out.Shape[axis] = p.Inputs.Rows
	rows := slices.Repeat([]float32{float32(math.NaN())}, array.Size(out.Shape))
	for level := range levels {
		for sample, row := range p.Inputs.SampleRows() {
			copy(rows[(level*p.Inputs.Rows+row)*width:][:width], out.Floats[(level*p.Inputs.Len()+sample)*width:])
		}
	}
	out.Floats = rows
	return out, nil
}

func (p *Prediction) combineSamples(ctx context.Context, c Compute, how Combination) (out dataset.Array, err error) {
	if how.Quantiles != nil {
		q := ensemble.Quantiles{Levels: how.Quantiles, Workers: c.Workers}
		if how.WithNoise {
			q.Noise, _ = p.Run.Noise() // Check has tried it.
		}
		out.Shape = slices.Concat([]int{len(q.Levels), p.Inputs.Len()}, p.Model.Output())
		out.Floats, err = q.Predict(ctx, p.Problem, p.Vectors)
		return out, err
	}
	backEnd, err := c.BackEnd(p.Problem)
	if err != nil {
		return out, err
	}
	defer backEnd.Close() //nolint:errcheck // The results are complete by then.
	p.Inputs.Notes = append(p.Inputs.Notes, c.Notes(backEnd)...)
	combined := ensemble.Mean(p.Model.Model)
	if how.Vote {
		combined, _ = ensemble.Vote(p.Model.Model) // Check has tried it.
	}
	out.Shape = append([]int{p.Inputs.Len()}, combined.Shape()...)
	if p.Vectors.Len() > 1 || how.Vote {
		out.Floats, err = combined.Predict(ctx, backEnd, p.Vectors)
		return out, err
	}
	out.Floats = make([]float32, array.Size(out.Shape))
	return out, backEnd.Outputs(ctx, out.Floats, p.Vectors.Row(0))
}

// Noise returns that of new observations, under the draws of a regression's posterior.
func (f *Folder) Noise() (ensemble.Noise, error) {
	model, err := f.Model()
	c, settingsErr := f.chainConfig()
	if err := cmp.Or(err, settingsErr); err != nil {
		return nil, err
	}
	loss := model.Loss()
	switch {
	case !c.Posterior:
		return nil, option.Errorf("%s: is no posterior, so it does not know the noise of observations", f.dir)
	case c.Noise == 0 && !c.LogLoss:
		return nil, fmt.Errorf("%s: has the loss %s; only mse, mae and huber say what the noise of observations is", f.dir, loss.Kind)
	}
	return func(vectors []int) ([]float32, error) {
		noise := advice.Noise(len(vectors), loss, c.Config, c.Noise)
		if !c.LogLoss {
			return noise, nil
		}
		return noise, f.scaleByResiduals(noise, vectors, loss)
	}, nil
}

// scaleByResiduals multiplies each value by the typical residual of its vector. The vectors' numbers rise, and may repeat.
func (f *Folder) scaleByResiduals(values []float32, vectors []int, loss flat.Loss) error {
	draws, err := f.dir.OpenDraws(false)
	if err != nil {
		return err
	}
	defer draws.Close()
	next := 0
	err = draws.EachLoss(func(chain int, draw int64, value float64) {
		for ; next < len(vectors) && int64(vectors[next]) == int64(chain)*draws.Len+draw; next++ {
			values[next] *= float32(advice.Residual(loss, value))
		}
	})
	if err == nil && next < len(vectors) {
		err = fmt.Errorf("%s: has no loss for the vector %d; expected one for each draw", f.File(folder.LossFile), vectors[next])
	}
	return err
}
