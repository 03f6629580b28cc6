package capi

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search/run"
)

// Arrays of so many bytes are read only when they are asked for.
const large = 64 << 20

// A result is a run's folder as a job left it.
type result struct {
	*run.Folder
	seen fs.FileInfo // of its vectors
}

// offer makes a folder's results the job's fields. Large ones are read when they are asked for.
func (j *job) offer(path string, l layout, start []float32) error {
	folder, err := run.Open(path)
	if err != nil {
		return err
	}
	j.set("folder", path)
	j.set("kind", folder.Kind())
	_, isFunction := folder.Function()
	j.set("function", isFunction)
	j.set("table", folder.Preparation().Table != nil)
	if summary, err := folder.Summary(); err == nil && json.Valid(summary) {
		j.set("summary", json.RawMessage(summary))
	}
	r := &result{Folder: folder}
	if r.seen, err = os.Stat(folder.Result()); err != nil {
		return err
	}
	j.set("result", r)
	vectors := sync.OnceValues(func() (Array, error) { return r.vectors(folder.Result(), l, start) })
	losses := sync.OnceValues(r.losses)
	if folder.Kind() == run.Searching {
		j.set("best", vectors)
		j.offerMembers(r, l, start)
	} else {
		j.set("draws", vectors)
		j.set("losses", losses)
	}
	if r.seen.Size() < large {
		if _, err = vectors(); err == nil && folder.Kind() == run.Sampling {
			_, err = losses()
		}
	}
	return err
}

// offerMembers sets the fields of a search's metrics, and of its front or archive if it has one.
func (j *job) offerMembers(r *result, l layout, start []float32) {
	names, values, err := r.Metrics()
	shape := []int{len(names)}
	if path := r.File(run.MembersFile); r.HasMembers() {
		members := sync.OnceValues(func() (Array, error) { return r.vectors(path, l, start) })
		if info, err := os.Stat(path); err == nil && info.Size() < large {
			_, _ = members() // An error is kept for whoever asks.
		}
		j.set("members", members)
		shape = []int{len(values) / max(1, len(names)), len(names)}
	}
	j.set("metric_names", names)
	j.set("metrics", func() (Array, error) { return doubleArray(values, shape...), err })
}

// folder returns that of a run which is as the job left it.
func (j *job) folder() (*run.Folder, error) {
	j.Lock()
	defer j.Unlock()
	if j.result == nil {
		return nil, errNoRun
	}
	return j.result.Folder, j.result.checkUnchanged()
}

func (r *result) checkUnchanged() error {
	now, err := os.Stat(r.Result())
	if err == nil && (!os.SameFile(now, r.seen) || now.Size() != r.seen.Size() || !now.ModTime().Equal(r.seen.ModTime())) {
		err = fmt.Errorf("%s: has been written to since this result; open the run again", r.Path())
	}
	return err
}

// vectors returns those of a file of the run, in the host's order.
func (r *result) vectors(path string, l layout, start []float32) (Array, error) {
	if err := r.checkUnchanged(); err != nil {
		return Array{}, err
	}
	if r.Float64() {
		values, shape, err := array.ReadFloat64(path)
		return doubleArray(values, shape...), err
	}
	a, err := array.Read(path)
	if err != nil {
		return Array{}, err
	}
	shape := slices.Clone(a.Shape)
	if last := len(shape) - 1; len(l.order) > 0 {
		shape[last] = shape[last] / len(l.order) * l.length
	}
	return floatArray(l.out(a.Float32s(), start), shape...), nil
}

// losses returns those of the draws, a row for each chain.
func (r *result) losses() (Array, error) {
	if err := r.checkUnchanged(); err != nil {
		return Array{}, err
	}
	losses, shape, err := r.Losses()
	return doubleArray(losses, shape...), err
}
