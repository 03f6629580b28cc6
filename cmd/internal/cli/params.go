package cli

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat/weights"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/search/run"
)

// paramsFlags name parameter vectors. Each command sets its own help text.
type paramsFlags struct {
	Params string `placeholder:"P.npy" help:"${params}"`
	weightsFlags
}

// A vectorSource returns some vectors, which are valid until its next call, or io.EOF.
type vectorSource func() (*eval.Rows, error)

// vectors are those of --params, with the model that they belong to. That is
// a new one if a safetensors file has brought running statistics.
type vectors struct {
	model run.Model
	next  vectorSource
}

// openVectors reads --params. A file is read and checked at
// once, and standard input one vector at a time.
func (f paramsFlags) openVectors(model run.Model, stdin io.Reader) (vectors, error) {
	switch f.Params {
	case "":
		return vectors{}, errors.New("--params is missing; expected a .npy file of parameters, such as nograd init writes")
	case "-":
		next, err := streamVectors(stdin, model)
		return vectors{model, func() (*eval.Rows, error) {
			rows, err := next()
			if err != nil {
				return nil, err
			}
			return f.reorder(rows, model)
		}}, err
	}
	model, rows, err := f.readRows(model)
	return vectors{model, func() (all *eval.Rows, err error) {
		if all, rows = rows, nil; all == nil {
			err = io.EOF
		}
		return all, err
	}}, err
}

// readVector is for the commands that take exactly one vector.
func (f paramsFlags) readVector(model run.Model, stdin io.Reader) (_ run.Model, vector []float32, err error) {
	v, err := f.openVectors(model, stdin)
	if err != nil {
		return model, nil, err
	}
	rows, err := v.next()
	switch {
	case errors.Is(err, io.EOF):
		return model, nil, errors.New("standard input: is empty; expected one vector")
	case err != nil:
		return model, nil, err
	case rows.Len() > 1:
		return model, nil, fmt.Errorf("%s: holds %d vectors; expected one", f.Params, rows.Len())
	}
	vector = slices.Clone(rows.Row(0))
	if _, err := v.next(); !errors.Is(err, io.EOF) {
		return model, nil, fmt.Errorf("standard input: goes on after %d parameters; expected one vector", len(vector))
	}
	return v.model, vector, nil
}

// readRow is readVector for a population of one.
func (f paramsFlags) readRow(model run.Model, stdin io.Reader) (run.Model, *eval.Rows, error) {
	model, vector, err := f.readVector(model, stdin)
	return model, eval.NewRows(1, len(vector), vector), err
}

// readEnsemble is readVector for any number of vectors in a file, where the
// last axis may hold several end to end, as a trajectory's draws do.
func (f paramsFlags) readEnsemble(model run.Model, stdin io.Reader) (run.Model, *eval.Rows, error) {
	if f.Params == "" || f.Params == "-" || isSafetensors(f.Params) {
		return f.readRow(model, stdin)
	}
	values, err := weights.LoadVectors(f.Params, model.Model)
	if err != nil {
		return model, nil, err
	}
	n := max(1, len(values)/max(1, model.Len()))
	rows, err := f.asRows(array.Array{Name: f.Params, Shape: []int{n, model.Len()}, Floats: values}, model)
	return model, rows, err
}

// startingVectors returns up to most vectors for a run, which needs finite parameters. Without --params it returns none.
func (f paramsFlags) startingVectors(model run.Model, stdin io.Reader, most int) (_ run.Model, starts [][]float32, err error) {
	switch {
	case model.Len() == 0:
		err = fmt.Errorf("%s: has no parameters; expected a layer with weights", model.Name)
	case f.Params == "":
	case most == 1 || f.Params == "-":
		starts = make([][]float32, 1)
		model, starts[0], err = f.readVector(model, stdin)
	default:
		var rows *eval.Rows
		if model, rows, err = f.readRows(model); err == nil && rows.Len() > most {
			err = fmt.Errorf("%s: holds %d vectors; expected one, or as many as --chains says", f.Params, rows.Len())
		}
		for i := 0; err == nil && i < rows.Len(); i++ {
			starts = append(starts, rows.Row(i))
		}
	}
	return model, starts, cmp.Or(err, f.checkFinite(starts))
}

func (f paramsFlags) checkFinite(starts [][]float32) error {
	for chain, vector := range starts {
		i := slices.IndexFunc(vector, func(v float32) bool { return v-v != 0 })
		if i >= 0 && len(starts) > 1 {
			return fmt.Errorf("%s: parameter %d of chain %d is %g; expected finite starting vectors", f.Params, i, chain, vector[i])
		} else if i >= 0 {
			return fmt.Errorf("%s: parameter %d is %g; expected a finite starting vector", f.Params, i, vector[i])
		}
	}
	return nil
}

func (f paramsFlags) readRows(model run.Model) (_ run.Model, rows *eval.Rows, err error) {
	if isSafetensors(f.Params) {
		dict, err := f.readStateDict(f.Params, model)
		if err != nil {
			return model, nil, err
		}
		model.Model = dict.Model
		return model, eval.NewRows(1, model.Len(), dict.Params), nil
	}
	a, err := array.Map(f.Params)
	if err == nil {
		rows, err = f.asRows(a, model)
	}
	return model, rows, err
}

// asRows takes an array whose last axis runs along the vectors, or one vector as a column.
func (f paramsFlags) asRows(a array.Array, model run.Model) (*eval.Rows, error) {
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
			a.Name, array.Format(a.Shape), dim, model.Name)
	case size == 0:
		return nil, fmt.Errorf("%s: has the shape %s; expected at least one vector", a.Name, array.Format(a.Shape))
	}
	return f.reorder(eval.NewRows(size/dim, dim, a.Float32s()), model)
}

// streamVectors reads raw little-endian float32 vectors. It never waits for
// more than one, so that another program can hold a conversation.
func streamVectors(stdin io.Reader, model run.Model) (vectorSource, error) {
	if model.Len() == 0 {
		return nil, fmt.Errorf("%s: has no parameters, so standard input cannot be divided into vectors", model.Name)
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
