package eval_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/internal/testkit/conformance"
	"github.com/nograd-go/nograd/internal/testkit/naive"
)

var sharedLosses = []flat.Loss{{Kind: flat.MSE}, regressionLoss, {Code: "(out - average(out) - y)**2"}, {Code: "(out - y)**2 * exp(tanh(sum(input)))"}}

func lossesOf(t *testing.T, e eval.Evaluator, population eval.Population, batch eval.Batch) []float64 {
	t.Helper()
	losses := make([]float64, population.Len())
	cases.Must(0, e.Evaluate(t.Context(), population, batch, losses))(t)
	return losses
}

func asRows(population eval.Population) *eval.Rows {
	rows := eval.NewRows(population.Len(), population.Dim(), nil)
	for i := range rows.Len() {
		population.Member(i, rows.Row(i))
	}
	return rows
}

// around returns a population in which the parameters before first are frozen.
func around(p regression, first, size int) (*eval.LowRank, []bool) {
	g, frozen := eval.Gaussian{Mean: p.params, Sigma: make([]float32, len(p.params)), Size: size, Seed: 3, First: 1, Mirrored: true}, make([]bool, len(p.params))
	for i := range frozen {
		if frozen[i] = i < first; !frozen[i] {
			g.Sigma[i] = 0.02
		}
	}
	return &eval.LowRank{Gaussian: g, Matrices: eval.Matrices(p.Model()), Rank: 1}, frozen
}

func TestFreezingChangesNoBit(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 16))
	for i := range 120 {
		model := naive.Graph(r)
		if i < len(everyKind) {
			model = parseKind(t, everyKind[i])
		} else if len(model.Tensors()) < 2 {
			continue
		}
		p := newRegression(t, r, model, 70, sharedLosses[i%len(sharedLosses)])
		lowRank, frozen := around(p, model.Tensors()[1+r.IntN(len(model.Tensors())-1)].Offset, 20)
		// The budgets leave room for all features, for those of a batch, and for no other workspace.
		each := cases.Must(eval.SizePool(p.Model(), 2, 0))(t).Bytes()
		for _, memory := range []int64{0, 3*each + 100, each} {
			pool := conformance.Closing(t, cases.Must(eval.NewPoolWithin(p.Problem, 2, memory))(t))
			e := cases.Must(pool.Freeze(t.Context(), p.params, frozen))(t)
			for _, population := range []eval.Population{&lowRank.Gaussian, asRows(&lowRank.Gaussian), lowRank} {
				for _, batch := range []eval.Batch{{}, {Samples: []int{7, 3}}} {
					got, want := lossesOf(t, e, population, batch), lossesOf(t, pool, population, batch)
					if !slices.EqualFunc(got, want, func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }) {
						t.Fatalf("%T in %d bytes: got %v, want %v, for\n%s", population, memory, got, want, cases.Must(p.Model().MarshalText())(t))
					}
					if allocs := cases.Allocs(1, func() { _ = e.Evaluate(t.Context(), population, batch, got) }); allocs != 0 && i < len(everyKind) {
						t.Errorf("%T allocates %v times", population, allocs)
					}
				}
			}
			cases.Must(0, e.Close())(t)
		}
	}
}

func TestMirroredPairsHaveTheBitsOfTheirMembers(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 16))
	p := newRegression(t, r, parseKind(t, "input: [70]\nlayers: [{type: dense, out: 41, act: tanh}, {type: dense, out: 3}]"), 9, regressionLoss)
	for i := range 16 {
		lowRank, frozen := around(p, i/8*37, 33+i%2)
		g := &lowRank.Gaussian
		if g.First = i / 2 % 2; i/4%2 == 1 {
			g.Lower, g.Upper = slices.Clone(g.Mean), slices.Repeat([]float32{100}, g.Dim())
		}
		pool := conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 2))(t))
		e := conformance.Closing(t, cases.Must(pool.Freeze(t.Context(), p.params, frozen))(t))
		got, want := lossesOf(t, e, g, eval.Batch{}), lossesOf(t, pool, asRows(g), eval.Batch{})
		if !slices.Equal(got, want) {
			t.Errorf("case %d: got %v, want %v", i, got, want)
		}
		if allocs := cases.Allocs(1, func() { _ = e.Evaluate(t.Context(), g, eval.Batch{}, got) }); allocs != 0 {
			t.Errorf("case %d allocates %v times", i, allocs)
		}
	}
}

// firstLayers are wide enough to get factors.
var firstLayers = []string{
	"input: [20]\nlayers: [{type: dense, out: 12, act: tanh}, {type: dense, out: 3}]",
	"input: [2, 3, 17]\nlayers: [{type: dense, out: 9, bias: false}]",
	"input: [2, 6, 5]\nlayers: [{type: conv, out: 8, kernel: 3, pad: 1, act: relu}, {type: maxpool, kernel: 2}, flatten, {type: dense, out: 2}]",
	"input: [16]\nlayers: [{type: dense, out: 8, name: gate}, {type: dense, out: 8, from: input}, {type: formula, code: 'x * gate + input[:8]'}]",
}

