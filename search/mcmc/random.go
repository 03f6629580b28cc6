package mcmc

import "math"

// random is the scalar random numbers of one step. Each is a function of the
// step's seed, a stream and a number within it, so there is no state to save,
// and no chain's numbers depend on another's.
type random struct{ seed uint64 }

// The numbers within a stream.
const (
	drawAccept = iota
	drawKind
	drawFirst
	drawSecond
	drawSwap
	drawMany // and all after it
)

// bits is the output function of SplitMix64 (Steele, Lea and Flood, 2014).
func (r random) bits(stream, n int) uint64 {
	x := r.seed + (uint64(stream)<<32+uint64(n))*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// uniform lies strictly between 0 and 1.
func (r random) uniform(stream, n int) float64 {
	return (float64(r.bits(stream, n)>>12) + 0.5) * 0x1p-52
}

// normal takes the numbers n and n+1.
func (r random) normal(stream, n int) float64 {
	return math.Sqrt(-2*math.Log(r.uniform(stream, n))) * math.Cos(2*math.Pi*r.uniform(stream, n+1))
}

func (r random) below(stream, n, limit int) int { return int(r.bits(stream, n) % uint64(limit)) }

// passes is true with probability min(1, exp(logRatio)).
func (r random) passes(logRatio float64, stream, n int) bool {
	return logRatio >= 0 || r.uniform(stream, n) < math.Exp(logRatio)
}

// chiSquared takes at least two degrees of freedom, and a standard normal value for its first try. It
// follows Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
func (r random) chiSquared(stream int, nu float64, normal float32) float64 {
	d, z := nu/2-1.0/3, float64(normal)
	for n := drawMany; ; n += 3 {
		v, u := 1+z/math.Sqrt(9*d), r.uniform(stream, n)
		v = v * v * v
		if v > 0 && (u < 1-0.0331*z*z*z*z || math.Log(u) < z*z/2+d*(1-v+math.Log(v))) {
			return 2 * d * v
		}
		z = r.normal(stream, n+1)
	}
}
