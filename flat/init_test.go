package flat

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"
)

func TestInitDistribution(t *testing.T) {
	m := mustNew(t, Shape{128, 5, 5}, Conv{Out: 256, Kernel: 3, Groups: 2})
	const fanIn, fanOut = 64 * 9, 256 * 9
	for _, c := range []struct {
		scheme             Scheme
		variance, kurtosis float64
	}{
		{He, 2.0 / fanIn, 3},
		{Glorot, 2.0 / (fanIn + fanOut), 1.8},
	} {
		params := m.InitWith(1, c.scheme)
		weight := m.View(params, "conv1.weight")
		moment := func(power float64) (mean float64) {
			for _, w := range weight {
				mean += math.Pow(float64(w)/math.Sqrt(c.variance), power) / float64(len(weight))
			}
			return mean
		}
		if m1, m2, m4 := moment(1), moment(2), moment(4); math.Abs(m1) > 0.01 || math.Abs(m2-1) > 0.02 || math.Abs(m4-c.kurtosis) > 0.2 {
			t.Errorf("scheme %d has standardised moments %v, %v, %v; want 0, 1, %v", c.scheme, m1, m2, m4, c.kurtosis)
		}
		if bias := m.View(params, "conv1.bias"); !slices.Equal(bias, make([]float32, 256)) {
			t.Errorf("scheme %d has bias %v", c.scheme, bias)
		}
	}
	wantPanic(t, "unknown scheme 0", func() { m.InitWith(1, 0) })
}

func TestInitFollowsTheNextActivation(t *testing.T) {
	check := func(want Scheme, layers ...Layer) {
		t.Helper()
		m := mustNew(t, Shape{2, 4}, layers...)
		if !slices.Equal(m.View(m.Init(1), "dense1.weight"), m.View(m.InitWith(1, want), "dense1.weight")) {
			t.Errorf("%+v does not start with scheme %d", layers, want)
		}
	}
	for _, act := range []Activation{ReLU, LeakyReLU, ELU, GELU, SiLU, Softplus} {
		check(He, Dense{Out: 4, Act: act})
	}
	for _, act := range []Activation{Identity, Sigmoid, Tanh, Sin, Step} {
		check(Glorot, Dense{Out: 4, Act: act})
	}
	dense, relu := Dense{Out: 4}, Activate{Act: ReLU}
	check(He, dense, MaxPool{Kernel: 2}, Flatten{}, relu)
	check(He, dense, AvgPool{Kernel: 2, Act: GELU})
	check(Glorot, dense, Flatten{Act: Tanh}, relu)
	check(He, dense, BatchNorm{}, LayerNorm{Act: ReLU})
	check(He, Residual{Layers: []Layer{dense, BatchNorm{}}, Act: ReLU})
	check(He, Residual{Layers: []Layer{Activate{}}, Shortcut: []Layer{dense}}, relu)
	check(Glorot, Repeat{Times: 2, Layers: []Layer{dense}, Act: ReLU})
	check(Glorot, dense, Softmax{}, relu)
	check(Glorot, dense, Dense{Out: 1, Act: ReLU})
}

func TestNormsStartWithOnesAndZerosAndRepetitionsDiffer(t *testing.T) {
	m := mustNew(t, Shape{4}, nestedLayers()...)
	params := m.Init(1)
	for _, name := range []string{"layernorm1", "layernorm2", "batchnorm1", "batchnorm2"} {
		weight, bias := m.View(params, name+".weight"), m.View(params, name+".bias")
		if !slices.Equal(weight, []float32{1, 1, 1, 1}) || !slices.Equal(bias, make([]float32, 4)) {
			t.Errorf("%s has weight %v and bias %v", name, weight, bias)
		}
	}
	for _, name := range []string{"sympnet1.K", "sympnet2.a", "mix-2-2.weight", "diagonal1.V", "diagonal1.alpha"} {
		if values := m.View(params, name); slices.Contains(values, 0) {
			t.Errorf("%s is %v", name, values)
		}
	}
	if slices.Equal(m.View(params, "mix-1-1.weight"), m.View(params, "mix-1-2.weight")) {
		t.Error("two repetitions have the same weights")
	}
}

// Recorded runs depend on these bits, on every architecture and in every release.
func TestInitBitsAreFixed(t *testing.T) {
	m := mustNew(t, Shape{30}, Dense{Out: 50, Act: ReLU}, Dense{Out: 10})
	for seed, want := range map[uint64]uint32{1: 0x2b8e0868, 2: 0x7ce9dc6a} {
		data, err := binary.Append(nil, binary.LittleEndian, m.Init(seed))
		if err != nil {
			t.Fatal(err)
		}
		if got := crc32.ChecksumIEEE(data); got != want {
			t.Errorf("seed %d has checksum %#x, want %#x", seed, got, want)
		}
	}
}
