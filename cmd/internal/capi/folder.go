package capi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nograd-go/nograd/search/run"
)

var errNoProblem = errors.New("a function has no samples, layers, workers or folder; expected none of the options for those")

type folderOptions struct {
	computeOptions
	Out             string   `json:"out"`
	CheckpointEvery duration `json:"checkpoint_every"`
}

// options returns a run's, with what these set.
func (o folderOptions) options(before run.Options) run.Options {
	before.Compute, before.CheckpointEvery = o.over(before.Compute), cmp.Or(time.Duration(o.CheckpointEvery), before.CheckpointEvery)
	return before
}

type runOptions struct {
	folderOptions
	Freeze names `json:"freeze"`
}

func (o runOptions) isZero() bool { return o.folderOptions == folderOptions{} && o.Freeze == nil }

// inFolder gives a job with no folder a temporary one, for as long as it lives.
func (o folderOptions) inFolder(begin func(j *job, path string) (object, error)) (_ object, err error) {
	j := newJob(nil)
	if o.Out == "" {
		if j.temporary, err = os.MkdirTemp("", "nograd"); err != nil {
			return nil, err
		}
	}
	path, err := filepath.Abs(cmp.Or(o.Out, j.temporary)) // The host may change its directory.
	var begun object
	if err == nil {
		err = Guard(func() (err error) {
			begun, err = begin(j, path)
			return err
		})
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(j.temporary))
	}
	return begun, nil
}

// starts returns the first of the host's starting vectors, and all of them in our order. Constants need a start, so then there is one.
func (m *model) starts(r *Request, seed uint64) (first []float32, ours [][]float32, err error) {
	theirs, err := r.array("start").vectors(m.length)
	if theirs == nil && m.constants != nil {
		theirs = [][]float32{m.out(m.Init(seed), nil)}
	}
	for _, start := range theirs {
		ours = append(ours, m.in(nil, start))
	}
	return append(theirs, nil)[0], ours, err
}

// frozen returns the host's mask in our order, with the constants, or nil.
func (l layout) frozen(r *Request) (mask []bool, err error) {
	theirs, err := r.array("frozen").vector(l.length)
	if theirs == nil && slices.Contains(l.order, -1) {
		theirs = make([]float32, l.length)
	}
	for i, v := range l.in(nil, theirs) {
		mask = append(mask, v != 0 || l.order != nil && l.order[i] < 0)
	}
	return mask, err
}

// freeze adds named layers to a mask.
func (m *model) freeze(mask []bool, layers names) ([]bool, error) {
	if layers == nil {
		return mask, nil
	}
	named, err := m.Mask(layers...)
	if err != nil {
		return nil, fmt.Errorf("`freeze`: %w", err)
	}
	for i, frozen := range mask {
		named[i] = named[i] || frozen
	}
	return named, nil
}

// offer makes a folder's results the job's fields. Large ones are read when they are asked for.
func (j *job) offer(path string, l layout, start []float32) error {
	folder, err := run.Open(path)
	if err != nil {
		return err
	}
	j.set("folder", path)
	j.set("kind", folder.Kind())
	j.set("table", folder.Preparation().Table != nil)
	if summary, err := folder.Summary(); err == nil && json.Valid(summary) {
		j.set("summary", json.RawMessage(summary))
	}
	r := &result{Folder: folder}
	if r.seen, err = os.Stat(folder.Result()); err != nil {
		return err
	}
	j.set("result", r)
	vectors := sync.OnceValues(func() (Array, error) { return r.vectors(l, start) })
	losses := sync.OnceValues(r.losses)
	if folder.Kind() == run.Searching {
		j.set("best", vectors)
	} else {
		j.set("draws", vectors)
		j.set("losses", losses)
	}
	const large = 64 << 20
	if r.seen.Size() < large {
		if _, err = vectors(); err == nil && folder.Kind() == run.Sampling {
			_, err = losses()
		}
	}
	return err
}

// Open reads a run's folder, as a job that is done. A model gives the order of its vectors.
func Open(r *Request) (object, error) {
	var o struct {
		Run string `json:"run"`
	}
	if err := r.read(&o); err != nil {
		return nil, err
	}
	m, err := new(model), error(nil)
	if r.Parent != 0 {
		m, err = find[*model](r.Parent, "a model")
	}
	if err != nil {
		return nil, err
	}
	folder, err := run.Open(o.Run)
	if err != nil {
		return nil, err
	}
	if own, err := folder.Model(); r.Parent != 0 && err == nil && own.Len() != m.Len() {
		return nil, fmt.Errorf("%s: has vectors of %d parameters; expected the model's %d", o.Run, own.Len(), m.Len())
	}
	return folderOptions{Out: o.Run}.inFolder(func(j *job, path string) (object, error) {
		if doubt := folder.Doubt(); doubt != nil {
			j.note("warning: " + spell(doubt))
		}
		if err := j.offer(path, m.layout, nil); err != nil {
			return nil, err
		}
		<-j.start(func(context.Context) error { return nil }).done
		return j, nil
	})
}

// Resume goes on with a run. It needs the problem unless the run read its data from files.
func Resume(r *Request) (object, error) {
	var o struct {
		computeOptions
		limitOptions
		Run             string   `json:"run"`
		CheckpointEvery duration `json:"checkpoint_every"`
		Evals           uint64   `json:"evals"`
		Steps           uint64   `json:"steps"`
	}
	if err := r.read(&o); err != nil {
		return nil, err
	}
	if _, err := run.Open(o.Run); err != nil {
		return nil, err
	}
	options := folderOptions{o.computeOptions, o.Run, o.CheckpointEvery}
	return options.inFolder(func(j *job, path string) (object, error) {
		folder, p, err := reopen(path, r.Parent)
		switch {
		case err != nil:
			return nil, err
		case folder.Kind() == run.Searching && o.Steps != 0:
			return nil, fmt.Errorf("%s: is a search, which has no `steps`; expected `evals`", o.Run)
		case folder.Kind() == run.Searching:
			s, err := folder.ResumeSearch(p.task)
			if err != nil {
				return nil, err
			}
			s.Options, s.Limits = options.options(s.Options), o.limits(s.Limits, o.Evals)
			return j.search(s, p.model, path, nil), nil
		case o.Evals != 0 || o.limitOptions != limitOptions{}:
			return nil, fmt.Errorf("%s: is a sampler's run, whose one limit is `steps`", o.Run)
		}
		chains, err := folder.ResumeChains(p.task)
		if err != nil {
			return nil, err
		}
		chains.Options, chains.Steps = options.options(chains.Options), cmp.Or(int64(o.Steps), chains.Steps)
		return j.sample(chains, p.model, path, nil), nil
	})
}

// reopen returns a run's folder with the problem of a handle, or else with its own.
func reopen(path string, h Handle) (*run.Folder, *problem, error) {
	folder, err := run.Open(path)
	if err != nil {
		return nil, nil, err
	}
	if h != 0 {
		p, err := find[*problem](h, "a problem")
		return folder, p, err
	}
	task, err := folder.Task(run.Files{})
	if err != nil {
		return nil, nil, err
	}
	return folder, &problem{model: &model{Model: task.Model}, task: task}, nil
}
