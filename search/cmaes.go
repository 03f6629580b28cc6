package search

import (
	"fmt"
	"math"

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

// cmaES is CMA-ES with a full covariance. restarts.go says what it does when a descent ends, and cmaes_noise.go what it does about noise.
type cmaES struct {
	distribution
	descent     descent
	descents    descents
	champion    []float64    // the best member of all descents, within the bounds
	former      []float64    // the champion when the latest descent ended
	loose       []bool       // by parameter: it has differed between descents that ended at the champion's loss
	retested    [2][]float64 // under noise: the best and the worst member of the latest generation
	recommended point
	asked       vectors
}

func checkCMAES(_ Config, _, free int) error {
	if free > maxCovariance {
		return fmt.Errorf("cmaes keeps a matrix over all parameters, and takes at most %d, not %d; use sep-cmaes, or freeze some", maxCovariance, free)
	}
	return nil
}

func newCMAES(s *space) *cmaES {
	n := len(s.free)
	return &cmaES{
		distribution: newDistribution(s, newCovariance(n), s.config.Population), asked: s.newVectors(s.config.Population + 2),
		champion: make([]float64, n), former: make([]float64, n), loose: make([]bool, n),
		retested: [2][]float64{make([]float64, n), make([]float64, n)}, recommended: s.newPoint(),
		descent:  newDescent(int64(s.config.Population)),
		descents: descents{Champion: math.NaN(), Former: math.NaN(), First: math.NaN(), Largest: int64(s.config.Population)},
	}
}

// begin starts a descent from the mean, with those deviations and no correlations.
func (s *cmaES) begin(population int64, deviations []float64) {
	s.descent = newDescent(population)
	s.reset(int(population), deviations)
	s.asked.resize(s.size() + len(s.retested))
}

func (s *cmaES) fields() []any {
	own := []any{&s.descent, &s.descents, s.champion, s.former, s.loose, s.retested[0], s.retested[1], s.recommended.x, s.recommended.exact}
	return append(own, s.distribution.fields()...)
}

func (s *cmaES) restore() bool {
	if !s.allows(s.descent.Population) || !s.allows(s.descents.Largest) {
		return false
	}
	s.resize(int(s.descent.Population))
	s.asked.resize(s.size() + len(s.retested))
	return true
}

// allows reports whether a population is one that the strategy can take.
func (s *cmaES) allows(population int64) bool {
	first := int64(s.config.Population)
	return population == first || population > first && population <= maxPopulation && 64*population*int64(len(s.start)) <= maxStored
}

func (s *cmaES) best() []float32  { return s.recommended.x }
func (s *cmaES) exact() []float64 { return s.recommended.exact }

func (s *cmaES) members() int { return s.size() + s.retests() }

func (s *cmaES) ask() eval.Population {
	s.share(s, s.size(), s.size()*len(s.free)*len(s.free)/8)
	for i := range s.retests() {
		again := s.champion
		if s.descents.Noisy {
			again = s.retested[i]
		}
		s.place(s.asked.point(s.size()+i), func(k int) float64 { return again[k] })
	}
	return s.asked.population(0, s.members())
}

// Do draws one member.
func (s *cmaES) Do(_, member int) error {
	s.draw(s.asked.point(member), member, member)
	return nil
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
	s.limitDeviations()
	s.descent.note(losses[leader], losses[s.ranking.order[s.size()/2]], losses[s.ranking.order[s.size()-1]], s.precision())
	s.proceed(sound, spent)
}
