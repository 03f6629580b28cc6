package array

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/x448/float16"
)

// An element is a type that values are decoded to.
type element interface{ uint8 | float32 | float64 }

// A dtype is a type that values are stored as.
type dtype struct {
	kind      byte // NumPy's letter: b (bool), i, u or f
	size      int  // in bytes
	bigEndian bool // false if size is 1
}

var hostIsBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// nativeDtype returns how T is stored in memory.
func nativeDtype[T element]() dtype {
	if size := int(unsafe.Sizeof(T(0))); size > 1 {
		return dtype{'f', size, hostIsBigEndian}
	}
	return dtype{'u', 1, false}
}

func (d dtype) isByte() bool {
	return d.size == 1 && d.kind != 'i'
}

// outdoesFloat32 reports whether values of the type may have more digits than a float32.
func (d dtype) outdoesFloat32() bool { return d.size == 8 || d.size == 4 && d.kind != 'f' }

func (d dtype) String() string {
	switch d.kind {
	case 'b':
		return "bool"
	case 'i':
		return fmt.Sprint("int", 8*d.size)
	case 'u':
		return fmt.Sprint("uint", 8*d.size)
	}
	return fmt.Sprint("float", 8*d.size)
}

// Overflows reports whether v is finite but would round to an infinite float32.
func Overflows(v float64) bool {
	const limit = 0x1.ffffffp127 // halfway from the largest float32 to 2¹²⁸
	v = math.Abs(v)
	return v >= limit && v <= math.MaxFloat64
}

// convert decodes raw, which it may overwrite, into dst. It returns the index
// and value of the first number that is too large for T, or an index of -1.
func convert[T element](dst []T, raw []byte, d dtype) (index int, value float64) {
	if d.bigEndian {
		swapBytes(raw, d.size)
	}
	le := binary.LittleEndian
	switch (dtype{kind: d.kind, size: d.size}) {
	case dtype{kind: 'b', size: 1}:
		for i, b := range raw {
			dst[i] = T(min(b, 1))
		}
	case dtype{kind: 'u', size: 1}:
		for i, b := range raw {
			dst[i] = T(b)
		}
	case dtype{kind: 'i', size: 1}:
		for i, b := range raw {
			dst[i] = T(int8(b))
		}
	case dtype{kind: 'u', size: 2}:
		for i := range dst {
			dst[i] = T(le.Uint16(raw[2*i:]))
		}
	case dtype{kind: 'i', size: 2}:
		for i := range dst {
			dst[i] = T(int16(le.Uint16(raw[2*i:])))
		}
	case dtype{kind: 'u', size: 4}:
		for i := range dst {
			dst[i] = T(le.Uint32(raw[4*i:]))
		}
	case dtype{kind: 'i', size: 4}:
		for i := range dst {
			dst[i] = T(int32(le.Uint32(raw[4*i:])))
		}
	case dtype{kind: 'u', size: 8}:
		for i := range dst {
			dst[i] = T(le.Uint64(raw[8*i:]))
		}
	case dtype{kind: 'i', size: 8}:
		for i := range dst {
			dst[i] = T(int64(le.Uint64(raw[8*i:])))
		}
	case dtype{kind: 'f', size: 2}:
		for i := range dst {
			dst[i] = T(float16.Frombits(le.Uint16(raw[2*i:])).Float32())
		}
	case dtype{kind: 'f', size: 4}:
		for i := range dst {
			dst[i] = T(math.Float32frombits(le.Uint32(raw[4*i:])))
		}
	case dtype{kind: 'f', size: 8}:
		narrows := unsafe.Sizeof(T(0)) < 8
		for i := range dst {
			v := math.Float64frombits(le.Uint64(raw[8*i:]))
			if narrows && Overflows(v) {
				return i, v
			}
			dst[i] = T(v)
		}
	default:
		panic("array: no conversion from " + d.String())
	}
	return -1, 0
}

// swapBytes reverses each group of size bytes.
func swapBytes(raw []byte, size int) {
	le := binary.LittleEndian
	switch size {
	case 2:
		for ; len(raw) >= 2; raw = raw[2:] {
			le.PutUint16(raw, bits.ReverseBytes16(le.Uint16(raw)))
		}
	case 4:
		for ; len(raw) >= 4; raw = raw[4:] {
			le.PutUint32(raw, bits.ReverseBytes32(le.Uint32(raw)))
		}
	case 8:
		for ; len(raw) >= 8; raw = raw[8:] {
			le.PutUint64(raw, bits.ReverseBytes64(le.Uint64(raw)))
		}
	}
}
