package search

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var cmaESEntry = entry{
	Method:       registry.Method{Name: "cmaes"},
	new:          askAndTell(newCMAES),
	defaults:     Config{Sigma: 0.3},
	population:   usualPopulation,
	leastMembers: 4,
	batch:        AllSamples,
	vectors:      20,
	perMember:    6,
	check:        checkCMAES,
}

// maxCovariance is the most free parameters for a full covariance, whose factoring takes cubic time.
const maxCovariance = 2000

// covarianceBoost multiplies the tutorial's learning rates. It takes narrow valleys faster, and costs nothing elsewhere.
const covarianceBoost = 1.2

// cmaES follows Hansen, "The CMA evolution strategy: a tutorial" (2016), with the active update. It also learns
// each parameter's deviation at a faster rate, after Akimoto and Hansen, "Diagonal acceleration for covariance matrix
// adaptation evolution strategies" (2020). restarts.go says what it does when a descent ends, and cmaes_noise.go
// what it does about noise.
//
// Its coordinates are the free parameters' offsets from the start, in units of their first deviations.
// The distribution lies in an unbounded space, which is folded into the bounds.
type cmaES struct {
	*space
	cma, next  cma // next is an update in progress
	covariance covariance
	folds      []fold
	mean       []float64

	descent     descent
	descents    descents
	champion    []float64    // the best member of all descents, within the bounds
	former      []float64    // the champion when the latest descent ended
	loose       []bool       // by parameter: it has differed between descents that ended at the champion's loss
	retested    [2][]float64 // under noise: the best and the worst member of the latest generation
	recommended point

	rows       eval.Rows
	rows64     eval.Rows64 // in place of rows, in a frame
	values     []float32   // the memory of rows
	normals    []float32   // by member, then free parameter
	steps      []float64   // likewise
	ranking    ranking
	active     []float64 // utilities by rank
	weights    []float64 // by member
	y, z, gain []float64
}

func checkCMAES(_ Config, _, free int) error {
	if free > maxCovariance {
		return fmt.Errorf("cmaes keeps a matrix over all parameters, and takes at most %d, not %d; use sep-cmaes, or freeze some", maxCovariance, free)
	}
	return nil
}

func newCMAES(s *space) *cmaES {
	n := len(s.free)
	a := &cmaES{
		space: s, covariance: newCovariance(n), mean: make([]float64, n), champion: make([]float64, n), former: make([]float64, n),
		loose: make([]bool, n), retested: [2][]float64{make([]float64, n), make([]float64, n)}, recommended: s.newPoint(),
		y: make([]float64, n), z: make([]float64, n), gain: make([]float64, n),
		descents: descents{Champion: math.NaN(), Former: math.NaN(), First: math.NaN(), Largest: int64(s.config.Population)},
	}
	for k, i := range s.free {
		lower, upper := s.config.bounds(int(i))
		a.folds = append(a.folds, newFold(a.coordinate(k, float64(lower)), a.coordinate(k, float64(upper)), 1))
		a.mean[k], a.gain[k] = a.folds[k].invert(0), 1
	}
	a.begin(int64(s.config.Population), a.gain)
	return a
}

// unit returns the first deviation of the k'th free parameter.
func (s *cmaES) unit(k int) float64 { return s.config.Sigma * float64(s.scale[s.free[k]]) }

func (s *cmaES) coordinate(k int, x float64) float64 {
	return (x - float64(s.start[s.free[k]])) / s.unit(k)
}

// begin starts a descent from the mean, with those deviations and no correlations.
func (s *cmaES) begin(population int64, deviations []float64) {
	s.descent = newDescent(population)
	s.cma.reset(len(s.free), s.size(), 1, 1)
	s.resize()
	s.covariance.reset()
	s.covariance.stretch(deviations)
	s.narrowToBounds()
}

