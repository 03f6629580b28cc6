package flat

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
)

// A Scheme is a distribution of initial weights. Fan-in and fan-out are
// counted as in torch.nn.init.
type Scheme int

const (
	// He is normal, with variance 2/fan-in (He et al., 2015).
	He Scheme = iota + 1
	// Glorot is uniform, with variance 2/(fan-in + fan-out) (Glorot and Bengio, 2010).
	Glorot
	// Normal has variance 1. It is only for a [Param].
	Normal
	// Constant gives every entry one value. It is only for a [Param].
	Constant
)

// Init returns a new parameter vector with random weights and zero biases.
// A seed gives the same bits on every machine.
//
// A layer gets [He] weights if its outputs next meet [ReLU], [LeakyReLU],
// [ELU], [GELU], [SiLU] or [Softplus], either as its own activation or after
// only pooling, reshaping and norms. Other layers get [Glorot] weights. The
// weights of norms are ones. Each [Param] of a formula says how it starts.
func (m *Model) Init(seed uint64) []float32 {
	return m.initialize(seed, 0)
}

// InitWith is like [Model.Init], but uses one scheme wherever that would use He or Glorot.
// It panics unless that is [He] or [Glorot].
func (m *Model) InitWith(seed uint64, scheme Scheme) []float32 {
	if scheme != He && scheme != Glorot {
		panic(fmt.Sprintf("flat: unknown scheme %d", scheme))
	}
	return m.initialize(seed, scheme)
}

func (m *Model) initialize(seed uint64, forced Scheme) []float32 {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	source := rand.NewChaCha8(key)
	params := make([]float32, m.length)
	var fill func(nodes []Node, after Activation)
	fill = func(nodes []Node, after Activation) {
		for i, n := range nodes {
			if l, ok := n.Layer.(trainable); ok {
				s := sampler{source: source, forced: forced}
				if nextActivation(nodes[i:], after).rectifies() {
					l.initialize(n, params, s.with(He))
				} else {
					l.initialize(n, params, s.with(Glorot))
				}
			} else if n.Body != nil {
				fill(n.Body, nextActivation(nodes[i:], after))
				fill(n.Shortcut, nextActivation(nodes[i:], after))
			}
		}
	}
	fill(m.owners(), Identity)
	return params
}

// nextActivation returns the first activation that the outputs of the first node
// meet before anything but a transparent layer changes them. One comes after the last node.
func nextActivation(nodes []Node, after Activation) Activation {
	for i, n := range nodes {
		if i > 0 && (!n.Layer.form().transparent || n.From != "" && n.From != nodes[i-1].Name) {
			return Identity
		}
		if n.Act != Identity {
			return n.Act
		}
	}
	return after
}

// A sampler draws initial values. Its results are the same on every
// architecture because it adds only integers, which leaves the compiler no
// multiply-add to fuse, and calls only math.Sqrt, which IEEE 754 makes exact.
type sampler struct {
	source *rand.ChaCha8
	scheme Scheme
	forced Scheme // or zero
}

// with returns a sampler of He or Glorot weights.
func (s sampler) with(scheme Scheme) sampler {
	s.scheme = cmp.Or(s.forced, scheme)
	return s
}

// weights fills a tensor of shape [outputs, inputs, kernel...].
func (s sampler) weights(t Tensor, params []float32) {
	kernel := t.Shape[2:].Size()
	fanIn, fanOut := int64(t.Shape[1]*kernel), int64(t.Shape[0]*kernel)
	draw, scale := s.normal, math.Sqrt(2/float64(fanIn))
	if s.scheme == Glorot {
		draw, scale = s.uniform, math.Sqrt(6/float64(fanIn+fanOut))
	}
	values := t.in(params)
	for i := range values {
		values[i] = float32(scale * draw())
	}
}

func (s sampler) normals(t Tensor, params []float32, deviation float64) {
	for i := range t.in(params) {
		params[t.Offset+i] = float32(deviation * s.normal())
	}
}

func fill(t Tensor, params []float32, value float32) {
	for i := range t.in(params) {
		params[t.Offset+i] = value
	}
}

// uniform returns a value between −1 and 1.
func (s sampler) uniform() float64 {
	return float64(int64(s.source.Uint64())>>11|1) / (1 << 52)
}

// normal returns the centred sum of twelve uniform values from 0 to 1, which
// has unit variance and is close to normal. The exact methods need a logarithm.
func (s sampler) normal() float64 {
	const bits = 21 // three to a word
	const mask = 1<<bits - 1
	var sum uint64
	for range 4 {
		word := s.source.Uint64()
		sum += word&mask + word>>bits&mask + word>>(2*bits)&mask
	}
	return float64(int64(sum)-6*mask) / (1 << bits)
}
