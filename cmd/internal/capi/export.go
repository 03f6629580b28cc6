package capi

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/nograd-go/nograd/internal/files/atomicfile"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

// Export writes a vector with its model as an ONNX file. That of a problem prepares its inputs as the problem did.
// The job only holds the notes.
func Export(r *Request) (object, error) {
	var own struct {
		File string `help:"The ONNX file to write or replace."`
	}
	if err := r.read(option.Of(&own), "params"); err != nil {
		return nil, err
	}
	parent, err := find[object](r.Parent, "a model or a problem")
	m, _ := parent.(*model)
	var preparation run.Preparation
	if p, ok := parent.(*problem); ok {
		m, preparation = p.model, p.task.Preparation
	}
	if m == nil || own.File == "" {
		return nil, cmp.Or(err, errors.New("expected a model or a problem, and the `file` to write"))
	}
	theirs, err := r.array("params").vectors(m.length)
	if err != nil || len(theirs) != 1 {
		return nil, cmp.Or(err, errors.New("expected one vector as `params`"))
	}
	j := newJob()
	err = atomicfile.Write(own.File, func(w io.Writer) error {
		notes, err := run.Export(w, m.Model, preparation, m.in(make([]float32, m.Len()), theirs[0]))
		for _, note := range notes {
			j.note(errors.New(note))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return j.start(func(context.Context) error { return nil }), nil
}