// resize makes room for the descent's population, and for the members that are tested again.
func (s *cmaES) resize() {
	n, size, c := len(s.free), s.size(), &s.cma
	c.setRates(n, size, covarianceBoost)
	s.normals, s.steps, s.weights = resized(s.normals, size*n), resized(s.steps, size*n), resized(s.weights, size)
	if s.frame != nil {
		s.rows64 = eval.Rows64{Values: resized(s.rows64.Values, (size+2)*len(s.start)), Width: len(s.start)}
	} else {
		s.values = resized(s.values, (size+2)*len(s.start))
	}
	var worse []float64
	s.active, worse = activeRanks(size)
	sum := -floats.Sum(worse)
	effective := sum * sum / floats.Dot(worse, worse)
	floats.Scale(min(1+c.c1/c.cmu, 1+2*effective/(c.effective+2), (1-c.c1-c.cmu)/(c.n*c.cmu))/sum, worse)
}

func resized[T any](values []T, n int) []T { return slices.Grow(values[:0], n)[:n] }

func (s *cmaES) fields() []any {
	own := []any{&s.descent, &s.descents, s.mean, s.champion, s.former, s.loose, s.retested[0], s.retested[1], s.recommended.x, s.recommended.exact}
	return slices.Concat(own, s.cma.fields(), s.covariance.fields())
}

func (s *cmaES) restore() bool {
	if !s.allows(s.descent.Population) || !s.allows(s.descents.Largest) {
		return false
	}
	s.resize()
	return true
}

// allows reports whether a population is one that the strategy can take.
func (s *cmaES) allows(population int64) bool {
	first := int64(s.config.Population)
	return population == first || population > first && population <= maxPopulation && 64*population*int64(len(s.start)) <= maxStored
}

func (s *cmaES) size() int        { return int(s.descent.Population) }
func (s *cmaES) best() []float32  { return s.recommended.x }
func (s *cmaES) exact() []float64 { return s.recommended.exact }

func (s *cmaES) members() int { return s.size() + s.retests() }

func (s *cmaES) deviation(k int) float64 {
	return s.cma.step.Sigma * math.Sqrt(s.covariance.variance(k))
}
func (s *cmaES) spread(k int) float64 { return s.deviation(k) * s.unit(k) }

func (s *cmaES) ask() eval.Population {
	s.share(s, s.size(), s.size()*len(s.free)*len(s.free)/8)
	for i := range s.retests() {
		again := s.champion
		if s.descents.Noisy {
			again = s.retested[i]
		}
		s.place(s.row(s.size()+i), func(k int) float64 { return again[k] })
	}
	if n := s.members() * len(s.start); s.frame != nil {
		s.rows64.Values = s.rows64.Values[:n]
		return &s.rows64
	}
	s.rows = *eval.NewRows(s.members(), len(s.start), s.values[:s.members()*len(s.start)])
	return &s.rows
}

func (s *cmaES) row(member int) point {
	from, to := member*len(s.start), (member+1)*len(s.start)
	if s.frame != nil {
		return point{exact: s.rows64.Values[from:to]}
	}
	return point{x: s.values[from:to]}
}

// Do draws one member.
func (s *cmaES) Do(_, member int) error {
	n := len(s.free)
	z, y := s.normals[member*n:][:n], s.steps[member*n:][:n]
	s.set.Normal(z, s.seed(), uint32(member), 0)
	for k, v := range z {
		y[k] = float64(v)
	}
	s.covariance.colour(y)
	s.place(s.row(member), func(k int) float64 { return s.member(member, k) })
	return nil
}

// member returns a coordinate of a member of this generation, within the bounds.
func (s *cmaES) member(member, k int) float64 {
	return s.folds[k].apply(s.mean[k] + s.cma.step.Sigma*s.steps[member*len(s.free)+k])
}

func (s *cmaES) centre(k int) float64 { return s.folds[k].apply(s.mean[k]) }

// place sets whichever parts dst has to the vector with those coordinates.
func (s *cmaES) place(dst point, coordinate func(k int) float64) {
	copy(dst.x, s.start)
	for k, i := range s.free {
		x := float64(s.start[i]) + s.unit(k)*coordinate(k)
		if dst.x != nil {
			dst.x[i] = float32(x)
		}
		if dst.exact != nil {
			dst.exact[i] = x
		}
	}
	if dst.x != nil {
		s.clamp(dst.x)
	}
}

