package kernel

import "math"

func (t twin) losses() map[string]LossFunc {
	return map[string]LossFunc{
		"mse": t.pointwise(func(z, y, _ float64) float64 { return (z - y) * (z - y) }),
		"mae": t.pointwise(func(z, y, _ float64) float64 { return math.Abs(z - y) }),
		"huber": t.pointwise(func(z, y, delta float64) float64 {
			gap := math.Abs(z - y)
			return min(gap, delta) * (gap - min(gap, delta)/2)
		}),
		"binary-cross-entropy": t.pointwise(func(z, y, _ float64) float64 { return softplus(z) - z*y }),
		"cross-entropy":        t.rowwise(false, t.crossEntropy),
		"soft-cross-entropy":   t.rowwise(true, t.softCrossEntropy),
		"error-rate":           t.rowwise(false, t.errorRate),
	}
}

func (t twin) pointwise(f func(z, y, delta float64) float64) LossFunc {
	return func(dst []float64, out, target []float32, rows, width int, delta float32) {
		for i := range dst {
			dst[i] = 0
			for k := range rows * width {
				at := t.index(i, k, rows*width)
				dst[i] += f(float64(out[at]), float64(target[at]), float64(delta))
			}
		}
	}
}

func (t twin) rowwise(soft bool, f func(z, y []float32, width int) float64) LossFunc {
	return func(dst []float64, out, target []float32, rows, width int, _ float32) {
		labels := 1
		if soft {
			labels = width
		}
		for i := range dst {
			dst[i] = 0
			for r := range rows {
				dst[i] += f(out[t.index(i, r*width, rows*width):], target[t.index(i, r*labels, rows*labels):], width)
			}
		}
	}
}

// index returns where the k'th of a sample's n values lies.
func (t twin) index(sample, k, n int) int {
	return (sample/int(t)*n+k)*int(t) + sample%int(t)
}

func (t twin) crossEntropy(z, y []float32, width int) float64 {
	most, logSum := logSumExp(z, width, int(t))
	return most - float64(z[int(y[0])*int(t)]) + logSum
}

func (t twin) softCrossEntropy(z, y []float32, width int) (loss float64) {
	most, logSum := logSumExp(z, width, int(t))
	for c := range width {
		loss += float64(y[c*int(t)]) * (most - float64(z[c*int(t)]) + logSum)
	}
	return loss
}

// errorRate gives a tie to the lowest class.
func (t twin) errorRate(z, y []float32, width int) float64 {
	best := 0
	for c := range width {
		if v := z[c*int(t)]; v != v {
			return math.NaN()
		} else if v > z[best*int(t)] {
			best = c
		}
	}
	if best == int(y[0]) {
		return 0
	}
	return 1
}
