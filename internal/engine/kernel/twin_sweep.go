package kernel

import "math"

// each sets every output of a sweep to f of its column and of its offset in the input.
func (t twin) each(s *Sweep, out []float32, rows int, f func(column, at int) float32) {
	for r := range rows {
		for c := range s.Width {
			for lane := range int(t) {
				out[int(s.Out[r])+c*s.OutStride+lane] = f(c, int(s.In[r])+c*s.InStride+lane)
			}
		}
	}
}

func (s *Sweep) tap(i int) int { return i/s.Columns*s.RowStride + i%s.Columns*s.ColumnStride }

func (t twin) max(s *Sweep, out, in, _ []float32, rows int) {
	t.each(s, out, rows, func(_, at int) float32 {
		most := float32(math.Inf(-1))
		for i := range s.Rows * s.Columns {
			most = max(most, in[at+s.tap(i)])
		}
		return most
	})
}

func (t twin) sum(s *Sweep, out, in, _ []float32, rows int) {
	t.each(s, out, rows, func(_, at int) float32 {
		sum := 0.0
		for i := range s.Rows * s.Columns {
			sum += float64(in[at+s.tap(i)])
		}
		return float32(sum) * s.Factor
	})
}

func (t twin) copy(s *Sweep, out, in, _ []float32, rows int) {
	t.each(s, out, rows, func(_, at int) float32 { return in[at] })
}

func (t twin) affine(s *Sweep, out, in, _ []float32, rows int) {
	t.each(s, out, rows, func(c, at int) float32 { return (in[at] - s.Affine[2*c]) * s.Affine[2*c+1] })
}

func (t twin) softmax(s *Sweep, out, in, _ []float32, rows int) {
	for r := range rows {
		for lane := range int(t) {
			in, out := in[int(s.In[r])+lane:], out[int(s.Out[r])+lane:]
			most, logSum := logSumExp(in, s.Width, s.InStride)
			for c := range s.Width {
				out[c*s.OutStride] = float32(math.Exp(float64(in[c*s.InStride]) - most - logSum))
			}
		}
	}
}

// logSumExp returns log Σ exp(x) in two parts: the largest x, and the rest.
func logSumExp(x []float32, n, stride int) (most, logSum float64) {
	most = math.Inf(-1)
	for i := range n {
		most = max(most, float64(x[i*stride]))
	}
	sum := 0.0
	for i := range n {
		sum += math.Exp(float64(x[i*stride]) - most)
	}
	return most, math.Log(sum)
}

func (t twin) batchNorm(s *Sweep, out, in, params []float32, rows int) {
	t.each(s, out, rows, func(c, at int) float32 {
		return (in[at]-s.Affine[2*c])*s.Affine[2*c+1]*params[s.Gamma+c] + params[s.Beta+c]
	})
}

func (t twin) layerNorm(s *Sweep, out, in, params []float32, rows int) {
	for r := range rows {
		for lane := range int(t) {
			in, out := in[int(s.In[r])+lane:], out[int(s.Out[r])+lane:]
			var mean, variance float64
			for c := range s.Width {
				mean += float64(in[c*s.InStride]) * float64(s.Factor)
			}
			for c := range s.Width {
				variance += math.Pow(float64(in[c*s.InStride])-mean, 2) * float64(s.Factor)
			}
			for c := range s.Width {
				out[c*s.OutStride] = float32((float64(in[c*s.InStride])-mean)/math.Sqrt(variance+float64(s.Eps)))*params[s.Gamma+c] + params[s.Beta+c]
			}
		}
	}
}

func (t twin) adder(f func(float64) float64) SweepFunc {
	return func(s *Sweep, out, in, other []float32, rows int) {
		for r := range rows {
			for i := range s.Width * int(t) {
				c, lane := i/int(t), i%int(t)
				sum := in[int(s.In[r])+c*s.InStride+lane] + other[int(s.Other[r])+c*s.InStride+lane]
				out[int(s.Out[r])+c*s.OutStride+lane] = float32(f(float64(sum)))
			}
		}
	}
}
