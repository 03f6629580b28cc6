package formula

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"
)

// The bounds are those that docs/formulas.md states, in units of the last place.
var accuracies = map[string]struct {
	f    func(float64) float64
	ulps float64
}{
	"ceil(x)": {math.Ceil, 0}, "trunc(x)": {math.Trunc, 0},
	"expm1(x)": {math.Expm1, 4}, "log2(x)": {func(x float64) float64 { return math.Log(x) / math.Ln2 }, 5}, "log10(x)": {math.Log10, 5},
	"logit(x)": {func(p float64) float64 { return math.Log(p / (1 - p)) }, 5},
	"tan(x)":   {math.Tan, 5}, "asin(x)": {math.Asin, 3}, "acos(x)": {math.Acos, 3}, "atan(x)": {math.Atan, 2},
	"radians(x)": {func(x float64) float64 { return x * math.Pi / 180 }, 2}, "degrees(x)": {func(x float64) float64 { return x * 180 / math.Pi }, 2},
	"sinh(x)": {math.Sinh, 4}, "cosh(x)": {math.Cosh, 3}, "asinh(x)": {math.Asinh, 5}, "acosh(x)": {math.Acosh, 5}, "atanh(x)": {math.Atanh, 5},
	"hypot(x, 3)":          {func(x float64) float64 { return math.Hypot(x, 3) }, 2},
	"hypot(x, x / 2)":      {func(x float64) float64 { return math.Hypot(x, x/2) }, 2},
	"logaddexp(abs(x), 1)": {func(x float64) float64 { return max(math.Abs(x), 1) + math.Log1p(math.Exp(-math.Abs(math.Abs(x)-1))) }, 3},
	"lgamma(abs(x))":       {func(x float64) float64 { return lgamma(math.Abs(x)) }, 8},
	"erf(x)":               {math.Erf, 16},
}

func lgamma(x float64) float64 {
	y, _ := math.Lgamma(x)
	return y
}

// ulps returns an error in units of the last place of the float32 nearest to want. Subnormal numbers count as the least normal one.
func ulps(got float32, want float64) float64 {
	if rounded := float32(want); got == rounded || got != got && rounded != rounded {
		return 0
	}
	_, exponent := math.Frexp(max(math.Abs(want), 0x1p-126))
	if err := math.Abs(float64(got)-want) / math.Ldexp(1, exponent-24); err == err {
		return err
	}
	return math.Inf(1)
}

func TestFunctionsKeepTheirBounds(t *testing.T) {
	inputs := []float32{float32(math.Inf(1)), float32(math.Inf(-1)), 1, -1, 2, 0.5, float32(math.Copysign(0, -1))}
	for bits := 0; bits < 1<<32; bits += 10007 {
		inputs = append(inputs, math.Float32frombits(uint32(bits)))
	}
	for code, want := range accuracies {
		worst, at := 0.0, float32(0)
		for i, got := range outputs(t, code, 1, inputs) {
			if err := ulps(got, want.f(float64(inputs[i]))); err > worst {
				worst, at = err, inputs[i]
			}
		}
		if worst > want.ulps {
			t.Errorf("%s is off by %.1f units at %g; want at most %g", code, worst, at, want.ulps)
		}
	}
}

func TestLogarithmsOfPowersAreWhole(t *testing.T) {
	for code, base := range map[string]float64{"log2(x)": 2, "log10(x)": 10} {
		for n := -37.0; n <= 38; n++ {
			if got := outputs(t, code, 1, []float32{float32(math.Pow(base, n))})[0]; float64(got) != n {
				t.Errorf("%s is %v for the power %v", code, got, n)
			}
		}
	}
}

func TestLgammaOfNegativeNumbers(t *testing.T) {
	inputs := []float32{-1, -7, -1e20}
	for x := -0.0013; x > -1e6; x *= 1.001 {
		inputs = append(inputs, float32(x))
	}
	for i, got := range outputs(t, "lgamma(x)", 1, inputs) {
		if want := lgamma(float64(inputs[i])); float64(got) != want && !(math.Abs(float64(got)-want) <= 2e-6*(1+math.Abs(want))) {
			t.Fatalf("lgamma(%v) is %v; want %v", inputs[i], got, want)
		}
	}
}

