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
	vectors:      3,
	perMember:    4,
	check:        checkCMAES,
}

// maxCovariance is the most free parameters for a full covariance, whose factoring takes cubic time.
const maxCovariance = 2000

const maxRestarts = 9

// cmaES follows Hansen, "The CMA evolution strategy: a tutorial" (2016), with
// the active update. When it has converged it restarts with twice the members:
// Auger and Hansen, "A restart CMA evolution strategy with increasing population
// size" (2005). It searches an unbounded space, folded into the bounds.
type cmaES struct {
	*space
	cma, next  cma // next is an update in progress
	covariance covariance
	mean       []float64 // of the free parameters, as an offset from the start in units of their scales
	counts     struct{ Restarts, Flat int64 }

	// After a restart, each generation ends with the centre and the champion of
	// earlier runs, so that the two are compared on one batch.
	centre, champion, recommended []float32

	rows            *eval.Rows
	size            int
	noise           []float32 // by member, then free parameter
	steps           []float64 // likewise
	ranking         ranking
	active, weights []float64 // utilities by rank, and by member
	y, z            []float64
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
		space: s, covariance: newCovariance(n), mean: make([]float64, n),
		centre: slices.Clone(s.start), champion: slices.Clone(s.start), recommended: slices.Clone(s.start),
		y: make([]float64, n), z: make([]float64, n),
	}
	a.begin()
	return a
}

// begin starts a run, with the population that the number of restarts gives.
func (s *cmaES) begin() {
	n, c := len(s.free), &s.cma
	s.size = s.config.Population << s.counts.Restarts
	c.reset(n, s.size, s.config.Sigma, 1)
	s.rows = eval.NewRows(s.size+2*min(1, int(s.counts.Restarts)), len(s.start), nil)
	s.noise, s.steps, s.weights = make([]float32, s.size*n), make([]float64, s.size*n), make([]float64, s.size)

	var worse []float64
	s.active, worse = activeRanks(s.size)
	sum := -floats.Sum(worse)
	effective := sum * sum / floats.Dot(worse, worse)
	floats.Scale(min(1+c.c1/c.cmu, 1+2*effective/(c.effective+2), (1-c.c1-c.cmu)/(c.n*c.cmu))/sum, worse)
}

func (s *cmaES) fields() []any {
	return append(s.vectorFields(), s.covariance.fields()...)
}

func (s *cmaES) vectorFields() []any {
	return append([]any{&s.counts, s.mean, s.centre, s.champion, s.recommended}, s.cma.fields()...)
}

func (s *cmaES) readVersion1(read func(...any) error) error {
	if err := read(s.vectorFields()...); err != nil {
		return err
	}
	return s.covariance.readVersion1(s.space, read)
}

func (s *cmaES) restore() bool {
	if s.counts.Restarts == 0 {
		return true
	}
	if !s.allows(s.counts.Restarts) {
		return false
	}
	saved := s.cma
	s.cma = cma{}
	s.begin()
	s.cma.sigmaPath, s.cma.shapePath, s.cma.step = saved.sigmaPath, saved.shapePath, saved.step
	return true
}

func (s *cmaES) allows(restarts int64) bool {
	return restarts > 0 && restarts <= maxRestarts && s.config.Population<<restarts <= maxPopulation &&
		64*int64(s.config.Population)<<restarts*int64(len(s.start)) <= maxStored
}

func (s *cmaES) members() int    { return s.rows.Len() }
func (s *cmaES) best() []float32 { return s.recommended }

func (s *cmaES) spread(k int) float64 {
	return s.cma.step.Sigma * math.Sqrt(s.covariance.variance(k)) * float64(s.scale[s.free[k]])
}

func (s *cmaES) ask() eval.Population {
	s.share(s, s.size, s.size*len(s.free)*len(s.free)/8)
	if s.counts.Restarts > 0 {
		copy(s.rows.Row(s.size), s.centre)
		copy(s.rows.Row(s.size+1), s.champion)
	}
	return s.rows
}

