package cli

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/files/array"
)

// paramsFlags name parameter vectors. Each command sets its own help text.
type paramsFlags struct {
	Params string `placeholder:"P.npy" help:"${params}"`
	weightsFlags
}

// A vectorSource returns some vectors, which are valid until its next call, or io.EOF.
type vectorSource func() (*eval.Rows, error)

// openVectors reads --params. A file is read and checked at
// once, and standard input one vector at a time.
func (f paramsFlags) openVectors(model namedModel, stdin io.Reader) (vectorSource, error) {
	switch f.Params {
	case "":
		return nil, errors.New("--params is missing; expected a .npy file of parameters, such as nograd init writes")
	case "-":
		next, err := streamVectors(stdin, model)
		return func() (*eval.Rows, error) {
			rows, err := next()
			if err != nil {
				return nil, err
			}
			return f.reorder(rows, model)
		}, err
	}
	rows, err := f.readRows(model)
	if err != nil {
		return nil, err
	}
	done := false
	return func() (*eval.Rows, error) {
		if done {
			return nil, io.EOF
		}
		done = true
		return rows, nil
	}, nil
}

// readVector is for the commands that take exactly one vector.
func (f paramsFlags) readVector(model namedModel, stdin io.Reader) ([]float32, error) {
	next, err := f.openVectors(model, stdin)
	if err != nil {
		return nil, err
	}
	rows, err := next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, errors.New("standard input: is empty; expected one vector")
	case err != nil:
		return nil, err
	case rows.Len() > 1:
		return nil, fmt.Errorf("%s: holds %d vectors; expected one", f.Params, rows.Len())
	}
	vector := slices.Clone(rows.Row(0))
	if _, err := next(); !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("standard input: goes on after %d parameters; expected one vector", len(vector))
	}
	return vector, nil
}

// readEnsemble is readVector for any number of vectors in a file, where the
// last axis may hold several end to end, as a trajectory's draws do.
func (f paramsFlags) readEnsemble(model namedModel, stdin io.Reader) (*eval.Rows, error) {
	if f.Params == "" || f.Params == "-" || isSafetensors(f.Params) {
		vector, err := f.readVector(model, stdin)
		return eval.NewRows(1, len(vector), vector), err
	}
	a, err := array.Map(f.Params) // Draws may be larger than memory.
	if err != nil {
		return nil, err
	}
	if dim, size, last := model.Len(), array.Size(a.Shape), a.Shape[len(a.Shape)-1]; dim > 0 && size > 0 && last%dim == 0 {
		a.Shape = []int{size / dim, dim}
	}
	return f.asRows(a, model)
}

// startingVectors returns one to most vectors for a run, which needs finite
// parameters and starts by default from the vector that init writes.
func (f paramsFlags) startingVectors(model namedModel, seed uint64, stdin io.Reader, most int) ([][]float32, error) {
	if model.Len() == 0 {
		return nil, fmt.Errorf("%s: has no parameters; expected a layer with weights", model.name)
	}
	if f.Params == "" {
		return [][]float32{model.Init(seed)}, nil
	}
	var vectors [][]float32
	if most == 1 || f.Params == "-" {
		vector, err := f.readVector(model, stdin)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, vector)
	} else {
		rows, err := f.readRows(model)
		if err != nil {
			return nil, err
		}
		if rows.Len() > most {
			return nil, fmt.Errorf("%s: holds %d vectors; expected one, or as many as --chains says", f.Params, rows.Len())
		}
		for i := range rows.Len() {
			vectors = append(vectors, rows.Row(i))
		}
	}
	for chain, vector := range vectors {
		i := slices.IndexFunc(vector, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) })
		if i >= 0 && len(vectors) > 1 {
			return nil, fmt.Errorf("%s: parameter %d of chain %d is %g; expected finite starting vectors", f.Params, i, chain, vector[i])
		} else if i >= 0 {
			return nil, fmt.Errorf("%s: parameter %d is %g; expected a finite starting vector", f.Params, i, vector[i])
		}
	}
	return vectors, nil
}

// readRows reads a file. If that has running statistics, they replace those in the model, so it must come before any other use of that.
func (f paramsFlags) readRows(model namedModel) (*eval.Rows, error) {
	if isSafetensors(f.Params) {
		dict, err := f.readStateDict(f.Params, model)
		if err != nil {
			return nil, err
		}
		*model.recalibrated = dict.Model != model.Model
		*model.Model = *dict.Model
		return eval.NewRows(1, model.Len(), dict.Params), nil
	}
	a, err := array.Map(f.Params)
	if err != nil {
		return nil, err
	}
	return f.asRows(a, model)
}

// asRows takes an array whose last axis runs along the vectors, or one vector as a column.
func (f paramsFlags) asRows(a array.Array, model namedModel) (*eval.Rows, error) {
	if err := checkStatistics(f.Params, model); err != nil {
		return nil, err
	}
	dim, size, last := model.Len(), array.Size(a.Shape), a.Shape[len(a.Shape)-1]
	switch {
	case f.Names != "":
		return nil, fmt.Errorf("%s: is not a safetensors file, so --names has nothing to name", a.Name)
	case size == dim && slices.Contains(a.Shape, dim):
		return f.reorder(eval.NewRows(1, dim, a.Float32s()), model)
	case last != dim:
		return nil, fmt.Errorf("%s: has the shape %s; expected [%d] or [vectors, %[3]d], the parameters of %s",
			a.Name, array.Format(a.Shape), dim, model.name)
	case size == 0:
		return nil, fmt.Errorf("%s: has the shape %s; expected at least one vector", a.Name, array.Format(a.Shape))
	}
	return f.reorder(eval.NewRows(size/dim, dim, a.Float32s()), model)
}

// streamVectors reads raw little-endian float32 vectors. It never waits for
// more than one, so that another program can hold a conversation.
func streamVectors(stdin io.Reader, model namedModel) (vectorSource, error) {
	if model.Len() == 0 {
		return nil, fmt.Errorf("%s: has no parameters, so standard input cannot be divided into vectors", model.name)
	}
	rows, raw, index := eval.NewRows(1, model.Len(), nil), make([]byte, 4*model.Len()), 0
	return func() (*eval.Rows, error) {
		n, err := io.ReadFull(stdin, raw)
		switch {
		case index == 0 && string(raw[:min(n, len(npyMagic))]) == npyMagic:
			return nil, errors.New("standard input: is a .npy file; expected raw float32 values, or --params with the file's name")
		case errors.Is(err, io.EOF):
			return nil, io.EOF
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, fmt.Errorf("standard input: vector %d ends after %d bytes; expected %d, for %d float32 values", index, n, len(raw), model.Len())
		case err != nil:
			return nil, fmt.Errorf("standard input: %w", err)
		}
		index++
		_, err = binary.Decode(raw, binary.LittleEndian, rows.Row(0))
		return rows, err
	}, nil
}

const npyMagic = "\x93NUMPY"
