// Package memory views slices as other types, and reserves aligned ones.
package memory

import "unsafe"

// Bytes returns the memory of x.
func Bytes[T float32 | float64 | uint32](x []T) []byte { return As[byte](x) }

// Words returns the memory of x as 32-bit words.
func Words(x []float32) []uint32 { return As[uint32](x) }

// As returns the memory of x as values of another type.
func As[To, From any](x []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(x))), uintptr(len(x))*unsafe.Sizeof(x[0])/unsafe.Sizeof(*new(To)))
}

// Aligned returns n zeros that start on a cache line and share none with other memory.
func Aligned[T float32 | uint32](n int) []T {
	const line, hugePage = 64 / 4, 2 << 20 / 4
	x := make([]T, n+2*line)
	toNext := func(unit uintptr) int { return int(-uintptr(unsafe.Pointer(&x[0])) / 4 % unit) }
	if n >= 2*hugePage {
		inner := x[toNext(hugePage):]
		preferHugePages(Bytes(inner[:len(inner)/hugePage*hugePage]))
	}
	return x[toNext(line):][:n:n]
}

// Floats is the inverse of [Words].
func Floats(x []uint32) []float32 { return As[float32](x) }
