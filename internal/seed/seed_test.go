package seed

import "testing"

// The known answers are those that Random123 publishes.
func TestThreefry(t *testing.T) {
	for _, c := range [][6]uint32{
		{0, 0, 0, 0, 0x9d1c5ec6, 0x8bd50731},
		{0x13198a2e, 0x03707344, 0x243f6a88, 0x85a308d3, 0xba3e4725, 0xf27d669e},
	} {
		if x, y := Threefry(c[0], c[1], c[2], c[3]); x != c[4] || y != c[5] {
			t.Errorf("Threefry(%x) = %x, %x", c[:4], x, y)
		}
	}
}