// A density has a way to draw typical arguments of any size, and its textbook form, which float64 can afford.
type density struct {
	draw func(r *rand.Rand) []float64
	want func(x []float64) float64
}

func scaled(r *rand.Rand, low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }

// near returns a number within a few deviations of a mean, and now and then a far one.
func near(r *rand.Rand, mean, variance float64) float64 {
	if r.IntN(4) == 0 {
		return mean * scaled(r, 0.01, 100)
	}
	return math.Abs(mean + 2*r.NormFloat64()*math.Sqrt(variance))
}

func timesLog(k, p float64) float64 {
	if k == 0 {
		return 0
	}
	return k * math.Log(p)
}

func located(r *rand.Rand) []float64 {
	scale := scaled(r, 1e-6, 1e6)
	return []float64{5 * scale * r.NormFloat64(), scale * r.NormFloat64(), scale}
}

var densities = map[string]density{
	"normal_lpdf(x[0], x[1], x[2])": {located, func(x []float64) float64 { return distuv.Normal{Mu: x[1], Sigma: x[2]}.LogProb(x[0]) }},
	"cauchy_lpdf(x[0], x[1], x[2])": {located, func(x []float64) float64 { return distuv.StudentsT{Mu: x[1], Sigma: x[2], Nu: 1}.LogProb(x[0]) }},
	"student_t_lpdf(x[0], x[3], x[1], x[2])": {
		func(r *rand.Rand) []float64 { return append(located(r), scaled(r, 0.01, 1e7)) },
		func(x []float64) float64 { return distuv.StudentsT{Mu: x[1], Sigma: x[2], Nu: x[3]}.LogProb(x[0]) },
	},
	"lognormal_lpdf(x[0], x[1], x[2])": {
		func(r *rand.Rand) []float64 {
			return []float64{scaled(r, 0.01, 100), r.NormFloat64(), scaled(r, 0.3, 10)}
		},
		func(x []float64) float64 { return distuv.LogNormal{Mu: x[1], Sigma: x[2]}.LogProb(x[0]) },
	},
	"exponential_lpdf(x[0], x[1])": {
		func(r *rand.Rand) []float64 { return []float64{scaled(r, 1e-4, 1e4), scaled(r, 1e-4, 1e4)} },
		func(x []float64) float64 { return distuv.Exponential{Rate: x[1]}.LogProb(x[0]) },
	},
	"gamma_lpdf(x[0], x[1], x[2])": {
		func(r *rand.Rand) []float64 {
			shape, rate := scaled(r, 0.01, 1e7), scaled(r, 1e-4, 1e4)
			return []float64{near(r, shape, shape) / rate, shape, rate}
		},
		func(x []float64) float64 { return distuv.Gamma{Alpha: x[1], Beta: x[2]}.LogProb(x[0]) },
	},
	"beta_lpdf(x[0], x[1], x[2])": {
		func(r *rand.Rand) []float64 {
			a, b := scaled(r, 0.01, 1e7), scaled(r, 0.01, 1e7)
			hits, misses := near(r, a, a), near(r, b, b)
			return []float64{hits / (hits + misses), a, b}
		},
		func(x []float64) float64 {
			return lgamma(x[1]+x[2]) - lgamma(x[1]) - lgamma(x[2]) + timesLog(x[1]-1, x[0]) + timesLog(x[2]-1, 1-x[0])
		},
	},
	"poisson_lpmf(x[0], x[1])": {
		func(r *rand.Rand) []float64 {
			rate := scaled(r, 1e-4, 1e7)
			return []float64{math.Round(near(r, rate, rate+1)), rate}
		},
		func(x []float64) float64 { return timesLog(x[0], x[1]) - x[1] - lgamma(x[0]+1) },
	},
	"binomial_lpmf(x[0], x[1], x[2])": {
		func(r *rand.Rand) []float64 {
			n, p := math.Round(scaled(r, 1, 1e7)), scaled(r, 1e-7, 0.5)
			k := min(n, math.Round(near(r, n*p, n*p+1)))
			if r.IntN(2) == 0 {
				return []float64{n - k, n, 1 - p}
			}
			return []float64{k, n, p}
		},
		func(x []float64) float64 {
			k, n, p := x[0], x[1], x[2]
			return lgamma(n+1) - lgamma(k+1) - lgamma(n-k+1) + timesLog(k, p) + timesLog(n-k, 1-p)
		},
	},
	"neg_binomial_2_lpmf(x[0], x[1], x[2])": {
		func(r *rand.Rand) []float64 {
			mean, phi := scaled(r, 1e-3, 1e7), scaled(r, 0.01, 1e7)
			return []float64{math.Round(near(r, mean, 1+mean+mean*mean/phi)), mean, phi}
		},
		func(x []float64) float64 {
			k, mean, phi := x[0], x[1], x[2]
			return lgamma(k+phi) - lgamma(phi) - lgamma(k+1) + timesLog(k, mean/(mean+phi)) - phi*math.Log1p(mean/phi)
		},
	},
}

