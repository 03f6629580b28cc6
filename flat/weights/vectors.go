package weights

import (
	"fmt"
	"io"
	"slices"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/files/atomicfile"
)

// LoadVectors returns a model's vectors, end to end, from a .npy file or any other
// array file. The last axis runs along one vector or several, as a trajectory's
// draws do, and any others count them. A single column is one vector.
//
// A large file is mapped, so the values must not be changed.
func LoadVectors(path string, model *flat.Model) ([]float32, error) {
	a, err := array.Map(path)
	if err != nil {
		return nil, err
	}
	switch dim, size, last := model.Len(), array.Size(a.Shape), a.Shape[len(a.Shape)-1]; {
	case size == dim && slices.Contains(a.Shape, dim):
	case dim == 0 || last%dim != 0:
		return nil, fmt.Errorf("%s: has the shape %s; expected [%d] or [vectors, %[3]d], the model's parameters", a.Name, array.Format(a.Shape), dim)
	case size == 0:
		return nil, fmt.Errorf("%s: has the shape %s; expected at least one vector", a.Name, array.Format(a.Shape))
	}
	return a.Float32s(), nil
}

// LoadVector is [LoadVectors] for a file of exactly one, which the caller may change.
func LoadVector(path string, model *flat.Model) ([]float32, error) {
	values, err := LoadVectors(path, model)
	defer array.Unmap(array.Array{Floats: values})
	if err == nil && len(values) != model.Len() {
		return nil, fmt.Errorf("%s: holds %d vectors; expected one", path, len(values)/model.Len())
	}
	return slices.Clone(values), err
}

// SaveVector writes a .npy file, whole or not at all.
func SaveVector(path string, params []float32) error {
	return atomicfile.Write(path, func(w io.Writer) error { return array.Write(w, []int{len(params)}, params) })
}
