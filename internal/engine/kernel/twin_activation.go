package kernel

import "math"

var activations = map[string]func(x float64) float64{
	"relu":       func(x float64) float64 { return max(0, x) },
	"leaky-relu": func(x float64) float64 { return max(0.01*x, x) },
	"elu": func(x float64) float64 {
		if x > 0 {
			return x
		}
		return math.Expm1(x)
	},
	"gelu":     func(x float64) float64 { return x * math.Erfc(-x/math.Sqrt2) / 2 },
	"silu":     func(x float64) float64 { return x * sigmoid(x) },
	"sigmoid":  sigmoid,
	"softplus": softplus,
	"tanh":     math.Tanh,
	"sin":      math.Sin,
	"step":     func(x float64) float64 { return min(1, math.Ceil(max(0, x))) },
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func softplus(x float64) float64 { return max(0, x) + math.Log1p(math.Exp(-math.Abs(x))) }

func identity(x float64) float64 { return x }

func (t twin) dense(act func(float64) float64) DenseFunc {
	taps := make([]int32, 64) // A longer row goes in pieces.
	for k := range taps {
		taps[k] = int32(k * int(t))
	}
	return func(out, in, weights, biases []float32, inputs, vectors, inStride, outStride int) {
		for sample := 0; sample < vectors*int(t); sample += 8 {
			v, lane := sample/int(t), sample%int(t)
			for c, b := range biases {
				sums := [8]float32{b, b, b, b, b, b, b, b}
				for k := 0; k < inputs; k += len(taps) {
					accumulate(&sums, weights[c*inputs+k:], in[v*inStride+k*int(t)+lane:], taps[:min(len(taps), inputs-k)])
				}
				for i, sum := range sums {
					out[v*outStride+c*int(t)+lane+i] = float32(act(float64(sum)))
				}
			}
		}
	}
}

func (t twin) kicker(act func(float64) float64) KickFunc {
	return func(state, params []float32, table []int32, dim, vectors, stride int) {
		for ; len(table) > 0; table = table[5:] {
			k, width, h := params[table[2]:], int(table[3]), math.Float32frombits(uint32(table[4]))
			for sample := range vectors * int(t) {
				at := sample/int(t)*stride + sample%int(t)
				in, out := state[at+int(table[0]):], state[at+int(table[1]):]
				for j := range width {
					sum := k[width*dim+width+j]
					for i, w := range k[j*dim:][:dim] {
						sum += w * in[i*int(t)]
					}
					kick := float32(act(float64(sum))) * (h * k[width*dim+j])
					for i, w := range k[j*dim:][:dim] {
						out[i*int(t)] += w * kick
					}
				}
			}
		}
	}
}
