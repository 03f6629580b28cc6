package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

// Search starts a search of a problem, or of the host's function.
func Search(r *Request) (object, error) { return startRun(r, run.Searching, "lower", "upper") }

// Sample starts chains on a problem, or on the host's function.
func Sample(r *Request) (object, error) { return startRun(r, run.Sampling) }

func startRun(r *Request, kind run.Kind, arrays ...string) (object, error) {
	var own struct {
		Out string `help:"The run's folder (default: a temporary one)."`
	}
	request := run.Request{Kind: kind}
	options := option.Of(&own, &request).For(string(kind))
	if err := r.read(options, append(arrays, "start", "frozen")...); err != nil {
		return nil, err
	}
	j := newJob()
	p, err := r.problemOr(j)
	if err != nil {
		return nil, err
	}
	defer p.release()
	options.Fill(option.Of(&p.compute))
	if err := p.readVectors(r, &request); err != nil {
		return nil, err
	}
	theirs, _ := r.array("start").vectors(p.length) // readVectors has checked them.
	return j.run(own.Out, p, append(theirs, nil)[0], func(path string) (*run.Run, error) { return run.New(path, p.task, request) })
}

// problemOr returns the request's problem, or else that of the host's function, whose losses j asks for. The caller releases it.
func (r *Request) problemOr(j *job) (*problem, error) {
	if r.Parent != 0 {
		return hold(r.Parent)
	}
	start := r.array("start")
	if start == nil || len(start.Shape) == 0 {
		return nil, errors.New("a function has no initial vector; expected one as `start`")
	}
	return j.function(start.Shape[len(start.Shape)-1]), nil
}

// function returns the problem of the host's function of so many parameters.
func (j *job) function(dim int) *problem {
	return &problem{model: &model{layout: layout{length: dim}}, task: &run.Task{Func: host{j, dim}}}
}

// readVectors gives a request the starts, the bounds and the mask among the host's arrays, in our order.
func (m *model) readVectors(r *Request, request *run.Request) error {
	starts, err := r.array("start").vectors(m.length)
	if err != nil {
		return err
	}
	if starts == nil && m.constants != nil { // Constants need a start.
		seed := cmp.Or(request.Search.Seed, request.Chains.Seed, run.DefaultSeed)
		if slices.Contains(request.Zeros, "Seed") {
			seed = 0
		}
		starts = [][]float32{m.out(m.Init(seed), nil)}
	}
	for _, start := range starts {
		request.Starts = append(request.Starts, m.in(nil, start))
	}
	if request.Kind == run.Sampling {
		request.Chains.Frozen, err = m.frozen(r)
		return err
	}
	lower, lowerErr := r.array("lower").vector(m.length)
	upper, upperErr := r.array("upper").vector(m.length)
	c := &request.Search
	c.Lower, c.Upper = m.in(nil, lower), m.in(nil, upper)
	c.Frozen, err = m.frozen(r)
	return cmp.Or(lowerErr, upperErr, err)
}

// Resume goes on with a run. It needs the problem unless the run read its data from files.
func Resume(r *Request) (object, error) {
	var own struct {
		Run      string `help:"The run's folder."`
		Function bool   `help:"The host will give the losses of its function again."`
	}
	var changes run.Request
	if err := r.read(option.Of(&own, &changes).For("resume")); err != nil {
		return nil, err
	}
	folder, err := openFolder(own.Run)
	if err != nil {
		return nil, err
	}
	j, p := newJob(), &problem{model: new(model)}
	switch dim, _ := folder.Function(); {
	case r.Parent != 0:
		p, err = hold(r.Parent)
	case own.Function:
		p = j.function(dim)
	default:
		p.task, err = folder.Task(run.Files{})
	}
	if err != nil {
		return nil, err
	}
	defer p.release()
	return j.run(folder.Path(), p, nil, func(string) (*run.Run, error) { return folder.Resume(p.task, changes) })
}

// openFolder makes the path absolute, since the host may change its directory.
func openFolder(path string) (*run.Folder, error) {
	if _, err := run.Open(path); err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return run.Open(absolute)
}

// run readies a run in a folder, and starts the job on it. With no folder it takes a temporary one, for as long as the job lives.
// The results are in the problem's layout, which takes what the model does not use from start.
func (j *job) run(out string, p *problem, start []float32, ready func(path string) (*run.Run, error)) (_ object, err error) {
	hooks := run.Hooks{Note: j.note, Progress: j.report}
	if out != "" {
		hooks.Curve, hooks.Trace = chart.WriteCurve, chart.WriteTrace
	} else if j.temporary, err = os.MkdirTemp("", "nograd"); err != nil {
		return nil, err
	}
	var r *run.Run
	path, err := filepath.Abs(cmp.Or(out, j.temporary))
	if err == nil {
		err = Guard(func() (err error) {
			r, err = ready(path)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(j.temporary))
	}
	return j.on(p).start(func(ctx context.Context) error {
		summary, err := r.Run(ctx, hooks)
		for _, note := range summary.Notes {
			j.note(note)
		}
		err = cmp.Or(err, j.offer(path, p.layout, start))
		if err != nil && out == "" {
			if cause, ok := strings.CutPrefix(spell(err), path+": "); ok {
				return errors.New(cause) // The user knows nothing of a temporary folder.
			}
		}
		return err
	}), nil
}

// Open reads a run's folder, as a job that is done. A model gives the order of its vectors.
func Open(r *Request) (object, error) {
	var own struct {
		Run string `help:"The run's folder."`
	}
	if err := r.read(option.Of(&own)); err != nil {
		return nil, err
	}
	folder, err := openFolder(own.Run)
	if err != nil {
		return nil, err
	}
	m := new(model)
	if r.Parent != 0 {
		if m, err = find[*model](r.Parent, "a model"); err != nil {
			return nil, err
		}
		stored, err := folder.Model()
		if err != nil {
			return nil, err
		}
		if stored.Len() != m.Len() {
			return nil, fmt.Errorf("%s: has vectors of %d parameters; expected the model's %d", own.Run, stored.Len(), m.Len())
		}
	}
	j := newJob()
	if doubt := folder.Doubt(); doubt != nil {
		j.note(fmt.Errorf("warning: %w", doubt))
	}
	if err := j.offer(folder.Path(), m.layout, nil); err != nil {
		return nil, err
	}
	<-j.start(func(context.Context) error { return nil }).done
	return j, nil
}
