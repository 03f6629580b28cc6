package capi

import (
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search/run"
)

// A result is a run's folder as a job left it.
type result struct {
	*run.Folder
	seen fs.FileInfo // of its vectors
}

func (r *result) checkUnchanged() error {
	now, err := os.Stat(r.Result())
	if err == nil && (!os.SameFile(now, r.seen) || now.Size() != r.seen.Size() || !now.ModTime().Equal(r.seen.ModTime())) {
		err = fmt.Errorf("%s: has been written to since this result; open the run again", r.Path())
	}
	return err
}

// vectors returns the best one, or the draws, in the host's order.
func (r *result) vectors(l layout, start []float32) (Array, error) {
	if err := r.checkUnchanged(); err != nil {
		return Array{}, err
	}
	a, err := array.Read(r.Result())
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
	losses, shape, err := array.ReadFloat64(r.File(run.LossFile))
	return doubleArray(losses, shape...), err
}
