package run

import (
	"context"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat/weights"
)

// Predict returns the run's prediction for each sample, one after another: the outputs of a search's best
// vector, or the [ensemble.Mean] of all draws; see also [Folder.Doubt]. It takes inputs as they are in the run's files, with
// a table's in the order of its schema's Inputs, and prepares them as the run did. A simulator's are observations.
func (f *Folder) Predict(ctx context.Context, inputs *dataset.Set) ([]float32, error) {
	problem, vectors, err := f.Problem(inputs)
	if err != nil {
		return nil, err
	}
	return f.predict(ctx, problem, vectors)
}

// PredictFile is Predict for the samples in a file. A table's columns are found by their names.
func (f *Folder) PredictFile(ctx context.Context, path string) ([]float32, error) {
	problem, vectors, err := f.ProblemOfFile(path)
	if err != nil {
		return nil, err
	}
	return f.predict(ctx, problem, vectors)
}

// Problem returns the inputs as [Folder.Predict] prepares them, and the run's vectors: what [ensemble.Quantiles] takes.
func (f *Folder) Problem(inputs *dataset.Set) (*eval.Problem, *eval.Rows, error) {
	return f.problem(func(model Model, p Preparation) (*dataset.Set, error) {
		data, err := dataset.FromArrays(inputs.Inputs(), dataset.Array{})
		if err == nil {
			data, err = p.arrange(model, data, false)
		}
		if err != nil {
			return nil, err
		}
		return p.standardize(data)
	})
}

// ProblemOfFile is Problem for the samples in a file.
func (f *Folder) ProblemOfFile(path string) (*eval.Problem, *eval.Rows, error) {
	return f.problem(func(model Model, p Preparation) (*dataset.Set, error) {
		in, err := Source{Files: Files{Data: path}, Like: p}.Inputs(model)
		return in.Set, err
	})
}

func (f *Folder) problem(prepare func(Model, Preparation) (*dataset.Set, error)) (*eval.Problem, *eval.Rows, error) {
	whole, err := f.Model()
	if err != nil {
		return nil, nil, err
	}
	values, err := weights.LoadVectors(f.Result(), whole.Model)
	if err != nil {
		return nil, nil, err
	}
	model, vectors, err := whole.Predictor(eval.NewRows(len(values)/whole.Len(), whole.Len(), values))
	if err != nil {
		return nil, nil, err
	}
	p := f.Preparation()
	if model.Model != whole.Model {
		p = Preparation{}
	}
	data, err := prepare(model, p)
	if err != nil {
		return nil, nil, err
	}
	problem, err := model.Problem(data)
	return problem, vectors, err
}

func (f *Folder) predict(ctx context.Context, problem *eval.Problem, vectors *eval.Rows) ([]float32, error) {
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
