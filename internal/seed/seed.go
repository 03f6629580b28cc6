// Package seed turns seeds and counters into random bits, the same on every machine.
package seed

import "math/bits"

// Threefry is Threefry-2x32 with 13 rounds, from Salmon, Moraes, Dror and
// Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).
func Threefry(key0, key1, x, y uint32) (uint32, uint32) {
	keys := [3]uint32{key0, key1, key0 ^ key1 ^ 0x1bd11bda}
	rotations := [8]int{13, 15, 26, 6, 17, 29, 16, 24}
	for round := range uint32(13) {
		if n := round / 4; round%4 == 0 {
			x += keys[n%3]
			y += keys[(n+1)%3] + n
		}
		x += y
		y = bits.RotateLeft32(y, rotations[round%8]) ^ x
	}
	return x, y
}

// Derive returns the n'th seed that descends from seed. Distinct n give distinct seeds.
func Derive(seed, n uint64) uint64 {
	x, y := Threefry(uint32(seed), uint32(seed>>32), uint32(n), ^uint32(n>>32))
	return uint64(y)<<32 | uint64(x)
}
