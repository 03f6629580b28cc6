package mcmc

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/gonum"
)

// heaviestNu is the fewest degrees of freedom of a mixture.
const heaviestNu = 4

// leastWeight is that of any component, so that a minor mode still gets its visits.
const leastWeight = 0.02

// A fitter fits a mixture to points by expectation–maximisation (Peel and McLachlan, "Robust mixture modelling using the t distribution", 2000).
type fitter struct {
	*mixture
	trial   *mixture
	points  []float64                // end to end
	radii   [][maxComponents]float64 // by point
	shares  [][maxComponents]float64
	matrix  []float64
	offsets []float64
}

func newFitter(m *mixture, points int) *fitter {
	return &fitter{
		mixture: m, trial: newMixture(m.dim), radii: make([][maxComponents]float64, points), shares: make([][maxComponents]float64, points),
		matrix: make([]float64, m.dim*m.dim), offsets: make([]float64, m.dim),
	}
}

func (f *fitter) point(i int) []float64 { return f.points[i*f.dim:][:f.dim] }

// expect finds each point's shares, and returns the log-likelihood.
func (f *fitter) expect(m *mixture) (sum float64) {
	for i := range f.radii {
		sum += m.shares(&f.radii[i], &f.shares[i], f.point(i))
	}
	return sum
}

// maximise fits each component to its shares of the points. One with too few keeps its shape, and one with almost none is dropped.
func (f *fitter) maximise(m *mixture) {
	kept := 0
	for k := range m.active() {
		count := 0.0
		for i := range f.shares {
			count += f.shares[i][k]
		}
		c := &m.components[k]
		if count > float64(2*f.dim+4) {
			f.reshape(c, k, m.shared.Nu)
		}
		if count >= 1 || kept == 0 && k == len(m.active())-1 {
			c.weight = max(count, leastWeight*float64(len(f.shares)))
			m.components[kept], m.components[k] = m.components[k], m.components[kept]
			kept++
		}
	}
	m.shared.Count = int64(kept)
	m.prepare()
}

// reshape keeps the old shape if the new one is singular.
func (f *fitter) reshape(c *component, k int, nu float64) {
	d, total := f.dim, 0.0
	weight := func(i int) float64 { return f.shares[i][k] * (nu + float64(d)) / (nu + f.radii[i][k]) }
	clear(f.offsets)
	for i := range f.shares {
		w := weight(i)
		total += w
		for j, x := range f.point(i) {
			f.offsets[j] += w * (x - c.centre[j])
		}
	}
	if !(total > 0) {
		return
	}
	floats.AddScaled(c.centre, 1/total, f.offsets)
	clear(f.matrix)
	for i := range f.shares {
		if f.shares[i][k] > 1e-6 {
			f.addOuter(f.point(i), c.centre, weight(i)/total)
		}
	}
	for j := range d {
		f.matrix[j*d+j] *= 1 + 1e-13
	}
	if (gonum.Implementation{}).Dpotf2(blas.Lower, d, f.matrix, d) && finite(floats.Sum(f.matrix)) {
		copy(c.root, f.matrix)
	}
}

func (f *fitter) addOuter(x, centre []float64, weight float64) {
	for j := range f.offsets {
		f.offsets[j] = x[j] - centre[j]
		row, factor := f.matrix[j*f.dim:][:j+1], weight*f.offsets[j]
		if j > 12 {
			floats.AddScaled(row, factor, f.offsets[:j+1])
			continue
		}
		for l := range row {
			row[l] += factor * f.offsets[l]
		}
	}
}

// improve takes so many steps, and returns the log-likelihood before the last.
func (f *fitter) improve(m *mixture, steps int) (logLikelihood float64) {
	for range steps {
		logLikelihood = f.expect(m)
		f.maximise(m)
	}
	return logLikelihood
}

// chooseNu takes half of the degrees of freedom that fit best, since a proposal's tails should be the heavier.
func (f *fitter) chooseNu() {
	d, best, most := float64(f.dim), float64(heaviestNu), math.Inf(-1)
	f.expect(f.mixture)
	for nu := 2.0 * heaviestNu; nu <= 8+d*d/4; nu *= 2 {
		sum := float64(len(f.radii)) * logPeak(nu, d)
		for i := range f.radii {
			k := floats.MaxIdx(f.shares[i][:f.shared.Count])
			sum -= (nu + d) / 2 * math.Log(1+f.radii[i][k]/nu)
		}
		if sum > most {
			best, most = nu/2, sum
		}
	}
	f.shared.Nu = best
	f.prepare()
}

// grow splits components for as long as that fits clearly better, by Akaike's criterion with a margin for points that repeat.
func (f *fitter) grow() {
	const steps = 6
	d := float64(f.dim)
	penalty := 1.5*(d+d*(d+1)/2+1) + 0.01*float64(len(f.radii))
	for k := 0; k < len(f.active()) && f.shared.Count < maxComponents; {
		before := f.expect(f.mixture)
		f.trial.copyFrom(f.mixture)
		if f.split(k) && f.improve(f.trial, steps) > before+penalty && f.trial.shared.Count > f.shared.Count {
			f.copyFrom(f.trial)
		} else {
			k++
		}
	}
}

// split divides a component of the trial at its mean, along the coordinate that is most skewed or has
// two peaks, by Sarle's coefficient. It reports false if the component has too few points.
func (f *fitter) split(k int) bool {
	var axis int
	var cut, most, count float64
	for j := range f.dim {
		var m [5]float64 // moments
		for i := range f.shares {
			x, term := f.point(i)[j]-f.components[k].centre[j], f.shares[i][k]
			for power := range m {
				m[power] += term
				term *= x
			}
		}
		count = m[0]
		if coefficient := (m[3]*m[3]/m[2] + m[2]*m[2]/m[0]) / m[4]; coefficient > most {
			axis, cut, most = j, f.components[k].centre[j]+m[1]/m[0], coefficient
		}
	}
	if count < float64(6*f.dim+12) {
		return false
	}
	added := int(f.trial.shared.Count)
	f.trial.shared.Count++
	f.trial.components[added].copyFrom(&f.trial.components[k])
	for i := range f.shares {
		f.shares[i][added], f.radii[i][added] = 0, f.radii[i][k]
		if f.point(i)[axis] > cut {
			f.shares[i][added], f.shares[i][k] = f.shares[i][k], 0
		}
	}
	f.maximise(f.trial)
	return true
}
