package capi

import (
	"cmp"
	"context"
	"errors"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

// Predict starts on the prediction of vectors for a model or a problem, or of a run's.
func Predict(r *Request) (object, error) {
	var own struct {
		frameOptions
		Run     string `help:"The folder of the run that predicts."`
		FromOne bool   `help:"Count the classes of a vote from 1."`

		LogLikelihood bool `help:"Give that of each training sample under each draw of the run. The handle is its problem, or none."`
	}
	var source run.Source
	var how run.Combination
	var compute run.Compute
	err := r.read(option.Of(&own, &source, &how, &compute).For("predict").Without("Keep", "Seed"), "x", "params")
	if err != nil {
		return nil, err
	}
	if own.LogLikelihood {
		return r.logLikelihood(own.Run)
	}
	if err := r.readData(&source, own.frameOptions); err != nil {
		return nil, err
	}
	p, err := r.prepare(own.Run, source)
	if err != nil {
		return nil, err
	}
	if err := p.Check(how); err != nil {
		p.Unmap()
		return nil, err
	}
	j := newJob()
	j.release = p.Unmap
	return j.start(func(ctx context.Context) error {
		out, err := p.Combine(ctx, compute, how)
		if err != nil {
			return err
		}
		if own.FromOne && how.Vote && p.Model.Loss().Kind != flat.BinaryCrossEntropy {
			for i := range out.Floats {
				out.Floats[i]++
			}
		}
		for _, note := range p.Inputs.Notes {
			j.note(note)
		}
		j.set("outputs", floatArray(out.Floats, out.Shape...))
		return nil
	}), nil
}

func (r *Request) logLikelihood(path string) (object, error) {
	folder, err := openFolder(path)
	if err != nil {
		return nil, err
	}
	j, p := newJob(), &problem{model: new(model)}
	if r.Parent != 0 {
		if p, err = hold(r.Parent); err != nil {
			return nil, err
		}
		defer p.release()
		j.on(p)
	}
	return j.start(func(ctx context.Context) error {
		out, err := folder.LogLikelihood(ctx, p.task)
		j.set("outputs", floatArray(out.Floats, out.Shape...))
		return err
	}), nil
}

// prepare takes the vectors from the folder, if there is one, or else from the request's parent or its arrays.
func (r *Request) prepare(path string, source run.Source) (p run.Prediction, err error) {
	if path != "" {
		folder, err := run.Open(path)
		if err != nil {
			return p, err
		}
		return folder.Prepare(source)
	}
	parent, err := find[object](r.Parent, "a model, a problem or a run")
	if err != nil {
		return p, err
	}
	switch parent := parent.(type) {
	case *job:
		folder, err := parent.folder()
		if err != nil {
			return p, err
		}
		return folder.Prepare(source)
	case *problem:
		source.Like = parent.task.Preparation
		return parent.prepare(r, source)
	case *model:
		return parent.prepare(r, source)
	}
	return p, errNoRun
}

var errNoRun = errors.New("only a model, a problem or a run predicts")

func (m *model) prepare(r *Request, source run.Source) (run.Prediction, error) {
	theirs, err := r.array("params").vectors(m.length)
	if err != nil || theirs == nil {
		return run.Prediction{}, cmp.Or(err, errors.New("expected the array params"))
	}
	vectors := eval.NewRows(len(theirs), m.Len(), nil)
	for i, vector := range theirs {
		copy(vectors.Row(i), m.in(vectors.Row(i), vector))
	}
	return run.Prepare(source, m.Model, vectors)
}
