// Package floats decodes the little-endian floating-point types of weight files.
package floats

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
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
			dst[i] = Half(binary.LittleEndian.Uint16(data[2*i:]))
		case F64:
			v := math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
			if dst[i] = float32(v); math.IsInf(float64(dst[i]), 0) && !math.IsInf(v, 0) {
				return fmt.Errorf("value %d is %g, which is too large for float32", i, v)
			}
		}
	}
	return nil
}

// Half returns the value of an IEEE 754 binary16.
func Half(bits uint16) float32 {
	sign, rest := uint32(bits>>15)<<31, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | 0x7f800000 | rest)
	}
	// The product mends the exponent's bias, for subnormal numbers too.
	return math.Float32frombits(sign|rest) * 0x1p112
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
			narrow = uint16(bits>>31)<<15 | halfOf(math.Abs(float64(v)))
			back = Half(narrow)
		}
		if math.IsInf(float64(back), 0) && back != v {
			return nil, fmt.Errorf("value %d is %g, which is too large for 16 bits", i, v)
		}
		dst = binary.LittleEndian.AppendUint16(dst, narrow)
	}
	return dst, nil
}

// halfOf counts x in units of its last place. A carry runs on into the exponent, as it should.
func halfOf(x float64) uint16 {
	if x >= 0x1p16 {
		return 0x7c00
	}
	_, exponent := math.Frexp(max(x, 0x1p-14))
	return uint16(exponent+13)<<10 + uint16(math.RoundToEven(math.Ldexp(x, 11-exponent)))
}

// Shortest returns the float64 with the fewest decimal digits that rounds to v, which keeps a model file short.
func Shortest(v float32) float64 {
	x, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v), 'g', -1, 32), 64) // It reads whatever FormatFloat writes.
	if float32(x) != v {
		return float64(v)
	}
	return x
}
