package mcmc

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// A recipe is for autoregressive chains of whole numbers, which are the same in any language.
// Each chain is shifted and stretched more than the one before, and a coarse grain makes ties.
type recipe struct {
	chains, draws          int
	memory, shift, stretch float64
	grain                  int64
}

func (r recipe) series() [][]float64 {
	state, rows := int64(1), make([][]float64, r.chains)
	for chain := range rows {
		x := int64(0)
		for range r.draws {
			state = state * 48271 % 2147483647
			x = int64(r.memory*float64(x)) + state%1001 - 500
			rows[chain] = append(rows[chain], float64(x/r.grain)*(1+r.stretch*float64(chain))+float64(int(1000*r.shift)*chain))
		}
	}
	return rows
}

func agree(got, want Diagnostics) bool {
	near := func(a, b float64) bool { return a == b || math.Abs(a/b-1) < 1e-8 || math.IsNaN(a) && math.IsNaN(b) }
	return near(got.BulkESS, want.BulkESS) && near(got.TailESS, want.TailESS) && near(got.RHat, want.RHat)
}

// The answers are those of ArviZ 1.3.0, from testdata/arviz_answers.py.
func TestDiagnosticsAgreeWithArviZ(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct {
		recipe
		bulk, tail, rHat float64
	}{
		{recipe{4, 1000, 0.0, 0.0, 0.0, 1}, 3633.651541, 3765.168499, 1.000928887},
		{recipe{4, 301, 0.9, 0.0, 0.0, 1}, 76.96796026, 106.6306633, 1.068026697},
		{recipe{2, 500, -0.7, 0.0, 0.0, 1}, 3000, 745.4135258, 0.999360081},
		{recipe{3, 200, 0.5, 0.4, 0.0, 1}, 6.259782635, 66.30271257, 1.463703956},
		{recipe{4, 400, 0.0, 0.0, 1.0, 1}, 1517.528375, 79.95272735, 1.212539382},
		{recipe{4, 250, 0.5, 0.0, 0.0, 400}, 395.405384, 453.721907, 1.009701791},
		{recipe{1, 999, 0.6, 0.0, 0.0, 1}, 235.5791764, 422.0759673, nan},
		{recipe{2, 4, 0.0, 0.0, 0.0, 1}, 7.224719896, 7.224719896, 1.693268779},
		{recipe{2, 13, 0.99, 0.0, 0.0, 1}, 7.171889879, 11.73913043, 2.041647966},
	} {
		if got := Diagnose(c.series()); !agree(got, Diagnostics{BulkESS: c.bulk, TailESS: c.tail, RHat: c.rHat}) {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		chains    [][]float64
		want      string
		undefined bool
	}{
		{recipe{4, 1000, 0, 0, 0, 1}.series(), "", false},
		{recipe{1, 1000, 0, 0, 0, 1}.series(), "", false},
		{recipe{4, 1000, 0, 0.4, 0, 1}.series(), "R-hat", false},
		{recipe{4, 1000, 0, 0, 1, 1}.series(), "R-hat", false},
		{recipe{1, 1000, 0.99, 0, 0, 1}.series(), "effective sample size", false},
		{[][]float64{{1, 1, 1, 1}, {2, 2, 2, 2}}, "R-hat", false},
		{nil, "too few", true},
		{[][]float64{{1, 2, 3}, {4, 5, 6}}, "too few", true},
		{[][]float64{{1, 1, 1, 1}, {1, 1, 1, 1}}, "same value", true},
		{[][]float64{{1, 2, math.NaN(), 4}}, "NaN", true},
		{[][]float64{{1, 2, math.Inf(1), 4}}, "infinite", true},
	} {
		got := Diagnose(c.chains)
		if !strings.Contains(got.Warning, c.want) || (got.Warning == "") != (c.want == "") || math.IsNaN(got.BulkESS) != c.undefined {
			t.Errorf("got %v; want the warning %q, and NaN to be %v", got, c.want, c.undefined)
		}
	}
}

func TestDiagnosticsIgnoreUnitsAndTheOrderOfChains(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := recipe{
			chains: rapid.IntRange(1, 4).Draw(t, "chains"), draws: rapid.IntRange(0, 80).Draw(t, "draws"),
			memory: rapid.Float64Range(-0.9, 0.9).Draw(t, "memory"), grain: rapid.Int64Range(1, 50).Draw(t, "grain"),
		}
		chains := r.series()
		want := Diagnose(chains)
		if !slices.EqualFunc(chains, r.series(), slices.Equal) {
			t.Fatal("the chains were changed")
		}
		slices.Reverse(chains)
		for _, chain := range chains {
			for i := range chain {
				chain[i] = 4*chain[i] + 1000
			}
		}
		if got := Diagnose(chains); !agree(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
