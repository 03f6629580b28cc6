package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/testkit/guard"
)

func eachSet(t *testing.T, test func(*testing.T, *Set)) {
	for _, s := range Supported() {
		t.Run(s.Name, func(t *testing.T) { test(t, s) })
	}
}

func TestKernelsMatchTheirTwinsBetweenGuardPages(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		for size := 1; size <= 17; size++ {
			for _, side := range []guard.Side{guard.Before, guard.After} {
				floats := func(n int) []float32 { return guard.Slice[float32](t, n, side) }
				if err := compare(s, Plain(s.Lanes), trial{size: size, state: uint32(size), floats: floats}); err != nil {
					t.Fatalf("size %d: %v", size, err)
				}
			}
		}
	})
}

// magnitudes returns both signs of values from 10⁻²⁰ to 10⁵.
func magnitudes() []float32 {
	x := make([]float32, 1<<15)
	for i := range x {
		x[i] = float32(math.Pow(10, 5-25*math.Pow(float64(i)/float64(len(x)), 2))) * float32(1-i%2*2)
	}
	return x
}

func TestActivationsAreAccurate(t *testing.T) {
	x := magnitudes()
	eachSet(t, func(t *testing.T, s *Set) {
		y := make([]float32, len(x))
		for name, f := range activations {
			s.Activate[name](y, x)
			for i, v := range x {
				want := f(float64(v))
				slack := 5e-7*math.Abs(want) + 1e-35
				if name == "gelu" && v < -1 {
					slack += 1e-7 * float64(v*v) * math.Abs(want) // the rounding of x² is magnified
				}
				if !(math.Abs(float64(y[i])-want) <= slack) {
					t.Errorf("%s(%g) = %g, want %g", name, v, y[i], want)
					break
				}
			}
		}
	})
}

func TestActivationsAtTheExtremes(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	x := slices.Repeat([]float32{nan, -nan, inf, -inf, 3e38, -3e38, 0, 1e-42}, 10)
	eachSet(t, func(t *testing.T, s *Set) {
		y := make([]float32, len(x))
		for name, f := range activations {
			s.Activate[name](y, x)
			for i, v := range x {
				got, want := float64(y[i]), float64(float32(f(float64(v))))
				switch {
				case got == want, got != got && want != want, math.Abs(got-want) <= 1e-6*max(1, math.Abs(want)):
				case name == "sin" && want == want && math.Abs(got) <= 1:
				case name == "gelu" && v == -inf && got == 0:
				default:
					t.Errorf("%s(%g) = %g, want %g", name, v, got, want)
				}
			}
		}
	})
}

func TestNaNSurvivesPoolingAndLosses(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		n := int32(s.Lanes)
		window := []int32{0, n, 2 * n, 3 * n}
		for _, at := range window {
			in, out, sums := make([]float32, 4*n), make([]float32, n), make([]float64, n)
			in[at+1] = float32(math.NaN())
			check := func(name string, clean, poisoned float64) {
				if math.IsNaN(clean) || !math.IsNaN(poisoned) {
					t.Errorf("%s with a NaN at %d: lanes %g and %g", name, at, clean, poisoned)
				}
			}
			s.Block(1, 4, true)(&MAC{Taps: window[:1], In: window, Out: window, Blocks: 1, Flags: ReLU}, out, in, []float32{1}, 1)
			check("pooled block", float64(out[0]), float64(out[1]))
			s.Max(&Sweep{In: window, Out: window, Width: 1, Rows: 4, Columns: 1, RowStride: s.Lanes}, out, in, nil, 1)
			check("max", float64(out[0]), float64(out[1]))
			for name, loss := range s.Loss {
				loss(sums, in, make([]float32, 4*n), 1, 4, 1)
				check(name, sums[0], sums[1])
			}
		}
	})
}

func TestCrossEntropyOfConfidentSamples(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		logits, sums := make([]float32, 3*s.Lanes), make([]float64, s.Lanes)
		logits[0], logits[1] = 20, 0.5
		s.Loss["cross-entropy"](sums, logits, make([]float32, s.Lanes), 1, 3, 0)
		for i, want := range []float64{math.Log1p(2 * math.Exp(-20)), math.Log1p(2 * math.Exp(-0.5)), math.Log(3)} {
			if math.Abs(sums[i]/want-1) > 1e-6 {
				t.Errorf("got %g, want %g", sums[i], want)
			}
		}
	})
}

