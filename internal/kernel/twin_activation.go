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
