package capi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/eval/ensemble"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/search/run"
)

type predictOptions struct {
	inputOptions
	computeOptions
	Run       string    `json:"run"`
	Vote      bool      `json:"vote"`
	Quantiles []float64 `json:"quantiles"`
	WithNoise bool      `json:"with_noise"`
	FromOne   bool      `json:"from_one"`
}

// Predict starts on the prediction of vectors for a model or a problem, or of a run's.
func Predict(r *Request) (object, error) {
	var o predictOptions
	if err := r.read(&o, "x", "params"); err != nil {
		return nil, err
	}
	p, noise, err := o.prepare(r)
	if err != nil {
		return nil, err
	}
	model, compute := p.Problem.Model(), o.over(run.Compute{})
	combined := ensemble.Mean(model)
	switch {
	case o.Quantiles != nil && (o.Vote || p.Vectors.Len() == 1):
		return nil, errors.New("`quantiles` are of many vectors' outputs, and of no `vote`")
	case o.WithNoise && o.Quantiles == nil:
		return nil, errors.New("`with_noise` needs `quantiles`")
	case slices.ContainsFunc(o.Quantiles, func(p float64) bool { return p < 0 || p > 1 }):
		return nil, errors.New("expected `quantiles` from 0 to 1, such as 0.05")
	case o.Vote:
		if combined, err = ensemble.Vote(model); err != nil {
			return nil, err
		}
	}
	shape := append([]int{p.Inputs.Len()}, combined.Shape()...)
	if err := memory.Check("the outputs", 4*float64(max(3, len(o.Quantiles)))*float64(p.Inputs.Len())*float64(model.Output().Size())); err != nil {
		return nil, err
	}
	j := newJob(p.Inputs.Notes)
	return j.start(func(ctx context.Context) error {
		if o.Quantiles != nil {
			values, err := ensemble.Quantiles{Levels: o.Quantiles, Noise: noise, Workers: compute.Workers}.Predict(ctx, p.Problem, p.Vectors)
			if err == nil {
				j.set("outputs", floatArray(values, slices.Insert(shape, 0, len(o.Quantiles))...))
			}
			return err
		}
		backEnd, err := compute.BackEnd(p.Problem)
		if err != nil {
			return err
		}
		defer backEnd.Close() //nolint:errcheck // The results are complete by then.
		var values []float32
		if p.Vectors.Len() > 1 || o.Vote {
			values, err = combined.Predict(ctx, backEnd, p.Vectors)
		} else {
			values = make([]float32, p.Inputs.Len()*model.Output().Size())
			err = backEnd.Outputs(ctx, values, p.Vectors.Row(0))
		}
		if o.FromOne && o.Vote && model.Loss().Kind != flat.BinaryCrossEntropy {
			for i := range values {
				values[i]++
			}
		}
		if err == nil {
			j.set("outputs", floatArray(values, shape...))
		}
		return err
	}), nil
}

func (o predictOptions) prepare(r *Request) (p run.Prediction, noise ensemble.Noise, err error) {
	s := o.source()
	if s.Samples, err = r.samples("x", "", ""); err != nil {
		return p, nil, err
	}
	var parent object
	if o.Run == "" {
		if parent, err = find[object](r.Parent, "a model, a problem or a run"); err != nil {
			return p, nil, err
		}
	}
	var folder *run.Folder
	switch parent := parent.(type) {
	case nil:
		folder, err = run.Open(o.Run)
	case *job:
		folder, err = parent.folder()
	case *problem:
		s.Like = parent.task.Preparation
		p, err = o.withVectors(r, s, parent.model)
		return p, nil, err
	case *model:
		p, err = o.withVectors(r, s, parent)
		return p, nil, err
	default:
		err = errNoRun
	}
	if err == nil && o.WithNoise {
		noise, err = folder.Noise()
	}
	if err == nil {
		p, err = folder.Prepare(s)
	}
	return p, noise, err
}

var errNoRun = errors.New("only a model, a problem or a problem's run predicts")

// folder returns that of a run which is as the job left it.
func (j *job) folder() (*run.Folder, error) {
	j.Lock()
	defer j.Unlock()
	if j.result == nil {
		return nil, errNoRun
	}
	return j.result.Folder, j.result.checkUnchanged()
}

func (o predictOptions) withVectors(r *Request, s run.Source, m *model) (p run.Prediction, err error) {
	if o.WithNoise {
		return p, errors.New("`with_noise` needs the run of a posterior")
	}
	theirs, err := r.array("params").vectors(m.length)
	if err != nil || theirs == nil {
		return p, cmp.Or(err, errors.New("expected the array params"))
	}
	vectors := eval.NewRows(len(theirs), m.Len(), nil)
	for i, vector := range theirs {
		copy(vectors.Row(i), m.in(vectors.Row(i), vector))
	}
	return s.Prepare(m.Model, vectors)
}
