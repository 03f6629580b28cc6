package search

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var nsga2Entry = entry{
	Method:       registry.Method{Name: "nsga2", Options: []string{"Objectives", "Constraints"}, NeedsMetrics: true},
	new:          measureAndTell(newNSGA2),
	defaults:     Config{Population: 100, Sigma: 0.3},
	leastMembers: 4,
	batch:        AllSamples,
	vectors:      8,
	perMember:    9,
	check:        checkNSGA2,
}

func checkNSGA2(c Config, _, _ int) error {
	const mostMembers = 10_000 // Selection takes quadratic time.
	switch {
	case len(c.Objectives) < 2:
		return option.Errorf("a front needs two or more {Objectives}, of which loss may be one; there are %d", len(c.Objectives))
	case c.Population > mostMembers:
		return option.Errorf("{Population} is %d; a front has at most %d members", c.Population, mostMembers)
	}
	return nil
}

// nsga2 keeps a population that approaches the front of several objectives; see [selector]. The first half of its
// collection is the parents, and the second their children. Under noise the parents are evaluated again in each generation,
// and a member counts as worse the fewer evaluations it has had.
type nsga2 struct {
	keeping
	selector selector
	breeder  breeder
	traits   []traits // by member
	order    []int
	survives []bool
	doubted  readings

	// For each way of breeding, running sums of its children, and of those that survived.
	tried, survived [ways]float64
}

// traits are what a member has beside its vector and its reading.
type traits struct {
	Step   float64 // multiplies the noise of its children
	Way    int64   // by which it was bred
	Level  int64
	Trials int64 // whose mean its reading is
}

// The ways of breeding.
const (
	recombining = iota
	differencing
	perturbing
	ways
)

func newNSGA2(s *space) *nsga2 {
	n := 2 * s.config.Population
	a := &nsga2{keeping: newKeeping(s, n), breeder: newBreeder(s), traits: make([]traits, n), order: make([]int, n), survives: make([]bool, n)}
	a.selector.goals = &a.goals
	for i := range n {
		a.kept.point(i).set(a.shown)
		a.traits[i].Step = 1
	}
	return a
}

func (s *nsga2) parents() int { return s.config.Population }

func (s *nsga2) fields() []any {
	return append(s.keeping.fields(s.parents()), s.traits[:s.parents()], &s.tried, &s.survived)
}

func (s *nsga2) members() int {
	if s.noisy && s.generation > 0 {
		return 2 * s.parents()
	}
	return s.parents()
}

func (s *nsga2) spread(k int) float64 {
	if s.generation == 0 {
		return s.breeder.unit(s.free[k])
	}
	return s.kept.deviation(int(s.free[k]), s.parents())
}

func (s *nsga2) ask() (*vectors, int) {
	b := &s.breeder
	for i := s.parents(); i < s.kept.room; i++ {
		b.begin(i)
		child, own, parent := s.kept.point(i), &s.traits[i], s.tournament()
		*own = traits{Step: s.traits[parent].Step, Way: s.chooseWay()}
		child.set(s.kept.point(parent))
		switch {
		case s.generation == 0:
			b.scatter(child, i-s.parents())
		case own.Way == recombining:
			b.cross(child, s.kept.point(s.tournament()))
			b.mutate(child)
		case own.Way == differencing:
			s.addDifference(child, parent)
		default: // The child inherits the size of its noise, so that good sizes spread.
			own.Step = min(1e12, max(1e-12, own.Step*math.Exp(0.3*b.NormFloat64())))
			b.addNoise(child, own.Step)
		}
	}
	return &s.kept.vectors, s.kept.room - s.members()
}

func (s *nsga2) tournament() int {
	a, b := s.breeder.IntN(s.parents()), s.breeder.IntN(s.parents())
	if s.traits[b].Level < s.traits[a].Level {
		return b
	}
	return a
}

// chooseWay prefers those whose children have lately survived.
func (s *nsga2) chooseWay() int64 {
	const least = 0.15 // of the chances
	var weights [ways]float64
	total := 0.0
	for way := range weights {
		weights[way] = (s.survived[way] + 1) / (s.tried[way] + 2)
		total += weights[way]
	}
	u, way := s.breeder.Float64(), 0
	for ; way < ways-1; way++ {
		if u -= least + (1-least*ways)*weights[way]/total; u < 0 {
			break
		}
	}
	return int64(way)
}

// addDifference moves along the front if the two members are neighbours of the parent, and across it if they are not.
func (s *nsga2) addDifference(child point, parent int) {
	b, candidates := &s.breeder, 1
	if b.IntN(2) == 0 {
		candidates = 8
	}
	first := s.neighbour(parent, parent, candidates)
	b.addDifference(child, s.kept.point(first), s.kept.point(s.neighbour(parent, first, candidates)), 0.3+0.6*b.Float64())
}

// neighbour returns the nearest to a parent of so many others.
func (s *nsga2) neighbour(parent, except, candidates int) (nearest int) {
	least := math.Inf(1)
	for range candidates {
		other := (except + 1 + s.breeder.IntN(s.parents()-1)) % s.parents()
		if distance := s.breeder.distance(s.kept.point(parent), s.kept.point(other)); !(distance >= least) {
			nearest, least = other, distance
		}
	}
	return nearest
}

func (s *nsga2) tell(found readings, _ float64) {
	const fading = 0.8
	first := s.kept.room - found.count()
	if first == 0 {
		s.uncertainty.learn(readings{found.values[:s.parents()*found.columns], found.columns}, s.kept.readings, false)
	}
	s.doubted = readings{resized(s.doubted.values, len(s.kept.values)), found.columns}
	for i := range s.kept.room {
		s.note(i, found, i-first)
	}
	for i := range s.order {
		s.order[i] = i
	}
	s.selector.sort(s.doubted, s.order)
	s.selector.keep(s.order, s.parents())
	for rank, i := range s.order {
		s.survives[i], s.traits[i].Level = rank < s.parents(), int64(s.selector.levels[i])
	}
	for way := range ways {
		s.tried[way] *= fading
		s.survived[way] *= fading
	}
	for child, vacant := s.parents(), 0; child < s.kept.room; child++ {
		way := s.traits[child].Way
		if s.tried[way]++; s.survives[child] {
			s.survived[way]++
			vacant += slices.Index(s.survives[vacant:], false)
			s.kept.keep(vacant, s.kept.point(child), s.kept.reading(child))
			s.traits[vacant], s.survives[vacant] = s.traits[child], true
		}
		s.kept.reading(child)[0] = math.NaN()
	}
}

// note adds a member's latest reading to its mean, if it has one at that place, and sets what counts in the selection.
func (s *nsga2) note(member int, found readings, place int) {
	mean, doubted, trials := s.kept.reading(member), s.doubted.reading(member), &s.traits[member].Trials
	if place >= 0 {
		copy(doubted, found.reading(place))
		if member >= s.parents() && found.count() > s.parents() { // The parents show how lucky the generation is.
			floats.Sub(doubted, s.uncertainty.common)
		}
		*trials++
		addToMean(mean, doubted, int(*trials))
	}
	copy(doubted, mean)
	if s.noisy && *trials > 0 {
		s.uncertainty.doubt(doubted, s.objectives, *trials)
		s.uncertainty.doubt(doubted, s.constraints, *trials)
	}
}

func (s *nsga2) choose(found readings, feasible []int) []int {
	s.selector.sort(found, feasible)
	front := slices.DeleteFunc(feasible, func(i int) bool { return s.selector.levels[i] > 0 })
	s.selector.keep(front, s.parents())
	return front[:min(len(front), s.parents())]
}
