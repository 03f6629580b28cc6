package run

import (
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat/weights"
)

// A Prediction is vectors and inputs, ready for a pool or for [ensemble.Quantiles].
type Prediction struct {
	Problem *eval.Problem
	Vectors *eval.Rows
	Inputs  Inputs
}

// Prepare returns the run's vectors, and a source's inputs as the run prepares them.
func (f *Folder) Prepare(s Source) (p Prediction, err error) {
	model, err := f.Model()
	if err != nil {
		return p, err
	}
	values, err := weights.LoadVectors(f.Result(), model.Model)
	if err != nil {
		return p, err
	}
	s.Like = f.Preparation()
	return s.Prepare(model, eval.NewRows(len(values)/model.Len(), model.Len(), values))
}

// Prepare reads the inputs for a model's vectors. Those of a simulator are observations for its policy.
func (s Source) Prepare(whole Model, vectors *eval.Rows) (p Prediction, err error) {
	model, vectors, err := whole.predictor(vectors)
	if err != nil {
		return p, err
	}
	if p.Vectors = vectors; model.Model != whole.Model { // The run's data was for episodes.
		s.Like = Preparation{}
	}
	if p.Inputs, err = s.inputs(model); err == nil {
		p.Problem, err = model.Problem(p.Inputs.Set)
	}
	return p, err
}

// Predict returns the run's prediction for each sample of a source, one after another: the outputs of a search's best
// vector, or the [ensemble.Mean] of all draws; see also [Folder.Doubt]. It prepares the inputs as the run did. A table's columns are found
// by their names, and Samples must have them in the order of the schema's Inputs. A simulator's inputs are observations.
func (f *Folder) Predict(ctx context.Context, s Source) ([]float32, error) {
	p, err := f.Prepare(s)
	if err != nil {
		return nil, err
	}
	problem, vectors := p.Problem, p.Vectors
	pool, err := eval.NewPool(problem, 0)
	if err != nil {
		return nil, err
	}
	defer pool.Close() //nolint:errcheck // The results are complete by then.
	if f.Kind() == Searching {
		outputs := make([]float32, pool.Samples()*problem.Model().Output().Size())
		return outputs, pool.Outputs(ctx, outputs, vectors.Row(0))
	}
	return ensemble.Mean(problem.Model()).Predict(ctx, pool, vectors)
}