func TestHasNaNFindsEveryPosition(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		x := slices.Repeat([]float32{float32(math.Inf(1)), float32(math.Inf(-1)), 1}, 33)
		for i, v := range x {
			x[i] = float32(math.NaN())
			found := s.HasNaN(x)
			x[i] = v
			if !found || s.HasNaN(x) {
				t.Fatalf("wrong at %d", i)
			}
		}
	})
}

func TestNoiseIsStandardNormal(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		const n = 1<<19 + 5
		x, other := make([]float32, n), make([]float32, n)
		s.Normal(x, 1, 0, 0)
		s.Normal(other, 1, 1, 0)
		var across, along float64
		for i := range n - 16 {
			across += float64(x[i] * other[i])
			along += float64(x[i]*x[i]-1) * float64(x[i+16]*x[i+16]-1) / 2
		}
		if limit := 4 * math.Sqrt(n); math.Abs(across) > limit || math.Abs(along) > limit {
			t.Errorf("correlated: %g across streams, %g along one", across, along)
		}
		s.Normal(other[:100], 1, 0, n-107)
		if !slices.Equal(other[:100], x[n-107:n-7]) {
			t.Error("a value depends on where the call starts")
		}
		slices.Sort(x)
		for i, v := range x {
			// Kolmogorov–Smirnov at the 0.1% level.
			if gap := math.Abs(math.Erfc(-float64(v)/math.Sqrt2)/2 - float64(i)/n); gap > 1.95/math.Sqrt(n) {
				t.Fatalf("the distribution is off by %g at %g", gap, v)
			}
		}
	})
}

func TestTunedSetsHaveTheSameBits(t *testing.T) {
	x := magnitudes()
	for _, s := range tuned() {
		y, sum := make([]float32, len(x)), uint32(0)
		digest := func() {
			for _, v := range y {
				sum = sum*31 + math.Float32bits(v+0)
			}
		}
		for _, name := range []string{"leaky-relu", "elu", "gelu", "silu", "sigmoid", "softplus", "tanh", "sin"} {
			s.Normal(y, 5, 3, 0)
			s.Perturb(y, y, y, 3)
			s.Activate[name](y, y)
			digest()
		}
		if want := uint32(0x461d6dc5); sum != want {
			t.Errorf("%s: digest %#x, want %#x; a change here changes users' results", s.Name, sum, want)
		}
	}
}

func TestChoiceStepsDownFromBrokenKernels(t *testing.T) {
	broken, sound := Plain(16), Plain(8)
	broken.Name, sound.Name = "broken", "sound"
	broken.Activate["tanh"] = broken.Activate["sin"]
	sets := []*Set{broken, sound, Plain(8)}
	for _, c := range []struct{ ask, set, warning, err string }{
		{"", "sound", "not using the broken kernels: the tanh kernel", ""},
		{" GO", "go", "", ""},
		{"broken", "go", "", "NOGRAD_KERNELS=broken: the tanh kernel"},
		{"sse", "go", "", "runs only broken, sound, go"},
	} {
		var warning strings.Builder
		s, err := choose(sets, c.ask, &warning)
		if s.Name != c.set || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) ||
			(warning.Len() == 0) != (c.warning == "") || !strings.Contains(warning.String(), c.warning) {
			t.Errorf("asking for %q: %s, error %v, warning %q", c.ask, s.Name, err, &warning)
		}
	}
}

func BenchmarkChoice(b *testing.B) {
	for b.Loop() {
		if _, err := choose(Supported(), "", b.Output()); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkVector(b *testing.B) {
	s, x, y := Must(), memory.Aligned[float32](2048), memory.Aligned[float32](2048)
	s.Normal(x, 1, 0, 0)
	kernels := map[string]MapFunc{"noise": func(dst, _ []float32) { s.Normal(dst, 1, 0, 0) }}
	for name, f := range s.Activate {
		kernels[name] = f
	}
	for name, f := range kernels {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f(y, x)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/value")
		})
	}
}
