package capi

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/eval/dataset"
	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/memory"
)

// A Type is that of an array's elements, numbered as in nograd.h.
type Type int64

const (
	float32s Type = iota + 1
	uint8s
	float64s
	int64s
	text
)

// Size returns the bytes of an element, or zero if there is no such type.
func (t Type) Size() int {
	return map[Type]int{float32s: 4, uint8s: 1, float64s: 8, int64s: 8, text: 1}[t]
}

// An Array is the host's memory, or memory that is to be copied there.
type Array struct {
	Name  string
	Type  Type
	Shape []int
	Bytes []byte
}

// A Matrix is rows of float32, end to end.
type Matrix struct {
	Rows, Width int
	Values      []float32
}

func (m Matrix) row(i int) []float32 { return m.Values[i*m.Width:][:m.Width] }

func (m Matrix) rows(first, n int) []float32 { return m.Values[first*m.Width:][:n*m.Width] }

func floatArray(values []float32, shape ...int) Array {
	return Array{Type: float32s, Shape: shape, Bytes: memory.Bytes(values)}
}

func doubleArray(values []float64, shape ...int) Array {
	return Array{Type: float64s, Shape: shape, Bytes: memory.Bytes(values)}
}

func textArray(s string) Array { return Array{Type: text, Shape: []int{len(s)}, Bytes: []byte(s)} }

// fromJSON returns numbers as such, a list of strings as lines, and an object as it is.
func fromJSON(value []byte) Array {
	number := math.NaN() // which null leaves as it is
	var numbers []float64
	var word string
	var lines []string
	switch {
	case json.Unmarshal(value, &number) == nil:
		return doubleArray([]float64{number})
	case json.Unmarshal(value, &word) == nil:
		return textArray(word)
	case json.Unmarshal(value, &lines) == nil:
		return textArray(strings.Join(lines, "\n"))
	case json.Unmarshal(value, &numbers) == nil:
		return doubleArray(numbers, len(numbers))
	}
	return textArray(string(value))
}

// samples shares float32 and uint8, and converts the others. A nil array gives the zero Array.
func (a *Array) samples() (dataset.Array, error) {
	switch {
	case a == nil:
		return dataset.Array{}, nil
	case a.Type == float32s:
		return dataset.Array{Name: a.Name, Shape: a.Shape, Floats: memory.As[float32](a.Bytes)}, nil
	case a.Type == int64s:
		return array.Round(a.Name, a.Shape, memory.As[int64](a.Bytes))
	case a.Type == float64s:
		return array.Round(a.Name, a.Shape, memory.As[float64](a.Bytes))
	}
	return dataset.Array{Name: a.Name, Shape: a.Shape, Bytes: a.Bytes}, nil
}

// doubles returns a copy of the values.
func (a *Array) doubles() []float64 {
	switch a.Type {
	case float64s:
		return slices.Clone(memory.As[float64](a.Bytes))
	case float32s:
		return widen(memory.As[float32](a.Bytes))
	case int64s:
		return widen(memory.As[int64](a.Bytes))
	}
	return widen(a.Bytes)
}

func widen[T array.Number](values []T) []float64 {
	wide := make([]float64, len(values))
	for i, x := range values {
		wide[i] = float64(x)
	}
	return wide
}

// split cuts the array's values into vectors. A bound or `integer` may be one number for all.
func split[T any](a *Array, values []T, length int) ([][]T, error) {
	switch {
	case length == 0 && len(a.Shape) == 1 && a.Shape[0] == 0:
		return [][]T{{}}, nil
	case len(a.Shape) == 0 && (a.Name == "lower" || a.Name == "upper" || a.Name == "integer" || length == 1):
		return [][]T{slices.Repeat(values, length)}, nil
	case len(a.Shape) == 0 || a.Shape[len(a.Shape)-1] != length || len(a.Bytes) == 0:
		return nil, fmt.Errorf("%s has the shape %s; expected vectors of %d parameters", a.Name, array.Format(a.Shape), length)
	}
	return slices.Collect(slices.Chunk(values, length)), nil
}

// vectors returns a copy of one vector, or of a matrix of them. A nil array has none.
func (a *Array) vectors(length int) ([][]float32, error) {
	if a == nil {
		return nil, nil
	}
	values, err := a.samples()
	if err != nil {
		return nil, err
	}
	return split(a, slices.Clone(values.Float32s()), length)
}

// vectors64 is vectors in float64.
func (a *Array) vectors64(length int) ([][]float64, error) {
	if a == nil {
		return nil, nil
	}
	return split(a, a.doubles(), length)
}

// vector is vectors for just one.
func (a *Array) vector(length int) ([]float32, error) {
	all, err := a.vectors(length)
	return only(a, all, err)
}

func (a *Array) vector64(length int) ([]float64, error) {
	all, err := a.vectors64(length)
	return only(a, all, err)
}

func only[T any](a *Array, all [][]T, err error) ([]T, error) {
	if len(all) > 1 {
		return nil, fmt.Errorf("%s holds %d vectors; expected one", a.Name, len(all))
	}
	return append(all, nil)[0], err
}
