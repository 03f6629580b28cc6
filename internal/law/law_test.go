package law

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
)

var examples = []string{
	"normal(1, 2)", "lognormal(0.3, 0.5)", "student_t(3, 1, 2)", " cauchy (0,2.5) ", "exponential(4)", "gamma(2.5, 3)", "beta(2, 5)", "uniform(-1, 1e0)",
}

func TestALawWithinBoundsIsADensityWithItsQuantiles(t *testing.T) {
	for _, text := range examples {
		whole, err := Parse(text)
		l, ok := whole.Within(0.1, 2)
		if err != nil || !ok {
			t.Fatal(text, err)
		}
		below := func(x float64) float64 {
			return quad.Fixed(func(x float64) float64 { return math.Exp(l.LogDensity(x)) }, l.Lower, x, 200, nil, 0)
		}
		if total, third := below(l.Upper), below(l.Quantile(0.3)); math.Abs(total-1) > 1e-8 || math.Abs(third-0.3) > 1e-8 {
			t.Errorf("%s has the total %v, and %v below its 30%% quantile", text, total, third)
		}
	}
}

func TestALawKeepsItsDigitsInTheUpperTail(t *testing.T) {
	for text, lower := range map[string]float64{"normal(1, 2)": 25, "lognormal(0, 0.1)": 3, "exponential(4)": 20, "gamma(2.5, 3)": 20} {
		whole, _ := Parse(text)
		l, ok := whole.Within(lower, math.Inf(1))
		third := quad.Fixed(func(x float64) float64 { return math.Exp(l.LogDensity(x)) }, lower, l.Quantile(0.3), 200, nil, 0)
		if !ok || math.Abs(third-0.3) > 1e-8 {
			t.Errorf("%s has %v below its 30%% quantile", text, third)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"norml(0, 1)":        `did you mean "normal"`,
		"normal(0":           "in quotes",
		"normal":             "expected normal(mean, std)",
		"normal(mu, 1)":      "belongs in log_prior",
		"normal(0, -1)":      "a positive std",
		"student_t(0, 0, 1)": "a positive nu",
		"uniform(2, 1)":      "low below high",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := Parse(text); err == nil {
			if l, ok := l.Within(0, 1); ok && !(l.Quantile(0.5) >= 0 && l.Quantile(0.5) <= 1) {
				t.Errorf("the median of %s is %v", text, l.Quantile(0.5))
			}
		}
	})
}
