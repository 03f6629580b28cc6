package kernel

import (
	"math"

	"github.com/nograd-go/nograd/internal/seed"
)

func hasNaNGo(x []float32) bool {
	for _, v := range x {
		if v != v {
			return true
		}
	}
	return false
}

// normsGo returns sixteen partial sums of |x|, then sixteen of x².
func normsGo(x []float32) (sums [32]float64) {
	for i, v := range x {
		sums[i%16] += math.Abs(float64(v))
		sums[16+i%16] += float64(v) * float64(v)
	}
	return sums
}

func addScaledGo(dst, x, _ []float32, a float32) {
	for i := range dst {
		dst[i] += float32(a * x[i])
	}
}

func addProductGo(dst, x, y []float32, a float32) {
	for i := range dst {
		dst[i] += float32(a * x[i] * y[i])
	}
}

func perturbGo(dst, mean, sigma []float32, a float32) {
	for i := range dst {
		dst[i] = mean[i] + float32(a*sigma[i]*dst[i])
	}
}

func mirrorGo(plus, minus, mean, sigma []float32) bool {
	for i, z := range plus {
		step := float32(sigma[i] * z)
		plus[i], minus[i] = mean[i]+step, mean[i]-step
	}
	return hasNaNGo(plus) || hasNaNGo(minus[:len(plus)])
}

func clampGo(dst, lower, upper []float32, _ float32) {
	for i := range dst {
		dst[i] = min(upper[i], max(lower[i], dst[i]))
	}
}

// adamGo adds a trace to each moment, which keeps it from decaying into slow subnormal numbers, and the divisor from being zero.
func adamGo(dst, momentum, energy, slope, stride []float32, rate float32) {
	for i, g := range slope[:len(dst)] {
		momentum[i] = float32(MomentumDecay*momentum[i]) + (float32((1-MomentumDecay)*g) + 1e-30)
		energy[i] = float32(EnergyDecay*energy[i]) + (float32((1-EnergyDecay)*g*g) + 1e-26)
		dst[i] += float32(rate * stride[i] * (momentum[i] / float32(math.Sqrt(float64(energy[i])))))
	}
}

func normalGo(dst []float32, key0, key1, stream, counter uint32) {
	for ; len(dst) > 0; dst, counter = dst[stripe:], counter+stripe/2 {
		*(*[stripe]float32)(dst) = normalBlockGo(key0, key1, stream, counter)
	}
}

// normalBlockGo turns each of sixteen counters into two values, by the Box–Muller transform.
func normalBlockGo(key0, key1, stream, counter uint32) (block [stripe]float32) {
	for i := range uint32(stripe / 2) {
		x, y := seed.Threefry(key0, key1, counter+i, stream)
		radius := math.Sqrt(-2 * math.Log(float64(float32(x>>1|1))*0x1p-31))
		if int32(y) < 0 {
			radius = -radius
		}
		sin, cos := math.Sincos(float64(int32(y<<1)) * (math.Pi * 0x1p-32))
		block[i], block[stripe/2+i] = float32(radius*cos), float32(radius*sin)
	}
	return block
}
