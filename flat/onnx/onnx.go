// Package onnx imports a model and its parameters from an ONNX file, and exports them as one.
//
// The importer takes the graphs that exporters write for small nets, from opset 6 on. What is no layer
// of package flat becomes a formula. It never ignores an operator or an attribute that
// changes the result: it refuses the file, and lists them all. See docs/import.md.
package onnx

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/nograd-go/nograd/flat"
)

// maxFileBytes is the limit of a protocol buffer.
const maxFileBytes = 1<<31 - 1

// Import returns the model in a file, which has no loss, and its parameter
// vector. External data is read only from the file's own folder and those below it.
func Import(path string) (*flat.Model, []float32, error) {
	result, err := Options{}.Import(path)
	return result.Model, result.Params, err
}

// Imported is a model from a file, with its parameters.
type Imported struct {
	Model  *flat.Model
	Params []float32

	// Notes say, a line each, how the model differs from its source: what is left out, fixed or copied.
	Notes []string
}

// Options say what an imported model is for.
type Options struct {
	// Loss is the model's. A cross-entropy takes logits, so the model then ends before a last softmax or sigmoid.
	Loss flat.Loss

	// AllNamed makes parameters of the named gains and shifts that would otherwise be fixed in a [flat.Normalize].
	AllNamed bool

	// Whole names stored tensors that are to be one parameter each, however many layers use them and whatever
	// the graph computes from them. Those layers become formulas. Tie adds all that would otherwise be copied.
	Whole []string
	Tie   bool

	// States are the recurrent ones, each as INPUT=OUTPUT, or else the one word none. By default they are found from the graph and its names.
	States []string

	// AllOutputs keeps those of integers too, which are otherwise taken for a classifier's labels.
	AllOutputs bool
}

// Import is the function [Import] with the options.
func (o Options) Import(path string) (Imported, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxFileBytes {
		return Imported{}, fmt.Errorf("%s: has %d bytes; an ONNX file has at most %d", path, info.Size(), maxFileBytes)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return Imported{}, err
	}
	result, err := convert(data, func(location string, offset, size int64) ([]byte, error) {
		return readExternal(filepath.Dir(path), location, offset, size)
	}, o)
	if err != nil {
		return Imported{}, fmt.Errorf("%s: %w", path, err)
	}
	return result, nil
}

// An external reads a range of a file beside the model.
type external func(location string, offset, size int64) ([]byte, error)

func readExternal(dir, location string, offset, size int64) (data []byte, err error) {
	file, err := os.OpenInRoot(dir, location)
	if err != nil {
		return nil, fmt.Errorf("its external data must be a file beside it: %w", err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if offset < 0 || offset > info.Size() || size > info.Size()-offset {
		return nil, fmt.Errorf("%.200q is cut short: it has %d bytes, and a tensor takes %d from byte %d on", location, info.Size(), size, offset)
	}
	data = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(file, offset, size), data)
	return data, err
}
