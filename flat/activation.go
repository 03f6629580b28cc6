package flat

import (
	"fmt"
	"math"

	"github.com/nograd-go/nograd/internal/engine/graph"
	"github.com/nograd-go/nograd/internal/engine/scalar"
)

// An Activation is a function that is applied to each output of a layer.
type Activation int

// The activations.
const (
	Identity  Activation = iota // x
	ReLU                        // max(x, 0)
	LeakyReLU                   // x if x > 0, else 0.01·x
	ELU                         // x if x > 0, else exp(x) − 1
	GELU                        // x·(1 + erf(x/√2))/2
	SiLU                        // x·sigmoid(x)
	Sigmoid                     // 1/(1 + exp(−x))
	Softplus                    // log(1 + exp(x))
	Tanh                        // tanh(x)
	Sin                         // sin(x)
	Step                        // 1 if x > 0, else 0
	GELUTanh                    // x·(1 + tanh(√(2/π)·(x + 0.044715·x³)))/2
)

var activationNames = []string{
	Identity:  "identity",
	ReLU:      "relu",
	LeakyReLU: "leaky-relu",
	ELU:       "elu",
	GELU:      "gelu",
	SiLU:      "silu",
	Sigmoid:   "sigmoid",
	Softplus:  "softplus",
	Tanh:      "tanh",
	Sin:       "sin",
	Step:      "step",
	GELUTanh:  "gelu-tanh",
}

var activationFuncs = []scalar.Func{
	Identity: scalar.Identity, ReLU: scalar.ReLU, LeakyReLU: scalar.LeakyReLU, ELU: scalar.ELU, GELU: scalar.GELU, SiLU: scalar.SiLU,
	Sigmoid: scalar.Sigmoid, Softplus: scalar.Softplus, Tanh: scalar.Tanh, Sin: scalar.Sin, Step: scalar.Step,
}

func (a Activation) apply(b *graph.Builder, x *graph.Node) *graph.Node {
	if a != GELUTanh {
		return b.Map(activationFuncs[a], x)
	}
	const slope = 2 * math.Sqrt2 / math.SqrtPi // (1 + tanh u)/2 is the sigmoid of 2u
	return b.Mul(x, b.Map(scalar.Sigmoid, b.Mul(x, b.Map(scalar.MulAdd, b.Mul(x, x), b.Number(0.044715*slope), b.Number(slope)))))
}

// String returns the activation's name in a model file, such as "leaky-relu".
func (a Activation) String() string {
	if !a.valid() {
		return fmt.Sprintf("Activation(%d)", int(a))
	}
	return activationNames[a]
}

func (a Activation) valid() bool { return a >= 0 && int(a) < len(activationNames) }

// rectifies reports whether a is ReLU or one of its smooth or leaky relatives.
func (a Activation) rectifies() bool {
	switch a {
	case ReLU, LeakyReLU, ELU, GELU, GELUTanh, SiLU, Softplus:
		return true
	default:
		return false
	}
}
