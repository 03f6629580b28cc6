package kernel

import "math"

// longestCall bounds the values given to one call of assembly, which the Go
// scheduler cannot preempt.
const longestCall = 1 << 18

// longestNoise keeps the passes of the noise in the first cache.
const longestNoise = 2048

// stripes returns how many of n values the next call of a kernel takes.
func stripes(n int) int { return min(n, longestCall) / stripe * stripe }

// HasNaN reports whether x holds a NaN.
func (s *Set) HasNaN(x []float32) bool {
	for n := stripes(len(x)); n > 0; n = stripes(len(x)) {
		if s.hasNaN(x[:n]) {
			return true
		}
		x = x[n:]
	}
	return hasNaNGo(x)
}

// Norms returns Σ|x| and Σx², with the same bits on every set.
func (s *Set) Norms(x []float32) (l1, l2 float64) {
	for n := stripes(len(x)); n > 0; n = stripes(len(x)) {
		sums := s.norms(x[:n])
		for i := range 16 {
			l1 += sums[i]
			l2 += sums[16+i]
		}
		x = x[n:]
	}
	for _, v := range x {
		l1 += math.Abs(float64(v))
		l2 += float64(v) * float64(v) // exact, so fusing changes nothing
	}
	return l1, l2
}

// Normal fills dst with standard normal values, which are a function of the
// seed, the stream and the index alone. dst[0] has the index first.
func (s *Set) Normal(dst []float32, seed uint64, stream uint32, first int) {
	key0, key1 := uint32(seed), uint32(seed>>32)
	for len(dst) > 0 {
		counter, n := uint32(first/stripe*stripe/2), stripes(min(len(dst), longestNoise))
		if skip := first % stripe; skip > 0 || n == 0 {
			block := s.normalBlock(key0, key1, stream, counter)
			n = copy(dst, block[skip:])
		} else {
			s.normal(dst[:n], key0, key1, stream, counter)
		}
		dst, first = dst[n:], first+n
	}
}

// AddScaled sets dst to dst + a·x.
func (s *Set) AddScaled(dst, x []float32, a float32) {
	combine(s.addScaled, addScaledGo, dst, x, x, a)
}

// AddProduct sets dst to dst + a·x·y.
func (s *Set) AddProduct(dst, x, y []float32, a float32) {
	combine(s.addProduct, addProductGo, dst, x, y, a)
}

// Perturb sets dst to mean + a·sigma·dst.
func (s *Set) Perturb(dst, mean, sigma []float32, a float32) {
	combine(s.perturb, perturbGo, dst, mean, sigma, a)
}

// Mirror takes noise in plus, and sets plus and minus as [Set.Perturb] does for a = 1 and a = -1.
// It reports whether they then hold a NaN.
func (s *Set) Mirror(plus, minus, mean, sigma []float32) (nan bool) {
	minus, mean, sigma = minus[:len(plus)], mean[:len(plus)], sigma[:len(plus)]
	for n := stripes(len(plus)); n > 0; n = stripes(len(plus)) {
		nan = s.mirror(plus[:n], minus, mean, sigma) || nan
		plus, minus, mean, sigma = plus[n:], minus[n:], mean[n:], sigma[n:]
	}
	return mirrorGo(plus, minus, mean, sigma) || nan
}

// Clamp moves each value of dst into its bounds.
func (s *Set) Clamp(dst, lower, upper []float32) {
	combine(s.clamp, clampGo, dst, lower, upper, 0)
}

// Adam's moments keep these shares of themselves at each step.
const MomentumDecay, EnergyDecay = 0.9, 0.999

// Adam adds a slope to Adam's two moments, and then adds rate·stride·momentum/√energy to dst.
func (s *Set) Adam(dst, momentum, energy, slope, stride []float32, rate float32) {
	momentum, energy, slope, stride = momentum[:len(dst)], energy[:len(dst)], slope[:len(dst)], stride[:len(dst)]
	for n := stripes(len(dst)); n > 0; n = stripes(len(dst)) {
		s.adam(dst[:n], momentum, energy, slope, stride, rate)
		dst, momentum, energy, slope, stride = dst[n:], momentum[n:], energy[n:], slope[n:], stride[n:]
	}
	adamGo(dst, momentum, energy, slope, stride, rate)
}

// combine leaves the ragged end to the twin. These kernels fuse nothing, so it gives the same bits.
func combine(tuned, twin combineFunc, dst, x, y []float32, a float32) {
	x, y = x[:len(dst)], y[:len(dst)]
	for n := stripes(len(dst)); n > 0; n = stripes(len(dst)) {
		tuned(dst[:n], x, y, a)
		dst, x, y = dst[n:], x[n:], y[n:]
	}
	twin(dst, x, y, a)
}
