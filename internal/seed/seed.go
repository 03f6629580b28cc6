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

// Uniform fills dst with values strictly between 0 and 1, which are a function of the seed, the stream and
// the index alone. dst[0] has the index first. The bits are SplitMix64's (Steele, Lea and Flood, 2014).
func Uniform(dst []float32, seed uint64, stream uint32, first int) {
	const gamma = 0x9e3779b97f4a7c15
	state := seed + (uint64(stream)<<32+uint64(first))*gamma
	for i := range dst {
		state += gamma
		x := (state ^ state>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		dst[i] = float32(int32(x>>40|1)) * 0x1p-24
	}
}
