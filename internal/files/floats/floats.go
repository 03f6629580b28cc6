// Package floats converts between floating-point types, those of weight files among them.
package floats

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/x448/float16"
)

// Type is a format of numbers.
type Type int

// The formats.
const (
	F32 Type = iota + 1
	F64
	F16
	BF16
)

// Size returns the bytes of one number.
func (t Type) Size() int { return [...]int{F32: 4, F64: 8, F16: 2, BF16: 2}[t] }

// Decode fills dst from data. It refuses a finite number that float32 cannot hold.
func (t Type) Decode(dst []float32, data []byte) error {
	for i := range dst {
		switch t {
		case F32:
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
		case BF16:
			dst[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(data[2*i:])) << 16)
		case F16:
			dst[i] = float16.Frombits(binary.LittleEndian.Uint16(data[2*i:])).Float32()
		case F64:
			v := math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
			if dst[i] = float32(v); math.IsInf(float64(dst[i]), 0) && !math.IsInf(v, 0) {
				return fmt.Errorf("value %d is %g, which is too large for float32", i, v)
			}
		}
	}
	return nil
}

// Append encodes values, rounding them to nearest, ties to even.
func (t Type) Append(dst []byte, values []float32) ([]byte, error) {
	for i, v := range values {
		var narrow uint16
		var back float32
		switch bits := math.Float32bits(v); {
		case t == F32:
			dst = binary.LittleEndian.AppendUint32(dst, bits)
			continue
		case t == F64:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(v)))
			continue
		case v != v:
			narrow = 0x7fff
		case t == BF16:
			narrow = uint16((bits + 0x7fff + bits>>16&1) >> 16)
			back = math.Float32frombits(uint32(narrow) << 16)
		default:
			half := float16.Fromfloat32(v)
			narrow, back = half.Bits(), half.Float32()
		}
		if math.IsInf(float64(back), 0) && back != v {
			return nil, fmt.Errorf("value %d is %g, which is too large for 16 bits", i, v)
		}
		dst = binary.LittleEndian.AppendUint16(dst, narrow)
	}
	return dst, nil
}

// Shortest returns the float64 with the fewest decimal digits that rounds to v, which keeps a model file short.
func Shortest(v float32) float64 {
	x, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64) // It reads whatever FormatFloat writes.
	if float32(x) != v {
		return float64(v)
	}
	return x
}