// Do draws one member.
func (s *cmaES) Do(_, member int) error {
	n := len(s.free)
	z, y := s.noise[member*n:][:n], s.steps[member*n:][:n]
	s.set.Normal(z, s.seed(), uint32(member), 0)
	for k, v := range z {
		y[k] = float64(v)
	}
	s.covariance.colour(y)
	s.place(s.rows.Row(member), y, s.cma.step.Sigma)
	return nil
}

// place sets dst to the parameters at mean + sigma·y.
func (s *cmaES) place(dst []float32, y []float64, sigma float64) {
	copy(dst, s.start)
	for k, i := range s.free {
		x := float64(s.start[i]) + float64(s.scale[i])*(s.mean[k]+sigma*y[k])
		if s.lower != nil {
			x = fold(x, float64(s.lower[i]), float64(s.upper[i]))
		}
		dst[i] = float32(x)
	}
	s.clamp(dst)
}

// fold reflects x at the bounds until it lies between them.
func fold(x, lower, upper float64) float64 {
	if width := upper - lower; x < lower-width || x > upper+width {
		x = lower + math.Remainder(x-lower, 2*width)
	}
	if x < lower {
		return 2*lower - x
	}
	return min(x, 2*upper-x)
}

func (s *cmaES) tell(losses []float64, _ float64) {
	if s.counts.Restarts > 0 {
		if copy(s.recommended, s.champion); compareLosses(losses[s.size], losses[s.size+1]) < 0 {
			copy(s.recommended, s.centre)
		}
	}
	sound := !s.ranking.sort(losses[:s.size]) || s.update()
	if s.cut {
		return
	}
	s.place(s.centre, s.y, 0)
	if s.counts.Restarts == 0 {
		copy(s.recommended, s.centre)
	}

	least, most := losses[s.ranking.order[0]], losses[s.ranking.order[s.size-1]]
	if s.counts.Flat++; !(most-least <= 1e-9*math.Abs(least)) {
		s.counts.Flat = 0
	}
	if sound && s.counts.Flat < int64(10+30*len(s.free)/s.size) && !collapsed(s.space, s, s.centre) {
		return
	}
	if !s.allows(s.counts.Restarts + 1) {
		s.cma.step.Sigma = 0 // which ends the search
		return
	}
	copy(s.champion, s.recommended)
	copy(s.centre, s.start)
	clear(s.mean)
	s.counts.Restarts, s.counts.Flat = s.counts.Restarts+1, 0
	s.covariance.reset()
	s.begin()
}

// update learns from the ranking, and reports whether the covariance is still of use.
func (s *cmaES) update() bool {
	s.cma.copyTo(&s.next)
	n, c := len(s.free), &s.next
	s.ranking.weigh(s.weights, c.recombination)
	clear(s.y)
	clear(s.z)
	for member, w := range s.weights {
		floats.AddScaled(s.y, w, s.steps[member*n:][:n])
		for k, z := range s.noise[member*n:][:n] {
			s.z[k] += w * float64(z)
		}
	}
	keep := c.adaptShape(s.y, c.adaptSigma(s.z)) - c.cmu*floats.Sum(s.active)

	s.ranking.weigh(s.weights, s.active)
	for member, w := range s.weights {
		if w < 0 { // bounding each negative term keeps the matrix positive definite
			_, squares := s.set.Norms(s.noise[member*n:][:n])
			w *= c.n / (squares + 1e-30)
		}
		s.weights[member] = c.cmu * w
	}
	sound := s.covariance.learn(s.space, update{keep, c.c1, c.shapePath, s.weights, s.steps}, 0.5/(c.n*(c.c1+c.cmu)))
	if !s.cut {
		floats.AddScaled(s.mean, s.cma.step.Sigma, s.y)
		s.cma, s.next = s.next, s.cma
	}
	return sound
}
