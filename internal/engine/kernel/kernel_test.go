package kernel

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/internal/engine/scalar"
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

func TestNaNSurvivesPooling(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		n := int32(s.Lanes)
		window := []int32{0, n, 2 * n, 3 * n}
		for _, at := range window {
			in, out := make([]float32, 4*n), make([]float32, n)
			in[at+1] = float32(math.NaN())
			s.Block(1, 4, true)(&MAC{Taps: window[:1], In: window, Out: window, Blocks: 1, Flags: ReLU}, out, in, []float32{1}, 1)
			if out[0] != 0 || out[1] == out[1] {
				t.Errorf("a NaN at %d gives the lanes %v", at, out)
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
	for _, s := range tuned() {
		y, sum := make([]float32, 1<<15), uint32(0)
		digest := func() {
			for _, v := range y {
				sum = sum*31 + math.Float32bits(v+0)
			}
		}
		for _, f := range []scalar.Func{scalar.LeakyReLU, scalar.ELU, scalar.GELU, scalar.SiLU, scalar.Sigmoid, scalar.Softplus, scalar.Tanh, scalar.Sin} {
			s.Normal(y, 5, 3, 0)
			s.Perturb(y, y, y, 3)
			s.Apply[f](y, y)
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
	broken.Apply[scalar.Tanh] = broken.Apply[scalar.Sin]
	sets := []*Set{broken, sound, Plain(8)}
	for _, c := range []struct{ ask, set, warning, err string }{
		{"", "sound", "not using the broken kernels: the Tanh kernel", ""},
		{" GO", "go", "", ""},
		{"broken", "go", "", "NOGRAD_KERNELS=broken: the Tanh kernel"},
		{"sse", "go", "", "runs only broken, sound, go"},
	} {
		var made choice
		s, err := made.choose(sets, c.ask)
		warning := fmt.Sprint(made.passedOver)
		if s.Name != c.set || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) ||
			(made.passedOver == nil) != (c.warning == "") || !strings.Contains(warning, c.warning) {
			t.Errorf("asking for %q: %s, error %v, warning %q", c.ask, s.Name, err, warning)
		}
	}
}

func BenchmarkChoice(b *testing.B) {
	for b.Loop() {
		if _, err := new(choice).choose(Supported(), ""); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkVector(b *testing.B) {
	s, x, y := Must(), memory.Aligned[float32](2048), memory.Aligned[float32](2048)
	s.Normal(x, 1, 0, 0)
	kernels := map[string]ApplyFunc{"noise": func(dst, _ []float32) { s.Normal(dst, 1, 0, 0) }}
	for f, apply := range s.Apply {
		if apply != nil {
			kernels[scalar.Func(f).String()] = apply
		}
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

func BenchmarkNormal(b *testing.B) {
	set, dst := Must(), make([]float32, 4096)
	for b.Loop() {
		set.Normal(dst, 1, 2, 0)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(dst)), "ns/value")
}
