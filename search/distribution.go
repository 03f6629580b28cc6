package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// covarianceBoost multiplies the tutorial's learning rates. It takes narrow valleys faster, and costs nothing elsewhere.
const covarianceBoost = 1.2

// A distribution is the normal one of CMA-ES, which learns from the ranks of its draws. It follows Hansen, "The CMA
// evolution strategy: a tutorial" (2016), with the active update. It also learns each parameter's deviation at a faster rate,
// after Akimoto and Hansen, "Diagonal acceleration for covariance matrix adaptation evolution strategies" (2020).
//
// Its coordinates are the free parameters' offsets from the start, in units of their first deviations.
// It lies in an unbounded space, which is folded into the bounds.
type distribution struct {
	*space
	cma, next cma // next is an update in progress
	shape     shape
	folds     []fold
	mean      []float64
	margin    float64 // the least deviation of an integer, in its own units

	normals    []float32 // by member, then free parameter
	steps      []float64 // likewise
	ranking    ranking
	active     []float64 // utilities by rank
	weights    []float64 // by member
	y, z, gain []float64
}

// newDistribution returns one that is centred on the start.
func newDistribution(s *space, shape shape, population int) distribution {
	n := len(s.free)
	d := distribution{
		space: s, shape: shape, folds: make([]fold, n), mean: make([]float64, n),
		y: make([]float64, n), z: make([]float64, n), gain: make([]float64, n),
	}
	for k, i := range s.free {
		lower, upper := s.config.bounds(int(i))
		d.folds[k] = newFold(d.coordinate(k, float64(lower)), d.coordinate(k, float64(upper)), 1)
		d.mean[k], d.gain[k] = d.folds[k].invert(0), 1
	}
	d.reset(population, d.gain)
	return d
}

// unit returns the first deviation of the k'th free parameter.
func (d *distribution) unit(k int) float64 { return d.config.Sigma * float64(d.scale[d.free[k]]) }

func (d *distribution) coordinate(k int, x float64) float64 {
	return (x - float64(d.start[d.free[k]])) / d.unit(k)
}

// reset starts afresh from the mean, with those deviations and no correlations.
func (d *distribution) reset(population int, deviations []float64) {
	d.cma.reset(len(d.free), population, 1, 1)
	d.resize(population)
	d.shape.reset()
	d.shape.stretch(deviations)
	d.limitDeviations()
}

// resize sets the rates for a population, and makes room for it.
func (d *distribution) resize(population int) {
	n, c := len(d.free), &d.cma
	c.setRates(n, population, covarianceBoost)
	if population == d.size() {
		return
	}
	d.normals, d.steps, d.weights = resized(d.normals, population*n), resized(d.steps, population*n), resized(d.weights, population)
	d.margin = d.integerMargin(population)
	var worse []float64
	d.active, worse = activeRanks(population)
	sum := -floats.Sum(worse)
	effective := sum * sum / floats.Dot(worse, worse)
	floats.Scale(min(1+c.c1/c.cmu, 1+2*effective/(c.effective+2), (1-c.c1-c.cmu)/(c.n*c.cmu))/sum, worse)
}

func (d *distribution) fields() []any {
	return slices.Concat([]any{d.mean}, d.cma.fields(), d.shape.fields())
}

func (d *distribution) size() int { return len(d.weights) }

func (d *distribution) deviation(k int) float64 {
	return d.cma.step.Sigma * math.Sqrt(d.shape.variance(k))
}

func (d *distribution) spread(k int) float64 { return d.deviation(k) * d.unit(k) }

// draw makes a member from a stream of the generation's noise.
func (d *distribution) draw(dst point, member, stream int) {
	n := len(d.free)
	z, y := d.normals[member*n:][:n], d.steps[member*n:][:n]
	d.set.Normal(z, d.seed(), uint32(stream), 0)
	for k, v := range z {
		y[k] = float64(v)
	}
	d.shape.colour(y)
	d.place(dst, func(k int) float64 { return d.member(member, k) })
}

// member returns a coordinate of a member of this generation, within the bounds.
func (d *distribution) member(member, k int) float64 {
	return d.admit(k, d.mean[k]+d.cma.step.Sigma*d.steps[member*len(d.free)+k])
}

func (d *distribution) centre(k int) float64 { return d.admit(k, d.mean[k]) }

// admit folds a coordinate into its bounds, and rounds that of an integer.
func (d *distribution) admit(k int, x float64) float64 {
	x = d.folds[k].apply(x)
	if i := d.free[k]; d.isInteger(i) {
		return d.coordinate(k, d.nearestWhole(i, float64(d.start[i])+d.unit(k)*x))
	}
	return x
}