func TestFactorsGiveTheLossesOfTheirMembers(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 16))
	for i, text := range slices.Concat(firstLayers, everyKind) {
		for k, loss := range sharedLosses {
			p := newRegression(t, r, parseKind(t, text), 19, loss)
			population, _ := around(p, 0, 150)
			population.Rank, population.Mirrored = 1+k%2, k < 2
			pool := conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 3))(t))
			got, formed := lossesOf(t, pool, population, eval.Batch{}), lossesOf(t, pool, asRows(population), eval.Batch{})
			if cases.Close(t, text, got, formed, 1e-5); i < len(firstLayers) && slices.Equal(got, formed) {
				t.Errorf("the weights were formed for %s", text)
			}
			population.First, population.Size = population.First+67, 5
			if part := lossesOf(t, pool, population, eval.Batch{}); !slices.Equal(part, got[67:72]) {
				t.Errorf("a part of the population has other bits: %v, %v", part, got[67:72])
			}
		}
	}
}

func TestLowRankNoiseHasItsRankAndUnitVariance(t *testing.T) {
	for _, rank := range []int{1, 3} {
		g := eval.Gaussian{Mean: make([]float32, 32), Sigma: slices.Repeat([]float32{1}, 32), Size: 5000}
		rows := asRows(&eval.LowRank{Gaussian: g, Matrices: []eval.Matrix{{Offset: 1, Rows: 5, Columns: 6}}, Rank: rank})
		all := mat.NewDense(rows.Len(), 32, nil)
		all.Apply(func(i, k int, _ float64) float64 { return float64(rows.Row(i)[k]) }, all)
		var svd mat.SVD
		if svd.Factorize(mat.NewDense(5, 6, all.RawRowView(0)[1:31]), mat.SVDNone); svd.Rank(1e-5) != rank {
			t.Errorf("the rank is %d, want %d", svd.Rank(1e-5), rank)
		}
		var covariance mat.SymDense
		if stat.CovarianceMatrix(&covariance, all, nil); !mat.EqualApprox(&covariance, mat.NewDiagDense(32, slices.Repeat([]float64{1}, 32)), 0.15) {
			t.Errorf("the covariance is %.2f", mat.Formatted(&covariance))
		}
	}
}

func TestLowRankPairsMatchFiniteDifferences(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 16))
	for _, text := range slices.Concat(firstLayers[:3], everyKind[1:]) {
		p := newRegression(t, r, parseKind(t, text), 5, regressionLoss)
		const sigma = 0.002
		population, _ := around(p, 0, 60*len(p.params))
		population.First, population.Sigma = 0, slices.Repeat([]float32{sigma}, len(p.params))
		losses := lossesOf(t, conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 2))(t)), population, eval.Batch{})
		slope, member := make([]float64, len(p.params)), make([]float32, len(p.params))
		for i := 0; i < len(losses); i += 2 {
			population.Member(i, member)
			for k, x := range member {
				slope[k] += (losses[i] - losses[i+1]) * float64(x-p.params[k]) / (sigma * sigma * float64(len(losses)))
			}
		}
		p.checkSlopes(t, r, slope, 0.6) // Thirty pairs for each parameter leave an error of about a fifth.
	}
}

func TestSampleLossesAreThoseOfBatchesOfOne(t *testing.T) {
	p := newRegression(t, rand.New(rand.NewPCG(8, 16)), parseKind(t, everyKind[0]), 9, regressionLoss)
	population, _ := around(p, 0, 3)
	pool, batch, got := conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 2))(t)), []int{8, 2}, make([]float64, 6)
	cases.Must(0, pool.SampleLosses(t.Context(), &population.Gaussian, eval.Batch{Samples: batch}, got))(t)
	for k := range batch {
		cases.Close(t, "the losses", []float64{got[k], got[2+k], got[4+k]}, lossesOf(t, pool, &population.Gaussian, eval.Batch{Samples: batch[k : k+1]}), 1e-12)
	}
}

// Inf - Inf puts a NaN in one member of each pair.
func TestOnlyTheMirroredMembersThatHoldANaNLoseNaN(t *testing.T) {
	model := parseKind(t, "input: [70]\nlayers: [{type: dense, out: 41, act: relu}, {type: dense, out: 3}]")
	for _, loss := range []flat.Loss{{Kind: flat.MSE}, {Kind: flat.MSE, L2: 0.1}} {
		p := newRegression(t, rand.New(rand.NewPCG(7, 17)), model, 9, loss)
		pool := conformance.Closing(t, cases.Must(eval.NewPool(p.Problem, 1))(t))
		for _, at := range []int{-1, 0, 2000, 70*41 + 40, len(p.params) - 1} {
			g := &eval.Gaussian{Mean: slices.Clone(p.params), Sigma: slices.Repeat([]float32{0.01}, len(p.params)), Size: 32, Mirrored: true}
			if at >= 0 {
				g.Mean[at], g.Sigma[at] = float32(math.Inf(-1)), float32(math.Inf(1))
			}
			got, want := lossesOf(t, pool, g, eval.Batch{}), lossesOf(t, pool, asRows(g), eval.Batch{})
			if slices.Compare(got, want) != 0 || slices.ContainsFunc(got, math.IsNaN) != (at >= 0) {
				t.Errorf("at %d: got %v, want %v", at, got, want)
			}
		}
	}
}