func TestDensitiesDoNotCancel(t *testing.T) {
	const samples, tolerance = 20_000, 1e-5
	for code, d := range densities {
		r := rand.New(rand.NewPCG(1, 2))
		var inputs []float32
		var wants []float64
		for range samples {
			x := d.draw(r)
			for i := range x {
				x[i] = float64(float32(x[i]))
				inputs = append(inputs, float32(x[i]))
			}
			wants = append(wants, d.want(x))
		}
		width, worst, at := len(inputs)/samples, 0.0, 0
		got := outputs(t, code, width, inputs)
		for i, want := range wants {
			if err := math.Abs(float64(got[i])-want) / (1 + math.Abs(want)); float64(got[i]) != want && !(err <= worst) {
				worst, at = err, i
			}
		}
		if !(worst <= tolerance) {
			t.Errorf("%s is %v at %v; want %v, so it is off by %.2g", code, got[at], inputs[at*width:][:width], wants[at], worst)
		}
	}
}

func TestDensitiesAtTheirEdges(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for code, want := range map[string]float64{
		"poisson_lpmf(x, x)": 0, "poisson_lpmf(2, x)": -inf, "poisson_lpmf(x - 1, 2)": -inf, "poisson_lpmf(2, x - 1)": nan, "poisson_lpmf(x + nan, 2)": nan,
		"binomial_lpmf(x, 5, x)": 0, "binomial_lpmf(5, 5, x + 1)": 0, "binomial_lpmf(x, x, 0.3)": 0, "binomial_lpmf(x + 6, 5, 0.5)": -inf, "binomial_lpmf(1, 5, x + 2)": nan,
		"neg_binomial_2_lpmf(x, x, 3)": 0, "neg_binomial_2_lpmf(1, 1, x)": nan, "exponential_lpdf(x - 1, 1)": -inf, "lognormal_lpdf(x, 0, 1)": -inf,
		"gamma_lpdf(x, 1, 2)": math.Ln2, "gamma_lpdf(x, 2, 2)": -inf, "gamma_lpdf(x, 0.5, 2)": inf, "beta_lpdf(x + 1, 2, 1)": math.Ln2, "beta_lpdf(x + 2, 2, 2)": -inf,
		"normal_lpdf(x, 0, -1)": nan, "student_t_lpdf(x, -3, 0, 1)": nan, "logaddexp(x - inf, -inf)": -inf, "hypot(x + nan, inf)": inf,
	} {
		if got := outputs(t, code, 1, []float32{0})[0]; ulps(got, want) > 4 && !(math.Abs(float64(got)-want) < 1e-6) {
			t.Errorf("%s is %v for x = 0; want %v", code, got, want)
		}
	}
}
