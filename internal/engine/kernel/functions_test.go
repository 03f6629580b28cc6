package kernel

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nograd-go/nograd/internal/engine/scalar"
)

var stride = flag.Int("stride", 20011, "test functions on every so-manyth float32; 1 is all of them")

type reference struct {
	f    func(a, b, c float64) float64
	ulps float64 // the bound that docs/formulas.md states

	flushes bool                 // results that are subnormal, or nearly, may be zero
	within  func(a float64) bool // the domain, if it is not everything
}

func unary(f func(float64) float64, ulps float64) reference {
	return reference{f: func(a, _, _ float64) float64 { return f(a) }, ulps: ulps}
}

func binary2(f func(a, b float64) float64, ulps float64) reference {
	return reference{f: func(a, b, _ float64) float64 { return f(a, b) }, ulps: ulps}
}

func (r reference) flushing() reference { r.flushes = true; return r }

func (r reference) on(within func(float64) bool) reference { r.within = within; return r }

func pick(test bool, yes, no float64) float64 {
	if test {
		return yes
	}
	return no
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

var references = [scalar.Count]reference{
	scalar.Identity:  unary(func(a float64) float64 { return a }, 0),
	scalar.Add:       binary2(func(a, b float64) float64 { return a + b }, 0.5),
	scalar.Sub:       binary2(func(a, b float64) float64 { return a - b }, 0.5),
	scalar.Mul:       binary2(func(a, b float64) float64 { return a * b }, 0.5),
	scalar.Div:       binary2(func(a, b float64) float64 { return a / b }, 0.5),
	scalar.MulAdd:    {f: math.FMA, ulps: 0.5},
	scalar.Max:       binary2(func(a, b float64) float64 { return pick(a > b || a != a, a, b) }, 0),
	scalar.Min:       binary2(func(a, b float64) float64 { return pick(a < b || a != a, a, b) }, 0),
	scalar.Less:      binary2(func(a, b float64) float64 { return pick(a < b, 1, 0) }, 0),
	scalar.LessEqual: binary2(func(a, b float64) float64 { return pick(a <= b, 1, 0) }, 0),
	scalar.Equal:     binary2(func(a, b float64) float64 { return pick(a == b, 1, 0) }, 0),
	scalar.NotEqual:  binary2(func(a, b float64) float64 { return pick(a != b, 1, 0) }, 0),
	scalar.Where:     {f: func(a, b, c float64) float64 { return pick(a != 0, b, c) }},
	scalar.Mod: binary2(func(a, b float64) float64 {
		r := math.Mod(a, b)
		return math.Copysign(pick(r != 0 && (r < 0) != (b < 0), r+b, r), b)
	}, 0.5),
	scalar.Pow:    binary2(math.Pow, 3),
	scalar.Atan2:  binary2(math.Atan2, 2),
	scalar.Neg:    unary(func(a float64) float64 { return -a }, 0),
	scalar.Abs:    unary(math.Abs, 0),
	scalar.Square: unary(func(a float64) float64 { return a * a }, 0.5),
	scalar.Sqrt:   unary(math.Sqrt, 0.5),
	scalar.Floor:  unary(math.Floor, 0),
	scalar.Round:  unary(math.RoundToEven, 0),
	scalar.Sign:   unary(func(a float64) float64 { return pick(a == 0, 0, pick(a != a, a, math.Copysign(1, a))) }, 0),
	scalar.Exp:    unary(math.Exp, 1.5),
	scalar.Decay:  unary(math.Exp, 1.5).flushing().on(func(a float64) bool { return !(a > 0) }),
	scalar.Log:    unary(math.Log, 3),
	scalar.Log1p:  unary(math.Log1p, 4).flushing(),
	scalar.Sin:    unary(math.Sin, 3),
	scalar.Cos:    unary(math.Cos, 3),
	scalar.Tanh:   unary(math.Tanh, 7),

	scalar.Sigmoid:   unary(sigmoid, 3).flushing(),
	scalar.Softplus:  unary(func(a float64) float64 { return max(0, a) + math.Log1p(math.Exp(-math.Abs(a))) }, 4).flushing(),
	scalar.ReLU:      unary(func(a float64) float64 { return pick(a < 0, 0, a) }, 0),
	scalar.LeakyReLU: unary(func(a float64) float64 { return pick(a < 0, 0.01*a, a) }, 1),
	scalar.ELU:       unary(func(a float64) float64 { return pick(a < 0, math.Expm1(a), a) }, 2).flushing(),
	scalar.GELU:      unary(func(a float64) float64 { return a * math.Erfc(-a/math.Sqrt2) / 2 }, 8).flushing().on(func(a float64) bool { return !(a < -1) }),
	scalar.SiLU:      unary(func(a float64) float64 { return a * sigmoid(a) }, 4).flushing().on(func(a float64) bool { return !(a < -87) }),
	scalar.Step:      unary(func(a float64) float64 { return pick(a != a, a, pick(a > 0, 1, 0)) }, 0),
}

// specials includes the float32 values that lie nearest to multiples of π/2.
func specials() (x []float32) {
	for _, v := range []float64{
		0, 0x1p-149, 0x1p-126, 1e-20, 0.5, 1, 1.5, 2, 2.5, 3, math.Pi / 2, math.Pi, 88.7, 88.8, 103, 1e6, 0x1p23 + 1, 0x1p24,
		0x1.f37c8ap95, 0x1.47d0fep34, 0x1.f9cbe2p7, math.MaxFloat32, math.Inf(1), math.NaN(),
	} {
		x = append(x, float32(v), float32(-v))
	}
	return x
}

// eachArguments visits batches of arguments: every combination of the special values, and a spread over all others.
func eachArguments(arity int, visit func(args [3][]float32)) {
	var args [3][]float32
	flush := func() {
		visit(args)
		args = [3][]float32{args[0][:0], args[1][:0], args[2][:0]}
	}
	add := func(a, b, c float32) {
		if args = [3][]float32{append(args[0], a), append(args[1], b), append(args[2], c)}; len(args[0]) == 1<<16 {
			flush()
		}
	}
	x, r, step := specials(), rand.New(rand.NewPCG(1, 2)), *stride
	for i := range int(math.Pow(float64(len(x)), float64(arity))) {
		add(x[i%len(x)], x[i/len(x)%len(x)], x[i/len(x)/len(x)])
	}
	if testing.Short() {
		step *= 11
	}
	for bits := 0; bits < 1<<32; bits += step {
		a := math.Float32frombits(uint32(bits))
		if add(a, math.Float32frombits(r.Uint32()), math.Float32frombits(r.Uint32())); arity > 1 {
			b := float32(r.NormFloat64())
			add(a, a*b, -a*a*b)
			add(a, float32(r.NormFloat64()*50/math.Log(math.Abs(float64(a)))), b)
			add(1+b/8, float32(math.Round(r.NormFloat64()*300)), b)
		}
	}
	flush()
}

// interpret applies f to arguments of any length.
func interpret(s *Set, f scalar.Func, args [3][]float32) []float32 {
	rows := (len(args[0])/s.Lanes/Ways + 1) * Ways
	tables, spaces := make([]int32, rows+1), [][]float32{make([]float32, 3*Ways*s.Lanes)}
	for r := range rows {
		tables[r] = int32(r * s.Lanes)
	}
	var code Code
	slots := []Operand{{Kind: Slot, Offset: Ways * s.Lanes}, {Kind: Slot, Offset: 2 * Ways * s.Lanes}}
	for i, x := range slices.Backward(args[:]) {
		spaces = append(spaces, slices.Concat(x, make([]float32, rows*s.Lanes-len(x))))
		if code.Load(Operand{Kind: Vectors, Space: len(spaces) - 1, Taps: rows}); i > 0 {
			code.Store(slots[i-1])
		}
	}
	code.Apply(f, 0, slots[:f.Arity()-1]...)
	code.Store(Operand{Kind: Vectors, Space: 1, Taps: rows})
	code.End()
	s.Interpret(code, tables, spaces, 0, rows/Ways)
	return spaces[1][:len(args[0])]
}

// ulps returns the error in units of the last place. Zeros, infinities and NaN must be the right ones.
func (r reference) ulps32(got float32, want float64) float64 {
	rounded := float32(want)
	switch {
	case r.flushes && math.Abs(want) < 0x1p-124 && math.Abs(float64(got)-want) <= 0x1p-126:
		return 0
	case want != want:
		return pick(got != got, 0, math.Inf(1))
	case want == 0 || math.IsInf(want, 0):
		return pick(math.Float32bits(got) == math.Float32bits(rounded), 0, math.Inf(1))
	case got != got:
		return math.Inf(1)
	}
	bounded := func(x float64) float64 { return max(-0x1p128, min(0x1p128, x)) }
	if math.IsInf(float64(got), 0) && got == rounded {
		return 0
	}
	return math.Abs(bounded(float64(got))-bounded(want)) / math.Ldexp(1, min(127, max(-126, math.Ilogb(want)))-23)
}

func TestFunctionsAreAccurateOnTheirWholeRange(t *testing.T) {
	for f, r := range references {
		f := scalar.Func(f)
		t.Run(f.String(), func(t *testing.T) {
			t.Parallel()
			worst, where := 0.0, [4]float32{}
			eachArguments(f.Arity(), func(args [3][]float32) {
				for i, got := range interpret(Supported()[0], f, args) {
					a, b, c := args[0][i], args[1][i], args[2][i]
					if r.within != nil && !r.within(float64(a)) {
						continue
					}
					if e := r.ulps32(got, r.f(float64(a), float64(b), float64(c))); e > worst {
						worst, where = e, [4]float32{a, b, c, got}
					}
				}
			})
			if t.Logf("%.2f units: %g of %g", worst, where[3], where[:f.Arity()]); worst > r.ulps {
				t.Errorf("the bound is %g", r.ulps)
			}
		})
	}
}

func TestTheTailsOfGELUAndSiLU(t *testing.T) {
	for x := -1.0; x > -200; x *= 1.001 {
		x := float64(float32(x))
		for _, f := range []scalar.Func{scalar.GELU, scalar.SiLU} {
			got, want := float64(f.Of(float32(x), 0, 0)), references[f].f(x, 0, 0)
			if math.Abs(got-want) > (5e-7+1e-7*x*x)*-want+1e-35 { // The rounding of x² is magnified.
				t.Fatalf("%v(%g) = %g, want %g", f, x, got, want)
			}
		}
	}
}

func TestFunctionsHaveTheSameBitsAsPlainGo(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set) {
		for f := range scalar.Count {
			eachArguments(f.Arity(), func(args [3][]float32) {
				results := [][]float32{interpret(s, f, args)}
				if s.Apply[f] != nil {
					results = append(results, make([]float32, len(args[0])/s.Lanes*s.Lanes))
					s.Apply[f](results[1], args[0])
				}
				for _, result := range results {
					for i, got := range result {
						want := f.Of(args[0][i], args[1][i], args[2][i])
						if math.Float32bits(got) != math.Float32bits(want) && (got == got || want == want) {
							t.Fatalf("%v(%g, %g, %g) = %g, want %g", f, args[0][i], args[1][i], args[2][i], got, want)
						}
					}
				}
			})
		}
	})
}

// The exact sum lies just below a tie, which rounding to float64 first would reach.
func TestMulAddRoundsOnce(t *testing.T) {
	const a, b, c = 1 + 0x1p-23, 0x1p-24 - 0x1p-47, 1 + 0x1p-23
	if got := scalar.MulAdd.Of(a, b, c); got != c || float32(math.FMA(a, b, c)) == c {
		t.Errorf("got %x, want %x", got, float32(c))
	}
}