// place sets whichever parts dst has to the vector with those coordinates.
func (d *distribution) place(dst point, coordinate func(k int) float64) {
	copy(dst.x, d.start)
	for k, i := range d.free {
		dst.put(int(i), float64(d.start[i])+d.unit(k)*coordinate(k))
	}
	if dst.x != nil {
		d.clamp(dst.x)
	}
}

// magnitude returns the distance of a coordinate from that at which its parameter is zero.
func (d *distribution) magnitude(k int, x float64) float64 {
	return math.Abs(x - d.coordinate(k, d.zero(d.free[k])))
}

// isPoint reports whether members differ by no more than rounding, in all but the integers. Those alone never do.
func (d *distribution) isPoint() bool {
	reals := false
	for k, x := range d.mean {
		if d.isInteger(d.free[k]) {
			continue
		}
		if reals = true; d.deviation(k) > d.precision().parameter*d.magnitude(k, x)+2e-16*math.Abs(x)+1e-24 {
			return false
		}
	}
	return reals
}

// adapt learns from the members' losses, and reports whether the distribution is still of use. It must not be cut short.
func (d *distribution) adapt(losses []float64) (sound bool) {
	if !d.ranking.sort(losses) {
		return true
	}
	sound = d.learn()
	d.move()
	d.limitDeviations()
	return sound
}

// learn updates the covariance from the ranking, and prepares the rest for move. It reports whether the covariance is still of use.
func (d *distribution) learn() bool {
	d.cma.copyTo(&d.next)
	n, c := len(d.free), &d.next
	d.ranking.weigh(d.weights, c.recombination)
	clear(d.y)
	clear(d.z)
	for member, w := range d.weights {
		floats.AddScaled(d.y, w, d.steps[member*n:][:n])
		for k, z := range d.normals[member*n:][:n] {
			d.z[k] += w * float64(z)
		}
	}
	// Members that tie share their weights, which shortens the step. That must not count as a reason to shrink σ.
	floats.Scale(1/math.Sqrt(c.effective*floats.Dot(d.weights, d.weights)), d.z)
	keep := c.adaptShape(d.y, c.adaptSigma(d.z)) - c.cmu*floats.Sum(d.active)

	d.ranking.weigh(d.weights, d.active)
	clear(d.gain)
	for member, w := range d.weights {
		normals, shrink := d.normals[member*n:][:n], 1.0
		if w < 0 { // bounding each negative term keeps the matrix positive definite
			_, squares := d.set.Norms(normals)
			shrink = c.n / (squares + 1e-30)
		}
		for k, z := range normals {
			d.gain[k] += w * (shrink*float64(z)*float64(z) - 1)
		}
		d.weights[member] = c.cmu * w * shrink
	}
	return d.shape.learn(d.space, update{keep, c.c1, c.shapePath, d.weights, d.steps}, 0.5/(c.n*(c.c1+c.cmu)))
}

// move takes the step that learn has prepared, and changes each deviation by its gain. Where parameters
// are correlated, that would spoil the covariance, so the rate falls with the correlation.
func (d *distribution) move() {
	floats.AddScaled(d.mean, d.cma.step.Sigma, d.y)
	d.cma, d.next = d.next, d.cma
	c := &d.cma
	rate := min(0.5, (c.effective-1.75+1/c.effective)/(4*math.Pow(c.n+1, 0.75)+c.effective/2))
	elongation := 1.0
	for member := range 2 {
		for k, z := range d.normals[member*len(d.z):][:len(d.z)] {
			d.z[k] = float64(z)
		}
		elongation = max(elongation, d.shape.elongation(d.z))
	}
	rate /= max(1, 3*(elongation*elongation-1))
	for k, gain := range d.gain {
		d.gain[k] = math.Exp(rate / 2 * gain)
	}
	d.shape.stretch(d.gain)
}

// limitDeviations keeps each under a third of its range, since a wider one would only fold back on itself.
// It keeps that of an integer above the margin.
func (d *distribution) limitDeviations() {
	changes := false
	for k, f := range d.folds {
		d.gain[k] = min(1, (f.upper-f.lower)/3/d.deviation(k))
		if i := d.free[k]; d.isInteger(i) {
			d.gain[k] = max(d.gain[k], d.margin*d.grain(i)/d.spread(k))
		}
		changes = changes || d.gain[k] != 1
	}
	if changes {
		d.shape.stretch(d.gain)
	}
}
