package onnx

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/floats"
)

// maxValues is the most parameters that a model may have, and maxAxes the most axes of a tensor.
const maxValues, maxAxes = 1 << 30, 16

// sizeOf refuses dims that are past the limits.
func sizeOf(dims []int) int {
	size := int64(1)
	for _, n := range dims {
		if size *= int64(n); n < 0 || n > maxValues || size > maxValues || len(dims) > maxAxes {
			fail("has a tensor of the shape %.12v; the limits are %d values and %d axes", dims[:min(len(dims), maxAxes)], maxValues, maxAxes)
		}
	}
	return int(size)
}

func (c *converter) decode(t *pb.TensorProto) *item {
	x := &item{kind: kind(t.GetDataType())}
	for _, n := range t.Dims {
		x.dims = append(x.dims, whole(float64(n)))
	}
	format, isFloat := floatTypes[x.kind]
	width, count := integerSizes[x.kind], sizeOf(x.dims)
	if x.integer = !isFloat; isFloat {
		width = format.Size()
	}
	size := max(width, -width)
	raw := c.bytesOf(t, size, count)
	switch {
	case size == 0:
		fail("has ONNX's data type %d; expected floating-point numbers or integers", t.GetDataType())
	case len(raw) != count*size:
		fail("does not hold as many values as its shape says")
	}
	x.data, c.allowance = make([]float64, 0, count), c.allowance+foldsPerValue*count
	if isFloat {
		values := make([]float32, count)
		if err := format.Decode(values, raw); err != nil {
			fail("%w", err)
		}
		for _, v := range values {
			x.data = append(x.data, float64(v))
		}
		return x
	}
	for bytes := range slices.Chunk(raw, size) {
		var word [8]byte
		copy(word[8-size:], bytes)
		if bits := binary.LittleEndian.Uint64(word[:]); width < 0 {
			x.data = append(x.data, float64(int64(bits)>>(64-8*size)))
		} else {
			x.data = append(x.data, float64(bits>>(64-8*size)))
		}
	}
	return x
}

// bytesOf returns a tensor's values as raw data, wherever they lie.
func (c *converter) bytesOf(t *pb.TensorProto, size, count int) []byte {
	where := map[string]string{"offset": "0"}
	for _, entry := range t.ExternalData {
		where[entry.GetKey()] = entry.GetValue()
	}
	raw := slices.Clip(t.RawData)
	if location, ok := where["location"]; ok {
		offset, err := strconv.ParseInt(where["offset"], 10, 64)
		if err == nil {
			raw, err = c.read(location, offset, int64(count)*int64(size))
		}
		if err != nil {
			fail("%w", err)
		}
	}
	for _, typed := range []any{t.FloatData, t.DoubleData, t.Int64Data} {
		raw, _ = binary.Append(raw, binary.LittleEndian, typed) // It takes each of those types.
	}
	for _, v := range t.Uint64Data { // which also holds uint32
		raw = append(raw, binary.LittleEndian.AppendUint64(nil, v)[:size]...)
	}
	for _, v := range t.Int32Data { // which also holds smaller integers, and the bits of 16-bit floats
		raw = append(raw, binary.LittleEndian.AppendUint64(nil, uint64(v))[:size]...)
	}
	return raw
}

// tabulate returns a constant with those dims, each of whose elements f gives from its index.
func (c *converter) tabulate(dims []int, integer bool, f func(index []int) float64) *item {
	c.spend(sizeOf(dims))
	x, index := &item{dims: dims, integer: integer, data: make([]float64, sizeOf(dims))}, make([]int, len(dims))
	for i := range x.data {
		x.data[i] = f(index)
		for axis := len(dims) - 1; axis >= 0; axis-- {
			if index[axis]++; index[axis] < dims[axis] {
				break
			}
			index[axis] = 0
		}
	}
	return x
}

// at returns an element of a constant, broadcast to the index.
func (x *item) at(index []int) float64 {
	at := 0
	for axis, n := range x.dims {
		at = at*n + index[len(index)-len(x.dims)+axis]%n
	}
	return x.data[at]
}

func scalar(v float64) *item { return &item{data: []float64{v}} }

func wholeNumber(v float64, k kind) *item { return &item{data: []float64{v}, integer: true, kind: k} }

func isFinite(data []float64) bool {
	return !slices.ContainsFunc(data, func(v float64) bool { return v-v != 0 })
}

func vector[T int | int64 | float32](values []T, integer bool) *item {
	x := &item{dims: []int{len(values)}, integer: integer}
	if integer {
		x.kind = int64Type
	}
	for _, v := range values {
		x.data = append(x.data, float64(v))
	}
	return x
}

func (x *item) all(v float64) bool {
	return x.value == nil && !slices.ContainsFunc(x.data, func(other float64) bool { return other != v })
}

// decimals returns the values for a model file.
func (x *item) decimals() (values []float64) {
	for _, v := range x.data {
		values = append(values, floats.Shortest(float32(v)))
	}
	return values
}
