package onnx

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// maxValues is the most parameters that a model may have.
const maxValues = 1 << 30

// A tensor is a constant: of integers, which describe shapes, or else of floats.
type tensor struct {
	shape  flat.Shape
	ints   []int64
	floats []float32
}

var (
	floatTypes   = map[int64]floats.Type{1: floats.F32, 10: floats.F16, 11: floats.F64, 16: floats.BF16}
	integerSizes = map[int64]int{6: 4, 7: 8, 9: 1}
)

func decodeTensor(message []byte, read external) (*tensor, error) {
	var d decoder
	var dims, ints []int64
	var raw []byte
	var kind int64
	where := map[string]string{}
	for f := range d.fields(message) {
		switch f.number {
		case 1:
			dims = d.appendInts(dims, f)
		case 2:
			kind = int64(f.value)
		case 4, 10: // floats and doubles, which are laid out like raw data
			raw = append(raw, f.data...)
		case 5, 7:
			ints = d.appendInts(ints, f)
		case 9:
			raw = f.data[:len(f.data):len(f.data)]
		case 13:
			where[string(d.first(f.data, 1))] = string(d.first(f.data, 2))
		}
	}
	t, count := new(tensor), int64(1)
	for _, n := range dims {
		if count *= n; n < 0 || n > maxValues || count > maxValues {
			return nil, fmt.Errorf("has the shape %.80s; the limit is %d values", fmt.Sprint(dims), maxValues)
		}
		t.shape = append(t.shape, int(n))
	}
	format, isFloat := floatTypes[kind]
	size := integerSizes[kind]
	if isFloat {
		size = format.Size()
	}
	err := d.err
	if location, ok := where["location"]; ok && err == nil {
		var offset int64
		if text, ok := where["offset"]; ok {
			offset, err = strconv.ParseInt(text, 10, 64)
		}
		if err == nil {
			raw, err = read(location, offset, count*int64(size))
		}
	}
	for _, v := range ints { // 16-bit floats are stored as their bits
		raw = append(raw, binary.LittleEndian.AppendUint64(nil, uint64(v))[:size]...)
	}
	switch {
	case err != nil:
		return nil, err
	case size == 0:
		return nil, fmt.Errorf("has ONNX's data type %d; expected a floating-point type, int32 or int64", kind)
	case int64(len(raw)) != count*int64(size):
		return nil, errors.New("does not hold as many values as its shape says")
	case isFloat:
		t.floats = make([]float32, count)
		return t, format.Decode(t.floats, raw)
	}
	t.ints = make([]int64, count)
	for i := range t.ints {
		var word [8]byte
		copy(word[8-size:], raw[i*size:][:size])
		t.ints[i] = int64(binary.LittleEndian.Uint64(word[:])) >> (64 - 8*size)
	}
	return t, nil
}

func integers(values ...int64) *tensor {
	return &tensor{shape: flat.Shape{len(values)}, ints: append([]int64{}, values...)}
}

// transposed takes a matrix of floats.
func (t *tensor) transposed() *tensor {
	rows, columns := t.shape[0], t.shape[1]
	out := &tensor{shape: flat.Shape{columns, rows}, floats: make([]float32, len(t.floats))}
	for i, v := range t.floats {
		out.floats[i%columns*rows+i/columns] = v
	}
	return out
}

func (t *tensor) scaled(factor float32) []float32 {
	values := make([]float32, len(t.floats))
	for i, v := range t.floats {
		values[i] = factor * v
	}
	return values
}

// decimals returns the values for a model file.
func (t *tensor) decimals() []float64 {
	values := make([]float64, len(t.floats))
	for i, v := range t.floats {
		values[i] = floats.Shortest(v)
	}
	return values
}
