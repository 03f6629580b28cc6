package mcmc

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/internal/check"
)

const (
	leastDraws = 4 // gives each half of a chain a variance

	// What chains that have mixed must show.
	mostRHat      = 1.01
	leastChainESS = 100
)

// Diagnostics say how well chains have mixed in one quantity. What is undefined is NaN.
type Diagnostics struct {
	// The effective sample sizes of all chains together: for the centre of the
	// distribution, and the lesser of those for its 5% and 95% quantiles.
	BulkESS, TailESS float64

	// RHat is near 1 if the halves of all chains agree in place and in spread. It needs two chains.
	RHat float64

	// The mean, the deviation, and the 5%, 50% and 95% quantiles of all draws.
	Mean, Deviation float64
	Quantiles       [3]float64

	// Warning says why the draws are not to be trusted. It is empty if RHat is
	// not above 1.01, and each effective sample size is at least 100 for each chain.
	Warning string
}

// Diagnose takes one quantity, such as the loss, at each draw of each chain. It
// follows Vehtari, Gelman, Simpson, Carpenter and Bürkner, "Rank-normalization,
// folding, and localization" (2021), and gives ArviZ's numbers.
//
// They are undefined for chains of fewer than four draws, and for values that are
// all equal or not all finite. It panics if the chains differ in length.
func Diagnose(chains [][]float64) Diagnostics {
	for _, chain := range chains {
		check.Length("a chain", len(chain), len(chains[0]))
	}
	d := Diagnostics{BulkESS: math.NaN(), TailESS: math.NaN(), RHat: math.NaN(), Mean: math.NaN(), Deviation: math.NaN()}
	d.Quantiles = [3]float64{d.Mean, d.Mean, d.Mean}
	all := slices.Concat(chains...)
	if slices.ContainsFunc(all, func(v float64) bool { return !finite(v) }) {
		d.Warning = "some values are NaN or infinite, so there is no telling whether the chains have mixed"
		return d
	}
	if len(all) > 0 {
		d.Mean, d.Deviation = stat.MeanStdDev(all, nil)
	}
	if len(chains) == 0 || len(chains[0]) < leastDraws {
		d.Warning = fmt.Sprintf("there are too few draws to tell whether the chains have mixed: each needs at least %d", leastDraws)
		return d
	}
	h := split(chains)
	order := orderOf(h.values)
	sorted := gather(h.values, order)
	whole := sorted
	if len(all) > len(sorted) { // The halves leave out each chain's middle draw.
		whole = gather(all, orderOf(all))
	}
	d.Quantiles = [3]float64{quantile(whole, 0.05), quantile(whole, 0.5), quantile(whole, 0.95)}
	if sorted[0] == sorted[len(sorted)-1] {
		d.Warning = "the chains have not mixed: every draw has the same value"
		return d
	}

	scores := halves{normalScores(sorted, order), h.n}
	d.BulkESS = scores.ess()
	d.TailESS = min(h.atMost(d.Quantiles[0]).ess(), h.atMost(d.Quantiles[2]).ess())
	if len(chains) > 1 {
		d.RHat = scores.rHat()
		if folded := (halves{normalScores(fold(sorted, order)), h.n}).rHat(); folded > d.RHat {
			d.RHat = folded
		}
	}
	switch ess, least := min(d.BulkESS, d.TailESS), leastChainESS*len(chains); {
	case d.RHat > mostRHat:
		d.Warning = fmt.Sprintf("the chains have not mixed: R-hat is %.3f, and should be at most %g", d.RHat, mostRHat)
	case ess < float64(least):
		d.Warning = fmt.Sprintf("the chains have not mixed enough: the effective sample size is %d, and should be at least %d", int(ess), least)
	}
	return d
}

// quantile interpolates between order statistics, as NumPy does by default.
func quantile(sorted []float64, p float64) float64 {
	whole, part := math.Modf(p * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[int(whole)+1]
	return below + part*(above-below)
}

// halves is the first and the last n draws of each chain, end to end. Taking
// them for chains of their own shows up a drift.
type halves struct {
	values []float64
	n      int
}

func split(chains [][]float64) halves {
	n := len(chains[0]) / 2
	values := make([]float64, 0, 2*n*len(chains))
	for _, chain := range chains {
		values = append(append(values, chain[:n]...), chain[len(chain)-n:]...)
	}
	return halves{values, n}
}

// atMost returns 1 where a value is at most the limit, and 0 elsewhere.
func (h halves) atMost(limit float64) halves {
	marks := make([]float64, len(h.values))
	for i, v := range h.values {
		if v <= limit {
			marks[i] = 1
		}
	}
	return halves{marks, h.n}
}

// variances takes each half's mean off its values. It returns the mean variance within a half, and the estimate of the target's variance from all of them.
func (h halves) variances() (centred halves, within, pooled float64) {
	var means []float64
	centred = halves{slices.Clone(h.values), h.n}
	for half := range slices.Chunk(centred.values, h.n) {
		means = append(means, floats.Sum(half)/float64(h.n))
		floats.AddConst(-means[len(means)-1], half)
	}
	within = floats.Dot(centred.values, centred.values) / float64((h.n-1)*len(means))
	return centred, within, within*float64(h.n-1)/float64(h.n) + stat.Variance(means, nil)
}

func (h halves) rHat() float64 {
	_, within, pooled := h.variances()
	return math.Sqrt(pooled / within)
}

// covarianceAt returns the mean over centred halves, at one lag.
func (h halves) covarianceAt(lag int) (sum float64) {
	for half := range slices.Chunk(h.values, h.n) {
		sum += floats.Dot(half[lag:], half[:h.n-lag])
	}
	return sum / float64(len(h.values))
}

// autocovariance is covarianceAt for all lags at once.
func (h halves) autocovariance() []float64 {
	size := 1 << bits.Len(uint(2*h.n-1)) // Zeros to twice the length keep lags from wrapping round.
	fft, padded := fourier.NewFFT(size), make([]float64, size)
	spectrum, power := make([]complex128, size/2+1), make([]complex128, size/2+1)
	scale := 1 / (float64(size) * float64(len(h.values)))
	for half := range slices.Chunk(h.values, h.n) {
		copy(padded, half)
		for k, c := range fft.Coefficients(spectrum, padded) {
			power[k] += complex(scale*(real(c)*real(c)+imag(c)*imag(c)), 0)
		}
	}
	return fft.Sequence(padded, power)[:h.n]
}

// ess adds up autocorrelations in pairs, for as long as those are positive, and
// lets no pair exceed the one before: Geyer's initial monotone sequence (1992).
func (h halves) ess() float64 {
	draws := float64(len(h.values))
	centred, within, pooled := h.variances()
	if pooled == 0 { // as when a quantile is the largest value
		return draws
	}
	var covariances []float64
	correlation := func(lag int) float64 {
		const fewLags = 64 // which take less time one by one
		if lag < fewLags {
			return 1 - (within-centred.covarianceAt(lag))/pooled
		}
		if covariances == nil {
			covariances = centred.autocovariance()
		}
		return 1 - (within-covariances[lag])/pooled
	}

	time, ceiling := -1.0, math.Inf(1)
	even, odd := 1.0, correlation(1)
	for lag := 2; lag+2 < h.n && even+odd > 0; lag += 2 {
		ceiling = min(ceiling, even+odd)
		time += 2 * ceiling
		even, odd = correlation(lag), correlation(lag+1)
	}
	if even > 0 || even+odd >= 0 { // This last term steadies the estimate for chains that alternate.
		time += even
	}
	return draws / max(time, 1/math.Log10(draws))
}
