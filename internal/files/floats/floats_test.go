package floats

import (
	"encoding/binary"
	"math"
	"testing"
)

func TestEvery16BitValueRoundTripsAndTiesGoToEven(t *testing.T) {
	for _, kind := range []Type{F16, BF16} {
		encode := func(v float32) uint16 {
			data, err := kind.Append(nil, []float32{v})
			if err != nil {
				t.Fatal(err)
			}
			return binary.LittleEndian.Uint16(data)
		}
		for bits := range uint16(math.MaxUint16) {
			pair := make([]float32, 2)
			if err := kind.Decode(pair, binary.LittleEndian.AppendUint32(nil, uint32(bits+1)<<16|uint32(bits))); err != nil {
				t.Fatal(err)
			}
			if pair[0] == pair[0] && encode(pair[0]) != bits {
				t.Fatalf("%#x is %g, which encodes as %#x", bits, pair[0], encode(pair[0]))
			}
			if middle := pair[0] + (pair[1]-pair[0])/2; middle-middle == 0 && encode(middle) != (bits+1)&^1 {
				t.Fatalf("the middle of %v encodes as %#x", pair, encode(middle))
			}
		}
	}
}

func TestKnownHalves(t *testing.T) {
	for bits, want := range map[uint16]float32{0x3c00: 1, 0xc000: -2, 0x7bff: 65504, 1: 0x1p-24, 0x3555: 0.33325195, 0x7c00: float32(math.Inf(1))} {
		var got [1]float32
		if err := F16.Decode(got[:], binary.LittleEndian.AppendUint16(nil, bits)); err != nil || got[0] != want {
			t.Errorf("%#x is %g, want %g", bits, got, want)
		}
	}
	if _, err := F16.Append(nil, []float32{65520}); err == nil {
		t.Error("an overflow is accepted")
	}
}
