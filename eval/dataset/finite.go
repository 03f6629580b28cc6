package dataset

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/memory"
)

// firstNonFinite returns the index of the first NaN or Inf, or -1.
func firstNonFinite(values []float32) int {
	// An exponent of all ones carries into the sign when one is added to it.
	// A word tests two values at once, and a block needs one branch.
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	carries := func(b []byte) uint64 { return binary.NativeEndian.Uint64(b)&exponents + ones }
	b := memory.Bytes(values)
	for len(b) >= 64 && (carries(b)|carries(b[8:])|carries(b[16:])|carries(b[24:])|
		carries(b[32:])|carries(b[40:])|carries(b[48:])|carries(b[56:]))&signs == 0 {
		b = b[64:]
	}
	finite := len(values) - len(b)/4
	if i := slices.IndexFunc(values[finite:], func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }); i >= 0 {
		return finite + i
	}
	return -1
}
