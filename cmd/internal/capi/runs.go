package capi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/cmd/internal/chart"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/run"
)

// Search starts a search of a problem, or of the host's function.
func Search(r *Request) (object, error) { return startRun(r, run.Searching) }

// Sample starts chains on a problem, or on the host's function.
func Sample(r *Request) (object, error) { return startRun(r, run.Sampling) }

// vectorArrays are those that say something of each parameter.
var vectorArrays = []string{"start", "lower", "upper", "sigma", "frozen", "integer"}

type precision struct {
	Float64 bool `help:"The host's function takes float64, and the results are float64."`
}

func startRun(r *Request, kind run.Kind) (object, error) {
	var own struct {
		Out string `help:"The run's folder (default: a temporary one)."`
		precision
	}
	request := run.Request{Kind: kind}
	options := option.Of(&own, &request).For(string(kind))
	if err := r.read(options, vectorArrays...); err != nil {
		return nil, err
	}
	j := newJob()
	p, err := r.problemOr(j, own.Float64)
	if err != nil {
		return nil, err
	}
	defer p.release()
	options.Fill(option.Of(&p.compute))
	if err := p.readVectors(r, &request, own.Float64); err != nil {
		return nil, err
	}
	theirs, _ := r.array("start").vectors(p.length) // Only a model's layout needs them, and readVectors has checked those.
	return j.run(own.Out, p, append(theirs, nil)[0], func(path string) (*run.Run, error) { return run.New(path, p.task, request) })
}

// problemOr returns the request's problem, or else that of the host's function, whose losses j asks for. The caller releases it.
func (r *Request) problemOr(j *job, precise bool) (*problem, error) {
	if r.Parent != 0 {
		return hold(r.Parent)
	}
	start := r.array("start")
	if start == nil {
		return nil, errors.New("a function has no initial vector; expected one as `start`")
	}
	dim := 1 // A number is the start of one variable.
	if len(start.Shape) > 0 {
		dim = start.Shape[len(start.Shape)-1]
	}
	return j.function(dim, precise), nil
}

// function returns the problem of the host's function of so many parameters.
func (j *job) function(dim int, precise bool) *problem {
	return &problem{model: &model{layout: layout{length: dim}}, task: &run.Task{Func: host{j, dim, precise}}}
}

// readVectors gives a request the starts, the bounds and the masks among the host's arrays, in our order.
func (m *model) readVectors(r *Request, request *run.Request, precise bool) error {
	lower, lowerErr := r.array("lower").vector64(m.length)
	upper, upperErr := r.array("upper").vector64(m.length)
	sigmas, sigmaErr := r.array("sigma").vector64(m.length)
	request.Vector = run.Vector{Lower: m.reorder(lower, math.Inf(-1)), Upper: m.reorder(upper, math.Inf(1)), Sigmas: m.reorder(sigmas, 1)}
	frozen, err := m.frozen(r)
	integer, integerErr := r.array("integer").vector64(m.length)
	for _, whole := range m.reorder(integer, 0) {
		if whole != 0 && whole != 1 {
			return fmt.Errorf("`integer` holds %v; expected true or false for each parameter", whole)
		}
		request.Search.Integer = append(request.Search.Integer, whole != 0)
	}
	if i := slices.Index(request.Search.Integer, true); request.Kind == run.Sampling && i >= 0 {
		return fmt.Errorf("params[%d] is an `integer`, and samplers draw only real numbers; sum it out, or fix it", i)
	} else if i < 0 {
		request.Search.Integer = nil
	}
	if request.Kind == run.Sampling {
		request.Chains.Frozen = frozen
	} else {
		request.Search.Frozen = frozen
	}
	return cmp.Or(m.readStarts(r, request, precise), lowerErr, upperErr, sigmaErr, integerErr, err)
}

func (m *model) readStarts(r *Request, request *run.Request, precise bool) (err error) {
	if precise && r.Parent == 0 {
		request.Starts64, err = r.array("start").vectors64(m.length)
		return err
	}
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
	return nil
}

// Resume goes on with a run. It needs the problem unless the run read its data from files.
func Resume(r *Request) (object, error) {
	var own struct {
		Run      string `help:"The run's folder."`
		Function bool   `help:"The host will give the losses of its function again."`
		precision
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
		p = j.function(dim, own.Float64)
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
	var hooks run.Hooks
	if out != "" {
		hooks = chart.Hooks()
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
	hooks.Note, hooks.Progress, j.objectives = j.note, j.report, r.Request().Search.Objectives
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
