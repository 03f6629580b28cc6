package array

import (
	"io"
	"slices"
)

// MapSamples is [Map] for inputs or labels, whose Unrounded values it keeps if it has to.
func MapSamples(path string) (Array, error) {
	isPipe, isWide := KindOf(path) == Unknown, false
	var unrounded []float64
	a, err := readFile(path, func(r io.Reader) (Array, error) {
		src, h, err := open(r)
		if err != nil {
			return Array{}, err
		}
		if isWide = h.dtype.outdoesFloat32(); !isWide || !isPipe {
			return mapOrRead(src, h)
		}
		unrounded, err = readValues[float64](src, h)
		return Array{Shape: h.shape}, err
	})
	switch {
	case err != nil || !isWide:
		return a, err
	case isPipe:
		return Round(path, a.Shape, unrounded)
	}
	// Reading a few files twice spares all the others a second copy.
	if slices.Contains(mayBlur(a), true) {
		if unrounded, _, err = ReadFloat64(path); len(unrounded) == len(a.Floats) {
			a.Unrounded = Unrounded(a, slices.Values(unrounded))
		}
	}
	return a, err
}

// MapLabelled reads inputs and their labels. If labelsPath is empty, those are the zero Array,
// unless the inputs are a CIFAR-10 batch, which holds its own.
func MapLabelled(inputsPath, labelsPath string) (inputs, labels Array, err error) {
	if KindOf(inputsPath) == CIFAR {
		inputs, labels, err = ReadCIFAR(inputsPath)
	} else {
		inputs, err = MapSamples(inputsPath)
	}
	if err != nil || labelsPath == "" {
		return inputs, labels, err
	}
	if labels, err = MapSamples(labelsPath); err != nil {
		Unmap(inputs)
		return Array{}, Array{}, err
	}
	return inputs, labels, nil
}