func (s *cmaES) tell(losses []float64, spent float64) {
	differ := s.ranking.sort(losses[:s.size()])
	leader := int(s.ranking.order[0])
	sound := !differ || s.learn()
	if s.cut {
		return
	}
	reversed := s.retest(losses[s.size():])
	if s.descents.Noisy {
		s.keepExtremes()
	} else {
		s.crown(leader, losses[leader], differ)
	}
	if differ {
		s.move()
	} else if s.descent.Flat == s.descent.Age { // Nothing has made a difference yet.
		s.cma.step.Sigma *= 4
	}
	if reversed && s.typicalDeviation() < s.descent.Deviation {
		s.cma.step.Sigma *= wideningInNoise
	}
	s.narrowToBounds()
	s.descent.note(losses[leader], losses[s.ranking.order[s.size()/2]], losses[s.ranking.order[s.size()-1]], s.precision())
	s.proceed(sound, spent)
}

// learn updates the covariance from the ranking, and prepares the rest for move. It reports whether the covariance is still of use.
func (s *cmaES) learn() bool {
	s.cma.copyTo(&s.next)
	n, c := len(s.free), &s.next
	s.ranking.weigh(s.weights, c.recombination)
	clear(s.y)
	clear(s.z)
	for member, w := range s.weights {
		floats.AddScaled(s.y, w, s.steps[member*n:][:n])
		for k, z := range s.normals[member*n:][:n] {
			s.z[k] += w * float64(z)
		}
	}
	// Members that tie share their weights, which shortens the step. That must not count as a reason to shrink σ.
	floats.Scale(1/math.Sqrt(c.effective*floats.Dot(s.weights, s.weights)), s.z)
	keep := c.adaptShape(s.y, c.adaptSigma(s.z)) - c.cmu*floats.Sum(s.active)

	s.ranking.weigh(s.weights, s.active)
	clear(s.gain)
	for member, w := range s.weights {
		normals, shrink := s.normals[member*n:][:n], 1.0
		if w < 0 { // bounding each negative term keeps the matrix positive definite
			_, squares := s.set.Norms(normals)
			shrink = c.n / (squares + 1e-30)
		}
		for k, z := range normals {
			s.gain[k] += w * (shrink*float64(z)*float64(z) - 1)
		}
		s.weights[member] = c.cmu * w * shrink
	}
	return s.covariance.learn(s.space, update{keep, c.c1, c.shapePath, s.weights, s.steps}, 0.5/(c.n*(c.c1+c.cmu)))
}

// move takes the step that learn has prepared, and changes each deviation by its gain. Where parameters
// are correlated, that would spoil the covariance, so the rate falls with the correlation.
func (s *cmaES) move() {
	floats.AddScaled(s.mean, s.cma.step.Sigma, s.y)
	s.cma, s.next = s.next, s.cma
	c := &s.cma
	rate := min(0.5, (c.effective-1.75+1/c.effective)/(4*math.Pow(c.n+1, 0.75)+c.effective/2))
	elongation := 1.0
	for member := range 2 {
		for k, z := range s.normals[member*len(s.z):][:len(s.z)] {
			s.z[k] = float64(z)
		}
		elongation = max(elongation, s.covariance.elongation(s.z))
	}
	rate /= max(1, 3*(elongation*elongation-1))
	for k, gain := range s.gain {
		s.gain[k] = math.Exp(rate / 2 * gain)
	}
	s.covariance.stretch(s.gain)
}

// narrowToBounds keeps each deviation under a third of its range. A wider one would only fold back on itself.
func (s *cmaES) narrowToBounds() {
	tooWide := false
	for k, f := range s.folds {
		s.gain[k] = min(1, (f.upper-f.lower)/3/s.deviation(k))
		tooWide = tooWide || s.gain[k] < 1
	}
	if tooWide {
		s.covariance.stretch(s.gain)
	}
}
