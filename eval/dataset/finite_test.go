package dataset

import (
	"math"
	"slices"
	"testing"
)

func TestTheFirstNonFiniteValueIsFoundAnywhere(t *testing.T) {
	finite := slices.Repeat([]float32{math.MaxFloat32, -math.MaxFloat32, 0, -math.SmallestNonzeroFloat32, 1}, 11)
	for n := range len(finite) {
		if got := firstNonFinite(finite[n:]); got != -1 {
			t.Errorf("%d finite values: got %d", len(finite)-n, got)
		}
		for _, bits := range []uint32{0x7f800000, 0xff800000, 0x7f800001, 0xffffffff} {
			values := append(slices.Clone(finite), float32(math.NaN()))
			values[n] = math.Float32frombits(bits)
			if got := firstNonFinite(values); got != n {
				t.Errorf("%#x at %d: got %d", bits, n, got)
			}
		}
	}
}
